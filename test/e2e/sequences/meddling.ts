import { isFinished, isHeld } from '../../../src/kube/objects/pods.ts';
import { tolerate } from '../../lab/api/client.ts';
import { isBound } from '../support/by-hand.ts';
import { PVC } from '../support/expectations.ts';
import { apply, manifestsOf, readerOf } from './manifests.ts';
import { claimOf, OWN_PODS } from './pods.ts';
import { offerSpare } from './storage.ts';

// What others do to the application. They are careless of the plugin, but never destroy a disk or start a second
// writer by their own hand, so whatever breaks is the plugin's fault.

/** A pod that a rolling move holds has stopped, and stays until that goes on. */
const isGone = (pod) => isHeld(pod) && isFinished(pod);
const untilPods = ({ lab }, test) =>
  lab.api.untilAll('Pod', (pods) => test(pods.filter((pod) => !isGone(pod))), { query: OWN_PODS });
const patch = ({ lab, app }, body, type) =>
  lab.api.patch(app.kind, app.name, body, type).catch(tolerate(404));

export function patchFor(edit) {
  const containers = [{ name: 'main', env: [{ name: 'EDIT', value: edit }] }];
  return { metadata: { labels: { edit } }, spec: { template: { spec: { containers } } } };
}

/** A ReplicaSet would start a new pod beside one that is still stopping. */
async function untilStopsEnd(sequence, live) {
  if (live?.kind === 'Deployment') await untilPods(sequence, (pods) => pods.length <= live.spec.replicas);
}

/** Whether a rename or a migration, either way, has got so far that the manifest is an old one. */
async function isOutdated({ app, lab, reshaping }, live) {
  if (!reshaping) return false;
  const [claim, workloads] = await Promise.all([lab.api.find(PVC, app.disks.get(0).claim), app.workloads()]);
  const hasClaim = claim && isBound(claim) && !claim.metadata.deletionTimestamp;
  if (!live || !hasClaim) return true;
  const pod = live.spec.template.spec;
  const hasSuccessor = workloads.some(
    ({ metadata, spec }) => metadata.uid !== live.metadata.uid && spec.replicas > 0,
  );
  return (
    claimOf(pod) !== app.claim || pod.containers[0].volumeMounts[0].name !== app.template || hasSuccessor
  );
}

/**
 * `act(sequence, { pick, busy })` resolves to what it did, or to nothing where it cannot do it soundly. `busy` says
 * that an operation is running or open. One that is `early` acts only before an outage. One that is `gentle` gives
 * nobody a reason to restart a pod.
 */
export const MEDDLING = {
  apply: {
    gentle: true,
    weight: 4,
    async act(sequence, { busy }) {
      const { app, lab } = sequence;
      const live = await app.workload();
      if (await isOutdated(sequence, live)) return;
      if (app.retention && live?.spec.replicas > app.replicas) return;
      await untilStopsEnd(sequence, live);
      try {
        await apply(lab, manifestsOf(app));
        return 'applied the manifest';
      } catch (error) {
        // An operation may have changed an immutable field, or deleted an object between kubectl's read and write.
        if (
          !busy ||
          !/immutable|updates to statefulset spec|is invalid|NotFound|AlreadyExists/.test(error.message)
        )
          throw error;
        return 'applied a part of the manifest';
      }
    },
  },
  scale: {
    weight: 3,
    async act(sequence, { pick, busy }) {
      const { app } = sequence;
      const live = await app.workload();
      if (!live || (await isOutdated(sequence, live))) return;
      // Scaling down under whenScaled: Delete asks for the loss, and a stop cannot be told from the plugin's own.
      const least = Math.max(app.retention ? Math.max(app.replicas, live.spec.replicas) : 0, busy ? 1 : 0);
      const most = app.claim && !app.isReadWriteMany ? 1 : 3;
      const counts = [0, 1, 2, 3].filter((one) => one >= least && one <= most && one !== live.spec.replicas);
      if (counts.length === 0) return;
      const replicas = counts[pick % counts.length];
      const isInOutage = busy && !(await app.isUntouched());
      await untilStopsEnd(sequence, live);
      if (!(await patch(sequence, { spec: { replicas } }))) return;
      await untilPods(sequence, (pods) => pods.length <= replicas);
      // The plugin may stop it again, and then start it with the count that it has recorded.
      if (isInOutage) app.otherCounts.push(app.replicas);
      app.replicas = replicas;
      return `scaled to ${replicas}`;
    },
  },
  edit: {
    weight: 3,
    async act(sequence) {
      if (!(await sequence.app.workload())) return;
      const edit = `edit-${sequence.meddlings + 1}`;
      if (!(await patch(sequence, patchFor(edit), 'strategic-merge'))) return;
      sequence.app.edit = edit;
      return 'edited a label and the environment';
    },
  },
  'set a retention policy': {
    gentle: true,
    weight: 3,
    async act(sequence, { pick }) {
      const { app } = sequence;
      if (app.kind !== 'StatefulSet' || !(await app.workload())) return;
      const retention = { whenScaled: 'Delete', whenDeleted: pick % 2 ? 'Delete' : 'Retain' };
      if (!(await patch(sequence, { spec: { persistentVolumeClaimRetentionPolicy: retention } }))) return;
      app.retention = retention;
      return `set whenScaled: Delete, whenDeleted: ${retention.whenDeleted}`;
    },
  },
  'create again': {
    weight: 2,
    early: true,
    async act(sequence) {
      const { app, lab } = sequence;
      const orphans = app.kind === 'StatefulSet' && app.retention !== undefined;
      await lab.api.remove(app.kind, app.name, { propagationPolicy: orphans ? 'Orphan' : 'Foreground' });
      await lab.api.untilGone(app.kind, app.name);
      if (!orphans) await untilPods(sequence, (pods) => pods.length === 0);
      await apply(lab, manifestsOf(app).slice(-1));
      await app.untilRunning();
      return `deleted the workload${orphans ? ' without its pods' : ''} and created it again`;
    },
  },
  // Never drawn by itself, since the claim of a new replica would bind it through no fault of the plugin's.
  'offer a spare': {
    weight: 0,
    gentle: true,
    early: true,
    act: (sequence, { className }) => offerSpare(sequence, className),
  },
  'new user': {
    weight: 2,
    early: true,
    async act(sequence, { pick }) {
      // On another node than the application's, it would never start.
      if (sequence.reader || sequence.app.roams) return;
      const { claim } = sequence.app.disks.get(0);
      const replicas = [undefined, 0, 1][pick % 3];
      sequence.reader = await sequence.lab.api.create(readerOf(claim, replicas));
      if (replicas !== 0) await untilReaders(sequence, (pods) => pods[0]?.status.phase === 'Running');
      return `added ${replicas === undefined ? 'a bare pod' : `a Deployment of ${replicas}`} that reads pvc/${claim}`;
    },
  },
};

function untilReaders({ lab }, test) {
  return lab.api.untilAll('Pod', test, { query: { labelSelector: 'app=reader' } });
}

export async function meddle(sequence, { what, ...choices }, busy) {
  const { early, gentle, act } = MEDDLING[what];
  if (early && busy && !(await sequence.app.isUntouched())) return;
  const done = await act(sequence, { ...choices, busy });
  if (!done) return;
  sequence.meddlings += 1;
  if (!gentle) sequence.restarts += 1;
  sequence.note(`  someone ${done}`);
}

export async function removeReader(sequence) {
  await sequence.lab.api.remove(sequence.reader.kind, 'reader');
  await untilReaders(sequence, (pods) => pods.length === 0);
  sequence.reader = undefined;
  sequence.note('  the reader was deleted');
}
