import { type Invocation, shell, type Advice, mentioning } from '../../lib/shell.ts';
import { claimsOfPod, hasStopped, isBeingTornDown, isReady, mayHoldVolumes, workloadOf } from './pods.ts';
import type { Attachment, Node, Pod } from './types.ts';
import { namesDisk } from './volumes.ts';

/** A volume that an operation waits to see unmounted. */
export interface Disk {
  volume: string;
  /** Every claim name through which a pod could mount it. */
  claims: string[];
  /** See `diskId`. */
  id?: string;
  /** Whether it is known to be attached wherever it is mounted. */
  attachable: boolean;
  /** How long after its last pod a node may still have it mounted, with nothing to show that. See `unstage.ts`. */
  unstageSeconds?: number;
  /** Set if other workloads may keep using the volume: only pods of these workloads (`Deployment/web`) must stop. */
  onlyPodsOf?: string[];
  /** The operation relies on nobody writing to the storage, even where several may mount it. */
  mustBeIdle?: boolean;
  /** The other volumes on the same storage, which must be unmounted too. */
  others?: OtherDisk[];
}

export interface OtherDisk {
  namespace: string;
  disk: Omit<Disk, 'others'>;
  /** The storage is meant to be shared, so the application may start while pods use this other volume. */
  mayRunBeside?: boolean;
}

/** A pod seen on a node with one of the claims. It is remembered because a force-deleted pod may still write. */
export interface ObservedPod {
  name: string;
  /** Set for the pod of an `OtherDisk`. */
  namespace?: string;
  uid: string;
  node: string;
  claims: string[];
  workload?: string;
  stopped: boolean;
  /** The pod was already gone when its volume was found unmounted, so a later mount is not blamed on this pod. */
  settled?: boolean;
}

export interface ReleaseState {
  namespace: string;
  /** Set by `wait`. No operation has protected the volume, so deleting a pod is not safe to advise. */
  onlyObserves?: boolean;
  pods: Pod[];
  observedPods: ObservedPod[];
  attachments: Attachment[];
  nodes: Node[];
  /** From `--confirm-stopped`: nodes on which, according to the user, nothing uses the volume. */
  confirmedStopped: string[];
}

/** A reason why a volume does not count as unmounted yet. */
export interface Hold {
  by: 'pod' | 'vanished pod' | 'attachment' | 'node' | 'sharer';
  /** The pod's workload, as `Deployment/web`. */
  workload?: string;
  what: string;
  next: Advice[];
  /** Waiting cannot clear this hold. */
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
    claims: claimsOfPod(pod),
    workload: workload && workloadKey(workload),
    stopped: hasStopped(pod),
  };
}

export function othersOf(disks: Disk[]): OtherDisk[] {
  return disks.flatMap(({ others = [] }) => others);
}

export function usesDisk(disk: Disk, { namespace, claims, workload }: ObservedPod): boolean {
  return (
    namespace === undefined &&
    claims.some((claim) => disk.claims.includes(claim)) &&
    (disk.onlyPodsOf?.includes(workload ?? '') ?? true)
  );
}

/**
 * Whether VolumeAttachments and `volumesInUse` can show that the volume is unmounted. They cannot if other pods keep
 * using it.
 */
function nodesReportOn({ attachable, onlyPodsOf }: Disk): boolean {
  return attachable && !onlyPodsOf;
}

type NodeState = 'ready' | 'not-ready' | 'off';

/** `--confirm-stopped` applies only to a node that is not Ready: it never overrides a Ready node's report. */
function nodeStateOf(name: string, { nodes, confirmedStopped }: ReleaseState): NodeState {
  const node = nodes.find(({ metadata }) => metadata.name === name);
  if (!node || node.spec.taints?.some(({ key }) => key === 'node.kubernetes.io/out-of-service')) return 'off';
  if (isReady(node)) return 'ready';
  return confirmedStopped.includes(name) ? 'off' : 'not-ready';
}

export function outOfServiceCommand(node: string): Invocation {
  return shell`kubectl taint node ${node} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute`;
}

/**
 * The `--confirm-stopped` flags for the next run. They are not remembered between runs, so this run's flags are
 * included.
 */
function confirming(nodes: string[], { confirmedStopped }: ReleaseState): string[] {
  return [...new Set([...confirmedStopped, ...nodes])].flatMap((node) => ['--confirm-stopped', node]);
}

function notReadyAdvice(node: string, state: ReleaseState): Advice[] {
  return [
    `Node ${node} is not Ready, and may still be writing. Bring it back, or power it off and then mark it out of service:`,
    outOfServiceCommand(node),
    mentioning`or run again with ${confirming([node], state)}.`,
  ];
}

function podHold(pod: Pod, disk: Disk, state: ReleaseState): Hold[] {
  const observed = observePod(pod);
  const { name, node, workload } = observed;
  // The API server binds no pod to a node once it is being deleted.
  if (!usesDisk(disk, observed) || (!node && pod.metadata.deletionTimestamp)) return [];
  const nodeState = node ? nodeStateOf(node, state) : 'ready';
  // An unmount may still flush data. If nodes do not report on the volume, the terminating pod is the only sign that an
  // unmount is under way.
  const isUnmounting = !nodesReportOn(disk) && nodeState === 'ready' && isBeingTornDown(pod);
  if (nodeState === 'off' || !(mayHoldVolumes(pod) || isUnmounting)) return [];
  const doing = pod.metadata.deletionTimestamp ? 'is still stopping' : `holds pv/${disk.volume}`;
  const what = `pod/${name} ${node ? `${doing} on ${node}` : 'is about to be scheduled'}`;
  if (nodeState === 'not-ready')
    return [{ by: 'pod', workload, what: `${what}, which is not Ready`, next: notReadyAdvice(node, state) }];
  if (!workload && !pod.metadata.deletionTimestamp && !state.onlyObserves) {
    const next = [
      'Nothing is stopping that pod. Delete it, but not by force: its process would go on writing.',
      shell`kubectl delete pod/${name} -n ${state.namespace}`,
    ];
    return [{ by: 'pod', what, next }];
  }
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
    const nodeState = nodeStateOf(hold.node, state);
    if (nodeState === 'off') return [];
    return nodeState === 'ready' ? hold : { ...hold, next: notReadyAdvice(hold.node, state) };
  });
}

/** The pods of the disk that are gone, and were not seen to stop. */
function vanishedPods(disk: Disk, { observedPods, pods }: ReleaseState): ObservedPod[] {
  return observedPods.filter(
    (observed) =>
      !observed.stopped &&
      !observed.settled &&
      usesDisk(disk, observed) &&
      !pods.some(({ metadata }) => metadata.uid === observed.uid),
  );
}

function vanishedHold(
  { name, node, workload }: ObservedPod,
  disk: Disk,
  state: ReleaseState,
  mountedOn: string[],
): Hold[] {
  const nodeState = nodeStateOf(node, state);
  if (nodeState === 'off') return [];
  const what = `pod/${name} is gone from ${node}, and was not seen to stop`;
  if (nodeState === 'not-ready')
    return [{ by: 'vanished pod', workload, what, next: notReadyAdvice(node, state) }];
  if (nodesReportOn(disk)) {
    const next = [`If it was force-deleted it may still be writing. Wait for ${node} to unmount the volume.`];
    return mountedOn.includes(node) ? [{ by: 'vanished pod', workload, what, next }] : [];
  }
  if (state.confirmedStopped.includes(node)) return [];
  const nodes = [...new Set(vanishedPods(disk, state).map((pod) => pod.node))];
  const next = [
    `The cluster cannot show whether pv/${disk.volume} is still mounted. Make sure that the ${nodes.length > 1 ? "pods'" : "pod's"} containers are gone from ${nodes.join(' and ')},`,
    mentioning`then run again with ${confirming(nodes, state)}.`,
  ];
  return [{ by: 'vanished pod', workload, what, next, hopeless: true }];
}

/** Everything that holds the volume, or may. The volume counts as unmounted when this is empty. */
export function holdsOn(disk: Disk, state: ReleaseState): Hold[] {
  const mounts = mountHolds(disk, state);
  const mountedOn = mounts.map(({ node }) => node);
  return [
    ...state.pods.flatMap((pod) => podHold(pod, disk, state)),
    ...vanishedPods(disk, state).flatMap((observed) => vanishedHold(observed, disk, state, mountedOn)),
    ...mounts,
  ];
}

/** Turns a hold on another volume with the same storage into a hold on the volume of an operation in `namespace`. */
export function holdThrough(other: OtherDisk, hold: Hold, namespace: string): Hold {
  const isElsewhere = other.namespace !== namespace;
  return {
    ...hold,
    by: other.mayRunBeside ? 'sharer' : hold.by,
    // Drop the name of a workload in another namespace. It could be mistaken for a workload that the plan starts.
    workload: isElsewhere ? undefined : hold.workload,
    what: `${hold.what} (the same storage${isElsewhere ? `, in namespace ${other.namespace}` : ''})`,
  };
}

export interface Evidence {
  volume: string;
  at: string;
  /** In words, for the audit record. */
  facts: string[];
}

/** Why a volume with no holds counts as unmounted. */
export function evidenceFor(disk: Disk, state: ReleaseState): Evidence {
  const pods = state.observedPods
    .filter((observed) => !observed.settled && usesDisk(disk, observed))
    .map(({ name, node, stopped }) => {
      if (stopped) return `pod/${name} on ${node} reported every container terminated`;
      if (state.confirmedStopped.includes(node))
        return `a person confirmed that pod/${name} on ${node} had stopped`;
      return `pod/${name} was not seen to stop, but ${node} ${nodeStateOf(node, state) === 'off' ? 'was out of service' : 'was Ready and had unmounted the volume'}`;
    });
  const mounts = nodesReportOn(disk)
    ? 'no node in service had it attached or in use'
    : `its nodes do not report on it, so the pods' end is the only evidence${disk.unstageSeconds && !disk.onlyPodsOf ? `; ${disk.unstageSeconds}s were allowed for the unmount` : ''}`;
  return {
    volume: disk.volume,
    at: new Date().toISOString(),
    facts: [...pods, 'no pod held its claim', mounts],
  };
}
