import {
  all,
  isAttachable,
  named,
  volumeOf,
  type ClusterState,
  unstageSecondsOf,
} from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { claimsOfPod, isReady } from '../../kube/objects/pods.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import { isCordonedFor, mayRunOn } from '../../kube/objects/scheduling.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import type { Claim, Node, PodSpec, Volume } from '../../kube/objects/types.ts';
import { UNMOUNT_SECONDS } from '../../kube/objects/unstage.ts';
import { areBound, capacityOf, isProvisioned, requestOf } from '../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { shell, type Advice } from '../../lib/shell.ts';
import { beingDeleted } from './being-deleted.ts';

/** Older resizers report no error on the claim, so only its age shows that a resize is stuck. */
const RESIZE_PATIENCE_MS = 10 * 60_000;

/** Whether the driver has refused the resize, or has left it undone. */
function isResizeStuck(claim: Claim, volume: Volume | undefined): boolean {
  const conditions = claim.status?.conditions?.filter(({ status }) => status === 'True') ?? [];
  if (conditions.some(({ type }) => type.endsWith('ResizeError'))) return true;
  if (/Infeasible|Failed/.test(claim.status?.allocatedResourceStatuses?.storage ?? '')) return true;
  const isUnderWay = conditions.some(
    ({ type, lastTransitionTime = '' }) =>
      type === 'Resizing' && !(Date.now() - Date.parse(lastTransitionTime) > RESIZE_PATIENCE_MS),
  );
  return volume !== undefined && quantity(capacityOf(volume)) < quantity(requestOf(claim)) && !isUnderWay;
}

/** The claim is Bound, and nothing is happening to it or its volume. */
export function claimSettled(state: ClusterState, claim: Claim): Finding[] {
  const volume = volumeOf(state, claim);
  const describe = shell`kubectl describe ${kubectlArgs(claim)}`;
  const deletion = beingDeleted(state, claim);
  if (deletion.length > 0) return deletion;
  const isKnown = !state.unreadable.includes('PersistentVolume');
  if (claim.status?.phase !== 'Bound' || (isKnown && !(volume && areBound(volume, claim)))) {
    const condition =
      claim.status?.phase === 'Bound'
        ? 'no longer bound to its volume'
        : `${claim.status?.phase ?? 'Pending'}, not Bound`;
    return [error('claim-not-bound', kindName(claim), `It is ${condition}.`, ['Find out why:', describe])];
  }
  const isResizing =
    quantity(requestOf(claim)) > quantity(claim.status.capacity?.storage) ||
    claim.status.conditions?.some(({ type, status }) => type.includes('Resiz') && status === 'True');
  if (!isResizing) return [];
  const hasGrown = volume && quantity(capacityOf(volume)) >= quantity(requestOf(claim));
  if (isResizeStuck(claim, volume)) {
    const message = hasGrown
      ? `Its volume has ${capacityOf(volume)}, but the resize has failed before its end.`
      : `It asks for ${requestOf(claim)}, and its driver has not grown it. The volume keeps the size that it has.`;
    return [warning('resize-in-progress', kindName(claim), message, ['To see why:', describe])];
  }
  if (hasGrown) {
    const message = `Its volume has grown to ${capacityOf(volume)}. Its file system follows when a pod next mounts it.`;
    return [info('resize-in-progress', kindName(claim), message)];
  }
  const message = 'Its driver is still growing its volume.';
  return [error('resize-in-progress', kindName(claim), message, ['Let that finish:', describe])];
}

/** Reports what matters when a claim is renamed: a larger volume, a deleted class, or a volume made by hand. */
export function notesOnRenaming(state: ClusterState, claim: Claim, volume: Volume): Finding[] {
  const findings: Finding[] = [];
  const className = volume.spec.storageClassName;
  if (quantity(requestOf(claim)) < quantity(capacityOf(volume))) {
    const message = `It asks for ${requestOf(claim)}; its volume has ${capacityOf(volume)}, and keeps it.`;
    findings.push(info('claim-smaller', kindName(claim), message));
  }
  const isClassGone = !named(state, 'StorageClass', className) && !state.unreadable.includes('StorageClass');
  if (isProvisioned(volume) && isClassGone) {
    const [lack, fix] = className
      ? [`Its class, ${className}, is gone`, 'Create the class again before you scale up.']
      : ['It has no storage class', 'Give the claim template a class before you scale up.'];
    const message = `${lack}. This volume still works, but a new replica would get no volume.`;
    findings.push(warning('class-gone', kindName(claim), message, fix));
  }
  if (!isProvisioned(volume)) {
    const selector = claim.spec.selector ? ', and the selector does not carry over' : '';
    const message = `It was made by hand: a further replica needs one of its own${selector}.`;
    findings.push(info('static-volume', kindName(volume), message));
  }
  return findings;
}

export function releaseEvidence(state: ClusterState, volume: Volume): Finding[] {
  if (isAttachable(state, volume)) return [];
  const why =
    volume.spec.csi && state.unreadable.includes('CSIDriver')
      ? 'You may not read whether its driver attaches it'
      : 'Kubernetes records no attachment for it';
  const seconds = unstageSecondsOf(state, volume);
  if (seconds) {
    const message = `${why}, so nothing shows when its node has unmounted the device. The application stays down ${seconds}s longer for that. If the unmount takes more, two nodes may have the disk at once.`;
    const fix = `To allow another time, annotate csidriver/${volume.spec.csi?.driver} with ${UNMOUNT_SECONDS}=SECONDS. 0 suits a driver that refuses a second node itself.`;
    return [warning('unmount-unseen', kindName(volume), message, fix)];
  }
  const message = `${why}, so only the pod's graceful shutdown shows that it is unmounted.`;
  return [info('never-attached', kindName(volume), message)];
}

function hostPathUnpinned(state: ClusterState, volume: Volume): Finding {
  const message = `It is the folder ${volume.spec.hostPath?.path} of whichever node runs the pod. On another node the new pod finds it empty.`;
  const claim = volume.spec.claimRef?.name ?? '';
  const node = all(state, 'Pod').find((pod) => claimsOfPod(pod).includes(claim))?.spec.nodeName;
  const fix = `Pin the pod to ${node ?? 'the node that has the data'} with a nodeSelector first.`;
  return warning('host-path', kindName(volume), message, fix);
}

function nameNodes(nodes: Node[]): string {
  const [first] = nodes;
  return nodes.length > 2
    ? `${kindName(first!)} and ${nodes.length - 1} others`
    : nodes.map(kindName).join(' and ');
}

/**
 * Why no node can take a new pod, and how to fix that. `reaching` are the nodes that can mount the volume, and `usable`
 * are those of them that the pod may run on.
 */
function whyNoNode(
  nodes: Node[],
  reaching: Node[],
  usable: Node[],
  pod?: PodSpec,
): [why: string, fix: Advice] {
  const selection = "Correct the pod's nodeName, node selector or affinity";
  if (reaching.length === 0)
    return ['Its node affinity matches no node of the cluster', 'Bring its node back.'];
  if (!nodes.some((node) => mayRunOn(node, pod)))
    return [
      "Its pod's node selection matches no node of the cluster",
      `${selection}, or bring its node back.`,
    ];
  if (usable.length === 0)
    return [`It can be mounted only on ${nameNodes(reaching)}, where its pod may not run`, `${selection}.`];
  const cordoned = usable.find(isReady);
  const states = [cordoned && 'cordoned', !usable.every(isReady) && 'not Ready'].filter(Boolean).join(' or ');
  const subject = usable.length === reaching.length ? 'It' : 'Its pod';
  return [
    `${subject} is tied to ${nameNodes(usable)}, which ${usable.length > 1 ? 'are' : 'is'} ${states}`,
    cordoned ? shell`kubectl uncordon ${cordoned.metadata.name}` : 'Bring the node back first.',
  ];
}

/** Checks that some node can both mount the volume and run `pod`. */
export function volumeHasUsableNode(state: ClusterState, volume: Volume, pod?: PodSpec): Finding[] {
  const { hostPath, nodeAffinity } = volume.spec;
  const reaching = all(state, 'Node').filter((node) => matchesNodeAffinity(node, volume));
  const nodes = reaching.filter((node) => mayRunOn(node, pod));
  if (hostPath && !nodeAffinity && nodes.length > 1) return [hostPathUnpinned(state, volume)];
  const isTied = nodeAffinity !== undefined || nodes.length < all(state, 'Node').length;
  if (!isTied || state.unreadable.includes('Node')) return [];
  if (nodes.some((node) => isReady(node) && !isCordonedFor(node, pod))) return [];
  const [why, fix] = whyNoNode(all(state, 'Node'), reaching, nodes, pod);
  return [error('node-unavailable', kindName(volume), `${why}, so a new pod could not start.`, fix)];
}
