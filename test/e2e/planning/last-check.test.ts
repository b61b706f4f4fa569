import { untilRejected } from '../support/admission.ts';
import { deployStatefulSet, expectRefusal, expectRenamed } from '../support/scenes.ts';
import {
  expectExit,
  expectMigrated,
  expectOriginal,
  journalsOf,
  policyOf,
  PVC,
} from '../support/expectations.ts';
import { makeUnready, claim, pod } from '../support/by-hand.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { entering, runUntil } from '../support/pausing.ts';

const RENAME = 'rename pvc/app-data data --yes';
const createsClaim = ({ isWrite, verb, resource }) =>
  isWrite && verb === 'create' && resource === 'persistentvolumeclaims';

/** A real admission policy, for this namespace alone. It is in force once the `probe` is rejected. */
async function denyUnless(lab, resourceRules, expression, probe) {
  const name = lab.uniqueName('policy');
  const metadata = { name };
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': lab.namespace } };
  const validations = [
    { expression: `request.userInfo.username.contains('kube-') || ${expression}`, message: 'house rules' },
  ];
  await lab.createTemporary({
    kind: 'ValidatingAdmissionPolicy',
    metadata,
    spec: { matchConstraints: { resourceRules, namespaceSelector }, validations },
  });
  await lab.createTemporary({
    kind: 'ValidatingAdmissionPolicyBinding',
    metadata,
    spec: { policyName: name, validationActions: ['Deny'] },
  });
  await untilRejected(lab, probe, 'house rules');
}

async function expectUndisturbed(lab, app) {
  const pods = await lab.api.list('Pod', { labelSelector: 'app=app' });
  expect(pods.map(({ metadata }) => [metadata.uid, metadata.deletionTimestamp])).toEqual([
    [app.pod.metadata.uid, undefined],
  ]);
}

describe.concurrent('the check just before the stop', () => {
  test('sees a new user of the claim, and so does the resume', async ({ lab }) => {
    const app = await lab.deployApp();
    const paused = await runUntil(lab, RENAME, createsClaim);
    await lab.api.create(pod('debug', app.claim, { schedulingGates: [{ name: 'lab.test/held' }] }));
    expect(expectExit(await paused.proceed(), 1).stderr).toMatch(
      /pod\/debug uses it too.* has stopped nothing/,
    );
    const realWrites = async () => (await lab.writes()).filter(({ dryRun }) => !dryRun);
    const written = (await realWrites()).length;
    expect(expectExit(await lab.storage('resume app-data --yes'), 3).stderr).toContain(
      'kubectl storage abandon',
    );
    expect(await realWrites()).toHaveLength(written);
    await expectUndisturbed(lab, app);

    await lab.api.remove('Pod', 'debug');
    expectExit(await lab.storage('resume app-data --yes'));
    await expectRenamed(lab, app, 'data');
  });

  test('sees a policy that would deny a later write, and so does a server dry run', async ({ lab }) => {
    const app = await lab.deployApp();
    const paused = await runUntil(lab, RENAME, createsClaim);
    const rules = [
      {
        apiGroups: ['apps', ''],
        apiVersions: ['v1'],
        operations: ['UPDATE', 'CREATE'],
        resources: ['deployments', 'serviceaccounts'],
      },
    ];
    const sameVolumes =
      "object.kind == 'Deployment' && object.spec.template.spec.volumes == oldObject.spec.template.spec.volumes";
    await denyUnless(lab, rules, sameVolumes, { kind: 'ServiceAccount', metadata: { name: 'probe' } });
    expect(expectExit(await paused.proceed(), 1).stderr).toMatch(
      /"Point deploy\/app at pvc\/data".*house rules/,
    );
    expectExit(await lab.storage('rollback app-data --yes'));
    await lab.api.untilGone(PVC, 'data');
    expect(expectExit(await lab.storage(`${RENAME} --dry-run=server`), 3).stdout).toContain('house rules');
    await expectUndisturbed(lab, app);
  });
});

describe.concurrent('the journal', () => {
  test.runIf(FULL_SUITE)(
    'and all else that is created get the labels that a policy demands',
    async ({ lab }) => {
      const app = await lab.deployApp();
      const resources = [
        'configmaps',
        'secrets',
        'services',
        'persistentvolumeclaims',
        'statefulsets',
        'deployments',
      ];
      const rules = [{ apiGroups: ['', 'apps'], apiVersions: ['v1'], operations: ['CREATE'], resources }];
      await denyUnless(lab, rules, "object.metadata.?labels.team.orValue('') == 'ops'", claim('probe'));
      expect((await expectRefusal(lab, 'migrate app', 'admission')).fix).toContain('--label');
      expectExit(await lab.storage('migrate app --yes --label team=ops'));
      await expectMigrated(lab, app);
      expectExit(await lab.storage('rollback app --yes'));
      app.deployment.metadata.labels.team = 'ops';
      await expectOriginal(lab, app);
    },
  );

  test('has no room for a Deployment of 1 MB, which is refused with the limit', async ({ lab }) => {
    const env = [{ name: 'BLOB', value: 'x'.repeat(1_000_000) }];
    await lab.deployApp({
      replicas: 0,
      edit: ({ deployment }) => (deployment.spec.template.spec.containers[0].env = env),
    });
    expect((await expectRefusal(lab, 'migrate app', 'journal-too-large')).message).toContain(
      'the limit is 1024 KiB',
    );
  });
});

describe.concurrent('in the downtime', () => {
  test('a resume at the swap proves the release again', async ({ lab }) => {
    const app = await lab.deployApp();
    await (await runUntil(lab, RENAME, ({ isWrite, body }) => isWrite && body.spec?.claimRef)).kill();
    await lab.api.create(pod('debug', app.claim));
    await lab.untilReady('debug');
    const resumed = lab.spawnStorage('resume app-data --yes');
    await resumed.printed('waiting: pod/debug holds');
    expect((await lab.api.get('PersistentVolume', app.volume)).spec.claimRef.name).toBe(app.claim);
    await lab.api.remove('Pod', 'debug');
    expectExit(await resumed.result);
    await expectRenamed(lab, app, 'data');
  });

  test('a rollback with nothing to swap back leaves an application alone that someone has started', async ({
    lab,
  }) => {
    const app = await lab.deployApp();
    await (await runUntil(lab, RENAME, ({ isWrite, body }) => isWrite && body.spec?.claimRef)).kill();
    await lab.api.patch('Deployment', 'app', { spec: { replicas: 1 } });
    const [started] = await lab.api.untilAll('Pod', (pods) => pods[0]?.status.phase === 'Running' && pods);
    expectExit(await lab.storage('rollback app-data --yes'));
    await expectUndisturbed(lab, { pod: started });
    await expectOriginal(lab, app);
  });

  test('a replica whose claim is deleted gets the same disk again', async ({ lab }) => {
    await deployStatefulSet(lab, { replicas: 2 });
    await lab.api.create(claim('other'));
    await lab.api.until(PVC, 'other', ({ status }) => status.phase === 'Bound');
    const { volumeName } = (await lab.api.get(PVC, 'data-app-1')).spec;
    const text = await lab.data.seed('data-app-1');
    // With no other replica serving, the whole StatefulSet is stopped.
    await makeUnready(lab, 'app-1');
    await lab.api.until('StatefulSet', 'app', ({ status }) => status.readyReplicas === 1);
    const paused = await runUntil(lab, 'rename pvc/other data-app-0 --replace --yes', entering('swap'));
    await lab.api.remove(PVC, 'data-app-1');
    await lab.api.untilGone(PVC, 'data-app-1');
    expect(expectExit(await paused.proceed()).stderr).toContain(
      'pvc/data-app-1 was deleted while sts/app was stopped',
    );
    await lab.data.expect('data-app-1', text);
    expect(await policyOf(lab, volumeName)).toBe('Delete');
    expect((await journalsOf(lab))[0].protection).toEqual({});
  });
});
