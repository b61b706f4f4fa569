import { listJournals, parseJournal } from '../journal/read.ts';
import { summarizeAll } from '../journal/summary.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import type { Kind } from '../kube/objects/kinds.ts';
import type { ConfigMap } from '../kube/objects/types.ts';
import { mountsInDirection } from '../plan/outcome.ts';
import { buildAuditIndex, type AuditIndex, type Placement } from './audit-index.ts';
import { readInventory } from './inventory.ts';

/** The kinds needed to check the outcomes of past operations. */
export const OUTCOME_KINDS: Kind[] = [
  'PersistentVolumeClaim',
  'PersistentVolume',
  'Deployment',
  'StatefulSet',
];

function placementsOf(configMap: ConfigMap): Placement[] {
  const { plan, progress } = parseJournal(configMap);
  const isRolledBack = progress.state === 'rolled-back';
  const journal = { namespace: plan.namespace, name: configMap.metadata.name };
  return mountsInDirection(plan, isRolledBack).map((mount) => ({
    journal,
    canRollBack: !isRolledBack,
    ...mount,
  }));
}

/** All that `audit` reads, or only these `kinds`. */
export async function readAuditIndex(
  cluster: Cluster,
  namespace: string | undefined,
  kinds?: Kind[],
): Promise<AuditIndex> {
  // Read before the parallel lists, so that a bad login fails only once.
  const journals = await ignoreStatus([403], listJournals(cluster, namespace));
  const inventory = await readInventory(cluster, namespace, kinds);
  if (!journals) inventory.unreadable.push('ConfigMap');
  const operations = summarizeAll(journals ?? []);
  const ended = journals?.filter((_, index) =>
    ['completed', 'parked', 'rolled-back'].includes(operations[index]?.status ?? ''),
  );
  return buildAuditIndex(inventory, operations, Date.now(), ended?.flatMap(placementsOf));
}
