import { type ClusterState, named } from '../../kube/objects/cluster-state.ts';
import { apiGroup } from '../../kube/objects/kinds.ts';
import type { Custom, Claim, Pod } from '../../kube/objects/types.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import type { Finding } from '../../lib/findings.ts';
import type { Where } from '../../planning/copy-pods/copy-pod.ts';
import { copyResources } from '../../planning/copy-pods/copy-resources.ts';
import { noDestination } from '../../planning/placement/checks.ts';
import { nearOneOf } from '../../planning/placement/copy-pods.ts';
import { Destinations } from '../../planning/placement/destination.ts';
import { type Moving, replicasOf, isPlaced } from '../../planning/placement/replicas.ts';
import { snapshotClassOf } from '../../planning/snapshot-method.ts';
import { snapshotManifest } from '../../planning/snapshots.ts';
import { type Topology, topologyOf, bindsLate } from '../../planning/topology.ts';
import { trialPod } from '../../planning/trial-pod.ts';
import { COPIES_AT_ONCE } from '../../steps/copy.ts';
import { asTemporary } from '../../storage/manifests/claims.ts';
import { placeholder } from '../../storage/placeholders.ts';
import { type BaseMove, type CopyMove, uniqueName, baseMoveOf } from './claim-move.ts';
import type { Choices, MoveRequest } from './request.ts';

/** A temporary claim, the snapshot that it is made from, and the pod that tries to mount it. */
export interface Restore {
  snapshot: Custom;
  claim: Claim;
  pod: Pod;
}

/** The move of one claim by `--method snapshot`. */
export interface SnapshotMove extends BaseMove {
  /** Undefined if none is suitable, which a check reports. */
  snapshotClass?: Custom;
  restores: { trial: Restore; final: Restore };
}

export type ClaimMove = CopyMove | SnapshotMove;

export function isBySnapshot(move: ClaimMove): move is SnapshotMove {
  return 'restores' in move;
}

export function isByCopy(move: ClaimMove): move is CopyMove {
  return 'passes' in move;
}

/** The pods of ours that run in the downtime. */
export function podsOfFinalPass(move: ClaimMove): [Pod, ...Pod[]] {
  if (isBySnapshot(move)) return [move.restores.final.pod];
  const { pod, sender } = move.passes.final;
  return sender ? [pod, sender] : [pod];
}

/** `--snapshot=CLASS` keeps the final snapshot, and so chooses the class too. */
export function snapshotClassAskedFor({ snapshotClass, snapshot }: Choices): string | undefined {
  return snapshotClass ?? snapshot;
}

interface Setting {
  request: MoveRequest;
  where: Where;
  setSize: number;
}

function withRestores(
  state: ClusterState,
  move: BaseMove,
  { request, where, setSize }: Setting,
): SnapshotMove {
  const { temporary, volume, replica, number } = move;
  const snapshotClass = snapshotClassOf(state, volume, snapshotClassAskedFor(request));
  const resources = copyResources(state, Math.min(setSize, COPIES_AT_ONCE), request.resources);
  const like = replica.workload && podSpecOf(replica.workload);
  const restoreOf = (snapshotName: string, name: string): Restore => {
    const snapshot = snapshotManifest(snapshotName, move, snapshotClass?.metadata.name ?? '', setSize);
    const dataSource = { apiGroup: apiGroup(snapshot.apiVersion), kind: snapshot.kind, name: snapshotName };
    const restored = { ...temporary, spec: { ...temporary.spec, dataSource } };
    const claim = asTemporary(restored, name, move.claim, named(state, 'StorageClass', move.className));
    const pod = trialPod(state, {
      claim: move.claim,
      mounts: [claim],
      like,
      where,
      image: request.image,
      resources,
    });
    return { snapshot, claim, pod };
  };
  const trial = restoreOf(uniqueName(state, move, 'try'), uniqueName(state, move, 'try'));
  const final = restoreOf(placeholder('SNAPSHOT', number), temporary.metadata.name);
  return { ...move, temporary: final.claim, snapshotClass, restores: { trial, final } };
}

/**
 * Decides where each replica's new volumes go. No node has to mount an old volume. The node is selected here, and not by
 * the scheduler, so that the trial and the final volume are made in the same place.
 */
export function snapshotMovesOf(
  state: ClusterState,
  moving: Moving[],
  request: MoveRequest,
): { moves: SnapshotMove[]; findings: Finding[] } {
  const placed = isPlaced(request);
  const topologyFor = (className: string): Topology => topologyOf(state, className, placed);
  const topologies = new Map(moving.map(({ className }) => [className, topologyFor(className)]));
  const destinations = new Destinations(state, request, (className) => topologies.get(className)!);
  const [moves, findings]: [SnapshotMove[], Finding[]] = [[], []];
  for (const replica of replicasOf(state, moving)) {
    const destination = destinations.of(replica);
    const [home] = destination.nodes;
    for (const one of replica.moving) {
      if (!home) {
        findings.push(noDestination(state, one.claim, destination, request));
        continue;
      }
      const topology = topologies.get(one.className)!;
      const isSelected =
        placed || topology(home) !== '' || bindsLate(named(state, 'StorageClass', one.className));
      const selectedNode = isSelected ? home.metadata.name : undefined;
      const move = baseMoveOf(state, one, { request, replica, selectedNode, number: moves.length + 1 });
      const homes = destination.nodes.filter((node) => topology(node) === topology(home));
      const where = nearOneOf(state, homes, one.className, replica.workload && podSpecOf(replica.workload));
      moves.push(withRestores(state, move, { request, where, setSize: moving.length }));
    }
  }
  return { moves, findings };
}
