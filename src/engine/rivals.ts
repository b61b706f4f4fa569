import { unless } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { error, type Finding } from '../model/findings.ts';
import { address, ref, spell } from '../model/kinds.ts';
import type { KubeObject } from '../model/objects.ts';
import type { Plan } from '../model/plan.ts';
import { shell } from '../model/shell.ts';
import { otherStamps, splitJournal, stampsOn, type Stamp } from '../model/stamp.ts';
import { nameHolder } from './holder.ts';
import { parseJournal } from './journal.ts';
import { isExclusive, objectsWritten } from './route.ts';

/** Only the latest stamp is a rival for being unreadable, or a volume could never leave a namespace for good. */
async function rivalBehind(
  cluster: Cluster,
  object: KubeObject,
  stamp: Stamp,
  isLatest: boolean,
): Promise<Finding | undefined> {
  const { namespace, name } = splitJournal(stamp.journal);
  const configMap = await unless(
    [403],
    cluster.get(ref('ConfigMap', name, namespace)).then((found) => found ?? null),
  );
  if (configMap === undefined && isLatest) {
    const message = `${spell(object)} was last used by an operation in namespace ${namespace}, whose journal you cannot read.`;
    return error(
      'operation-unfinished',
      spell(object),
      message,
      shell`Ask for the right to get configmaps in ${namespace}.`,
    );
  }
  const journal = configMap && parseJournal(configMap);
  if (journal?.progress.id !== stamp.id || journal.progress.state !== 'open') return undefined;
  const { plan, holder } = journal;
  const message = `${spell(object)} is held by the ${stamp.command} of ${spell(plan.subject)}, which ${holder ? `${nameHolder(holder)} began` : 'is not finished'}.`;
  return error(
    'operation-unfinished',
    spell(object),
    message,
    shell`kubectl storage status ${address(plan.subject)}`,
  );
}

/** Another operation that has stamped the object and is not finished. */
export async function findRival(
  cluster: Cluster,
  object: KubeObject,
  own?: Stamp,
): Promise<Finding | undefined> {
  if (!isExclusive(object)) return undefined;
  const stamps = own ? otherStamps(object, own) : stampsOn(object);
  const rivals = await Promise.all(
    stamps.map((stamp) => rivalBehind(cluster, object, stamp, stamp === stamps.at(-1))),
  );
  return rivals.find((rival) => rival !== undefined);
}

export async function rivalOperations(cluster: Cluster, plan: Plan): Promise<Finding[]> {
  const rivals = objectsWritten(plan.steps)
    .filter(isExclusive)
    .map(async (target) => {
      const live = await unless([403], cluster.get(target));
      return live && findRival(cluster, live);
    });
  return (await Promise.all(rivals)).filter((rival) => rival !== undefined);
}
