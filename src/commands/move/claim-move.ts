import { all, diskOf, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { restorableMarks } from '../../kube/objects/metadata.ts';
import { suffixed } from '../../kube/objects/names.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Disk } from '../../kube/objects/release.ts';
import { mayRunOn } from '../../kube/objects/scheduling.ts';
import type { Claim, ClaimTemplate, Container, Pod } from '../../kube/objects/types.ts';
import { capacityOf, classOfClaim, requestOf, SELECTED_NODE } from '../../kube/objects/volumes.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { hasErrors, type Finding } from '../../lib/findings.ts';
import { identityOf, type Identity } from '../../planning/copy-pods/copy-identity.ts';
import { copyPod } from '../../planning/copy-pods/copy-pod.ts';
import { copyResources } from '../../planning/copy-pods/copy-resources.ts';
import { policyOfClass, temporaryName, type NewVolume } from '../../planning/new-volume.ts';
import { topologyOf } from '../../planning/topology.ts';
import { COPIES_AT_ONCE } from '../../steps/copy.ts';
import { DEFAULT_COPY_IMAGE, NETWORK_COPY_IMAGE, type CopyPass } from '../../steps/copying/protocol.ts';
import { claimFor, marksForNewVolume, standingInFor } from '../../storage/manifests/claims.ts';
import { placeholder } from '../../storage/placeholders.ts';
import { placeByLabels, placeCopy, type Placement } from './copy-placement.ts';
import { Destinations } from './destination.ts';
import { obstaclesToCopy } from './placement-checks.ts';
import { recopyMark } from './recopy.ts';
import { podsHolding, replicasOf, type Moving, type Replica } from './replicas.ts';
import { isPlaced, type MoveRequest } from './request.ts';

/** The pods of one copy pass. `pod` writes the new volume. In a copy over the network, `sender` reads the old one. */
export interface PassPods {
  pod: Pod;
  sender?: Pod;
}

/** What the move of one claim has by either method. */
export interface BaseMove extends Moving, Omit<NewVolume, 'volume'> {
  replica: Replica;
  disk: Disk;
  /** The pods that mount the claim now. */
  pods: Pod[];
}

export interface CopyMove extends BaseMove {
  /** With `--snapshot`: a temporary claim for the old volume, because a snapshot can only be taken of a claim. */
  through?: Claim;
  placement: Placement;
  identity: Identity;
  /** Why nothing can be copied while the application runs. If set, the whole copy happens in the downtime. */
  coldBecause?: string;
  passes: { trial: PassPods; first?: PassPods; final: PassPods };
}

interface BaseSetting {
  request: MoveRequest;
  replica: Replica;
  number: number;
  /** The node for which the new volume is to be provisioned. */
  selectedNode?: string;
}

interface Setting extends BaseSetting {
  placement: Placement;
  resources: Container['resources'];
}

/** A name for a temporary claim. It includes the volume's resourceVersion, so each move gets a different name. */
export function uniqueName({ claim, volume }: Moving, stem: 'new' | 'old' | 'try'): string {
  return temporaryName(claim.metadata.name, stem, `${claim.metadata.uid} ${volume.metadata.resourceVersion}`);
}

/**
 * Keeps the claim's VolumeAttributesClass only if the StorageClass stays the same. With another StorageClass, it
 * would override that class's parameters, or belong to the wrong driver.
 */
export function attributesKept(claim: Claim | ClaimTemplate, className: string | undefined): Claim['spec'] {
  const volumeAttributesClassName = claim.spec?.volumeAttributesClassName;
  return volumeAttributesClassName && classOfClaim(claim) === className ? { volumeAttributesClassName } : {};
}

function claimsOfMove(
  state: ClusterState,
  moving: Moving,
  { request, selectedNode, number }: BaseSetting,
): Pick<BaseMove, 'temporary' | 'successor'> {
  const { claim, volume, className } = moving;
  const { apiVersion, kind, metadata } = claim;
  const { name, namespace } = metadata;
  // The default size is the larger of the claim's request and the volume's capacity. The data may fill a volume that
  // is larger than the request, and the request may be more than the driver has provided.
  const present =
    quantity(requestOf(claim)) > quantity(capacityOf(volume)) ? requestOf(claim) : capacityOf(volume);
  const spec = {
    accessModes: request.accessMode ? [request.accessMode] : claim.spec.accessModes,
    storageClassName: className,
    volumeMode: claim.spec.volumeMode,
    ...attributesKept(claim, className),
    resources: { requests: { storage: request.size ?? present } },
  };
  const annotations = {
    ...marksForNewVolume(claim, named(state, 'StorageClass', className)).annotations,
    ...(selectedNode && { [SELECTED_NODE]: selectedNode }),
  };
  const marks = restorableMarks(metadata);
  if (request.recopy) marks.annotations = { ...marks.annotations, ...recopyMark(state, request) };
  return {
    temporary: {
      apiVersion,
      kind,
      metadata: { name: uniqueName(moving, 'new'), namespace, annotations },
      spec,
    },
    successor: standingInFor(claim, {
      apiVersion,
      kind,
      metadata: { name, namespace, ...marks },
      // Without --size, keep the old request. A claim's request cannot be lowered, so with a larger one the user's
      // manifest would no longer apply.
      spec: {
        ...spec,
        resources: { requests: { storage: request.size ?? requestOf(claim) } },
        volumeName: placeholder('NEW-VOLUME', number),
      },
    }),
  };
}

export function baseMoveOf(state: ClusterState, moving: Moving, setting: BaseSetting): BaseMove {
  const { claim, volume, className } = moving;
  const { replica, number } = setting;
  return {
    ...moving,
    ...claimsOfMove(state, moving, setting),
    replica,
    pods: podsHolding(state, claim),
    number,
    disk: diskOf(state, volume, [claim.metadata.name]),
    newVolume: placeholder('NEW-VOLUME', number),
    classPolicy: policyOfClass(named(state, 'StorageClass', className)),
  };
}

function podsOfPass(
  move: Omit<CopyMove, 'passes'>,
  pass: CopyPass,
  { request, resources }: Setting,
): PassPods {
  const { claim, volume, temporary, placement, identity, replica } = move;
  const { name, namespace = '' } = claim.metadata;
  const { size, verifyFull, image = placement.sender ? NETWORK_COPY_IMAGE : DEFAULT_COPY_IMAGE } = request;
  const secret = placement.sender && suffixed(name, 'send');
  const common = {
    namespace,
    image,
    secret,
    identity,
    resources,
    verifyFull,
    like: replica.workload?.spec.template.spec,
  };
  const [from, at] = pass === 'trial' ? [undefined, 'trial' as const] : [name, 'copy' as const];
  const roomBytes =
    size !== undefined && quantity(size) < quantity(capacityOf(volume)) ? quantity(size) : undefined;
  const to = temporary.metadata.name;
  return {
    pod: copyPod({
      ...common,
      name: suffixed(name, 'copy'),
      pass,
      from: secret ? undefined : from,
      to,
      roomBytes,
      where: placement[at],
    }),
    sender:
      placement.sender &&
      copyPod({ ...common, name: suffixed(name, 'send'), pass: 'send', from, where: placement.sender[at] }),
  };
}

function claimMoveOf(state: ClusterState, moving: Moving, setting: Setting): CopyMove {
  const { claim, volume } = moving;
  const { request, replica, placement } = setting;
  const pods = podsHolding(state, claim);
  const identity = identityOf(state, claim, replica.workload?.spec.template.spec, pods[0], request.asOwner);
  const hindrance = identity.relabels
    ? 'Its pod has an SELinux level that no other pod can share'
    : placement.coldBecause;
  const isWanted = pods.length > 0 && !request.cold;
  const move = {
    ...baseMoveOf(state, moving, { ...setting, selectedNode: placement.selectedNode }),
    through:
      request.snapshot === undefined
        ? undefined
        : claimFor(volume, { name: uniqueName(moving, 'old'), namespace: state.namespace, marks: {} }),
    placement,
    identity,
    coldBecause: isWanted ? hindrance : undefined,
  };
  const podsOf = (pass: CopyPass): PassPods => podsOfPass(move, pass, setting);
  return {
    ...move,
    passes: {
      trial: podsOf('trial'),
      first: isWanted && !hindrance ? podsOf('first') : undefined,
      final: podsOf('final'),
    },
  };
}

/**
 * Decides where each replica's new volumes and copy pods go. A claim that cannot be placed gets a finding instead of
 * a move.
 */
export function copyMovesOf(
  state: ClusterState,
  moving: Moving[],
  request: MoveRequest,
): { moves: CopyMove[]; findings: Finding[] } {
  const placed = isPlaced(request);
  const classes = new Set(moving.map(({ className }) => className));
  const topologies = new Map(
    [...classes].map((className) => [className, topologyOf(state, className, placed)]),
  );
  const destinations = new Destinations(state, request, (className) => topologies.get(className)!);
  const findings: Finding[] = [];
  const placements = replicasOf(state, moving).flatMap((replica) => {
    const like = replica.workload && podSpecOf(replica.workload);
    const hasNoNodes = replica.pods.length === 0 && !all(state, 'Node').some((node) => mayRunOn(node, like));
    const destination = hasNoNodes && !placed ? undefined : destinations.of(replica);
    return replica.moving.flatMap((one) => {
      const obstacles = obstaclesToCopy(state, one, destination, request);
      findings.push(...obstacles);
      if (hasErrors(obstacles)) return [];
      const topology = topologies.get(one.className)!;
      const placement = destination
        ? placeCopy(state, { moving: one, destination, topology, like, isPlaced: placed })
        : placeByLabels(replica);
      return { one, replica, placement };
    });
  });
  const podsEach = placements.some(({ placement }) => placement.sender) ? 2 : 1;
  const resources = copyResources(
    state,
    podsEach * Math.min(placements.length, COPIES_AT_ONCE),
    request.resources,
  );
  const moves = placements.map(({ one, ...setting }, index) =>
    claimMoveOf(state, one, { ...setting, request, resources, number: index + 1 }),
  );
  return { moves, findings };
}
