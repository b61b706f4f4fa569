import { all, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { apiGroup } from '../../kube/objects/kinds.ts';
import { restorableMarks } from '../../kube/objects/metadata.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, Custom, Node, StorageClass, Workload } from '../../kube/objects/types.ts';
import {
  classOfClaim,
  defaultMarks,
  provisions,
  requestOf,
  SELECTED_NODE,
  withRequest,
} from '../../kube/objects/volumes.ts';
import { textAt } from '../../lib/json.ts';
import { policyOfClass, temporaryName, type NewVolume } from '../../planning/new-volume.ts';
import { bindsLate, driverOf, topologyOf, type Topology } from '../../planning/topology.ts';
import { versionOf } from '../../storage/class-templates.ts';
import { standingInFor, asTemporary } from '../../storage/manifests/claims.ts';
import { placeholder } from '../../storage/placeholders.ts';
import { sourceOfSnapshot, type SnapshotSource } from '../../storage/snapshot-source.ts';
import { restoredAnnotation } from './history.ts';
import { groupsOf, nodeFor, usersOfMember, type Group, type Member } from './placement.ts';
import type { RestoreRequest } from './request.ts';

/** The restore of one snapshot. */
export interface Restoration extends NewVolume, Member {
  group: Group;
  /** The workloads that name the claim, whether or not it exists. */
  workloads: Workload[];
  storageClass?: StorageClass;
  /** The driver that has the snapshot, if that is known. */
  driver?: string;
  /** The smallest size that a claim restored from this snapshot may request. */
  leastSize?: string;
  /** Set if the volume must be provisioned for a particular node, and no node is suitable. */
  hasNoNode?: boolean;
}

interface Setting {
  group: Group;
  number: number;
  source: Partial<SnapshotSource>;
  className?: string;
  topology: Topology;
  node?: Node;
}

function largest(sizes: (string | undefined)[]): string | undefined {
  return sizes.filter((size) => quantity(size) > 0).sort((a, b) => quantity(b) - quantity(a))[0];
}

export function sourceClaimOf(snapshot: Custom): string | undefined {
  return textAt(snapshot.spec, ['source', 'persistentVolumeClaimName']);
}

/** Describes the snapshot's source: from our record on the snapshot, or else from the source claim as it is now. */
function sourceOf(state: ClusterState, snapshot: Custom): Partial<SnapshotSource> {
  const claim = named(state, 'PersistentVolumeClaim', sourceClaimOf(snapshot));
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

/**
 * The first of these classes that can restore the snapshot:
 * - the class of the replaced claim, so that the claim's manifest still applies
 * - the class of the snapshot's source
 * - the only class of the snapshot's driver, or its default class
 */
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

function restorationOf(
  state: ClusterState,
  request: RestoreRequest,
  member: Member,
  { group, number, source, className, topology, node }: Setting,
): Restoration {
  const { snapshot, name, claim, volume } = member;
  const { namespace } = state;
  const storageClass = named(state, 'StorageClass', className);
  const workloads = usersOfMember(state, member);
  // Select the node ourselves. Otherwise a claim of a WaitForFirstConsumer class could be bound to an existing
  // Available volume instead of one made from the snapshot.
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
  const dataSource = {
    apiGroup: apiGroup(snapshot.apiVersion),
    kind: snapshot.kind,
    name: snapshot.metadata.name,
  };
  const head = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };
  const newVolume = placeholder('NEW-VOLUME', number);
  const origin = `${snapshot.metadata.uid} ${claim?.metadata.uid} ${versionOf(volume, storageClass)}`;
  const marks = claim && restorableMarks(claim.metadata);
  const annotations = { ...marks?.annotations, ...restoredAnnotation(claim, snapshot) };
  const fresh = {
    ...head,
    metadata: { name, namespace, ...marks, annotations },
    spec: { ...spec, volumeName: newVolume },
  };
  // Without --size, keep the old request. A claim's request cannot be lowered, so with a larger one the user's
  // manifest would no longer apply.
  const asBefore = claim && standingInFor(claim, withRequest(fresh, request.size ?? requestOf(claim)));
  const restored = {
    ...head,
    metadata: { name, namespace, ...(selected && { annotations: selected }) },
    spec: { ...spec, dataSource },
  };
  return {
    ...member,
    group,
    workloads,
    storageClass,
    leastSize,
    newVolume,
    number,
    driver: source.driver,
    hasNoNode: needsNode && !node,
    classPolicy: policyOfClass(storageClass),
    temporary: asTemporary(
      restored,
      temporaryName(name, 'new', origin),
      claim ?? named(state, 'PersistentVolumeClaim', sourceClaimOf(snapshot)),
      storageClass,
    ),
    successor: asBefore ?? { ...fresh, spec: { ...fresh.spec, dataSource } },
  };
}

export function restorationsOf(
  state: ClusterState,
  request: RestoreRequest,
  members: Member[],
): Restoration[] {
  return groupsOf(state, members).flatMap((group) => {
    const settings = group.members.map((member) => {
      const source = sourceOf(state, member.snapshot);
      const className = request.className ?? classFor(state, source, member.claim);
      const topology = topologyOf(state, className ?? '', request.node !== undefined);
      return { member, group, number: members.indexOf(member) + 1, source, className, topology };
    });
    const topologies = settings.map(({ topology }) => topology);
    const node = nodeFor(state, group, topologies, request.node);
    return settings.map(({ member, ...setting }) =>
      restorationOf(state, request, member, { ...setting, node }),
    );
  });
}
