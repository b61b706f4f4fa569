import { describe, expect, test } from '../harness/index.ts';

const kubectl = (lab, args, via) => lab.spawn('kubectl', args, { via }).result;

describe.concurrent('the harness', () => {
  test('runs the plugin directly and through kubectl', async ({ lab }) => {
    const [direct, viaKubectl] = await Promise.all([
      lab.storage('--version'),
      lab.kubectl('storage --version'),
    ]);
    expect(direct).toMatchObject({ code: 0, stdout: viaKubectl.stdout });
  });

  test.for([3, 4])('has Helm %i', async (version, { lab }) => {
    expect((await lab.helm('version --short', { version })).stdout).toMatch(`v${version}.`);
  });

  test("sees one user's writes in the audit log and in the proxy", async ({ lab }) => {
    const proxy = await lab.proxy();
    await lab.kubectl('create configmap other');
    for (const args of [
      'create configmap a',
      'delete configmap a --dry-run=server',
      'auth can-i get pods',
      'label configmap a b=c',
    ]) {
      await lab.kubectl(args, { via: proxy });
    }
    const object = { resource: 'configmaps', namespace: lab.namespace };
    expect(await lab.writes()).toMatchObject([
      { ...object, name: 'a', verb: 'create', dryRun: false, status: 201 },
      { ...object, name: 'a', verb: 'delete', dryRun: true },
      { ...object, name: 'a', verb: 'patch', dryRun: false },
    ]);
    expect(proxy.writes).toMatchObject([
      { ...object, verb: 'create', status: 201 },
      { ...object, name: 'a', verb: 'patch', body: { metadata: { labels: { b: 'c' } } } },
    ]);
  });

  test('gives a user just a role, and takes the token away', async ({ lab }) => {
    const reader = await lab.identity({
      rules: [{ apiGroups: [''], resources: ['pods'], verbs: ['list'] }],
      clusterRules: [{ apiGroups: [''], resources: ['nodes'], verbs: ['list'] }],
    });
    expect((await kubectl(lab, 'get pods,nodes', reader)).code).toBe(0);
    expect((await kubectl(lab, 'get secrets', reader)).stderr).toContain('Forbidden');
    await reader.revoke();
    expect((await kubectl(lab, 'get pods', reader)).stderr).toContain('Unauthorized');
  });

  test('sees two pods of one workload on a volume, unless sharing is meant', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'files' });
    await lab.api.patch('Deployment', 'app', { spec: { replicas: 2 } });
    await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 2);
    expect(await lab.violations()).toContainEqual(
      expect.objectContaining({ invariant: 'mounted-together', volume: app.volume }),
    );
    lab.expectSharedWriters(app.volume);
    expect(await lab.violations()).toEqual([]);
  });

  test.for([
    ['an answer of its own', (exchange) => exchange.respond(503), false],
    ['a reset before the write', (exchange) => exchange.reset(), false],
    ['a reset after the write', (exchange) => exchange.forward().then(() => exchange.reset()), true],
  ])('injects %s', async ([, fault, lands], { lab }) => {
    const proxy = await lab.proxy(({ isWrite }, exchange) => isWrite && fault(exchange));
    expect((await kubectl(lab, 'create configmap a', proxy)).code).toBe(1);
    expect((await lab.api.find('ConfigMap', 'a')) !== undefined).toBe(lands);
  });

  test.for([
    ['endWatches', 'ADDED'],
    ['expireWatches', 'Expired'],
  ])('stops a watch with %s', async ([stop, lastWord], { lab }) => {
    const proxy = await lab.proxy();
    const path = `${lab.api.path('ServiceAccount')}?watch=true&resourceVersion=0`;
    const watcher = lab.spawn('kubectl', `get --raw ${path}`, { via: proxy });
    await watcher.printed('ADDED');
    proxy[stop]();
    expect((await watcher.result).stdout.trim().split('\n').at(-1)).toContain(lastWord);
  });
});
