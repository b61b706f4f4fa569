import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { expectExit, PV, PVC } from '../../support/expectations.ts';
import { expectCopies, idleClaim, moveClaim } from '../../support/moving.ts';
import { releasedVolume } from '../../support/released-volume.ts';
import { appPastSnapshot } from '../../support/snapshots.ts';

const run = async (lab, command, code) =>
  expectExit(await lab.storage(`${command} --yes -o json`), code).json;
const idsOf = ({ findings }) => findings.map(({ id }) => id);

describe.runIf(FULL_SUITE).concurrent('a command that is pasted again', () => {
  test('restore --replace keeps newer writes, after a move too, unless told to discard them', async ({
    lab,
  }) => {
    const { app, snapshot } = await appPastSnapshot(lab);
    const command = `restore ${snapshot} app-data --replace`;
    const { stdout } = expectExit(await lab.storage(`${command} --yes`));
    const newer = await lab.data.seed(app.claim);
    expect((await run(lab, command)).status).toBe('unchanged');
    await moveClaim(lab, app.claim);
    expect(idsOf(await run(lab, command, 3))).toContain('already-restored');
    await lab.data.expect(app.claim, newer);
    expect((await run(lab, `${command} --discard-writes`)).status).toBe('completed');
    expectCopies(lab, app.volumes);
    await app.expectData(app.claim);

    const [rebind, claim] = /rebind pv\/\S+ (\S+).*/.exec(stdout);
    expect([(await run(lab, rebind)).status, (await run(lab, rebind)).status]).toEqual([
      'completed',
      'unchanged',
    ]);
    expect((await lab.api.get(PVC, claim)).spec.volumeName).toBe(app.volume);
  });

  test('rebind --replace does nothing', async ({ lab }) => {
    await lab.deployApp();
    const volume = await releasedVolume(lab, 'gone');
    await run(lab, `rebind pv/${volume} app-data --replace`);
    expect((await run(lab, `rebind pv/${volume} app-data --replace`)).status).toBe('unchanged');
  });

  test('rename --replace does nothing, and refuses an old claim that has come back blank', async ({
    lab,
  }) => {
    const app = await lab.deployApp();
    const { text, volume } = await idleClaim(lab, 'old');
    const command = 'rename old app-data --replace';
    await run(lab, command);
    expect((await run(lab, command)).status).toBe('unchanged');
    await lab.api.untilGone(PVC, 'old');
    await idleClaim(lab, 'old');
    expect(idsOf(await run(lab, command, 3))).toContain('already-replaced');
    await lab.data.expect(app.claim, text);
    expect((await lab.api.get(PV, volume)).spec.claimRef.name).toBe(app.claim);
  });
});
