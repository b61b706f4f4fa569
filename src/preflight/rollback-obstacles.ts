import pLimit from 'p-limit';
import {
  isExclusive,
  laterStamps,
  ordersRollbacks,
  splitJournal,
  stampOf,
  type Stamp,
} from '../bookkeeping/stamp.ts';
import { journalBehind } from '../journal/conflicts.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { kindName, ref } from '../kube/objects/kinds.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { error, type Finding } from '../messages/findings.ts';
import { journalCommand } from '../plan/advice.ts';
import { objectsStamped } from '../plan/objects.ts';
import type { PlannedStep, PublicPlan } from '../plan/plan.ts';
import { WRITES_AT_ONCE } from '../steps/step.ts';

async function stands(cluster: Cluster, stamp: Stamp): Promise<boolean> {
  const journal = await journalBehind(cluster, stamp);
  return (
    journal === 'unreadable' ||
    (journal !== undefined && !['rolled-back', 'abandoned'].includes(journal.progress.state))
  );
}

async function laterOperationOn(cluster: Cluster, live: KubeObject, stamp: Stamp): Promise<Finding[]> {
  // Two migrations may share a volume that both keep.
  const isShared = ({ command }: Stamp): boolean =>
    live.kind === 'PersistentVolume' && command === 'migrate' && stamp.command === 'migrate';
  for (const later of laterStamps(live, stamp).toReversed()) {
    if (!ordersRollbacks(later) || isShared(later) || !(await stands(cluster, later))) continue;
    const fix = ['Roll that back first:', journalCommand('rollback', splitJournal(later.journal))];
    return [error('later-operation', kindName(live), `A later ${later.command} has changed it.`, fix)];
  }
  return [];
}

/** Operations are undone newest first. One whose record has been pruned, or that was abandoned, is followed instead. */
export async function laterOperations(cluster: Cluster, plan: PublicPlan, stamp: Stamp): Promise<Finding[]> {
  const objects = ordersRollbacks(stamp) ? objectsStamped(plan).filter(isExclusive) : [];
  const findings = await pLimit(WRITES_AT_ONCE).map(objects, async (target) => {
    const live = await ignoreStatus([403], cluster.get(target));
    return live ? laterOperationOn(cluster, live, stamp) : [];
  });
  return findings.flat();
}

/** A volume that is to be moved must exist, and be the operation's or its namespace's. */
export async function volumesOutOfScope(
  cluster: Cluster,
  { namespace }: PublicPlan,
  pending: PlannedStep[],
  stamp: Stamp,
): Promise<Finding[]> {
  const names = new Set(pending.flatMap((step) => (step.action === 'rebind' ? [step.volume] : [])));
  const findings = await pLimit(WRITES_AT_ONCE).map(names, async (name) => {
    const live = await ignoreStatus([403], cluster.get(ref('PersistentVolume', name)));
    if (live && (stampOf(live, stamp) || live.spec.claimRef?.namespace === namespace)) return [];
    const message = live
      ? "It does not carry this operation's stamp, so it is not touched."
      : 'It no longer exists.';
    return [error('not-stamped', `pv/${name}`, message, 'There is no way back to it.')];
  });
  return findings.flat();
}
