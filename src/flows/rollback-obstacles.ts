import pLimit from 'p-limit';
import { unless } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { journalBehind } from '../engine/rivals.ts';
import { objectsStamped } from '../engine/route.ts';
import { error, type Finding } from '../model/findings.ts';
import { ref, spell } from '../model/kinds.ts';
import type { KubeObject } from '../model/objects.ts';
import { journalCommand } from '../model/operation.ts';
import type { PlannedStep, PublicPlan } from '../model/plan.ts';
import {
  isExclusive,
  laterStamps,
  ordersRollbacks,
  splitJournal,
  stampOf,
  type Stamp,
} from '../model/stamp.ts';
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
    return [error('later-operation', spell(live), `A later ${later.command} has changed it.`, fix)];
  }
  return [];
}

/** Operations are undone newest first. One whose record has been pruned, or that was abandoned, is followed instead. */
export async function laterOperations(cluster: Cluster, plan: PublicPlan, stamp: Stamp): Promise<Finding[]> {
  const objects = ordersRollbacks(stamp) ? objectsStamped(plan).filter(isExclusive) : [];
  const findings = await pLimit(WRITES_AT_ONCE).map(objects, async (target) => {
    const live = await unless([403], cluster.get(target));
    return live ? laterOperationOn(cluster, live, stamp) : [];
  });
  return findings.flat();
}

/** A volume that is to be moved must exist, and be the operation's or its namespace's. */
export async function volumesOutOfReach(
  cluster: Cluster,
  { namespace }: PublicPlan,
  pending: PlannedStep[],
  stamp: Stamp,
): Promise<Finding[]> {
  const names = new Set(pending.flatMap((step) => (step.action === 'rebind' ? [step.volume] : [])));
  const findings = await pLimit(WRITES_AT_ONCE).map(names, async (name) => {
    const live = await unless([403], cluster.get(ref('PersistentVolume', name)));
    if (live && (stampOf(live, stamp) || live.spec.claimRef?.namespace === namespace)) return [];
    const message = live
      ? "It does not carry this operation's stamp, so it is not touched."
      : 'It no longer exists.';
    return [error('not-stamped', `pv/${name}`, message, 'There is no way back to it.')];
  });
  return findings.flat();
}
