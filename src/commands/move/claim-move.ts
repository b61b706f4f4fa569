import { all, diskOf, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { restorableMarks } from '../../kube/objects/metadata.ts';
import { suffixed } from '../../kube/objects/names.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Disk } from '../../kube/objects/release.ts';
import { mayRunOn } from '../../kube/objects/scheduling.ts';
import type { Claim, ClaimTemplate, Container, Pod } from '../../kube/objects/types.ts';
import {
  capacityOf,
  classOfClaim,
  requestOf,
  SELECTED_NODE,
  mayBeFolder,
} from '../../kube/objects/volumes.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { hasErrors, type Finding } from '../../lib/findings.ts';
import { identityOf, type Identity } from '../../planning/copy-pods/copy-identity.ts';
import { copyPod } from '../../planning/copy-pods/copy-pod.ts';
import { copyResources } from '../../planning/copy-pods/copy-resources.ts';
import { policyOfClass, temporaryName, type NewVolume } from '../../planning/new-volume.ts';
import { obstaclesToCopy } from '../../planning/placement/checks.ts';
import { placeByLabels, placeCopy, type Placement } from '../../planning/placement/copy-pods.ts';
import { Destinations } from '../../planning/placement/destination.ts';
import {
  podsHolding,
  replicasOf,
  type Moving,
  type Replica,
  isPlaced,
} from '../../planning/placement/replicas.ts';
import { topologyOf } from '../../planning/topology.ts';
import { COPIES_AT_ONCE } from '../../steps/copy.ts';
import { DEFAULT_COPY_IMAGE, NETWORK_COPY_IMAGE, type CopyPass } from '../../steps/copying/protocol.ts';
import { versionOf } from '../../storage/class-templates.ts';
import { claimFor, marksForNewVolume, standingInFor, asTemporary } from '../../storage/manifests/claims.ts';
import { placeholder } from '../../storage/placeholders.ts';
import { recopyMark } from './recopy.ts';
import type { MoveRequest } from './request.ts';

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

/** A name for a temporary claim. It includes the volume's version, so each move gets a different name. */
export function uniqueName(
  state: ClusterState,
  { claim, volume, className }: Moving,
  stem: 'new' | 'old' | 'try',
): string {
  const version = versionOf(volume, named(state, 'StorageClass', className));
  return temporaryName(claim.metadata.name, stem, `${claim.metadata.uid} ${version}`);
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
  const storageClass = named(state, 'StorageClass', className);
  const annotations = {
    ...marksForNewVolume(claim, storageClass).annotations,
    ...(selectedNode && { [SELECTED_NODE]: selectedNode }),
  };
  const marks = restorableMarks(metadata);
  if (request.recopy) marks.annotations = { ...marks.annotations, ...recopyMark(state, request) };
  return {
    temporary: asTemporary(
      { apiVersion, kind, metadata: { name, namespace, annotations }, spec },
      uniqueName(state, moving, 'new'),
      claim,
      storageClass,
    ),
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

/** Provisioners whose volumes are folders, which take as much as there is room for. */
const IGNORES_SIZE = /local-path|hostpath|nfs-(subdir|client)|^(nfs|smb|efs)\.csi\./;

/** The size of the new volume, if the data may not fit: it shrinks, or nothing has held the data to its old size. */
function roomIfScarce(state: ClusterState, { volume, className, temporary }: BaseMove): number | undefined {
  const room = quantity(requestOf(temporary));
  const isEnforced = !IGNORES_SIZE.test(named(state, 'StorageClass', className)?.provisioner ?? '');
  return room < quantity(capacityOf(volume)) || (mayBeFolder(volume) && isEnforced) ? room : undefined;
}

function podsOfPass(
  state: ClusterState,
  move: Omit<CopyMove, 'passes'>,
  pass: CopyPass,
  { request, resources }: Setting,
): PassPods {
  const { claim, temporary, placement, identity, replica } = move;
  const { name, namespace = '' } = claim.metadata;
  const { verifyFull, image = placement.sender ? NETWORK_COPY_IMAGE : DEFAULT_COPY_IMAGE } = request;
  const secret = placement.sender && suffixed(name, 'send');
  const common = {
    namespace,
    image,
    secret,
    identity,
    resources,
    verifyFull,
    discard: request.discardMetadata,
    like: replica.workload?.spec.template.spec,
  };
  const [from, at] = pass === 'trial' ? [undefined, 'trial' as const] : [name, 'copy' as const];
  const to = temporary.metadata.name;
  return {
    pod: copyPod({
      ...common,
      name: suffixed(name, 'copy'),
      pass,
      from: secret ? undefined : from,
      to,
      roomBytes: roomIfScarce(state, move),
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
  const identity = identityOf(
    state,
    claim,
    replica.workload?.spec.template.spec,
    pods[0],
    request.asOwner,
    request.relabel,
  );
  const hindrance = identity.relabels
    ? 'Its pod has an SELinux level that no other pod can share'
    : placement.coldBecause;
  const isWanted = pods.length > 0 && !request.cold;
  const move = {
    ...baseMoveOf(state, moving, { ...setting, selectedNode: placement.selectedNode }),
    through:
      request.snapshot === undefined
        ? undefined
        : claimFor(volume, { name: uniqueName(state, moving, 'old'), namespace: state.namespace, marks: {} }),
    placement,
    identity,
    coldBecause: isWanted ? hindrance : undefined,
  };
  const podsOf = (pass: CopyPass): PassPods => podsOfPass(state, move, pass, setting);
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
        ? placeCopy(state, {
            moving: one,
            destination,
            topology,
            like,
            isPlaced: placed,
            network: request.network,
          })
        : placeByLabels(replica, request.network);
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
