import { describe, expect, test } from '../harness/index.ts';

/** What a shell would offer. A line that ends in a space asks for the next word. */
async function offered(lab, line, options = {}) {
  const { stdout } = await lab.kubectl(['__complete', 'storage', ...line.split(' ')], options);
  const lines = stdout.trim().split('\n');
  expect(lines.pop()).toBe(':4');
  return lines.map((text) => text.split('\t')[0]);
}

describe.concurrent('completion through kubectl', () => {
  test('offers commands, flags and their choices', async ({ lab }) => {
    expect(await offered(lab, 'mig')).toEqual(['migrate']);
    expect(await offered(lab, 'migrate --dry')).toEqual(['--dry-run']);
    expect(await offered(lab, 'migrate --dry-run=s')).toEqual(['server']);
  });

  test('offers live names from the namespace on the line', async ({ lab }) => {
    const [app, other] = await Promise.all([lab.deployApp({ replicas: 0 }), lab.anotherNamespace()]);
    expect(await offered(lab, 'migrate ')).toEqual([app.name]);
    expect(await offered(lab, `migrate -n ${other} `)).toEqual([]);
    expect(await offered(lab, `migrate -n ${other}`)).toEqual([other]);
    expect(await offered(lab, 'retain ')).toEqual(
      expect.arrayContaining([`pv/${app.volume}`, `pvc/${app.claim}`, `deploy/${app.name}`]),
    );
  });

  test('offers the subjects of operations', async ({ lab }) => {
    const annotations = { 'kubectl-storage.io/subject': 'deploy/jenkins' };
    const labels = { 'kubectl-storage.io/journal': 'true' };
    await lab.api.create({ kind: 'ConfigMap', metadata: { name: 'journal', labels, annotations } });
    expect(await offered(lab, 'resume ')).toEqual(['deploy/jenkins']);
  });

  test('offers what a user with few rights may see', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0 });
    const rules = [{ apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: ['list'] }];
    expect(await offered(lab, 'retain ', { via: await lab.identity({ rules }) })).toEqual([
      `pvc/${app.claim}`,
    ]);
  });
});
