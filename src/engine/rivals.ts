import pLimit from 'p-limit';
import { unless } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { error, type Finding } from '../model/findings.ts';
import { address, ref, spell } from '../model/kinds.ts';
import type { KubeObject } from '../model/objects.ts';
import type { PlannedStep } from '../model/plan.ts';
import { shell } from '../model/shell.ts';
import { isExclusive, laterStamps, splitJournal, stampOf, stampsOn, type Stamp } from '../model/stamp.ts';
import { WRITES_AT_ONCE } from '../steps/step.ts';
import { nameHolder } from './holder.ts';
import { parseJournal, type Journal } from './journal.ts';
import { objectsWritten } from './route.ts';

/** The journal of the operation that made the stamp; undefined if it has been removed. */
export async function journalBehind(
  cluster: Cluster,
  stamp: Stamp,
): Promise<Journal | 'unreadable' | undefined> {
  const { namespace, name } = splitJournal(stamp.journal);
  const configMap = await unless(
    [403],
    cluster.get(ref('ConfigMap', name, namespace)).then((found) => found ?? null),
  );
  if (configMap === undefined) return 'unreadable';
  const journal = configMap ? parseJournal(configMap) : undefined;
  return journal?.progress.id === stamp.id ? journal : undefined;
}

/** Only the latest stamp is a rival for being unreadable, or a volume could never leave a namespace for good. */
async function rivalBehind(
  cluster: Cluster,
  object: KubeObject,
  stamp: Stamp,
  isLatest: boolean,
): Promise<Finding | undefined> {
  const journal = await journalBehind(cluster, stamp);
  if (journal === 'unreadable') {
    const { namespace } = splitJournal(stamp.journal);
    const message = `${spell(object)} was last used by an operation in namespace ${namespace}, whose journal you cannot read.`;
    const fix = shell`Ask for the right to get configmaps in ${namespace}.`;
    return isLatest ? error('operation-unfinished', spell(object), message, fix) : undefined;
  }
  if (journal?.progress.state !== 'open') return undefined;
  const { plan, holder } = journal;
  const message = `${spell(object)} is held by the ${stamp.command} of ${spell(plan.subject)}, which ${holder ? `${nameHolder(holder)} began` : 'is not finished'}.`;
  return error(
    'operation-unfinished',
    spell(object),
    message,
    shell`kubectl storage status ${address(plan.subject)}`,
  );
}

/**
 * Another operation that has stamped the object and is not finished. Of two that are open, the one that stamped it
 * first is the rollback, which must give way.
 */
export async function findRival(
  cluster: Cluster,
  object: KubeObject,
  own?: Stamp,
): Promise<Finding | undefined> {
  if (!isExclusive(object)) return undefined;
  const stamps = own && stampOf(object, own) ? laterStamps(object, own) : stampsOn(object);
  const rivals = await pLimit(WRITES_AT_ONCE).map(stamps, (stamp) =>
    rivalBehind(cluster, object, stamp, stamp === stamps.at(-1)),
  );
  return rivals.find((rival) => rival !== undefined);
}

export async function rivalOperations(
  cluster: Cluster,
  steps: PlannedStep[],
  own?: Stamp,
): Promise<Finding[]> {
  const rivals = await pLimit(WRITES_AT_ONCE).map(
    objectsWritten(steps).filter(isExclusive),
    async (target) => {
      const live = await unless([403], cluster.get(target));
      return live && findRival(cluster, live, own);
    },
  );
  return rivals.filter((rival) => rival !== undefined);
}
