import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { DISK_DRIVER, EBS_DRIVER, FILE_DRIVER } from '../../lab/driver/classes.ts';
import { policyOf, PV, PVC } from '../support/expectations.ts';
import { attributesClass } from '../support/modifying.ts';
import { classWith, zoneOfVolume } from '../support/moving.ts';
import { adviceIn, PLUGIN } from './advice.ts';
import { recordsIn } from './records.ts';
import { readSnapshot, releasedVolume, takeSnapshot } from './storage.ts';
import { toYaml } from '../support/yaml.ts';
import { claimManifest, manifestsOf } from './manifests.ts';

const isDeployment = ({ app }) => app.kind === 'Deployment';
const hasTemplate = ({ app }) => app.claim === undefined;
const hasSnapshots = ({ app }) => !app.isReadWriteMany;
const driverOf = ({ isReadWriteMany }) => (isReadWriteMany ? FILE_DRIVER : DISK_DRIVER);
const hasJournals = ({ operations }) => operations.standing.length > 0;

export function pickDisk({ disks }, pick) {
  const [ordinal, disk] = [...disks][pick % disks.size];
  return { ordinal, ...disk };
}

/** The `swaps` of a command that gives these disks other volumes, with the same records. */
export const leaving = (disks) => new Map([...disks].map(([ordinal, { volume }]) => [ordinal, { volume }]));

function replacing({ app }, line, swaps) {
  const ordinals = [...swaps].map(([ordinal, { volume }]) => [ordinal, volume]);
  return {
    line,
    swaps,
    expectDone() {
      for (const [ordinal, volume] of ordinals)
        expect(app.disks.get(ordinal).volume, `the volume of disk ${ordinal}`).not.toBe(volume);
    },
  };
}

/** A line that restores any of these snapshots must restore them all, each to the claim that it was taken of. */
export async function restore(sequence, line, snapshots) {
  const { app, lab } = sequence;
  const swaps = new Map();
  for (const name of snapshots) {
    const { claim, records } = await readSnapshot(sequence, name);
    const [ordinal, { volume }] = [...app.disks].find(([, disk]) => disk.claim === claim);
    swaps.set(ordinal, { volume, brings: records });
  }
  const { spec } = await lab.api.get(PVC, app.disks.get([...swaps.keys()][0]).claim);
  return { ...replacing(sequence, line, swaps), className: spec.storageClassName };
}

/** Of the whole workload, or of the claim of one `disk`. */
async function snapshot(sequence, flags = '', disk) {
  const { app, lab } = sequence;
  const names = async () => (await lab.api.list('VolumeSnapshot')).map(({ metadata }) => metadata.name);
  const [earlier, { writers }] = [await names(), app.records.read()];
  const [target, claims] = disk ? [`pvc/${disk.claim}`, 1] : [app.target, app.disks.size];
  const due = app.records.due;
  return {
    line: `snapshot ${target} --class ${app.classes.snapshots}${flags}`,
    stops: disk && [disk.ordinal],
    isFinal: true,
    async expectDone() {
      // A run that is resumed may take them again, so the printed command says which count.
      const advised = adviceIn(this.result).flatMap((one) => [...one.matchAll(/volumesnapshot\/(\S+)/g)]);
      const taken = (await names()).filter((name) => !earlier.includes(name));
      expect(taken.length, 'new snapshots').toBeGreaterThanOrEqual(claims);
      this.snapshots = [...new Set(advised.map(([, name]) => name))];
      for (const name of this.snapshots) {
        const { claim, records } = await readSnapshot(sequence, name);
        const [ordinal] = [...app.disks].find(([, one]) => one.claim === claim);
        for (const [uid, most] of due.get(ordinal) ?? [])
          expect(
            records.get(uid) ?? 0,
            `records of ${writers.get(uid).name} in ${name}`,
          ).toBeGreaterThanOrEqual(Math.min(most, writers.get(uid).count));
      }
    },
  };
}

/** @param printedBy The operation whose summary has advised it, which lets it take only what that one left. */
export async function cleanup(sequence, line, printedBy) {
  const { app, lab, operations } = sequence;
  const named = [...line.matchAll(/ pv\/(\S+)/g)].map(([, volume]) => volume);
  if (line.includes('--discard-data')) for (const volume of named) await app.records.discard(volume);
  const inUse = [...app.disks.values()].map(({ volume }) => volume);
  const snapshots = (await lab.api.list('VolumeSnapshot')).map(({ metadata }) => metadata.name);
  const hasSnapshot = (volume) => lab.ledger(volume).some(({ snapshot }) => snapshots.includes(snapshot));
  const mayGo = sequence
    .volumes()
    .filter((volume) => !inUse.includes(volume) && !hasSnapshot(volume))
    .filter((volume) => named.length === 0 || named.includes(volume))
    .filter((volume) => !printedBy?.swaps || !printedBy.otherVolumes.includes(volume));
  for (const volume of mayGo) sequence.spent.add(volume);
  // Keeping everything would lose nothing, so the plainest case must delete.
  const isPlain = sequence.meddlings === 0 && !operations.hasGaps && app.replicas >= app.disks.size;
  const newest = operations.all.at(-1);
  const moved =
    isPlain && newest?.isUndisturbed && newest.state === 'completed'
      ? [...(newest.swaps?.values() ?? [])]
      : [];
  const mustGo = moved.filter(({ volume, brings }) => !brings && mayGo.includes(volume));
  operations.wasPruned = true;
  return {
    line,
    isFinal: true,
    expectDone() {
      for (const { volume } of mustGo)
        expect(lab.ledger(volume).at(-1).event, `the last of pv/${volume}, which was copied`).toBe('destroy');
    },
  };
}

function move({ app, lab }, target, disks, number, flags = '') {
  const { standard, late, files } = app.classes;
  const other = app.storage.className === standard ? late : standard;
  const [className, size] = [app.isReadWriteMany ? files : other, `${number + 1}Gi`];
  return {
    line: `move ${target} --class ${className} --size ${size}${flags}`,
    swaps: leaving(disks),
    className,
    async expectDone() {
      for (const [ordinal, { claim, volume }] of disks) {
        expect(app.disks.get(ordinal).volume, `the volume of pvc/${claim}`).not.toBe(volume);
        expect((await lab.api.get(PVC, claim)).spec.storageClassName).toBe(className);
      }
    },
  };
}

function moveBySnapshot(sequence, target, disks, number, flags = '') {
  const { app, lab } = sequence;
  const method = ` --method snapshot --snapshot-class ${app.classes.snapshots}`;
  const plan = move(sequence, target, disks, number, method + flags);
  sequence.hasScratch = true;
  const names = async () => (await lab.api.list('VolumeSnapshot')).map(({ metadata }) => metadata.name);
  return names().then((earlier) => ({
    ...plan,
    async expectDone() {
      await plan.expectDone();
      expect(await names(), 'the snapshots').toEqual(earlier);
    },
  }));
}

/** The copy is made beside the application, and must have every record that was there before it began. */
async function copy(sequence, { pick, number }, flags, isFar = false) {
  const { app, lab } = sequence;
  const [{ ordinal, claim }, name] = [pickDisk(app, pick), `copy-${number}`];
  const [due, { writers }] = [app.records.due.get(ordinal) ?? [], app.records.read()];
  sequence.hasCopied = true;
  const namespace = isFar ? await lab.anotherNamespace() : lab.namespace;
  return {
    line: `copy pvc/${claim} pvc/${name} --to-namespace ${namespace} ${flags}`,
    stops: [ordinal],
    isFinal: true,
    async expectDone() {
      const { spec, status } = await lab.api.in(namespace).get(PVC, name);
      expect(status.phase, `the phase of pvc/${name}`).toBe('Bound');
      const records = recordsIn(lab.disk(spec.volumeName));
      for (const [uid, most] of due)
        expect(
          records.get(uid) ?? 0,
          `records of ${writers.get(uid).name} in pvc/${name}`,
        ).toBeGreaterThanOrEqual(Math.min(most, writers.get(uid).count));
    },
  };
}

/** The disks keep their volumes, so the model expects every record where it was. */
function modify({ app, lab }, target, disks, flags, spec) {
  return {
    line: `modify ${target} ${flags}`,
    stops: disks.map(([ordinal]) => ordinal),
    async expectDone() {
      for (const [ordinal, { claim, volume }] of disks) {
        expect(app.disks.get(ordinal).volume, `the volume of pvc/${claim}`).toBe(volume);
        expect((await lab.api.get(PVC, claim)).spec).toMatchObject(spec);
      }
    },
  };
}

/** To a class that is new each time, so that the command always has work to do. */
async function modifyClass(sequence, target, disks) {
  const { app, lab } = sequence;
  const storageClassName = await classWith(
    lab,
    {},
    { provisioner: driverOf(app), allowVolumeExpansion: true },
  );
  return modify(sequence, target, disks, `--class ${storageClassName}`, { storageClassName });
}

/** A row for a volume that was made by hand with this field. Only its own story draws it. */
function describingAnew(field, flagsOf, specOf) {
  return {
    weight: 0,
    writes: 28,
    applies: ({ app }) => app.byHand === field,
    plan(sequence, { number }) {
      const { app, lab } = sequence;
      const plan = modify(sequence, app.target, [...app.disks], flagsOf(number), {});
      const expectDone = async () => {
        await plan.expectDone();
        expect((await lab.api.get(PV, app.disks.get(0).volume)).spec).toMatchObject(specOf(number));
      };
      return { ...plan, expectDone };
    },
  };
}

const nodeAfter = (number) => `node-${(number % 2) + 1}`;

/**
 * Every command that writes; `resume` and `abandon` follow a failure, in advice.ts. To add one, add a row:
 *
 * - `weight`: how often it is drawn. `writes`: about how many it makes, so that trouble falls within them.
 * - `applies(sequence)`: whether it makes sense now.
 * - `plan(sequence, { pick, number })`: its `line`, and what it does to the model.
 *   - `shape`: the workload's kind, name, shared claim and template afterwards.
 *   - `swaps`: by ordinal, the `volume` that a disk leaves, and the records that a `--replace` `brings` instead.
 *   - `stops`: the ordinals of the disks that it works on, if it swaps none.
 *   - `className`: the class in which it makes a volume.
 *   - `mostReplicasBack`: a limit to the replicas that its rollback keeps.
 *   - `editBefore`: its rollback may bring back this edit of the workload, in place of a later one.
 *   - `expectDone()`: what else holds once it has completed.
 *   - `isPostponed`: it exits 1 before it stops anything, and its advice is followed.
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

  'migrate all that manifests change': {
    weight: 4,
    writes: 22,
    // A manifest with more replicas would be refused for sharing a claim, or would start them empty.
    applies: ({ app }) => app.claim === undefined || (app.kind === 'Deployment' && app.replicas === 1),
    plan({ app, lab }, { pick, number }) {
      const ofDeployment =
        pick % 2 ? { claim: `renamed-${number}` } : { kind: 'StatefulSet', claim: undefined };
      const shape = { ...app.shape, ...(app.claim ? ofDeployment : { name: `app${number}` }) };
      const volumeClaimTemplates = shape.claim ? undefined : [claimManifest(app.template, app.storage)];
      const immutable = { ...app.immutable, volumeClaimTemplates };
      writeFileSync(
        join(lab.folder, `new-${number}.yaml`),
        toYaml(manifestsOf({ ...app, ...shape, immutable })),
      );
      return {
        line: `migrate --to new-${number}.yaml`,
        editBefore: app.edit,
        shape,
        mostReplicasBack: shape.kind === app.kind ? undefined : 1,
      };
    },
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
    async plan(sequence, { number }) {
      const { app } = sequence;
      const { volume } = await releasedVolume(sequence, `old-${number}`);
      return {
        line: `rebind pv/${volume} rescued-${number}`,
        expectDone: async () => expect(await app.volumeOf(`rescued-${number}`)).toBe(volume),
      };
    },
  },
  'rebind --replace': {
    weight: 2,
    writes: 20,
    async plan(sequence, { pick, number }) {
      const { ordinal, claim, volume } = pickDisk(sequence.app, pick);
      const old = await releasedVolume(sequence, `old-${number}`);
      const swaps = new Map([[ordinal, { volume, brings: old.records }]]);
      return replacing(sequence, `rebind pv/${old.volume} ${claim} --replace`, swaps);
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
  'move, held back by --max-downtime': {
    weight: 2,
    writes: 16,
    applies: ({ app }) => app.replicas >= app.disks.size,
    plan(sequence, { pick, number }) {
      const { app } = sequence;
      const flags = ` --max-downtime 0${hasTemplate(sequence) && pick % 2 ? ' --rolling' : ''}`;
      return { ...move(sequence, app.target, [...app.disks], number, flags), isPostponed: true };
    },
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
  'move a claim by snapshot': {
    weight: 4,
    writes: 36,
    applies: hasSnapshots,
    plan(sequence, { pick, number }) {
      const { ordinal, ...disk } = pickDisk(sequence.app, pick);
      return moveBySnapshot(sequence, `pvc/${disk.claim}`, [[ordinal, disk]], number);
    },
  },
  'move a workload by snapshot': {
    weight: 4,
    writes: 60,
    applies: hasSnapshots,
    plan(sequence, { pick, number }) {
      const { target, disks } = sequence.app;
      return moveBySnapshot(
        sequence,
        target,
        [...disks],
        number,
        hasTemplate(sequence) && pick % 2 ? ' --rolling' : '',
      );
    },
  },
  'move --recopy': {
    weight: 1,
    writes: 26,
    async plan(sequence, { pick, number }) {
      const { ordinal, ...disk } = pickDisk(sequence.app, pick);
      const { metadata, spec } = await sequence.lab.api.get(PVC, disk.claim);
      const [className, target] = [spec.storageClassName, `pvc/${disk.claim}`];
      // A claim is recopied only once.
      if (metadata.annotations?.['kubectl-storage.io/recopied-to'])
        return move(sequence, target, [[ordinal, disk]], number);
      return {
        ...replacing(sequence, `move ${target} --class ${className} --recopy`, leaving([[ordinal, disk]])),
        className,
      };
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
  'modify the class of a claim': {
    weight: 2,
    writes: 28,
    plan(sequence, { pick }) {
      const { ordinal, ...disk } = pickDisk(sequence.app, pick);
      return modifyClass(sequence, `pvc/${disk.claim}`, [[ordinal, disk]]);
    },
  },
  'modify the class of a workload': {
    weight: 2,
    writes: 40,
    plan: (sequence) => modifyClass(sequence, sequence.app.target, [...sequence.app.disks]),
  },
  'modify --to-csi': describingAnew(
    'awsElasticBlockStore',
    () => '--to-csi',
    () => ({ csi: { driver: EBS_DRIVER } }),
  ),
  'modify --set': describingAnew(
    'nfs',
    (number) => `--set nfs.server=127.0.1.${number}`,
    (number) => ({ nfs: { server: `127.0.1.${number}` } }),
  ),
  'modify --node': describingAnew(
    'local',
    (number) => `--node ${nodeAfter(number)}`,
    (number) => ({
      nodeAffinity: {
        required: { nodeSelectorTerms: [{ matchExpressions: [{ values: [nodeAfter(number)] }] }] },
      },
    }),
  ),
  'modify the attributes': {
    weight: 2,
    writes: 10,
    async plan(sequence) {
      const { app, lab } = sequence;
      const name = await attributesClass(lab, undefined, driverOf(app));
      const spec = { volumeAttributesClassName: name };
      return {
        ...modify(sequence, app.target, [...app.disks], `--attributes-class ${name}`, spec),
        stops: [],
      };
    },
  },
  snapshot: {
    weight: 1,
    writes: 5,
    applies: hasSnapshots,
    plan: (sequence) => snapshot(sequence),
  },
  'snapshot --stop': {
    weight: 2,
    writes: 12,
    applies: hasSnapshots,
    plan: (sequence) => snapshot(sequence, ' --stop'),
  },
  'snapshot a claim --stop': {
    weight: 2,
    writes: 9,
    applies: hasSnapshots,
    plan: (sequence, { pick }) => snapshot(sequence, ' --stop', pickDisk(sequence.app, pick)),
  },
  'copy a claim --stop': {
    weight: 2,
    writes: 28,
    plan: (sequence, drawn) => copy(sequence, drawn, '--stop'),
  },
  'copy to another namespace --stop': {
    weight: 2,
    writes: 32,
    plan: (sequence, drawn) => copy(sequence, drawn, '--stop', true),
  },
  'copy from a snapshot': {
    weight: 1,
    writes: 24,
    applies: hasSnapshots,
    plan: (sequence, drawn) =>
      copy(sequence, drawn, `--from-snapshot --snapshot-class ${sequence.app.classes.snapshots}`),
  },
  'restore --replace': {
    weight: 3,
    writes: 24,
    applies: hasSnapshots,
    async plan(sequence, { pick, number }) {
      const [{ claim }, name] = [pickDisk(sequence.app, pick), `snapshot-${number}`];
      await takeSnapshot(sequence, name, claim);
      return restore(sequence, `restore ${name} ${claim} --replace`, [name]);
    },
  },
  'restore a set': {
    weight: 2,
    writes: 36,
    applies: hasSnapshots,
    async plan(sequence) {
      const taking = await snapshot(sequence, ' --stop');
      expect(await sequence.runCommand(taking), 'the exit status of the snapshot').toBe(0);
      const command = adviceIn(taking.result).find((one) => one.startsWith(`${PLUGIN}restore `));
      return restore(sequence, command.slice(PLUGIN.length), taking.snapshots);
    },
  },
  'restore beside it': {
    weight: 1,
    writes: 12,
    applies: hasSnapshots,
    async plan(sequence, { pick, number }) {
      const { app, lab } = sequence;
      const [{ claim }, name] = [pickDisk(app, pick), `snapshot-${number}`];
      await takeSnapshot(sequence, name, claim);
      const { records } = await readSnapshot(sequence, name);
      return {
        line: `restore ${name} restored-${number} --class ${app.classes.standard}`,
        className: app.classes.standard,
        async expectDone() {
          const volume = await app.volumeOf(`restored-${number}`);
          expect(recordsIn(lab.disk(volume)), `the records on pv/${volume}`).toEqual(records);
        },
      };
    },
  },
  cleanup: {
    weight: 5,
    writes: 5,
    applies: hasJournals,
    plan: (sequence, { pick }) =>
      cleanup(sequence, pick % 4 === 0 ? `cleanup ${sequence.app.target}` : 'cleanup'),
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
    applies: hasJournals,
    plan: ({ app }) => ({ line: `retain ${app.target} --undo` }),
  },
  rollback: {
    weight: 3,
    writes: 16,
    applies: hasJournals,
    plan({ operations }) {
      const newest = operations.standing.at(-1);
      return { line: `rollback ${newest.journal}`, undoes: newest };
    },
  },
  'status --prune': {
    weight: 2,
    writes: 1,
    applies: hasJournals,
    plan: ({ operations }, { pick }) => ({
      line: pick % 4 === 0 ? 'status --prune' : `status --prune ${operations.standing.at(-1).journal}`,
    }),
  },
};
