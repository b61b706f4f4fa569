import type { ClusterState } from '../../../kube/objects/cluster-state.ts';
import { groupBy } from '../../../lib/lists.ts';
import { isBeingDeleted } from '../../../planning/checks/being-deleted.ts';
import type { ClaimUsage, Inventory } from '../../../workflow/inventory/inventory.ts';

/**
 * Returns a function that gives a claim's state, with the claims of the same pods that are being deleted. They all go
 * when those pods stop, so advice that stops the pods must protect them all.
 */
export function statesWithDeletedClaims({ usages }: Inventory): (usage: ClaimUsage) => ClusterState {
  const keysOf = ({ namespace, users }: ClaimUsage): string[] => users.map((user) => `${namespace} ${user}`);
  const deleted = groupBy(
    [...usages.values()].filter(({ claim }) => isBeingDeleted(claim)),
    keysOf,
  );
  return (usage) => {
    const group = [...new Set([usage, ...keysOf(usage).flatMap((key) => deleted.get(key) ?? [])])];
    if (group.length === 1) return usage.state;
    const objects = {
      ...usage.state.objects,
      PersistentVolumeClaim: group.map(({ claim }) => claim),
      PersistentVolume: group.flatMap(({ volume }) => volume ?? []),
    };
    return { ...usage.state, objects };
  };
}
