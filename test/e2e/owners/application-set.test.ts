import { runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { Application, setOf } from '../support/argocd.ts';
import { expectExit, expectMigrated, journalsOf } from '../support/expectations.ts';
import { appInGit } from '../support/gitops-owner.ts';
import { runUntil } from '../support/pausing.ts';
import { GIT } from '../support/repository.ts';

const OWN_RULE = { ignoreApplicationDifferences: [{ jsonPointers: ['/spec/source/targetRevision'] }] };

async function generated(lab, name) {
  const { app, manifests } = await appInGit(lab, { name });
  const application = new Application(lab, { folder: name });
  await application.push(manifests);
  return { app, manifests, application };
}

describe.concurrent('under an ApplicationSet', () => {
  test('a killed migration resumes, finishes and rolls back, and the set is as it was', async ({ lab }) => {
    const { app, manifests, application } = await generated(lab, 'app');
    const set = await setOf(lab, [application], OWN_RULE);
    const patchesSet = ({ isWrite, resource }) => isWrite && resource === 'applicationsets';
    expectExit(await lab.storage('convert -f app --in-place'));
    await (await runUntil(lab, 'migrate app --to app --yes', patchesSet)).kill();
    expectExit(await lab.storage('resume app --yes'));
    await set.sync();
    expect(await application.isActive()).toBe(false);

    expectExit(await runLine(lab, 'git commit -am switch && git push', GIT));
    await application.sync();
    expectExit(await lab.storage('finish app --yes'));
    expect(await application.isActive()).toBe(true);
    await set.expectUnchanged();
    await application.sync();
    await expectMigrated(lab, app);

    expectExit(await lab.storage('rollback app --yes'));
    await set.sync();
    expect(await application.isActive()).toBe(false);
    await application.commit(manifests);
    expectExit(await lab.storage('finish app --yes'));
    expect(await application.isActive()).toBe(true);
    await set.expectUnchanged();
    await app.expectData(app.claim);
  });

  test.runIf(FULL_SUITE)(
    'two operations end apart: one by rollback, one by abandon and its advice',
    async ({ lab }) => {
      const [one, two] = [await generated(lab, 'one'), await generated(lab, 'two')].map(
        ({ application }) => application,
      );
      const set = await setOf(lab, [one, two], OWN_RULE);
      expectExit(await lab.storage('migrate one --yes'));
      expectExit(await lab.storage('resize deploy/two --size 2Gi --yes'));

      expectExit(await lab.storage('rollback deploy/one --yes'));
      await set.sync();
      expect([await one.isActive(), await two.isActive()]).toEqual([true, false]);

      const { operations } = expectExit(await lab.storage('abandon deploy/two --yes -o json')).json;
      for (const line of operations[0].next.filter((text) => text.startsWith('kubectl patch')))
        expectExit(await runLine(lab, line));
      expect(await two.isActive()).toBe(true);
      await set.expectUnchanged();
    },
  );

  test('a RollingSync that selects the Application is refused', async ({ lab }) => {
    const { application } = await generated(lab, 'app');
    const set = await setOf(lab, [application]);
    // The lab's controller has progressive syncs off, so it does not remove `automated` as it would for this strategy.
    const strategy = { type: 'RollingSync', rollingSync: { steps: [{ matchExpressions: [] }] } };
    const template = { spec: { syncPolicy: null } };
    await application.api.patch('ApplicationSet', application.name, { spec: { strategy, template } });
    await set.sync();
    const { findings } = expectExit(await lab.storage('migrate app --yes -o json'), 3).json;
    expect(findings).toContainEqual(
      expect.objectContaining({ id: 'cannot-pause', message: expect.stringContaining('RollingSync') }),
    );
    expect(await journalsOf(lab)).toEqual([]);
  });
});
