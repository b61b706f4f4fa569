import { describe, expect, FULL_SUITE, sample, test } from '../harness/index.ts';
import { installKind } from '../../lab/api/custom-kinds.ts';
import { markedByHelm } from '../support/by-hand.ts';
import { expectExit, expectMigrated, journalsOf } from '../support/expectations.ts';
import { appInGit, converted, ownerOf, switchedInGit } from '../support/gitops-owner.ts';
import { toYaml } from '../support/yaml.ts';
import { runLine } from '../harness/doc-commands.ts';
import { untilDeploymentReady } from './helm-release.ts';

const PARKED = [{ name: 'kubectl-storage.io/parked' }];

async function expectBack(lab, app, owner) {
  await owner.sync();
  expect(await owner.isActive()).toBe(true);
  expect(JSON.stringify((await owner.live()).metadata.annotations ?? {})).not.toContain('kubectl-storage');
  expect(await lab.api.find('StatefulSet', 'app')).toBeUndefined();
  await untilDeploymentReady(lab, 'app');
  await app.expectData(app.claim);
}

describe.concurrent('the way back after finish', () => {
  test.for(sample(['Kustomization', 'Application']))(
    '%s: rollback first, then the revert',
    async (kind, { lab }) => {
      const { app, owner, manifests } = await switchedInGit(lab, kind);
      const { status, operations } = expectExit(await lab.storage('rollback app --yes -o json')).json;
      expect(status).toBe('rolled-back');
      expect(await owner.isActive()).toBe(false);
      expect((await lab.api.get('StatefulSet', 'app')).spec.template.spec.schedulingGates).toEqual(PARKED);
      await app.expectData(app.claim);
      expectExit(await lab.storage('status --prune --yes'));
      expect(await journalsOf(lab), 'the record is still needed').toHaveLength(1);

      // Flux shows what its source has only once it is unpaused, and then its sync starts nothing.
      expectExit(await lab.storage('finish app --yes --timeout 1s'), kind === 'Application' ? 3 : 1);
      await owner.commit(manifests);
      expectExit(await runLine(lab, `${operations[0].next.at(-1)} --yes`));
      await expectBack(lab, app, owner);
      expect((await journalsOf(lab))[0].state).toBe('rolled-back');
    },
  );

  test.runIf(FULL_SUITE)(
    'finish refuses once the Deployment has come back without its data',
    async ({ lab }) => {
      await lab.deployApp({ edit: markedByHelm(lab) });
      const { spec } = await lab.api.get('Deployment', 'app');
      expectExit(await lab.storage('migrate app --yes'));
      await lab.api.remove('Deployment', 'app');
      await lab.api.untilGone('Deployment', 'app');
      await lab.api.create({ kind: 'Deployment', metadata: { name: 'app' }, spec });
      const { json } = expectExit(await lab.storage('finish app --yes -o json'), 3);
      expect(json.findings.map(({ id }) => id)).toContain('old-workload-back');
    },
  );

  test('the revert first, which starts the Deployment on a blank claim', async ({ lab }) => {
    const { app, owner, manifests } = await switchedInGit(lab, 'Application');
    await owner.commit(manifests);
    await untilDeploymentReady(lab, 'app');
    const [finding] = expectExit(await lab.storage('status app -o json')).json.findings;
    expect(finding.id).toBe('data-idle');
    expectExit(await runLine(lab, `${finding.fix.split('\n').at(-1)} --yes`));
    await expectBack(lab, app, owner);
  });

  test.runIf(FULL_SUITE)('a second try, without a revert in between', async ({ lab }) => {
    const { app, owner, source } = await switchedInGit(lab, 'Application');
    expectExit(await lab.storage('rollback app --yes'));
    const migrate = () => lab.storage('migrate app --to - --yes -o json', { stdin: toYaml(source) });
    const [taken] = expectExit(await migrate(), 3).json.findings;
    expectExit(await runLine(lab, taken.fix.split('\n').at(-1)));
    expectExit(await migrate());
    for (const { name } of await journalsOf(lab)) expectExit(await lab.storage(`finish ${name} --yes`));
    expect(await owner.isActive()).toBe(true);
    await owner.sync();
    await expectMigrated(lab, app);
  });
});

test
  .runIf(FULL_SUITE)
  .concurrent('a Kustomization stays paused over a commit that it has not read', async ({ lab }) => {
    const { app, manifests } = await appInGit(lab);
    const owner = await ownerOf(lab, 'Kustomization', manifests);
    expectExit(await lab.storage('migrate app --yes'));
    await owner.commit(await converted(lab, manifests));
    await installKind(lab.api, 'GitRepository');
    const metadata = { name: 'repository', namespace: owner.home };
    await lab.api.create({ kind: 'GitRepository', metadata, status: { artifact: { revision: 'second' } } });
    const sourceRef = { kind: 'GitRepository', name: metadata.name };
    await owner.patch({ spec: { sourceRef }, status: { lastAppliedRevision: 'first' } });

    expectExit(await lab.storage('rollback app --yes'));
    expect(await owner.isActive()).toBe(false);
    await owner.commit(manifests);
    const finish = lab.spawnStorage('finish app --yes');
    await finish.printed(/has not applied its newest commit/);
    expect(await lab.api.find('StatefulSet', 'app')).toBeDefined();
    await owner.patch({ status: { lastAppliedRevision: 'third' } });
    expectExit(await finish.result);
    await expectBack(lab, app, owner);
  });
