import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { tolerate } from '../../lab/api/client.ts';
import { runLine } from '../harness/doc-commands.ts';
import { describe, expect, test } from '../harness/index.ts';
import { installKind, runController } from '../support/add-ons.ts';
import { expectExit, expectMigrated } from '../support/expectations.ts';
import { appInGit, converted, ownerOf, toYaml } from '../support/gitops-owner.ts';
import { runUntil } from '../support/pausing.ts';

const SPEC = { ignoreApplicationDifferences: [{ jsonPointers: ['/spec/source/targetRevision'] }] };
const REFRESH = 'argocd.argoproj.io/application-set-refresh';

/** An ApplicationSet, and a stand-in for its controller, which restores whatever no rule exempts. */
async function generate(lab, owners) {
  await installKind(lab, 'ApplicationSet', { status: {} });
  const api = lab.api.in(owners[0].home);
  const { apiVersion, kind, metadata } = await api.create({
    kind: 'ApplicationSet',
    metadata: { name: 'all' },
    spec: SPEC,
  });
  const ownerReferences = [{ apiVersion, kind, name: 'all', uid: metadata.uid }];
  for (const owner of owners) await owner.patch({ metadata: { ownerReferences } });

  async function restore(owner, live, rules) {
    const ignored = rules.filter(({ name }) => name === owner.name).flatMap((rule) => rule.jsonPointers);
    const { resourceVersion, annotations } = live.metadata;
    if (annotations && !ignored.includes('/metadata/annotations'))
      await owner.patch({ metadata: { resourceVersion, annotations: null } }).catch(tolerate(409));
    if (!isDeepStrictEqual(live.spec, owner.manifest.spec) && !ignored.includes('/spec/syncPolicy'))
      await owner.patch({ metadata: { resourceVersion }, spec: owner.manifest.spec }).catch(tolerate(409));
  }
  const watched = [kind, 'Application'].map((one) => [api, one]);
  const sync = runController(lab, watched, async () => {
    const applications = await Promise.all(owners.map((owner) => owner.live()));
    const set = await api.get(kind, 'all');
    for (const [index, owner] of owners.entries())
      await restore(owner, applications[index], set.spec.ignoreApplicationDifferences);
    const seen = { resourceVersion: set.metadata.resourceVersion, annotations: { [REFRESH]: null } };
    if (set.metadata.annotations?.[REFRESH])
      await api.patch(kind, 'all', { metadata: seen }).catch(tolerate(409));
  });
  return { sync, spec: async () => (await api.get(kind, 'all')).spec };
}

describe.concurrent('under an ApplicationSet', () => {
  test('a killed migration resumes, finishes and rolls back, and the set is as it was', async ({ lab }) => {
    const { app, manifests } = await appInGit(lab);
    const owner = await ownerOf(lab, 'Application', manifests);
    const set = await generate(lab, [owner]);
    const patchesSet = ({ isWrite, resource }) => isWrite && resource === 'applicationsets';
    const commit = await converted(lab, manifests);
    writeFileSync(join(lab.folder, 'app.yaml'), toYaml(commit));
    await (await runUntil(lab, 'migrate app --to app.yaml --yes', patchesSet)).kill();
    expectExit(await lab.storage('resume app --yes'));
    await set.sync();
    expect(await owner.isActive()).toBe(false);

    await owner.commit(commit);
    expectExit(await lab.storage('finish app --yes'));
    expect([await owner.isActive(), await set.spec()]).toEqual([true, SPEC]);
    await expectMigrated(lab, app);

    // With no source, the stand-in neither applies nor prunes.
    await owner.commit([]);
    expectExit(await lab.storage('rollback app --yes'));
    expect([await owner.isActive(), await set.spec()]).toEqual([true, SPEC]);
    await app.expectData(app.claim);
  });

  test('two operations end apart: one by rollback, one by abandon and its advice', async ({ lab }) => {
    const apps = await Promise.all(['one', 'two'].map((name) => appInGit(lab, { name })));
    const one = await ownerOf(lab, 'Application', apps[0].manifests);
    const two = await ownerOf(lab, 'Application', apps[1].manifests, { home: one.home });
    const set = await generate(lab, [one, two]);
    for (const name of ['one', 'two'])
      expectExit(await lab.storage(`resize deploy/${name} --size 2Gi --yes`));

    await one.commit([]);
    expectExit(await lab.storage('rollback deploy/one --yes'));
    await set.sync();
    expect([await one.isActive(), await two.isActive()]).toEqual([true, false]);

    await two.commit([]);
    const { operations } = expectExit(await lab.storage('abandon deploy/two --yes -o json')).json;
    for (const line of operations[0].next.filter((text) => text.startsWith('kubectl patch')))
      expectExit(await runLine(lab, line));
    expect([await two.isActive(), await set.spec()]).toEqual([true, SPEC]);
  });
});
