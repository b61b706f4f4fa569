import { existsSync } from 'node:fs';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { inPhase } from '../../support/by-hand.ts';
import { expectExit, journalsOf, PV, PVC } from '../../support/expectations.ts';
import { appInGit, ownerOf } from '../../support/gitops-owner.ts';
import { CANNOT_COPY, expectCopies, idleClaim, moveClaim, temporaryClaim } from '../../support/moving.ts';
import { entering, runUntil } from '../../support/pausing.ts';
import { releasedVolume } from '../../support/released-volume.ts';

const volumesIn = ({ json }) =>
  json.leftovers.filter(({ kind }) => kind === 'volume').map(({ name }) => name);

describe.skipIf(CANNOT_COPY).concurrent('cleanup', () => {
  test('deletes the volume that audit points at, after asking, and nothing that it did not retire', async ({
    lab,
  }) => {
    const [idle, stranger] = await Promise.all([idleClaim(lab, 'data'), releasedVolume(lab, 'stranger')]);
    await moveClaim(lab, 'data');
    const { findings } = expectExit(await lab.storage('audit -o json')).json;
    const [ours, theirs] = [idle.volume, stranger].map((name) =>
      findings.find(({ object }) => object === `pv/${name}`),
    );
    expect(ours.message).toContain('The move of pvc/data left it');
    expect(ours.fix).toContain(`kubectl storage cleanup pv/${idle.volume} -n ${lab.namespace}`);
    expect(theirs.fix).not.toContain('cleanup');

    expect(expectExit(await lab.storage('cleanup --older-than 1h --yes -o json')).json.leftovers).toEqual([]);
    expect(expectExit(await lab.storage('cleanup --dry-run=server -o json')).json.bytes).toBe(2 ** 30);
    expectExit(await lab.storage('cleanup'), 2);
    const terminal = lab.terminal('cleanup');
    await terminal.shows(/no rollback of the\s+move\s+of\s+pvc\/data/);
    expect(existsSync(lab.disk(idle.volume))).toBe(true);
    lab.expectDestroyed(idle.volume);
    await terminal.answer('Delete 1 volume (1Gi), 1 record for good?', 'y\r');
    await terminal.shows('Deleted 1 volume (1Gi), 1 record.');
    expect([idle.volume, stranger].map((volume) => existsSync(lab.disk(volume)))).toEqual([false, true]);
    await lab.data.expect('data', idle.text);
    expect(expectExit(await lab.storage('status')).stdout).not.toContain('rollback');
    expect(expectExit(await lab.storage('cleanup --yes')).stdout).toContain('Nothing to do');
  });

  test('status offers no way back to a volume that is gone, and rollback changes nothing', async ({
    lab,
  }) => {
    const idle = await idleClaim(lab, 'data');
    await moveClaim(lab, 'data');
    lab.expectDestroyed(idle.volume);
    const removesRecord = ({ isWrite, verb, resource }) =>
      isWrite && verb === 'delete' && resource === 'configmaps';
    await (await runUntil(lab, 'cleanup --yes', removesRecord)).kill();
    const { stdout } = expectExit(await lab.storage('status pvc/data'));
    expect(stdout).toContain(`It cannot be rolled back: pv/${idle.volume} has been deleted.`);
    expect(stdout).not.toContain('kubectl storage rollback');
    expectExit(await lab.storage('rollback pvc/data --yes'), 3);
    await lab.data.expect('data', idle.text);
    expectExit(await lab.storage('cleanup --yes'));
    expect((await journalsOf(lab)).map(({ state }) => state)).toEqual(['completed']);
  });

  test.runIf(FULL_SUITE)('keeps all of an operation that awaits finish', async ({ lab }) => {
    const { app, manifests } = await appInGit(lab, { class: 'standard' });
    await ownerOf(lab, 'Kustomization', manifests);
    await moveClaim(lab, app.claim);
    const { json } = expectExit(await lab.storage('cleanup --yes -o json'));
    expect(json).toMatchObject({
      leftovers: [],
      kept: [{ volume: app.volume, why: expect.stringContaining('has not ended') }],
    });
  });

  test.runIf(FULL_SUITE)(
    'takes the temporary claim of an abandoned move, and then its copy',
    async ({ lab }) => {
      const app = await lab.deployApp();
      await (await runUntil(lab, 'move deploy/app --class fixed --yes', entering('stop'))).kill();
      const copy = (await temporaryClaim(lab)).spec.volumeName;
      expectCopies(lab, app.volumes);
      expect(expectExit(await lab.storage('cleanup --yes -o json')).json.leftovers).toEqual([]);
      expectExit(await lab.storage('abandon app --yes'));
      expectExit(await lab.storage('cleanup --yes'));
      expect((await lab.api.list(PVC)).map(({ metadata }) => metadata.name)).toEqual([app.claim]);
      await lab.api.until(PV, copy, inPhase('Released'));
      lab.expectDestroyed(copy);
      expect(volumesIn(expectExit(await lab.storage('cleanup --yes -o json')))).toEqual([copy]);
      await app.expectData(app.claim);
    },
  );
});
