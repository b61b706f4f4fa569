import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { connect } from '../../../../src/kube/connection/connect.ts';
import {
  certificate,
  echoServer,
  folder,
  httpProxy,
  kubeconfig,
  silentServer,
  socksProxy,
  write,
} from './loopback.ts';
import { shell } from '../../../../src/lib/shell.ts';

const identity = certificate('server', 'IP:127.0.0.1,DNS:kube.localhost');
const elsewhere = certificate('elsewhere');
const alice = certificate('alice');
const bob = certificate('bob');
const base64 = (text) => Buffer.from(text).toString('base64');

async function open({ user = {}, cluster = {}, options = {}, serve = identity } = {}) {
  const server = await echoServer(serve);
  const entry = { server: server.url, 'certificate-authority': 'server.crt' };
  const changes = typeof cluster === 'function' ? cluster(server) : cluster;
  const transport = await connect({
    kubeconfig: write('config', kubeconfig({ ...entry, ...changes }, user)),
    ...options,
  });
  onTestFinished(() => transport.close());
  const get = async (request = {}) => {
    const signal = new AbortController().signal;
    const response = await transport.send({ method: 'GET', path: '/api', headers: {}, signal, ...request });
    return { status: response.statusCode, ...JSON.parse(Buffer.concat(await response.toArray()).toString()) };
  };
  return { server, transport, get, authorization: async () => (await get()).headers.authorization?.[0] };
}

describe('requests', () => {
  test('share one connection, where client-node opens one for each', async () => {
    const { get, server } = await open();
    for (let round = 0; round < 5; round++) await get();
    expect(server.sockets).toHaveLength(1);
  });

  test("keep the server's path prefix", async () => {
    const { get } = await open({ cluster: ({ url }) => ({ server: `${url}/k8s/clusters/c-1/` }) });
    expect((await get({ path: '/api?limit=1' })).url).toBe('/k8s/clusters/c-1/api?limit=1');
  });

  test('carry the body of a DELETE', async () => {
    const { get } = await open();
    expect((await get({ method: 'DELETE', body: '{"a":"é"}' })).body).toBe('{"a":"é"}');
  });

  test('go over plain HTTP, which client-node refuses, and carry no credentials', async () => {
    const { get } = await open({ serve: null, user: { token: 'secret' } });
    const { status, headers } = await get();
    expect([status, headers.authorization]).toEqual([200, undefined]);
  });
});

describe('the server certificate', () => {
  test.each([
    ['another authority', { serve: elsewhere }, 'DEPTH_ZERO_SELF_SIGNED_CERT'],
    ['no authority', { cluster: { 'certificate-authority': null } }, 'DEPTH_ZERO_SELF_SIGNED_CERT'],
    ['another name', { cluster: { 'tls-server-name': 'other' } }, 'ERR_TLS_CERT_ALTNAME_INVALID'],
  ])('is rejected with %s', async (_, setup, code) => {
    await expect((await open(setup)).get()).rejects.toMatchObject({ code });
  });

  test.each([
    { 'certificate-authority': 'elsewhere.crt', 'tls-server-name': 'elsewhere' },
    { 'certificate-authority': null, 'insecure-skip-tls-verify': true },
  ])('is accepted with %o', async (cluster) => {
    expect((await (await open({ serve: elsewhere, cluster })).get()).status).toBe(200);
  });

  test('is rejected whatever NODE_TLS_REJECT_UNAUTHORIZED says, which client-node obeys', async () => {
    vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0');
    const { get } = await open({ serve: elsewhere });
    await expect(get()).rejects.toMatchObject({ code: 'DEPTH_ZERO_SELF_SIGNED_CERT' });
  });

  test('is checked against an address in tls-server-name, which client-node would send as a name', async () => {
    const serve = certificate('address', 'IP:127.0.0.9');
    const cluster = { 'certificate-authority': 'address.crt', 'tls-server-name': '127.0.0.9' };
    const { status, servername } = await (await open({ serve, cluster })).get();
    expect([status, servername]).toEqual([200, false]);
  });

  test('is accepted under an intermediate authority, where client-node needs the root', async () => {
    certificate('middle', 'DNS:middle', 'elsewhere');
    const serve = certificate('leaf', 'IP:127.0.0.1', 'middle');
    const { get } = await open({ serve, cluster: { 'certificate-authority': 'middle.crt' } });
    expect((await get()).status).toBe(200);
  });

  test.each([
    [{ 'certificate-authority-data': 'abcd' }, /both certificate-authority and/],
    [{ 'insecure-skip-tls-verify': 'yes' }, /both a certificate-authority and insecure/],
    [{ 'certificate-authority': 'config' }, /config, that is not PEM/],
    [{ 'certificate-authority': 'absent' }, /cannot be read .*absent/],
  ])('%o is refused with advice, where client-node goes on or crashes', async (cluster, message) => {
    await expect(open({ cluster })).rejects.toMatchObject({
      message: expect.stringMatching(message),
      next: expect.arrayContaining([shell`kubectl config view --minify`]),
    });
  });

  test("is accepted when the system trusts it, where client-node has only Node's list", async () => {
    vi.stubEnv('SSL_CERT_FILE', join(folder, 'server.crt'));
    const { get } = await open({ cluster: { 'certificate-authority': null } });
    expect((await get()).status).toBe(200);
  });
});

describe('credentials', () => {
  test.each([
    [{ token: 'abc\n' }, 'Bearer abc'],
    [{ username: 'a', password: 'b' }, `Basic ${base64('a:b')}`],
    [{ username: 'a' }, `Basic ${base64('a:')}`],
    [{ token: 'abc', tokenFile: 'absent' }, 'Bearer abc'],
    [{ token: 'abc', exec: { command: 'absent' } }, 'Bearer abc'],
    [{}, undefined],
  ])('%o', async (user, header) => {
    expect(await (await open({ user })).authorization()).toBe(header);
  });

  test.each([
    ['files', { 'client-certificate': 'alice.crt', 'client-key': 'alice.key' }],
    ['data', { 'client-certificate-data': base64(alice.cert), 'client-key-data': base64(alice.key) }],
  ])('a client certificate from %s', async (_, user) => {
    expect((await (await open({ user })).get()).client).toBe('alice');
  });

  test('a tokenFile, which client-node ignores, is read again after a 401, and after a minute', async () => {
    write('token', 'stale\r\n');
    const { get, transport, authorization } = await open({ user: { tokenFile: 'token' } });
    expect((await get()).status).toBe(401);
    expect(await transport.renewCredentials()).toBe(false);
    write('token', 'second');
    expect([await transport.renewCredentials(), await transport.renewCredentials()]).toEqual([true, true]);
    write('token', 'third');
    expect(await authorization()).toBe('Bearer second');
    vi.setSystemTime(Date.now() + 61_000);
    onTestFinished(() => void vi.useRealTimers());
    expect(await authorization()).toBe('Bearer third');
  });

  test.each([
    ['empty', (file) => writeFileSync(file, '')],
    ['blank', (file) => writeFileSync(file, '\n')],
    ['gone', (file) => rmSync(file)],
  ])('a tokenFile that is %s for a moment leaves the old token in use', async (name, spoil) => {
    const file = write(name, 'first');
    const { transport, authorization } = await open({ user: { tokenFile: name } });
    spoil(file);
    vi.setSystemTime(Date.now() + 61_000);
    onTestFinished(() => void vi.useRealTimers());
    expect(await authorization()).toBe('Bearer first');
    expect(await transport.renewCredentials()).toBe(false);
    write(name, 'second');
    expect(await authorization()).toBe('Bearer second');
  });

  test.each([
    [{ tokenFile: 'absent' }, /tokenFile that cannot be read/],
    [{ tokenFile: write('no-token', '') }, /tokenFile that is empty/],
    [{ token: 'two\nlines' }, /line break/],
    [{ 'client-certificate': 'alice.crt' }, /no client-key/],
    [{ 'client-certificate': 'alice.crt', 'client-key': 'bob.key' }, /key that cannot be used/],
    [{ 'client-certificate-data': 'DATA+OMITTED', 'client-key-data': 'DATA+OMITTED' }, /not base64 of PEM/],
    [{ 'as-groups': ['ops'] }, /needs a user/],
    [{ 'auth-provider': { name: 'gcp' } }, /"gcp" is not supported/],
  ])('%o is refused', async (user, message) => {
    await expect(open({ user })).rejects.toMatchObject({
      exitCode: 2,
      message: expect.stringMatching(message),
    });
  });

  test('impersonation has the groups and uid that client-node drops, and a flag replaces only its own field', async () => {
    const user = { as: 'a', 'as-uid': '7', 'as-groups': ['x', 'y'], 'as-user-extra': { 'a.io/b': ['c'] } };
    const { get } = await open({ user, options: { as: '李' } });
    expect((await get()).headers).toMatchObject({
      'impersonate-user': [Buffer.from('李').toString('latin1')],
      'impersonate-uid': ['7'],
      'impersonate-group': ['x', 'y'],
      'impersonate-extra-a.io%2fb': ['c'],
    });
  });
});

describe('the oidc provider', () => {
  const jwt = (exp) =>
    [{}, { exp }, {}].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.');
  const [expired, valid] = [jwt(1), jwt(1e11)];
  const user = (token) => ({ 'auth-provider': { name: 'oidc', config: { 'id-token': token } } });
  const kubectl = (script) => {
    write('bin/kubectl', `#!/bin/sh\n${script}`, 0o700);
    vi.stubEnv('PATH', `${folder}/bin:${process.env.PATH}`);
  };

  test('sends a valid id-token', async () => {
    expect(await (await open({ user: user(valid) })).authorization()).toBe(`Bearer ${valid}`);
  });

  test('lets kubectl refresh an expired one, since client-node would not save the new refresh token', async () => {
    kubectl(`sed -i.old s/${expired}/${valid}/ "\${3#--kubeconfig=}"`);
    expect(await (await open({ user: user(expired) })).authorization()).toBe(`Bearer ${valid}`);
  });

  test('says so if that fails', async () => {
    kubectl('exit 1');
    await expect(open({ user: user(expired) })).rejects.toMatchObject({
      message: expect.stringContaining('has expired'),
      next: expect.arrayContaining([shell`kubectl auth whoami`]),
    });
  });
});

describe('an exec plugin', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const answer = (status) => write('answer', JSON.stringify({ apiVersion, kind: 'ExecCredential', status }));
  const runs = () => readFileSync(join(folder, 'runs'), 'utf8').trim().split('\n');
  const plugin = (exec = {}, script = 'echo "$KUBERNETES_EXEC_INFO" >>"$1/runs"; cat "$1/$ANSWER"') => {
    write('runs', '');
    write('login', `#!/bin/sh\n${script}`, 0o700);
    const env = [{ name: 'ANSWER', value: 'answer' }];
    return {
      user: {
        exec: { apiVersion, command: './login', args: [folder], env, interactiveMode: 'Never', ...exec },
      },
    };
  };

  test('unlike with client-node, runs once, from the folder of its kubeconfig, and is told about the cluster', async () => {
    answer({ token: 'abc' });
    const { authorization, server } = await open(plugin({ provideClusterInfo: true }));
    expect([await authorization(), await authorization()]).toEqual(['Bearer abc', 'Bearer abc']);
    const cluster = { server: server.url, 'certificate-authority-data': base64(identity.cert) };
    expect(runs().map((line) => JSON.parse(line))).toEqual([
      { apiVersion, kind: 'ExecCredential', spec: { interactive: false, cluster } },
    ]);
  });

  test('runs once more for parallel requests when its certificate expires, where client-node runs it for each', async () => {
    const status = ({ cert, key }) => ({ clientCertificateData: cert, clientKeyData: key });
    answer({ ...status(alice), expirationTimestamp: '2000-01-01T00:00:00Z' });
    const { get } = await open(plugin());
    expect((await get()).client).toBe('alice');
    answer(status(bob));
    write('runs', '');
    expect((await Promise.all([get(), get(), get()])).map(({ client }) => client)).toEqual([
      'bob',
      'bob',
      'bob',
    ]);
    expect(runs()).toHaveLength(1);
  });

  test.each([
    [{}, 'exit 7', /failed with exit status 7/],
    [{}, 'echo hunter2', /^The credential plugin \S+ did not print an ExecCredential in JSON\.$/],
    [{}, `echo '{"apiVersion":"${apiVersion}"}'`, /neither a token nor/],
    [{}, 'exec yes', /more than 1 MiB/],
    [{ interactiveMode: 'Always' }, '', /needs a terminal/],
    [{ apiVersion: 'client.authentication.k8s.io/v1alpha1' }, '', /needs a command and the apiVersion/],
  ])('%o %s fails clearly', async (exec, script, message) => {
    await expect(open(plugin(exec, script))).rejects.toThrow(message);
  });

  test('that fails is followed by a command to check the login', async () => {
    await expect(open(plugin({}, 'exit 1'))).rejects.toMatchObject({
      next: expect.arrayContaining([shell`kubectl auth whoami`]),
    });
  });

  test('that is missing shows its install hint', async () => {
    await expect(
      open(plugin({ command: './absent', installHint: 'Get it\nfrom IT\n' })),
    ).rejects.toMatchObject({
      message: expect.stringContaining('was not found'),
      next: ['Get it', 'from IT'],
    });
  });
});

describe('a proxy', () => {
  const user = { 'client-certificate': 'alice.crt', 'client-key': 'alice.key' };
  const named =
    (more) =>
    ({ port }) => ({ server: `https://kube.localhost:${port}`, ...more });

  test('from proxy-url tunnels once, with its password', async () => {
    const { asked, address } = await httpProxy();
    const { get, server } = await open({ user, cluster: { 'proxy-url': `http://me:p%40ss@${address}` } });
    expect([(await get()).client, (await get()).client]).toEqual(['alice', 'alice']);
    expect(asked).toEqual([`127.0.0.1:${server.port} Basic ${base64('me:p@ss')}`]);
  });

  test('from HTTPS_PROXY, which client-node ignores', async () => {
    const { asked, address } = await httpProxy();
    vi.stubEnv('HTTPS_PROXY', address);
    const { get, server } = await open({ cluster: named({}) });
    await get();
    expect(asked).toEqual([`kube.localhost:${server.port}`]);
  });

  test('over SOCKS resolves the name itself, where client-node would do it', async () => {
    const { asked, address } = await socksProxy();
    const { get } = await open({ user, cluster: named({ 'proxy-url': `socks5://${address}` }) });
    expect([(await get()).client, (await get()).client]).toEqual(['alice', 'alice']);
    expect(asked).toEqual(['kube.localhost']);
  });

  test('does not weaken the check of the server', async () => {
    const { get } = await open({
      serve: elsewhere,
      cluster: { 'proxy-url': `http://${(await httpProxy()).address}` },
    });
    await expect(get()).rejects.toMatchObject({ code: 'DEPTH_ZERO_SELF_SIGNED_CERT' });
  });

  test('honours insecure-skip-tls-verify', async () => {
    const insecure = { 'certificate-authority': null, 'insecure-skip-tls-verify': true };
    const { get } = await open({
      cluster: { ...insecure, 'proxy-url': `http://${(await httpProxy()).address}` },
    });
    expect((await get()).status).toBe(200);
  });

  test('that never answers does not outlast the signal', async () => {
    const { get } = await open({ cluster: { 'proxy-url': `http://${await silentServer()}` } });
    await expect(get({ signal: AbortSignal.timeout(20) })).rejects.toMatchObject({ name: 'AbortError' });
  });
});
