import { expect } from '../harness/index.ts';
import { expectOriginal, policyOf } from '../support/expectations.ts';
import { expectFreshSnapshot } from '../support/moving.ts';
import { appPastSet, appPastSnapshot } from '../support/snapshots.ts';
import { migration } from './migration.ts';
import { sweep } from './sweep.ts';

await sweep({
  name: 'migrate --snapshot',
  async setUp(lab) {
    const prepared = await migration({ flags: '--snapshot' })(lab);
    const { spec } = await lab.api.get('PersistentVolumeClaim', 'app-data');
    const expectDone = () => prepared.expectDone().then(() => expectFreshSnapshot(lab, spec.volumeName));
    return { ...prepared, expectDone };
  },
});

await sweep({
  name: 'snapshot --stop',
  async setUp(lab) {
    const app = await lab.deployApp();
    async function expectDone() {
      const events = lab.ledger(app.volume).map(({ event }) => event);
      expect(events.filter((event) => /mount|snapshot/.test(event)).slice(-3)).toEqual([
        'unmount',
        'snapshot',
        'mount',
      ]);
      expect(await policyOf(lab, app.volume)).toBe('Delete');
      expect(await lab.api.get('Deployment', 'app')).toMatchObject({
        spec: app.deployment.spec,
        status: { readyReplicas: 1 },
      });
    }
    return {
      command: 'snapshot deploy/app --stop --yes',
      subject: 'app',
      hasNoWayBack: true,
      expectDone,
      expectUndone: () => expectOriginal(lab, app),
    };
  },
});

await sweep({
  name: 'restore --replace',
  async setUp(lab) {
    const { snapshot, expectRestored, expectNotRestored } = await appPastSnapshot(lab, { class: 'late' });
    return {
      command: `restore ${snapshot} app-data --replace --yes`,
      subject: 'storage-pvc-app-data.2',
      expectDone: expectRestored,
      expectUndone: expectNotRestored,
    };
  },
});

await sweep({
  name: 'restore of a set',
  async setUp(lab) {
    const { app, command, expectRestored, expectNotRestored } = await appPastSet(lab);
    // Without the snapshot's own stamps, a rollback must leave no mark of ours at all.
    const unstamped = { metadata: { annotations: { 'kubectl-storage.io/operations': null } } };
    await lab.api.patch('Deployment', 'app', unstamped);
    for (const volume of app.volumes) await lab.api.patch('PersistentVolume', volume, unstamped);
    return {
      command: `${command} --yes`,
      subject: 'pvc/app-data',
      expectDone: expectRestored,
      expectUndone: expectNotRestored,
    };
  },
});
