import { expect, test } from 'vitest';
import { proxyFor } from '../../../../src/kube/connection/proxy.ts';

test.each([
  ['api.corp.test', '', true],
  ['api.corp.test', '*', false],
  ['api.corp.test', 'other.test, CORP.test', false],
  ['api.corp.test', '.corp.test', false],
  ['api.corp.test', '*.corp.test', false],
  ['corp.test', '.corp.test', true],
  ['mycorp.test', 'corp.test', true],
  ['corp.test', 'corp.test:443', false],
  ['corp.test:6443', 'corp.test:443', true],
  ['10.1.2.3', '10.0.0.0/8', false],
  ['10.1.2.3', '10.2.0.0/16,10.0.0.0/99,10.0.0.0/,2.3', true],
  ['10.1.2.3:6443', '10.1.2.3:6443', false],
  ['[fd00::1]', 'fd00:0::1', false],
  ['[fd00::1]', '[fd00::1]:443', false],
  ['[fd00::1]', 'fd00::/8', false],
  ['localhost', '', false],
  ['127.0.0.2', '', false],
  ['[::1]', '', false],
])('%s with NO_PROXY=%s is proxied: %s', (host, NO_PROXY, proxied) => {
  const proxy = proxyFor(new URL(`https://${host}`), undefined, { HTTPS_PROXY: 'proxy:3128', NO_PROXY });
  expect(proxy?.href).toBe(proxied ? 'http://proxy:3128/' : undefined);
});

test('proxy-url beats the environment, upper case beats lower, and the scheme picks the variable', () => {
  const env = { HTTPS_PROXY: 'upper', https_proxy: 'lower', http_proxy: 'plain' };
  expect(proxyFor(new URL('https://a'), 'http://own', { ...env, NO_PROXY: '*' })?.host).toBe('own');
  expect(proxyFor(new URL('https://a'), undefined, env)?.host).toBe('upper');
  expect(proxyFor(new URL('http://a'), undefined, env)?.host).toBe('plain');
});

test('a bad address is refused without showing it', () => {
  expect(() => proxyFor(new URL('https://a'), undefined, { HTTPS_PROXY: 'ftp://me:secret@b' })).toThrow(
    /^HTTPS_PROXY is not an http, https or socks5 URL\.$/,
  );
});
