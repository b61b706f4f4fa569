import pLimit from 'p-limit';
import { journalOfStamp } from '../engine/journal/conflicts.ts';
import { listJournals } from '../engine/journal/read.ts';
import { summarizeOperation } from '../engine/journal/summary.ts';
import { journalCommand } from '../engine/plan/advice.ts';
import { objectsStamped } from '../engine/plan/objects.ts';
import type { PlannedStep, PublicPlan } from '../engine/plan/plan.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { kindName, ref, type Ref } from '../kube/objects/kinds.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { isWorkload } from '../kube/objects/workloads.ts';
import { error, type Finding } from '../lib/findings.ts';
import { WRITES_AT_ONCE } from '../steps/step.ts';
import {
  isExclusive,
  laterStamps,
  ordersRollbacks,
  splitJournal,
  stampOf,
  type Stamp,
} from '../storage/stamp.ts';
import { traitsOf } from '../storage/traits.ts';

async function isInEffect(cluster: Cluster, stamp: Stamp): Promise<boolean> {
  const journal = await journalOfStamp(cluster, stamp);
  if (journal === 'unreadable') return true;
  return journal !== undefined && !['rolled-back', 'abandoned'].includes(journal.progress.state);
}

function rollBackFirst(
  object: string,
  command: string,
  journal: { name: string; namespace: string },
  canStay = false,
): Finding {
  const keep = [
    "To keep the later move and the data written since, remove that move's record and run this again:",
    journalCommand('status', journal, '--prune'),
  ];
  const back = [
    canStay ? 'Or roll it back first:' : 'Roll back that operation first:',
    journalCommand('rollback', journal),
  ];
  const fix = canStay ? [...keep, ...back] : back;
  return error('later-operation', object, `A later ${command} has changed it.`, fix);
}

async function laterOperationOn(cluster: Cluster, live: KubeObject, stamp: Stamp): Promise<Finding[]> {
  // Two migrations may both mount the same shared volume. Neither then blocks the rollback of the other.
  const isShared = (later: Stamp): boolean =>
    live.kind === 'PersistentVolume' && [stamp, later].every((one) => traitsOf(one).replacesSubject);
  for (const later of laterStamps(live, stamp).toReversed()) {
    if (!ordersRollbacks(later) || isShared(later) || !(await isInEffect(cluster, later))) continue;
    // Rolling back the later move would discard writes. So first offer to keep that move, if this rollback can follow
    // the data to its new volume.
    const canStay = traitsOf(later).fillsNewVolume === 'copy' && traitsOf(stamp).followsCopies;
    return [rollBackFirst(kindName(live), later.command, splitJournal(later.journal), canStay)];
  }
  return [];
}

/**
 * Finds a later migration in the journals. Stamps cannot show it, because it deleted the workload that carried them.
 */
async function laterMigrations(cluster: Cluster, workloads: Ref[], stamp: Stamp): Promise<Finding[]> {
  const own = splitJournal(stamp.journal);
  const operations = (await listJournals(cluster, own.namespace)).map(summarizeOperation);
  const { startedAt = '' } = operations.find(({ name }) => name === own.name) ?? {};
  const later = operations.findLast(
    (one) =>
      traitsOf(one).replacesSubject &&
      workloads.some((workload) => kindName(workload) === one.subject) &&
      !['rolled-back', 'abandoned'].includes(one.status) &&
      (one.startedAt ?? '') > startedAt,
  );
  return later ? [rollBackFirst(later.subject, later.command, later)] : [];
}

/** Operations are rolled back newest first. A later one that was pruned or abandoned does not block a rollback. */
export async function laterOperations(cluster: Cluster, plan: PublicPlan, stamp: Stamp): Promise<Finding[]> {
  const objects = ordersRollbacks(stamp) ? objectsStamped(plan).filter(isExclusive) : [];
  const findings = await pLimit(WRITES_AT_ONCE).map(objects, async (target) => {
    const live = await ignoreStatus([403], cluster.get(target));
    return live ? laterOperationOn(cluster, live, stamp) : [];
  });
  const found = findings.flat();
  const workloads = objects.filter(({ kind }) => isWorkload({ kind }));
  return found.length > 0 || workloads.length === 0 ? found : laterMigrations(cluster, workloads, stamp);
}

/** A volume that is to be rebound must exist, and carry the operation's stamp or be claimed from its namespace. */
export async function volumesOutOfScope(
  cluster: Cluster,
  { namespace }: PublicPlan,
  pending: PlannedStep[],
  stamp: Stamp,
): Promise<Finding[]> {
  const names = new Set(pending.flatMap((step) => (step.action === 'rebind' ? [step.volume] : [])));
  // Such a volume may be gone for the moment. Its own step creates it, from a twin that has the stamp.
  for (const step of pending) if (step.action === 'replace-volume') names.delete(step.volume);
  const findings = await pLimit(WRITES_AT_ONCE).map(names, async (name) => {
    const reading = cluster.get(ref('PersistentVolume', name)).then((volume) => ({ volume }));
    const read = await ignoreStatus([403], reading);
    const live = read?.volume;
    if (live && (stampOf(live, stamp) || live.spec.claimRef?.namespace === namespace)) return [];
    const whyAbsent = read ? 'It no longer exists.' : 'You may not read it.';
    const message = live ? "It does not carry this operation's stamp, so it is not touched." : whyAbsent;
    return [
      error('not-stamped', `pv/${name}`, message, 'The operation cannot be rolled back without this volume.'),
    ];
  });
  return findings.flat();
}
