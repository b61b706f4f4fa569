import { expect } from 'vitest';
import { policyOf, PVC } from '../support/expectations.ts';
import { zoneOfVolume } from '../support/moving.ts';

const isDeployment = ({ app }) => app.kind === 'Deployment';
const hasTemplate = ({ app }) => app.claim === undefined;
const hasRecords = ({ operations }) => operations.standing.length > 0;

function pickDisk({ disks }, pick) {
  const [ordinal, disk] = [...disks][pick % disks.size];
  return { ordinal, ...disk };
}

function move({ app, lab }, target, disks, number, flags = '') {
  const other = app.storage.className === 'standard' ? 'late' : 'standard';
  const [className, size] = [app.isReadWriteMany ? 'files' : other, `${number + 1}Gi`];
  return {
    line: `move ${target} --class ${className} --size ${size}${flags}`,
    returnsTo: disks,
    async expectDone() {
      for (const [ordinal, { claim, volume }] of disks) {
        expect(app.disks.get(ordinal).volume, `the volume of pvc/${claim}`).not.toBe(volume);
        expect((await lab.api.get(PVC, claim)).spec.storageClassName).toBe(className);
      }
    },
  };
}

/**
 * Every command that writes; `resume` and `abandon` follow a failure, in advice.ts. To add one, add a row:
 *
 * - `weight`: how often it is drawn. `writes`: about how many it makes, so that trouble falls within them.
 * - `applies(sequence)`: whether it makes sense now.
 * - `plan(sequence, { pick, number })`: its `line`, and what it does to the model.
 *   - `shape`: the workload's kind, name, shared claim and template afterwards.
 *   - `brings`, `returnsTo`: by ordinal, the data that it, and its rollback, put in place of today's.
 *   - `mostReplicasBack`: a limit to the replicas that its rollback keeps.
 *   - `expectDone()`: what else holds once it has completed.
 *   - `isFinal`: it cannot be rolled back once it has completed.
 *   - `undoes`: the operation that it rolls back.
 */
export const COMMANDS = {
  'migrate, renaming': {
    weight: 3,
    writes: 18,
    applies: isDeployment,
    plan: ({ app }) => ({
      line: `migrate ${app.name} --claims rename${app.replicas > 1 ? ' --other-replicas empty' : ''}`,
      shape: { ...app.shape, kind: 'StatefulSet', claim: undefined },
      mostReplicasBack: app.replicas,
    }),
  },
  'migrate, keeping': {
    weight: 2,
    writes: 14,
    applies: isDeployment,
    plan: ({ app }) => ({
      line: `migrate ${app.name} --claims keep`,
      shape: { ...app.shape, kind: 'StatefulSet' },
    }),
  },
  'migrate to another template': {
    weight: 3,
    writes: 26,
    applies: hasTemplate,
    plan: ({ app }, { number }) => ({
      line: `migrate sts/${app.name} --template ${app.template}=files-${number}`,
      shape: { ...app.shape, template: `files-${number}` },
    }),
  },

  'migrate to another name': {
    weight: 3,
    writes: 26,
    applies: (sequence) => !isDeployment(sequence),
    plan: ({ app }, { number }) => ({
      line: `migrate sts/${app.name} --name app${number}`,
      shape: { ...app.shape, name: `app${number}` },
    }),
  },

  'migrate around the pods': {
    weight: 2,
    writes: 12,
    applies: (sequence) => !isDeployment(sequence),
    plan({ app }) {
      const policy = app.immutable.podManagementPolicy === 'Parallel' ? 'OrderedReady' : 'Parallel';
      return {
        line: `migrate sts/${app.name} --pod-management-policy ${policy}`,
        expectDone: () => expect(app.immutable.podManagementPolicy).toBe(policy),
      };
    },
  },

  'migrate to a Deployment': {
    weight: 4,
    writes: 18,
    applies: ({ app }) => app.kind === 'StatefulSet' && app.replicas === 1 && app.disks.size === 1,
    plan: ({ app }) => ({
      line: `migrate sts/${app.name} --kind deployment`,
      shape: { ...app.shape, kind: 'Deployment', claim: app.claim ?? `${app.name}-${app.template}` },
      mostReplicasBack: app.claim ? undefined : 1,
    }),
  },

  rename: {
    weight: 3,
    writes: 17,
    applies: ({ app }) => app.claim !== undefined,
    plan: ({ app }, { number }) => ({
      line: `rename pvc/${app.claim} renamed-${number}`,
      shape: { ...app.shape, claim: `renamed-${number}` },
    }),
  },
  rebind: {
    weight: 1,
    writes: 8,
    async plan({ app }, { number }) {
      const { volume } = await app.releasedVolume(`spare-${number}`);
      return {
        line: `rebind pv/${volume} rescued-${number}`,
        expectDone: async () => expect(await app.volumeOf(`rescued-${number}`)).toBe(volume),
      };
    },
  },
  'rebind --replace': {
    weight: 2,
    writes: 20,
    async plan({ app }, { pick, number }) {
      const { ordinal, ...disk } = pickDisk(app, pick);
      const spare = await app.releasedVolume(`spare-${number}`);
      return {
        line: `rebind pv/${spare.volume} ${disk.claim} --replace`,
        brings: [[ordinal, spare]],
        returnsTo: [[ordinal, disk]],
      };
    },
  },
  resize: {
    weight: 2,
    writes: 11,
    // With no pod, the file system would stay half grown, and later commands would rightly refuse.
    applies: ({ app }) => app.replicas >= app.disks.size,
    plan({ app, lab }, { number }) {
      const size = `${number + 1}Gi`;
      const claims = [...app.disks.values()].map(({ claim }) => claim);
      return {
        line: `resize ${app.claim ? `pvc/${app.claim}` : app.target} --size ${size}`,
        async expectDone() {
          for (const claim of claims)
            expect((await lab.api.get(PVC, claim)).status.capacity.storage).toBe(size);
        },
      };
    },
  },
  'move a claim': {
    weight: 4,
    writes: 26,
    plan(sequence, { pick, number }) {
      const { ordinal, ...disk } = pickDisk(sequence.app, pick);
      return move(sequence, `pvc/${disk.claim}`, [[ordinal, disk]], number);
    },
  },
  'move a workload': {
    weight: 1,
    writes: 34,
    plan: (sequence, { number }) => move(sequence, sequence.app.target, [...sequence.app.disks], number),
  },
  'move a replica, rolling': {
    weight: 2,
    writes: 32,
    applies: hasTemplate,
    plan(sequence, { pick, number }) {
      const { ordinal, ...disk } = pickDisk(sequence.app, pick);
      return move(sequence, `pvc/${disk.claim}`, [[ordinal, disk]], number, ' --rolling');
    },
  },
  'move a workload, rolling': {
    weight: 2,
    writes: 60,
    applies: hasTemplate,
    plan: (sequence, { number }) =>
      move(sequence, sequence.app.target, [...sequence.app.disks], number, ' --rolling'),
  },
  'move to another zone': {
    weight: 4,
    writes: 38,
    applies: ({ app }) => app.roams === true && !app.isReadWriteMany,
    async plan(sequence, { pick, number }) {
      const { app, lab } = sequence;
      const { ordinal, ...disk } = pickDisk(app, pick);
      const zone =
        lab.ledger(disk.volume).findLast(({ node }) => node)?.node === 'node-2' ? 'zone-a' : 'zone-b';
      const plan = move(
        sequence,
        `pvc/${disk.claim}`,
        [[ordinal, disk]],
        number,
        ` --zone ${zone}${pick % 3 ? '' : ' --cold'}`,
      );
      const expectDone = async () => {
        await plan.expectDone();
        expect(await zoneOfVolume(lab, app.disks.get(ordinal).volume)).toBe(zone);
      };
      return { ...plan, expectDone };
    },
  },
  'move by class': {
    weight: 2,
    writes: 34,
    async plan(sequence, { number }) {
      const { app, lab } = sequence;
      const from = `-l app=app --from-class ${app.storage.className}`;
      const classes = await Promise.all([...app.disks.values()].map(({ claim }) => lab.api.get(PVC, claim)));
      const disks = [...app.disks].filter(
        (_, index) => classes[index].spec.storageClassName === app.storage.className,
      );
      return move(sequence, from, disks, number);
    },
  },
  'snapshot --stop': {
    weight: 2,
    writes: 12,
    applies: ({ app }) => !app.isReadWriteMany,
    async plan({ app, lab }) {
      const count = async () => (await lab.api.list('VolumeSnapshot')).length;
      const least = (await count()) + app.disks.size;
      return {
        line: `snapshot ${app.target} --stop`,
        isFinal: true,
        expectDone: async () => expect(await count()).toBeGreaterThanOrEqual(least),
      };
    },
  },
  'restore --replace': {
    weight: 3,
    writes: 24,
    applies: ({ app }) => !app.isReadWriteMany,
    async plan({ app, lab }, { pick, number }) {
      const { ordinal, ...disk } = pickDisk(app, pick);
      const name = `snapshot-${number}`;
      await lab.api.create({
        kind: 'VolumeSnapshot',
        metadata: { name },
        spec: { source: { persistentVolumeClaimName: disk.claim } },
      });
      await lab.api.until('VolumeSnapshot', name, ({ status }) => status?.readyToUse);
      const since = { ...disk, text: app.write(disk.volume) };
      app.disks.set(ordinal, since);
      return {
        line: `restore ${name} ${disk.claim} --replace`,
        brings: [[ordinal, disk]],
        returnsTo: [[ordinal, since]],
      };
    },
  },
  cleanup: {
    weight: 3,
    writes: 5,
    applies: hasRecords,
    plan(sequence) {
      sequence.allowCleanup();
      return { line: 'cleanup', isFinal: true };
    },
  },
  retain: {
    weight: 1,
    writes: 6,
    plan({ app, lab }) {
      const { volume } = app.disks.get(0);
      return {
        line: `retain ${app.target}`,
        expectDone: async () => expect(await policyOf(lab, volume)).toBe('Retain'),
      };
    },
  },
  'retain --undo': {
    weight: 1,
    writes: 6,
    applies: hasRecords,
    plan: ({ app }) => ({ line: `retain ${app.target} --undo` }),
  },
  rollback: {
    weight: 3,
    writes: 16,
    applies: hasRecords,
    plan({ operations }) {
      const newest = operations.standing.at(-1);
      return { line: `rollback ${newest.journal}`, undoes: newest };
    },
  },
  'status --prune': {
    weight: 2,
    writes: 1,
    applies: hasRecords,
    plan: ({ operations }, { pick }) => ({
      line: pick % 4 === 0 ? 'status --prune' : `status --prune ${operations.standing.at(-1).journal}`,
    }),
  },
};
