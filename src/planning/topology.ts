import { all, named, type ClusterState } from '../kube/objects/cluster-state.ts';
import { driverInPlaceOf } from '../kube/objects/in-tree.ts';
import { attachesDiskType } from '../kube/objects/platforms.ts';
import { selects } from '../kube/objects/selectors.ts';
import type { Node, StorageClass } from '../kube/objects/types.ts';

/**
 * Maps a node to the area, such as a zone, in which it can mount a class's volumes. Nodes in the same area can mount
 * the same volumes. Undefined means that the node can mount none.
 */
export type Topology = (node: Node) => string | undefined;

function offers(storageClass: StorageClass | undefined, { metadata }: Node): boolean {
  const terms = storageClass?.allowedTopologies ?? [];
  const isMet = ({ matchLabelExpressions = [] }: (typeof terms)[number]): boolean =>
    selects(
      { matchExpressions: matchLabelExpressions.map((one) => ({ ...one, operator: 'In' })) },
      metadata.labels,
    );
  return terms.length === 0 || terms.some(isMet);
}

export function bindsLate(storageClass: StorageClass | undefined): boolean {
  return storageClass?.volumeBindingMode === 'WaitForFirstConsumer';
}

/** By node, the topology keys of a CSI driver that the node has. Empty for any other provisioner. */
export function nodesWithDriver(state: ClusterState, driver: string | undefined): Map<string, string[]> {
  return new Map(
    all(state, 'CSINode').flatMap(({ metadata, spec }) =>
      (spec.drivers ?? [])
        .filter(({ name }) => name === driver)
        .map(({ topologyKeys }) => [metadata.name, topologyKeys ?? []] as const),
    ),
  );
}

/** The CSI driver that serves a class; or the class's provisioner, if that is not a CSI driver. */
export function driverOf(storageClass: StorageClass | undefined): string {
  const provisioner = storageClass?.provisioner ?? '';
  return driverInPlaceOf(provisioner) ?? provisioner;
}

/** The type of a class's disks, if it is GCE's. There a machine attaches only some types, and topology does not show it. */
export function diskTypeOf(storageClass: StorageClass | undefined): string | undefined {
  if (driverOf(storageClass) !== 'pd.csi.storage.gke.io') return undefined;
  return storageClass?.parameters?.type ?? 'pd-standard';
}

/** Whether every node of a zone that has the class's driver reaches the same volumes. */
export function isZonalOrWider(state: ClusterState, className: string): boolean {
  const keys = [...nodesWithDriver(state, driverOf(named(state, 'StorageClass', className))).values()];
  return keys.length > 0 && keys.flat().every((key) => /(zone|region|^kubernetes\.io\/os)$/.test(key));
}

/** If nothing says which nodes can mount a volume, assume that only its own node can. */
export function topologyOf(state: ClusterState, className: string, isPlaced: boolean): Topology {
  const storageClass = named(state, 'StorageClass', className);
  const keysByNode = nodesWithDriver(state, driverOf(storageClass));
  const isCsi =
    keysByNode.size > 0 ||
    (all(state, 'CSINode').length > 0 && !!named(state, 'CSIDriver', storageClass?.provisioner));
  const isAnywhere =
    storageClass && !bindsLate(storageClass) && !isPlaced && !state.unreadable.includes('CSINode');
  return (node) => {
    const { name, labels } = node.metadata;
    if (!offers(storageClass, node) || !attachesDiskType(node, diskTypeOf(storageClass))) return undefined;
    if (isCsi)
      return keysByNode
        .get(name)
        ?.map((key) => labels?.[key])
        .join();
    return isAnywhere ? '' : name;
  };
}
