import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { chooseEndpoint } from '../../../../src/kube/connection/endpoint.ts';
import { loadKubeconfig } from '../../../../src/kube/connection/kubeconfig.ts';
import { findServiceAccount } from '../../../../src/kube/connection/service-account.ts';
import { folder, kubeconfig, write } from './loopback.ts';
import { cases, files } from './merge-cases.ts';

for (const [name, content] of Object.entries(files)) write(name, content);

function choose(list, options = {}, pod?) {
  vi.stubEnv(
    'KUBECONFIG',
    list.replace(/[^:]+/g, (name) => join(folder, name)),
  );
  return chooseEndpoint(loadKubeconfig(options.kubeconfig), options, pod);
}

// client-node takes the last current-context, and throws on repeated names and on missing or empty files.
test.each(cases)(
  'KUBECONFIG=%s with %o is merged as by kubectl, not as by client-node',
  (list, options, expected) => {
    const { server, namespace, user } = choose(list, options);
    expect([server.origin, namespace, user.token]).toEqual(expected);
  },
);

test('--kubeconfig replaces KUBECONFIG', () => {
  expect(choose('a', { kubeconfig: join(folder, 'b') }).context).toBe('dev');
});

test('a path is relative to the file that holds it', () => {
  write('deep/users', { users: [{ name: 'prod', user: { tokenFile: '../t', exec: { command: 'aws' } } }] });
  expect(choose('deep/users:a').user).toEqual({ tokenFile: join(folder, 't'), exec: { command: 'aws' } });
});

test.each([
  ['', {}, /No kubeconfig .*\.kube\/config/],
  ['missing:empty', {}, /No kubeconfig/],
  ['a', { kubeconfig: 'missing' }, /missing does not exist/],
  ['a', { kubeconfig: folder }, /is a directory/],
  ['undecided', {}, /no current context/],
  ['pointer:a', {}, /no context "dev"/],
  ['bare', { context: 'prod' }, /no cluster "prod"/],
  ['a', { user: 'nobody' }, /no user "nobody"/],
])('KUBECONFIG=%s with %o is refused', (list, options, message) => {
  expect(() => choose(list, options)).toThrow(message);
});

test('an unknown context gets the known ones', () => {
  expect(() => choose('b', { context: 'prodd' })).toThrow(
    expect.objectContaining({ exitCode: 2, next: ['Did you mean prod?', 'Its contexts: dev, prod.'] }),
  );
});

test.each([
  ['users:\n- name: a\n  user:\n    token: hunter2: x\n', /line 4: it is not valid YAML/],
  ['users:\n- name: a\n  user:\n    token: *hunter2\n', /aliases/],
  ['users:\n- name: a\n  user: hunter2\n', /line 3: user must hold/],
  ['users:\n- name: a\n- name: a\n', /line 3: users has two entries named "a"/],
  ['kind: Secret\n', /line 1: kind must be Config/],
  ['\ncurrent-context: 12\n', /line 2: current-context must be text; put it in quotes/],
  ['clusters: hunter2\n', /line 1: clusters must be a list/],
  ['clusters:\n- cluster:\n    insecure-skip-tls-verify: "true"\n', /line 3: .* must be true or false/],
  ['hunter2', /line 1: the file must hold/],
  ['['.repeat(20_000), /Cannot read the kubeconfig/],
])('broken file %# names the place and not the secret', (content, message) => {
  write('broken', content);
  expect(() => choose('a:broken')).toThrow(message);
  expect(() => choose('a:broken')).not.toThrow(/hunter2/);
});

test('in a pod, the service account serves unless there is a kubeconfig, and lends its namespace', () => {
  const account = 'pod/var/run/secrets/kubernetes.io/serviceaccount';
  write(`${account}/token`, 'abc');
  write(`${account}/namespace`, 'jobs\n');
  expect(findServiceAccount(join(folder, 'pod'))).toBeUndefined();
  vi.stubEnv('KUBERNETES_SERVICE_HOST', 'fd00::1');
  // client-node would take this port for plain HTTP.
  vi.stubEnv('KUBERNETES_SERVICE_PORT', '8080');
  expect(findServiceAccount(join(folder, 'no-token'))).toBeUndefined();
  const pod = findServiceAccount(join(folder, 'pod'));
  expect(choose('', {}, pod)).toMatchObject({
    server: { origin: 'https://[fd00::1]:8080' },
    namespace: 'jobs',
    user: { tokenFile: join(folder, account, 'token') },
  });
  write('plain', kubeconfig({ server: '127.0.0.1:8001' }));
  expect(choose('plain', {}, pod)).toMatchObject({
    server: { origin: 'http://127.0.0.1:8001' },
    namespace: 'jobs',
  });
});
