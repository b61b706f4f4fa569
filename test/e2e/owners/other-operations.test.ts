import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { standInForKeda } from '../support/add-ons.ts';
import { installKind } from '../../lab/api/custom-kinds.ts';
import { expectRenamed } from '../support/scenes.ts';
import { expectExit, expectOriginal, policyOf, PVC } from '../support/expectations.ts';
import { appInGit, ownerOf } from '../support/gitops-owner.ts';
import { runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, sample, test } from '../harness/index.ts';
import { installWiki, untilDeploymentReady } from './helm-release.ts';
import { entering, runUntil } from '../support/pausing.ts';
import { CANNOT_COPY, expectMoved } from '../support/moving.ts';

async function claimInUse(lab, deployment) {
  const { spec } = await untilDeploymentReady(lab, deployment);
  return spec.template.spec.volumes[0].persistentVolumeClaim.claimName;
}

async function expectTooEarly(lab, claim) {
  const { findings } = expectExit(await lab.storage(`finish pvc/${claim} --yes -o json`), 3).json;
  expect(findings).toMatchObject([{ id: 'source-unchanged' }]);
  expect((await lab.api.get(PVC, claim)).spec.volumeName).toBeDefined();
}

describe.concurrent('rename', () => {
  test('repoints both Deployments that share a claim, and back', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'files' });
    lab.expectSharedWriters(app.volume);
    const spec = structuredClone(app.deployment.spec);
    spec.selector.matchLabels = spec.template.metadata.labels = { app: 'worker' };
    await lab.api.create({ kind: 'Deployment', metadata: { name: 'worker' }, spec });
    await untilDeploymentReady(lab, 'worker');

    expectExit(await lab.storage('rename pvc/app-data wiki --yes'));
    await expectRenamed(lab, app, 'wiki');
    expect(await claimInUse(lab, 'worker')).toBe('wiki');

    expectExit(await lab.storage('rollback app-data --yes'));
    await expectOriginal(lab, app);
    expect((await untilDeploymentReady(lab, 'worker')).spec).toEqual(spec);
    await lab.api.untilGone(PVC, 'wiki');
  });

  test('pauses KEDA until it has started the app, and Argo CD until finish', async ({ lab }) => {
    const [{ app, manifests }] = await Promise.all([appInGit(lab), installKind(lab.api, 'ScaledObject')]);
    const owner = await ownerOf(lab, 'Application', manifests);
    const spec = { scaleTargetRef: { name: 'app' }, maxReplicaCount: 1 };
    await lab.api.create({ kind: 'ScaledObject', metadata: { name: 'app' }, spec });
    standInForKeda(lab);

    const { stdout } = expectExit(await lab.storage('rename pvc/app-data wiki --yes'));
    expect(stdout).toContain('kubectl storage finish pvc/app-data');
    const { metadata } = await lab.api.get('ScaledObject', 'app');
    expect(JSON.stringify(metadata.annotations ?? {})).not.toContain('paused');
    await owner.sync();
    await expectTooEarly(lab, 'app-data');
    expect(await owner.isActive()).toBe(false);

    const [claim, , deployment] = manifests;
    claim.metadata.name = deployment.spec.template.spec.volumes[0].persistentVolumeClaim.claimName = 'wiki';
    await owner.commit(manifests);
    expectExit(await lab.storage('finish app-data --yes'));
    expect((await owner.live()).spec).toEqual(owner.manifest.spec);
    await owner.sync();
    await expectRenamed(lab, app, 'wiki');
  });

  test.for(sample(['Kustomization', 'Application']))(
    'is rolled back after the push, and %s stays paused until the revert',
    async (kind, { lab }) => {
      const { app, manifests } = await appInGit(lab);
      const owner = await ownerOf(lab, kind, manifests);
      expectExit(await lab.storage('rename pvc/app-data wiki --yes'));
      await owner.commit(JSON.parse(JSON.stringify(manifests).replaceAll('"app-data"', '"wiki"')));
      const { stdout } = expectExit(await lab.storage('rollback app-data --yes'));
      expect([await owner.isActive(), await policyOf(lab, app.volume)]).toEqual([false, 'Retain']);
      const { json } = await lab.storage('status app-data -o json');
      expect(json.state.paused).toEqual([expect.stringContaining(owner.name)]);
      await owner.sync();
      if (kind === 'Application') await expectTooEarly(lab, 'app-data');

      await owner.commit(manifests);
      for (const line of stdout.match(/kubectl storage (finish|retain) .*/g).sort())
        expectExit(await runLine(lab, `${line} --yes`));
      expect(await owner.isActive()).toBe(true);
      await owner.sync();
      expect([await claimInUse(lab, 'app'), await policyOf(lab, app.volume)]).toEqual(['app-data', 'Delete']);
      await app.expectData('app-data');
    },
  );

  test.runIf(FULL_SUITE)(
    'keeps its disk if the rollback of an unfinished run meets a commit',
    async ({ lab }) => {
      const { app, manifests } = await appInGit(lab);
      const owner = await ownerOf(lab, 'Kustomization', manifests);
      await (await runUntil(lab, 'rename app-data wiki --yes', entering('cleanup'))).kill();
      await owner.commit(JSON.parse(JSON.stringify(manifests).replaceAll('"app-data"', '"wiki"')));
      // The sync may start the application on a blank claim before the rollback has looked at it.
      await lab.storage('rollback app-data --yes');
      await owner.sync();
      expect(await policyOf(lab, app.volume)).toBe('Retain');
      await app.expectData('app-data');
    },
  );

  test.for(sample([4, 3]))('leaves a claim that Helm %i adopts', async (version, { lab }) => {
    const wiki = await installWiki(lab, version);
    const seed = await lab.data.seed('wiki');
    const { stdout } = expectExit(await lab.storage('rename pvc/wiki pages --yes'));
    expect(stdout).toContain('upgrade Helm release wiki');
    await expectTooEarly(lab, 'wiki');

    for (const [name, field] of [
      ['claim', 'name'],
      ['deployment', 'claimName'],
    ]) {
      const file = join(lab.folder, `old/templates/${name}.yaml`);
      const text = readFileSync(file, 'utf8');
      writeFileSync(file, text.replace(`${field}: {{ .Release.Name }}`, `${field}: pages`));
    }
    await wiki.helm('upgrade wiki ./old');
    expectExit(await lab.storage('finish pvc/wiki --yes'));
    await lab.api.untilGone(PVC, 'wiki');
    expect(await claimInUse(lab, 'wiki')).toBe('pages');
    expect((await lab.api.get(PVC, 'pages')).spec.volumeName).toBe(wiki.volume);
    await lab.data.expect('pages', seed);
  });
});

test
  .runIf(FULL_SUITE)
  .skipIf(CANNOT_COPY)
  .concurrent('move keeps Argo CD paused until finish', async ({ lab }) => {
    const { app, manifests } = await appInGit(lab, { class: 'standard' });
    const owner = await ownerOf(lab, 'Application', manifests);
    expectExit(await lab.storage('move pvc/app-data --class fixed --yes'));
    expect(await owner.isActive()).toBe(false);
    await owner.sync();
    await expectTooEarly(lab, 'app-data');
    manifests[0].spec.storageClassName = 'fixed';
    await owner.commit(manifests);
    expectExit(await lab.storage('finish app-data --yes'));
    expect((await owner.live()).spec).toEqual(owner.manifest.spec);
    await owner.sync();
    await expectMoved(lab, app, 'fixed');
  });

test.concurrent('Helm upgrades a resized StatefulSet once its chart has the size', async ({ lab }) => {
  cpSync(new URL('charts', import.meta.url), lab.folder, { recursive: true });
  await lab.helm('install wiki ./new');
  const pod = await lab.untilReady('wiki-0');
  const { stdout } = expectExit(await lab.storage('resize sts/wiki --size 2Gi --yes'));
  expect(stdout).toContain('upgrade Helm release wiki');
  const folder = join(lab.folder, 'new/templates');
  for (const file of readdirSync(folder).map((name) => join(folder, name)))
    writeFileSync(file, readFileSync(file, 'utf8').replaceAll('1Gi', '2Gi'));
  await lab.helm('upgrade wiki ./new --set replicas=2');
  await lab.untilReady('wiki-1');
  expect((await lab.api.get('Pod', 'wiki-0')).metadata.uid).toBe(pod.metadata.uid);
});
