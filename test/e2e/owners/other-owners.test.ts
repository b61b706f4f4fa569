import { runLine } from '../harness/doc-commands.ts';
import { describe, expect, test } from '../harness/index.ts';
import { installKind } from '../../lab/api/custom-kinds.ts';
import { expectExit, expectMigrated, journalsOf, policyOf } from '../support/expectations.ts';

const HASH = 'objectset.rio.cattle.io/hash';

function ofK3s({ metadata }) {
  metadata.labels = { ...metadata.labels, [HASH]: 'abc' };
  metadata.annotations = {
    'objectset.rio.cattle.io/owner-gvk': 'k3s.cattle.io/v1, Kind=Addon',
    'objectset.rio.cattle.io/owner-name': 'app',
    'objectset.rio.cattle.io/owner-namespace': 'kube-system',
  };
}

const idsOf = ({ json }) => json.findings.map(({ id }) => id);

describe.concurrent('other owners', () => {
  test('a Deployment of k3s stays parked until k3s has pruned it', async ({ lab }) => {
    const app = await lab.deployApp({
      edit: ({ deployment, claims }) => [deployment, ...claims].forEach(ofK3s),
    });
    expect(idsOf(expectExit(await lab.storage('migrate app --yes -o json'), 3))).toContain('cannot-pause');
    expectExit(await lab.storage('migrate app --yes --source-paused'));
    expect(idsOf(expectExit(await lab.storage('finish app --yes -o json'), 3))).toEqual(['source-unchanged']);

    // As k3s does once its file has neither of the old objects.
    await lab.kubectl(`delete deploy,sts,svc,pvc -l ${HASH}=abc --wait=false`);
    expectExit(await lab.storage('finish app --yes'));
    await expectMigrated(lab, app);
  });

  test('a backup of a renamed claim is warned of, and one that may not be listed refuses nothing', async ({
    lab,
  }) => {
    const [app] = await Promise.all([lab.deployApp(), installKind(lab.api, 'ReplicationSource')]);
    await lab.api.create({
      kind: 'ReplicationSource',
      metadata: { name: 'nightly' },
      spec: { sourcePVC: app.claim },
    });
    const apiGroups = ['', 'apps', 'storage.k8s.io'];
    const via = await lab.identity({ clusterRules: [{ apiGroups, resources: ['*'], verbs: ['*'] }] });
    const [seen, unseen] = await Promise.all(
      [{}, { via }].map(async (options) =>
        expectExit(await lab.storage('migrate app --dry-run -o json', options)),
      ),
    );
    expect(unseen.json.findings.find(({ id }) => id === 'checks-incomplete').message).toContain(
      'replicationsources',
    );
    const { fix } = seen.json.findings.find(({ id }) => id === 'backup-names-claim');
    expectExit(await runLine(lab, fix.split('\n').at(-1)));
    expect((await lab.api.get('ReplicationSource', 'nightly')).spec.sourcePVC).toBe('data-app-0');
  });
});

test.concurrent('an old Kubernetes refuses a new operation, but not the way back', async ({ lab }) => {
  const app = await lab.deployApp();
  const via = await lab.proxy(({ path }, exchange) => {
    if (path === '/version') exchange.respond(200, { body: { gitVersion: 'v1.26.15' } });
  });
  expect(idsOf(expectExit(await lab.storage('migrate app --yes -o json', { via }), 3))).toContain(
    'kubernetes-too-old',
  );
  expect(await journalsOf(lab)).toEqual([]);

  expectExit(await lab.storage('retain deploy/app --yes'));
  expectExit(await lab.storage('rollback deploy/app --yes', { via }));
  expect(await policyOf(lab, app.volume)).toBe('Delete');
});
