import { all, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import { didYouMean } from '../../kube/objects/names.ts';
import { belongsTo, isFinished, isReady } from '../../kube/objects/pods.ts';
import { ZONE, zoneOf } from '../../kube/objects/scheduling.ts';
import type { Volume, Workload, Claim } from '../../kube/objects/types.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { error, hasErrors, type Finding } from '../../lib/findings.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { volumeHasUsableNode } from '../checks/claims.ts';
import { sourceNodes } from './copy-pods.ts';
import type { Destination } from './destination.ts';
import { isUnpinnedFolder, podsHolding, type Moving, type Place } from './replicas.ts';

function howToPlace(state: ClusterState, request: Place): Advice[] {
  const nodes = all(state, 'Node');
  const known = request.node
    ? nodes.map(({ metadata }) => metadata.name)
    : [...new Set(nodes.flatMap((node) => zoneOf(node) ?? []))];
  const asked = request.node ?? request.zone;
  const hint = asked && !known.includes(asked) ? didYouMean(asked, known) : undefined;
  return hint
    ? [hint]
    : [
        'Change that, or choose another class, zone or node. To see the nodes:',
        shell`kubectl get nodes -L ${ZONE}`,
      ];
}

export function noDestination(
  state: ClusterState,
  claim: Claim,
  { obstacle }: Destination,
  request: Place,
): Finding {
  const message = `No node could run its pod on a new volume: ${obstacle}.`;
  return error('no-common-node', kindName(claim), message, howToPlace(state, request));
}

/**
 * Findings that keep the claim's copy from being placed. `destination` is undefined if no existing node could run the
 * workload.
 */
export function obstaclesToCopy(
  state: ClusterState,
  moving: Moving,
  destination: Destination | undefined,
  request: Place,
): Finding[] {
  const { claim, volume } = moving;
  if (isUnpinnedFolder(state, volume) && podsHolding(state, claim).length === 0) {
    const message =
      'It is a hostPath folder with no node affinity, and no pod is using it, so the node that has the data is unknown.';
    return [error('host-path-unknown', kindName(volume), message, 'Start the application first.')];
  }
  if (!destination) return [];
  if (destination.obstacle) return [noDestination(state, claim, destination, request)];
  if (sourceNodes(state, moving).length > 0) return [];
  const message = 'No node that is Ready can mount it, so it cannot be read.';
  return [
    error(
      'node-unavailable',
      kindName(volume),
      message,
      'Bring its node back, or add one in its zone. A cordon does not hinder the copy.',
    ),
  ];
}

/** The workloads that have a pod which is waiting for a node, and are otherwise Ready. */
export function waitingForNode(state: ClusterState, workloads: Workload[], volumes: Volume[]): Workload[] {
  return workloads.filter((workload) => {
    const down = all(state, 'Pod').filter(
      (pod) => belongsTo(pod, refOf(workload)) && !isFinished(pod) && !isReady(pod),
    );
    const isStranded = volumes.some((volume) =>
      hasErrors(volumeHasUsableNode(state, volume, podSpecOf(workload))),
    );
    return isStranded && down.every(({ spec }) => !spec.nodeName);
  });
}
