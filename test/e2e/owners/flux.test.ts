import { describe } from 'vitest';
import { sample } from '../../full-suite.ts';
import { expect, FULL_SUITE, test } from '../harness/index.ts';
import { expectExit } from '../support/expectations.ts';
import { appInGit, ownerOf } from '../support/gitops-owner.ts';
import { runLine } from '../harness/doc-commands.ts';
import { expectRefusal } from '../support/scenes.ts';

async function appInReconciliation(lab, kind) {
  const { app, manifests } = await appInGit(lab);
  const owner = await ownerOf(lab, kind, manifests);
  return { app, owner, reconciliation: await owner.beginReconciliation() };
}

async function expectNotStopped(lab, app) {
  expect((await lab.api.get('Pod', app.pod.metadata.name)).metadata.deletionTimestamp).toBeUndefined();
}

describe.concurrent('a reconciliation of Flux', () => {
  test.for(sample(['HelmRelease', 'Kustomization', 'ResourceSet']))(
    'that starts just as its %s is paused ends before anything stops',
    async (kind, { lab }) => {
      const { app, reconciliation } = await appInReconciliation(lab, kind);
      const run = lab.spawnStorage('migrate app --yes');
      await run.printed(/Flux has not confirmed/);
      await reconciliation.mark();
      await run.printed(/Flux is still reconciling/);
      await expectNotStopped(lab, app);

      await reconciliation.end();
      expectExit(await run.result);
      await app.expectData('data-app-0');
    },
  );

  test.runIf(FULL_SUITE)('that never ends stops nothing, and can be skipped', async ({ lab }) => {
    const { app, reconciliation } = await appInReconciliation(lab, 'HelmRelease');
    await reconciliation.mark();
    const { stderr } = expectExit(await lab.storage('migrate app --yes --timeout 2s'), 1);
    await expectNotStopped(lab, app);

    expectExit(await runLine(lab, /kubectl annotate .*/.exec(stderr)[0]));
    expectExit(await lab.storage('resume app --yes'));
    await app.expectData('data-app-0');
  });

  test.runIf(FULL_SUITE)("that outlasts a user's own pause is refused until it ends", async ({ lab }) => {
    const { owner, reconciliation } = await appInReconciliation(lab, 'Kustomization');
    await reconciliation.mark();
    await owner.patch({ spec: { suspend: true } });
    const { fix } = await expectRefusal(lab, 'migrate app', 'sync-in-progress');
    expect(expectExit(await runLine(lab, fix.split('\n').at(-1))).stdout).toContain('Reconciling');

    await reconciliation.end();
    expectExit(await lab.storage('migrate app --dry-run'));
  });
});
