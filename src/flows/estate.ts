import { indexEstate, type Estate } from '../checks/audit/estate.ts';
import type { Placement } from '../checks/audit/outcomes.ts';
import { unless } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { takeInventory } from '../cluster/inventory.ts';
import { listJournals, parseJournal } from '../engine/journal.ts';
import { summarizeAll } from '../engine/summary.ts';
import type { Kind } from '../model/kinds.ts';
import type { ConfigMap } from '../model/objects.ts';
import { mountsGoing } from '../model/outcome.ts';

/** Enough to test the outcomes of operations. */
export const OUTCOME_KINDS: Kind[] = [
  'PersistentVolumeClaim',
  'PersistentVolume',
  'Deployment',
  'StatefulSet',
];

function placementsOf(configMap: ConfigMap): Placement[] {
  const { plan, progress } = parseJournal(configMap);
  const isUndone = progress.state === 'rolled-back';
  const journal = { namespace: plan.namespace, name: configMap.metadata.name };
  return mountsGoing(plan, isUndone).map((mount) => ({ journal, stands: !isUndone, ...mount }));
}

/** All that `audit` reads, or only these `kinds`. */
export async function readEstate(
  cluster: Cluster,
  namespace: string | undefined,
  kinds?: Kind[],
): Promise<Estate> {
  // Alone, so that a bad login fails once.
  const journals = await unless([403], listJournals(cluster, namespace));
  const inventory = await takeInventory(cluster, namespace, kinds);
  if (!journals) inventory.unreadable.push('ConfigMap');
  const operations = summarizeAll(journals ?? []);
  const ended = journals?.filter((_, index) =>
    ['completed', 'parked', 'rolled-back'].includes(operations[index]?.status ?? ''),
  );
  return indexEstate(inventory, operations, Date.now(), ended?.flatMap(placementsOf));
}
