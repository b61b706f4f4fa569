import { expect } from '../harness/index.ts';
import { expectExit, PVC } from './expectations.ts';
import { expectCopies } from './moving.ts';
import { deployReplicas } from './replicas.ts';
import { idleData } from './scenes.ts';
import { snapshotOf } from './snapshots.ts';

const CLAIM = 'data-app-1';

/** Each resolves to a command on the second replica's claim, its subject, and the data that the claim has after it. */
const COMMANDS = {
  async restore(lab) {
    const data = await lab.data.seed(CLAIM);
    return [`restore volumesnapshot/${await snapshotOf(lab, CLAIM)} ${CLAIM} --replace`, CLAIM, data];
  },
  async rebind(lab) {
    const { volume, text } = await idleData(lab, { released: true });
    return [`rebind pv/${volume} ${CLAIM} --replace`, `pv/${volume}`, text];
  },
  rename: async (lab) => [`rename pvc/app-data ${CLAIM} --replace`, 'app-data', (await idleData(lab)).text],
  modify: () => [`modify pvc/${CLAIM} --class fixed`, CLAIM],
  move: () => [`move pvc/${CLAIM} --class fixed`, CLAIM],
  snapshot: () => [`snapshot pvc/${CLAIM} --stop`, CLAIM],
};

export const ON_ONE_REPLICA = Object.keys(COMMANDS);

/** Two replicas under a budget, of which the first must never notice the command. */
export async function onOneReplica(lab, name) {
  const set = await deployReplicas(lab, { replicas: 2 });
  const [command, subject, after] = await COMMANDS[name](lab);
  const before = await lab.data.seed(CLAIM);
  const { spec } = await lab.api.get('StatefulSet', 'app');
  async function expectRunningOn(text) {
    expectCopies(lab, set.volumes);
    const live = await lab.api.until('StatefulSet', 'app', ({ status }) => status.readyReplicas === 2);
    expect(live.spec).toEqual(spec);
    expect((await lab.untilReady('app-1')).metadata.finalizers).toBeUndefined();
    await lab.data.expect(CLAIM, text);
    expect(set.starts(0), 'the other replica has never restarted').toBe(1);
  }
  return {
    command: `${command} --yes`,
    subject,
    expectDone: () => expectRunningOn(after ?? before),
    async expectUndone() {
      await expectRunningOn(before);
      expect((await lab.api.get(PVC, CLAIM)).spec.volumeName).toBe(set.volumes[1]);
    },
    rollBack: async () => expectExit(await lab.storage(`rollback ${subject} --yes --discard-writes`)),
  };
}
