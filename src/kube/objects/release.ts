import { shell } from '../../messages/shell.ts';
import { claimsOf, hasStopped, isBeingTornDown, isReady, mayHoldVolumes, workloadOf } from './pods.ts';
import type { Attachment, Node, Pod } from './types.ts';
import { namesDisk } from './volumes.ts';

/** A volume whose release is awaited. */
export interface Disk {
  volume: string;
  /** Every claim name through which a pod could mount it. */
  claims: string[];
  /** See `diskId`. */
  id?: string;
  /** Whether it is known to be attached wherever it is mounted. */
  attachable: boolean;
  /** Set for a volume that others may go on using: only these workloads' pods (`Deployment/web`) count. */
  onlyPodsOf?: string[];
}

/** A pod that was seen on a node with one of the claims, remembered since it may vanish while it still writes. */
export interface ObservedPod {
  name: string;
  uid: string;
  node: string;
  claims: string[];
  workload?: string;
  stopped: boolean;
  /** It was gone when its disk was found released, so a later mount is not laid at its door. */
  settled?: boolean;
}

export interface ReleaseState {
  namespace: string;
  pods: Pod[];
  sightings: ObservedPod[];
  attachments: Attachment[];
  nodes: Node[];
  /** Nodes of which a person has said that nothing on them uses the volume. */
  confirmedStopped: string[];
}

export interface Hold {
  by: 'pod' | 'vanished pod' | 'attachment' | 'node';
  /** The pod's workload, as `Deployment/web`. */
  workload?: string;
  what: string;
  next: string[];
  /** No amount of waiting will bring the evidence. */
  hopeless?: boolean;
}

export function workloadKey(workload: { kind: string; name: string }): string {
  return `${workload.kind}/${workload.name}`;
}

export function observePod(pod: Pod): ObservedPod {
  const workload = workloadOf(pod);
  return {
    name: pod.metadata.name,
    uid: pod.metadata.uid ?? '',
    node: pod.spec.nodeName ?? '',
    claims: claimsOf(pod.spec),
    workload: workload && workloadKey(workload),
    stopped: hasStopped(pod),
  };
}

export function concerns(disk: Disk, { claims, workload }: ObservedPod): boolean {
  return (
    claims.some((claim) => disk.claims.includes(claim)) && (disk.onlyPodsOf?.includes(workload ?? '') ?? true)
  );
}

/** Whether a node's reports show that the pods that count have let go of it. */
function nodesReportOn({ attachable, onlyPodsOf }: Disk): boolean {
  return attachable && !onlyPodsOf;
}

type Standing = 'ready' | 'silent' | 'off';

/** A person's word counts only where the cluster cannot speak: it never outweighs a Ready node's report. */
function standingOf(name: string, { nodes, confirmedStopped }: ReleaseState): Standing {
  const node = nodes.find(({ metadata }) => metadata.name === name);
  if (!node || node.spec.taints?.some(({ key }) => key === 'node.kubernetes.io/out-of-service')) return 'off';
  if (isReady(node)) return 'ready';
  return confirmedStopped.includes(name) ? 'off' : 'silent';
}

function silentNodeAdvice(node: string): string[] {
  return [
    `Node ${node} is not Ready, and may still be writing. Bring it back, or power it off and then say so:`,
    shell`kubectl taint node ${node} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute`,
    shell`or run again with --confirm-stopped ${node}.`,
  ];
}

function podHold(pod: Pod, disk: Disk, state: ReleaseState): Hold[] {
  const observed = observePod(pod);
  const { name, node, workload } = observed;
  if (!concerns(disk, observed)) return [];
  const standing = node ? standingOf(node, state) : 'ready';
  // An unmount may still flush, and where nodes do not report on the volume, nothing else tells of it.
  const isUnmounting = !nodesReportOn(disk) && standing === 'ready' && isBeingTornDown(pod);
  if (standing === 'off' || !(mayHoldVolumes(pod) || isUnmounting)) return [];
  const doing = pod.metadata.deletionTimestamp ? 'is still stopping' : `holds pv/${disk.volume}`;
  const what = `pod/${name} ${node ? `${doing} on ${node}` : 'is about to be scheduled'}`;
  if (standing === 'silent')
    return [{ by: 'pod', workload, what: `${what}, which is not Ready`, next: silentNodeAdvice(node) }];
  const next = [
    'Let it stop, or stop it gracefully. Do not force-delete it: its process would go on writing.',
    shell`kubectl describe pod ${name} -n ${state.namespace}`,
  ];
  return [{ by: 'pod', workload, what, next }];
}

function mountHolds(disk: Disk, state: ReleaseState): (Hold & { node: string })[] {
  if (disk.onlyPodsOf) return [];
  const { id } = disk;
  const inUse = state.nodes
    .filter(({ status }) => id !== undefined && status?.volumesInUse?.some((name) => namesDisk(name, id)))
    .map(({ metadata: { name: node } }) => ({
      by: 'node' as const,
      node,
      what: `${node} reports pv/${disk.volume} in use`,
      next: [`The kubelet on ${node} has not unmounted it. Look at its log.`],
    }));
  const attached = state.attachments
    .filter(({ spec }) => spec.source.persistentVolumeName === disk.volume)
    .map(({ metadata, spec: { nodeName: node } }) => ({
      by: 'attachment' as const,
      node,
      what: `a VolumeAttachment holds pv/${disk.volume} on ${node}`,
      next: [
        'The storage driver has not detached it. Look at its errors, and leave its finalizer alone:',
        shell`kubectl describe volumeattachment ${metadata.name}`,
      ],
    }));
  return [...inUse, ...attached].flatMap((hold) => {
    const standing = standingOf(hold.node, state);
    if (standing === 'off') return [];
    return standing === 'ready' ? hold : { ...hold, next: silentNodeAdvice(hold.node) };
  });
}

function vanishedHold(observed: ObservedPod, disk: Disk, state: ReleaseState, mountedOn: string[]): Hold[] {
  const { name, uid, node, workload, stopped } = observed;
  if (
    stopped ||
    observed.settled ||
    !concerns(disk, observed) ||
    state.pods.some(({ metadata }) => metadata.uid === uid)
  )
    return [];
  const standing = standingOf(node, state);
  if (standing === 'off') return [];
  const what = `pod/${name} is gone from ${node}, and was not seen to stop`;
  if (standing === 'silent') return [{ by: 'vanished pod', workload, what, next: silentNodeAdvice(node) }];
  if (nodesReportOn(disk)) {
    const next = [`If it was force-deleted it may still be writing. Wait for ${node} to unmount the volume.`];
    return mountedOn.includes(node) ? [{ by: 'vanished pod', workload, what, next }] : [];
  }
  if (state.confirmedStopped.includes(node)) return [];
  const next = [
    `The cluster has no other evidence for pv/${disk.volume}. Make sure that the pod's containers are gone from ${node},`,
    shell`then run again with --confirm-stopped ${node}.`,
  ];
  return [{ by: 'vanished pod', workload, what, next, hopeless: true }];
}

/** All that still holds the disk, or may. It is released when there is nothing. */
export function holdsOn(disk: Disk, state: ReleaseState): Hold[] {
  const mounts = mountHolds(disk, state);
  const mountedOn = mounts.map(({ node }) => node);
  return [
    ...state.pods.flatMap((pod) => podHold(pod, disk, state)),
    ...state.sightings.flatMap((observed) => vanishedHold(observed, disk, state, mountedOn)),
    ...mounts,
  ];
}

export interface Evidence {
  volume: string;
  at: string;
  /** In words, for the audit record. */
  facts: string[];
}

/** Why a disk with no holds counts as released. */
export function evidenceFor(disk: Disk, state: ReleaseState): Evidence {
  const pods = state.sightings
    .filter((observed) => !observed.settled && concerns(disk, observed))
    .map(({ name, node, stopped }) => {
      if (stopped) return `pod/${name} on ${node} reported every container terminated`;
      if (state.confirmedStopped.includes(node))
        return `a person confirmed that pod/${name} on ${node} had stopped`;
      return `pod/${name} was not seen to stop, but ${node} ${standingOf(node, state) === 'off' ? 'was out of service' : 'was Ready and had unmounted the volume'}`;
    });
  const mounts = nodesReportOn(disk)
    ? 'no node in service had it attached or in use'
    : "its nodes do not report on it, so the pods' end is the only evidence";
  return {
    volume: disk.volume,
    at: new Date().toISOString(),
    facts: [...pods, 'no pod held its claim', mounts],
  };
}
