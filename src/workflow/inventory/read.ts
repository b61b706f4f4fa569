import { retirementOf } from '../../storage/retirement.ts';
import { listJournals, parseJournal, type Journal } from '../../engine/journal/read.ts';
import { summarizeOperation, withoutLostWayBack } from '../../engine/journal/summary.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { readVolumeStats } from '../../kube/client/volume-stats.ts';
import type { Kind } from '../../kube/objects/kinds.ts';
import type { ReportedStats } from '../../kube/objects/volume-stats.ts';
import { mountsInDirection } from '../../engine/plan/outcome.ts';
import { buildInventory, byName, type Inventory, type Placement } from './inventory.ts';
import { readLeanState } from './lean-state.ts';

/** The kinds needed to check the outcomes of past operations. */
export const OUTCOME_KINDS: Kind[] = [
  'PersistentVolumeClaim',
  'PersistentVolume',
  'Deployment',
  'StatefulSet',
];

function placementsOf({ plan, progress, configMap }: Journal): Placement[] {
  if (progress.state === 'abandoned') return [];
  const isRolledBack = progress.state === 'rolled-back';
  const journal = { namespace: plan.namespace, name: configMap.metadata.name };
  return mountsInDirection(plan, isRolledBack).map((mount) => ({
    journal,
    canRollBack: !isRolledBack,
    ...mount,
  }));
}

/** All that `audit` reads, or only these `kinds`. */
export async function readInventory(
  cluster: Cluster,
  namespace: string | undefined,
  kinds?: Kind[],
): Promise<Inventory> {
  // Read before the parallel lists, so that a bad login fails only once.
  const configMaps = await ignoreStatus([403], listJournals(cluster, namespace));
  const state = await readLeanState(cluster, namespace, kinds);
  if (!configMaps) state.unreadable.push('ConfigMap');
  const volumes = state.objects.PersistentVolume && byName(state.objects.PersistentVolume);
  const isGone = (name: string): boolean => {
    const volume = volumes?.get(name);
    return volume ? !!retirementOf(volume)?.deleting : volumes !== undefined;
  };
  const journals: Journal[] = [];
  const operations = (configMaps ?? []).map((configMap) => {
    const summary = summarizeOperation(configMap);
    if (!['completed', 'parked', 'rolled-back', 'abandoned'].includes(summary.status)) return summary;
    const journal = parseJournal(configMap);
    journals.push(journal);
    return withoutLostWayBack(summary, journal.plan, isGone);
  });
  return { ...buildInventory(state, operations, Date.now(), journals.flatMap(placementsOf)), journals };
}

export function readStatsOf(cluster: Cluster, { usages, objects }: Inventory): Promise<ReportedStats> {
  const pods = [...usages.values()].flatMap((usage) => usage.pods);
  return readVolumeStats(cluster, pods, objects.Node);
}
