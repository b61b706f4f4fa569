import { expect } from 'vitest';
import { expectExit, policyOf, PV, PVC } from './expectations.ts';
import { expectCopies, expectNoLeftovers, expectNotMoved } from './moving.ts';

/** Takes a snapshot of a claim while it is in use, and resolves to its name. */
export async function snapshotOf(lab, claim) {
  const { stdout } = expectExit(await lab.storage(`snapshot pvc/${claim} --yes`));
  return /restore volumesnapshot\/(\S+)/.exec(stdout)[1];
}

/** An app that has written new data since the snapshot of its claim. */
export async function appPastSnapshot(lab, options) {
  lab.requireLab();
  const app = await lab.deployApp(options);
  const snapshot = await snapshotOf(lab, app.claim);
  const newer = await lab.data.seed(app.claim);
  return {
    app,
    snapshot,
    async expectRestored() {
      expectCopies(lab, app.volumes);
      await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);
      await app.expectData(app.claim);
      await expectNoLeftovers(lab, app.claims);
      await lab.api.until(PV, app.volume, ({ status }) => status.phase === 'Released');
      const { volumeName } = (await lab.api.get(PVC, app.claim)).spec;
      expect([await policyOf(lab, app.volume), await policyOf(lab, volumeName)]).toEqual([
        'Retain',
        'Retain',
      ]);
    },
    expectNotRestored: () =>
      expectNotMoved(lab, { ...app, expectData: (claim) => lab.data.expect(claim, newer) }),
  };
}

/** An app with two claims, which has written new data since `snapshot --stop`. `command` is what that advised. */
export async function appPastSet(lab, options) {
  lab.requireLab();
  const app = await lab.deployApp({ ...options, claims: ['data', 'wal'] });
  const { stdout } = expectExit(await lab.storage('snapshot deploy/app --stop --yes'));
  const [command, ...more] = stdout.match(/(?<=kubectl storage )restore .*/g);
  expect(more).toEqual([]);
  const newer = [await lab.data.seed(app.claims[0]), await lab.data.seed(app.claims[1])];
  return {
    app,
    command,
    snapshots: command.match(/(?<=volumesnapshot\/)\S+/g),
    async expectRestored() {
      expectCopies(lab, app.volumes);
      await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);
      for (const [index, claim] of app.claims.entries()) await app.expectData(claim, index);
      await expectNoLeftovers(lab, app.claims);
    },
    expectNotRestored: () =>
      expectNotMoved(lab, { ...app, expectData: (claim, index) => lab.data.expect(claim, newer[index]) }),
  };
}
