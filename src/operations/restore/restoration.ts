import { placeholder } from '../../bookkeeping/placeholders.ts';
import { sourceOfSnapshot, type SnapshotSource } from '../../bookkeeping/snapshot-source.ts';
import { podsNaming } from '../../checks/users.ts';
import {
  all,
  claimsOfReplica,
  named,
  usersOf,
  volumeOf,
  type ClusterState,
} from '../../kube/objects/cluster-state.ts';
import { apiGroup } from '../../kube/objects/kinds.ts';
import { restorableMarks } from '../../kube/objects/metadata.ts';
import { isReady } from '../../kube/objects/pods.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import { mayRunOn, taintsAgainst } from '../../kube/objects/scheduling.ts';
import { matchesNodeAffinity, selectsNode } from '../../kube/objects/selectors.ts';
import type {
  Claim,
  Custom,
  Node,
  StatefulSet,
  StorageClass,
  Volume,
  Workload,
} from '../../kube/objects/types.ts';
import {
  classOfClaim,
  defaultMarks,
  provisions,
  requestOf,
  SELECTED_NODE,
  templateClaims,
  withRequest,
} from '../../kube/objects/volumes.ts';
import { claimNamed, podSpecOf } from '../../kube/objects/workloads.ts';
import { standingInFor } from '../../manifests/claims.ts';
import { policyOfClass, temporaryName, type NewVolume } from '../../planning/new-volume.ts';
import type { ReplacedClaim } from '../../planning/replace-claim.ts';
import { bindsLate, driverOf, topologyOf, type Topology } from '../../planning/topology.ts';
import { textAt } from '../../plumbing/json.ts';
import type { RestoreRequest } from './request.ts';

/** The restore of one snapshot. `claim` and `volume` are what `--replace` displaces. */
export interface Restoration extends NewVolume {
  snapshot: Custom;
  claim?: Claim;
  /** The workloads that name the claim, whether or not it exists. */
  workloads: Workload[];
  storageClass?: StorageClass;
  /** The driver that has the snapshot, if that is known. */
  driver?: string;
  /** The least that a claim may ask for. */
  leastSize?: string;
  /** Set if the class needs to be told a node, and there is none. */
  hasNoNode?: boolean;
}

function largest(sizes: (string | undefined)[]): string | undefined {
  return sizes.filter((size) => quantity(size) > 0).sort((a, b) => quantity(b) - quantity(a))[0];
}

/** What the snapshot was taken of: as we have recorded it, or else as its claim is now. */
function sourceOf(state: ClusterState, snapshot: Custom): Partial<SnapshotSource> {
  const claim = named(
    state,
    'PersistentVolumeClaim',
    textAt(snapshot.spec, ['source', 'persistentVolumeClaimName']),
  );
  const snapshotClass = named(
    state,
    'VolumeSnapshotClass',
    textAt(snapshot.spec, ['volumeSnapshotClassName']),
  );
  return (
    sourceOfSnapshot(snapshot) ?? {
      driver: textAt(snapshotClass, ['driver']),
      storageClassName: claim && classOfClaim(claim),
      accessModes: claim?.spec.accessModes,
      volumeMode: claim?.spec.volumeMode,
      size: textAt(snapshot.status, ['restoreSize']) ?? claim?.status?.capacity?.storage,
    }
  );
}

/** The class of the claim that is replaced, so that its manifest still applies; else the source's; else one of its driver. */
function classFor(
  state: ClusterState,
  source: Partial<SnapshotSource>,
  replaced: Claim | undefined,
): string | undefined {
  const known = [replaced && classOfClaim(replaced), source.storageClassName].filter(Boolean);
  if (state.unreadable.includes('StorageClass')) return known[0];
  const suitable = all(state, 'StorageClass').filter(
    (one) => provisions(one) && (source.driver ?? driverOf(one)) === driverOf(one),
  );
  const names = suitable.map(({ metadata }) => metadata.name);
  const usual = suitable.length === 1 ? suitable[0] : suitable.find((one) => defaultMarks(one).length > 0);
  return known.find((name) => names.includes(name ?? '')) ?? usual?.metadata.name;
}

/** The volumes that a pod mounts beside this claim. */
function volumesBeside(state: ClusterState, workload: Workload, name: string): Volume[] {
  const [own] = templateClaims(workload as StatefulSet, [claimNamed(name)]);
  return claimsOfReplica(state, workload, own?.ordinal)
    .filter(({ metadata }) => metadata.name !== name)
    .flatMap((claim) => volumeOf(state, claim) ?? []);
}

/** A node on which the pods can run. Best is where the snapshot was taken, and then where the old volume is. */
function nodeFor(
  state: ClusterState,
  request: RestoreRequest,
  {
    workloads,
    volume,
    topology,
    source,
  }: Pick<Restoration, 'workloads' | 'volume'> & { topology: Topology; source: Partial<SnapshotSource> },
): Node | undefined {
  const pods = workloads.length > 0 ? workloads.map(podSpecOf) : [undefined];
  const beside = workloads.flatMap((workload) => volumesBeside(state, workload, request.claim));
  const present = podsNaming(state, claimNamed(request.claim))[0]?.spec.nodeName;
  const rank = (node: Node): number =>
    [
      selectsNode(source.nodes, node),
      !volume || matchesNodeAffinity(node, volume),
      node.metadata.name === present,
    ].reduce((sum, trait) => 2 * sum + Number(trait), 0);
  return all(state, 'Node')
    .filter(
      (node) =>
        (request.node ?? node.metadata.name) === node.metadata.name &&
        isReady(node) &&
        topology(node) !== undefined,
    )
    .filter((node) =>
      pods.every(
        (pod) => mayRunOn(node, pod) && ((request.node && !pod) || taintsAgainst(node, pod).length === 0),
      ),
    )
    .filter((node) => beside.every((one) => matchesNodeAffinity(node, one)))
    .sort((a, b) => rank(b) - rank(a))[0];
}

export function restorationOf(
  state: ClusterState,
  request: RestoreRequest,
  snapshot: Custom,
  replaced?: ReplacedClaim,
): Restoration {
  const { claim, oldVolume: volume } = replaced ?? {};
  const [{ namespace }, name, source] = [state, request.claim, sourceOf(state, snapshot)];
  const className = request.className ?? classFor(state, source, claim);
  const storageClass = named(state, 'StorageClass', className);
  const workloads = usersOf(state, [claim ?? claimNamed(name, namespace)]);
  const topology = topologyOf(state, className ?? '', request.node !== undefined);
  const node = nodeFor(state, request, { workloads, volume, topology, source });
  // No pod mounts the temporary claim, so the scheduler would never tell a WaitForFirstConsumer class where to make it.
  const needsNode = bindsLate(storageClass) || request.node !== undefined;
  const selected = node &&
    (needsNode || (workloads.length > 0 && topology(node) !== '')) && { [SELECTED_NODE]: node.metadata.name };
  const leastSize = largest([textAt(snapshot.status, ['restoreSize']), source.size]);
  const size = request.size ?? largest([leastSize, claim && requestOf(claim)]);
  const spec = {
    accessModes: claim?.spec.accessModes ?? source.accessModes ?? ['ReadWriteOnce'],
    storageClassName: className,
    volumeMode: source.volumeMode ?? claim?.spec.volumeMode,
    resources: { requests: { storage: size ?? '0' } },
  };
  const dataSource = { apiGroup: apiGroup(snapshot.apiVersion), kind: snapshot.kind, name: request.snapshot };
  const [head, newVolume] = [
    { apiVersion: 'v1', kind: 'PersistentVolumeClaim' },
    placeholder('NEW-VOLUME', 1),
  ];
  const origin = `${snapshot.metadata.uid} ${claim?.metadata.uid} ${volume?.metadata.resourceVersion}`;
  const fresh = {
    ...head,
    metadata: { name, namespace, ...(claim && restorableMarks(claim.metadata)) },
    spec: { ...spec, volumeName: newVolume },
  };
  // Its manifest could not be applied again if it asked for more than before.
  const asBefore = claim && standingInFor(claim, withRequest(fresh, request.size ?? requestOf(claim)));
  return {
    ...{ snapshot, claim, volume, workloads, storageClass, leastSize, newVolume, number: 1 },
    driver: source.driver,
    hasNoNode: needsNode && !node,
    classPolicy: policyOfClass(storageClass),
    temporary: {
      ...head,
      metadata: {
        name: temporaryName(name, 'new', origin),
        namespace,
        ...(selected && { annotations: selected }),
      },
      spec: { ...spec, dataSource },
    },
    successor: asBefore ?? { ...fresh, spec: { ...fresh.spec, dataSource } },
  };
}
