import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { runLine } from '../harness/doc-commands.ts';
import { markedByHelm } from '../support/by-hand.ts';
import { expectExit, PVC } from '../support/expectations.ts';
import { entering, runUntil } from '../support/pausing.ts';

/** Kills a migration just before it starts the StatefulSet, abandons it, and runs the commands that that prints. */
async function abandonAndFollow(lab, flags = '') {
  await (await runUntil(lab, `migrate app --yes${flags}`, entering('start'))).kill();
  const { next } = expectExit(await lab.storage('abandon app --yes -o json')).json.operations[0];
  for (const line of next.filter((one) => one.startsWith('kubectl ')))
    expectExit(
      await runLine(lab, /^kubectl storage (rebind|rename|retain)/.test(line) ? `${line} --yes` : line),
    );
}

describe.concurrent("abandon's commands", () => {
  test('keep what the Deployment owns', async ({ lab }) => {
    const app = await lab.deployApp();
    const { uid } = (await lab.api.get('Deployment', 'app')).metadata;
    const ownerReferences = [{ apiVersion: 'apps/v1', kind: 'Deployment', name: 'app', uid }];
    await lab.api.create({ kind: 'Secret', metadata: { name: 'key', ownerReferences } });
    await abandonAndFollow(lab);
    await lab.untilReady('app-0');
    await app.expectData('data-app-0');
    expect(await lab.api.find('Deployment', 'app')).toBeUndefined();
    expect((await lab.api.get('Secret', 'key')).metadata.deletionTimestamp).toBeUndefined();
  });

  test.runIf(FULL_SUITE)('go back to a Deployment that Helm still has', async ({ lab }) => {
    const app = await lab.deployApp({ edit: markedByHelm(lab) });
    await abandonAndFollow(lab);
    await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);
    await app.expectData(app.claim);
    expect(await lab.api.find(PVC, 'data-app-0')).toBeUndefined();
  });
});
