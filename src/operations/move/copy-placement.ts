import { all, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { isReady } from '../../kube/objects/pods.ts';
import { matchesNodeAffinity, selects } from '../../kube/objects/selectors.ts';
import type { Claim, Node, Pod, StorageClass, Volume } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';

/** Where and when the pods that copy one claim can run. */
export interface Placement {
  /** The node for the copy pods that run while the application is up. */
  nodeBefore?: string;
  /** The node for the final pass. */
  nodeAfter?: string;
  /** Why no copy can run beside the application. */
  coldBecause?: string;
  obstacle?: 'no node' | 'node unknown';
}

function offers(storageClass: StorageClass | undefined, { metadata }: Node): boolean {
  const terms = storageClass?.allowedTopologies ?? [];
  const isMet = ({ matchLabelExpressions = [] }: (typeof terms)[number]): boolean =>
    selects(
      { matchExpressions: matchLabelExpressions.map((one) => ({ ...one, operator: 'In' })) },
      metadata.labels,
    );
  return terms.length === 0 || terms.some(isMet);
}

/** `pods` are the pods that mount the claim now. */
export function placeCopy(
  state: ClusterState,
  { claim, volume, pods }: { claim: Claim; volume: Volume; pods: Pod[] },
  storageClass: StorageClass | undefined,
): Placement {
  const nodes = all(state, 'Node');
  const usable = nodes
    .filter(
      (node) =>
        isReady(node) &&
        !node.spec.unschedulable &&
        matchesNodeAffinity(node, volume) &&
        offers(storageClass, node),
    )
    .map(({ metadata }) => metadata.name);
  const present = pods[0]?.spec.nodeName;
  const beside = usable.find((name) => name === present);
  // On any other node such a volume is another folder, most likely an empty one.
  const isNodeLocal = volume.spec.hostPath !== undefined && !volume.spec.nodeAffinity && nodes.length > 1;
  if (isNodeLocal && !present) return { obstacle: 'node unknown' };
  if (nodes.length > 0 && (isNodeLocal ? !beside : usable.length === 0)) return { obstacle: 'no node' };
  const placement = { nodeBefore: beside, nodeAfter: isNodeLocal ? beside : undefined };
  if (!present) return placement;
  if (claim.spec.accessModes?.includes('ReadWriteOncePod'))
    return { ...placement, coldBecause: 'It is ReadWriteOncePod' };
  if (beside ?? isShared(claim)) return placement;
  return { coldBecause: `It is attached to ${present}, where the copy cannot run` };
}
