import { expectExit, expectMigrated, journalsOf, policyOf, PVC } from '../support/expectations.ts';
import { Application, AUTOMATED, parentOf } from '../support/argocd.ts';
import { appInGit, converted, ownerOf } from '../support/gitops-owner.ts';
import { GIT, push } from '../support/repository.ts';
import { objectsOf, toYaml } from '../support/yaml.ts';
import { docCommands, runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, sample, test } from '../harness/index.ts';
import { expectHeldBack } from './helm-release.ts';

function errorsOf(result) {
  return expectExit(result, 3).json.findings.filter(({ severity }) => severity === 'error');
}

async function expectUnpaused(owner) {
  const { spec, metadata } = await owner.live();
  expect(spec).toEqual(owner.manifest.spec);
  expect(metadata.annotations?.['kubectl-storage.io/paused']).toBeUndefined();
}

/** A user who may do anything, but to Applications only this. */
function userWhoMay(lab, verbs) {
  const apiGroups = ['', 'apps', 'batch', 'autoscaling', 'policy', 'storage.k8s.io', 'networking.k8s.io'];
  const onApplications = verbs.length > 0 ? [{ apiGroups: ['argoproj.io'], resources: ['*'], verbs }] : [];
  return lab.identity({ clusterRules: [{ apiGroups, resources: ['*'], verbs: ['*'] }, ...onApplications] });
}

/** Runs a migration that is killed as it asks to pause its first owner. */
async function killBeforePausing(lab) {
  const proxy = await lab.proxy((request, exchange) => {
    if (!request.isWrite || !['applications', 'kustomizations'].includes(request.resource)) return;
    run.kill('SIGKILL');
    exchange.reset();
  });
  const run = lab.spawnStorage('migrate app --yes', { via: proxy });
  expectExit(await run.result, 137);
}

describe.concurrent('under GitOps', () => {
  test.for(sample(['HelmRelease', 'Kustomization', 'ResourceSet']))(
    'the recipe works for %s',
    async (kind, { lab }) => {
      const { app, manifests } = await appInGit(lab);
      const owner = await ownerOf(lab, kind, manifests);
      await push(lab, 'manifests', { 'app.yaml': toYaml(manifests) });
      const [convert, migrate, commit, finish] = docCommands(
        'docs/guides/gitops.md',
        'Switch to a StatefulSet',
      );
      for (const line of [convert, migrate]) expectExit(await runLine(lab, line));
      expect(await owner.isActive()).toBe(false);
      const pod = await lab.api.get('Pod', 'app-0');

      const { stderr } = expectExit(await runLine(lab, `${finish} --timeout 1s`), 1);
      expect(stderr).toContain('still has deploy/app');
      await expectHeldBack(lab, 'app');
      expectExit(await runLine(lab, commit, GIT));
      await owner.commit(
        objectsOf((await runLine(lab, 'git show origin/main:manifests/app.yaml', GIT)).stdout),
      );
      expectExit(await runLine(lab, finish));
      await owner.sync();
      await expectUnpaused(owner);
      await expectMigrated(lab, app);
      expect((await lab.api.get('Pod', 'app-0')).metadata.uid).toBe(pod.metadata.uid);
    },
  );

  test('an app of apps is paused too, by a run that was killed first, and restored on rollback', async ({
    lab,
  }) => {
    const { app, manifests } = await appInGit(lab);
    const child = new Application(lab);
    await child.push(manifests);
    const parent = await parentOf(lab, child);
    await child.patch({ spec: { syncPolicy: { automated: null } } });
    // Argo CD compares with its cache, and says Synced until the edit has reached that.
    await child.api.until('Application', child.name, ({ spec }) => spec.syncPolicy?.automated);
    await parent.sync();
    expect(await child.isActive(), 'the parent fights back').toBe(true);
    await child.sync();

    await killBeforePausing(lab);
    expectExit(await lab.storage('resume app --yes'));
    await parent.sync();
    expect([await parent.isActive(), await child.isActive()]).toEqual([false, false]);
    await app.expectData('data-app-0');

    expectExit(await lab.storage('rollback app --yes'));
    for (const owner of [parent, child]) await expectUnpaused(owner);
    await app.expectData(app.claim);
  });

  test.runIf(FULL_SUITE).for([
    ['still lists the app', 0],
    ['serves only other namespaces', 1],
  ])('a resumed run and a Kustomization that %s', async ([, code], { lab }) => {
    const { manifests } = await appInGit(lab);
    const owner = await ownerOf(lab, 'Kustomization', manifests);
    await killBeforePausing(lab);
    if (code === 1) {
      // With no source, the stand-in prunes nothing.
      await owner.commit([]);
      await owner.patch({
        status: { inventory: { entries: [{ id: 'other_app_apps_Deployment', v: 'v1' }] } },
      });
    }
    expectExit(await lab.storage('resume app --yes'), code);
    expect(await owner.isActive()).toBe(code === 1);
  });

  test.runIf(FULL_SUITE).for(sample(['Kustomization', 'Application']))(
    '%s stays paused until both migrations finish',
    async (kind, { lab }) => {
      const [one, two] = await Promise.all(['one', 'two'].map((name) => appInGit(lab, { name })));
      const owner = await ownerOf(lab, kind, [...one.manifests, ...two.manifests]);
      const [first, second] = await Promise.all([one, two].map(({ manifests }) => converted(lab, manifests)));
      expectExit(await lab.storage('migrate one two --to - --yes', { stdin: toYaml([...first, ...second]) }));
      await owner.commit([...first, ...two.manifests]);

      // Flux cannot show that it has the commit while it is paused.
      const { stderr } = expectExit(await lab.storage('finish one --yes'), kind === 'Application' ? 0 : 1);
      expect(stderr).toContain('storage-deploy-two.1');
      expect(await owner.isActive()).toBe(false);

      await owner.commit([...first, ...second]);
      expectExit(await lab.storage('finish storage-deploy-two.1 --yes'));
      if (kind !== 'Application') expectExit(await lab.storage('resume one --yes'));
      await expectUnpaused(owner);
      for (const { app } of [one, two]) await expectMigrated(lab, app);
    },
  );

  test('a rollback loses nothing to a commit that was not reverted', async ({ lab }) => {
    const { app, manifests } = await appInGit(lab);
    const owner = await ownerOf(lab, 'Kustomization', manifests);
    expectExit(await lab.storage('migrate app --yes'));
    const commit = await converted(lab, manifests);
    const { volumes } = expectExit(await lab.storage('rollback app --yes -o json')).json;
    // Flux fetches the commit only now. The next test has it sync before the rollback has ended.
    await owner.commit(commit);
    expect(await lab.api.find('Deployment', 'app'), 'the sync has pruned it').toBeUndefined();
    expect([volumes[0].after.policy, await policyOf(lab, app.volume)]).toEqual(['Retain', 'Retain']);
    await app.expectData(app.claim);
  });

  test('a rollback fails, with the data kept, if a sync undoes it before it has ended', async ({ lab }) => {
    const { app, manifests } = await appInGit(lab);
    const owner = await ownerOf(lab, 'Kustomization', manifests);
    expectExit(await lab.storage('migrate app --yes'));
    await owner.commit(await converted(lab, manifests));
    const via = await lab.proxy(async ({ isWrite, resource }, exchange) => {
      if (isWrite && resource === 'kustomizations') await exchange.forward().then(owner.sync);
    });
    const { stderr } = expectExit(await lab.storage('rollback app --yes', { via }), 1);
    expect(stderr).toContain('Someone has deleted deploy/app');
    expect(await policyOf(lab, app.volume)).toBe('Retain');
    await app.expectData(app.claim);
  });

  test.runIf(FULL_SUITE)(
    'a user who may not pause is given the command, and leaves unpausing to whoever ran it',
    async ({ lab }) => {
      const { manifests } = await appInGit(lab);
      const owner = await ownerOf(lab, 'Application', manifests);
      const via = await userWhoMay(lab, ['get', 'list']);
      const [refusal] = errorsOf(await lab.storage('migrate app --yes -o json', { via }));
      expect(refusal.id).toBe('cannot-pause');
      expect(await journalsOf(lab)).toEqual([]);

      expectExit(await runLine(lab, refusal.fix.split('\n').at(-1)));
      expectExit(await lab.storage('migrate app --yes', { via }));
      expectExit(await lab.storage('rollback app --yes', { via }));
      expect(await owner.isActive()).toBe(false);
    },
  );

  test.runIf(FULL_SUITE)('an Application that cannot be seen needs --source-paused', async ({ lab }) => {
    const { app, manifests } = await appInGit(lab);
    const owner = await ownerOf(lab, 'Application', manifests);
    const via = await userWhoMay(lab, []);
    expect(errorsOf(await lab.storage('migrate app --yes -o json', { via }))).toMatchObject([
      { id: 'cannot-pause', fix: expect.stringContaining(`argocd app set ${owner.name} --sync-policy none`) },
    ]);

    await owner.patch({ spec: { syncPolicy: { automated: null } } });
    const { operations } = expectExit(
      await lab.storage('migrate app --yes --source-paused -o json', { via }),
    ).json;
    // Without --to, the summary says how to make the files match.
    const templates = await runLine(
      lab,
      operations[0].next.find((line) => line.startsWith('kubectl get')),
    );
    const source = await converted(lab, manifests);
    source.find(({ kind }) => kind === 'StatefulSet').spec.volumeClaimTemplates = templates.json;
    await owner.commit(source);
    const { findings } = expectExit(await lab.storage('finish app --yes -o json', { via })).json;
    expect(findings).toMatchObject([{ id: 'source-unseen' }]);
    await owner.patch({ spec: { syncPolicy: { automated: AUTOMATED } } });
    await owner.sync();
    await expectMigrated(lab, app);
    expect(await lab.api.list(PVC)).toHaveLength(1);
  });
});
