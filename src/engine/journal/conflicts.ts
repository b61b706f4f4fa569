import pLimit from 'p-limit';
import { objectsWritten } from '../plan/objects.ts';
import type { PlannedStep } from '../plan/plan.ts';
import { hasStatus, ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { kindName, kubectlArgs, ref } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { shell, mentioning } from '../../lib/shell.ts';
import { WRITES_AT_ONCE } from '../../steps/step.ts';
import {
  isExclusive,
  laterStamps,
  splitJournal,
  stampOf,
  stampsOn,
  type Stamp,
} from '../../storage/stamp.ts';
import { nameHolder } from './holder.ts';
import { parseJournal, type Journal } from './read.ts';
import { hasEnded, summarizeOperation } from './summary.ts';

/** The journal of the operation that made the stamp; undefined if it has been removed. */
export async function journalOfStamp(
  cluster: Cluster,
  stamp: Stamp,
): Promise<Journal | 'unreadable' | undefined> {
  const { namespace, name } = splitJournal(stamp.journal);
  try {
    const configMap = await cluster.get(ref('ConfigMap', name, namespace));
    const journal = configMap && parseJournal(configMap);
    return journal?.progress.id === stamp.id ? journal : undefined;
  } catch (error) {
    if (hasStatus(error, 403)) return 'unreadable';
    throw error;
  }
}

/**
 * The error to report if the stamp's operation is unfinished. A journal that we may not read counts only if its stamp
 * is the latest. Otherwise a volume that came from another namespace would stay blocked by its old stamps.
 */
async function conflictWith(cluster: Cluster, object: KubeObject, stamp: Stamp, isLatest: boolean) {
  const journal = await journalOfStamp(cluster, stamp);
  if (journal === 'unreadable') {
    const { namespace } = splitJournal(stamp.journal);
    const message = `${kindName(object)} was last used by an operation in namespace ${namespace}, whose journal you cannot read.`;
    const fix = mentioning`Ask for the right to get configmaps in ${namespace}.`;
    return isLatest ? error('operation-unfinished', kindName(object), message, fix) : undefined;
  }
  if (journal?.progress.state !== 'open') return undefined;
  const { plan, holder } = journal;
  const message = `${kindName(object)} is held by the ${stamp.command} of ${kindName(plan.subject)}, which ${holder ? `${nameHolder(holder)} began` : 'is not finished'}.`;
  const fix = shell`kubectl storage status ${kubectlArgs(plan.subject)}`;
  return error('operation-unfinished', kindName(object), message, fix);
}

/**
 * Finds an unfinished operation, other than `own`, that has stamped the object. If `own` has stamped it too, only
 * later stamps count: the earlier operation is then being rolled back, and must wait for the later one.
 */
export async function findConflict(
  cluster: Cluster,
  object: KubeObject,
  own?: Stamp,
): Promise<Finding | undefined> {
  if (!isExclusive(object)) return undefined;
  const stamps = own && stampOf(object, own) ? laterStamps(object, own) : stampsOn(object);
  const conflicts = await pLimit(WRITES_AT_ONCE).map(stamps, (stamp) =>
    conflictWith(cluster, object, stamp, stamp === stamps.at(-1)),
  );
  return conflicts.find((conflict) => conflict !== undefined);
}

export async function conflictingOperations(
  cluster: Cluster,
  steps: PlannedStep[],
  own?: Stamp,
): Promise<Finding[]> {
  const targets = objectsWritten(steps).filter(isExclusive);
  const conflicts = await pLimit(WRITES_AT_ONCE).map(targets, async (target) => {
    const live = await ignoreStatus([403], cluster.get(target));
    return live && findConflict(cluster, live, own);
  });
  return conflicts.filter((conflict) => conflict !== undefined);
}

/** A journal that cannot be read counts as unfinished, and one that is gone does not. */
export async function isUnfinished(cluster: Cluster, journal: string): Promise<boolean> {
  const { namespace, name } = splitJournal(journal);
  try {
    const live = await cluster.get(ref('ConfigMap', name, namespace));
    return live !== undefined && !hasEnded(summarizeOperation(live));
  } catch (error) {
    if (hasStatus(error, 403)) return true;
    throw error;
  }
}
