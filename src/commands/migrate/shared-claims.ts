import { all, named, usersOf, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { containersOf, isParked, isReady, mayHoldVolumes, volumesNaming } from '../../kube/objects/pods.ts';
import { isCordonedFor, mayRunOn, HOSTNAME } from '../../kube/objects/scheduling.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import type { Claim, PodSpec, Workload } from '../../kube/objects/types.ts';
import { error, info, type Finding } from '../../lib/findings.ts';
import { podsNaming } from '../../planning/checks/users.ts';
import { follows, freeToLeave, isForOneNode } from '../../planning/conversion/same-node.ts';

/** A single-node claim that the migration keeps, and the other workloads that go on using it. */
interface Sharing {
  claim: Claim;
  original: Workload;
  replacement: Workload;
  sharers: Workload[];
}

type Obstacle = [why: string, fix: string];

function canStart({ spec }: Workload): boolean {
  return !isParked(spec.template.spec);
}

/** The other Deployments and StatefulSets on a single-node claim. Parked ones alone do not make it a shared claim. */
export function sharersOf(state: ClusterState, claim: Claim, original: Workload): Workload[] {
  const others = isForOneNode(claim) ? usersOf(state, [claim]).filter((user) => user !== original) : [];
  return others.some(canStart) ? others : [];
}

function onlyReads({ spec: { template } }: Workload, claim: Claim): boolean {
  const volumes = volumesNaming(template.spec, claim);
  const mounts = containersOf(template.spec).flatMap(({ volumeMounts }) => volumeMounts ?? []);
  const isReadOnly = ({ name, persistentVolumeClaim }: (typeof volumes)[number]): boolean => {
    const own = mounts.filter((mount) => mount.name === name);
    return (
      persistentVolumeClaim?.readOnly === true || (own.length > 0 && own.every(({ readOnly }) => readOnly))
    );
  };
  return volumes.length > 0 && volumes.every(isReadOnly);
}

function addsWriter({ claim, original, replacement }: Sharing): Obstacle | undefined {
  const replicas = original.spec.replicas ?? 1;
  if ((replacement.spec.replicas ?? 1) > replicas)
    return [
      `${kindName(replacement)} would start more pods on it than there are now`,
      `Set replicas to ${replicas} in the new manifests, and scale up after the migration.`,
    ];
  if (!onlyReads(original, claim) || onlyReads(replacement, claim)) return undefined;
  return [
    `${kindName(replacement)} would write to it, while ${kindName(original)} only reads`,
    'Mount it with readOnly: true in the new manifests.',
  ];
}

/** The original must be tied to the node too, because a rollback starts it again. */
function mayNotMeet(state: ClusterState, sharing: Sharing): Obstacle | undefined {
  const { claim, original, replacement } = sharing;
  const sharers = sharing.sharers.filter(canStart);
  const volume = volumeOf(state, claim);
  const reaching = all(state, 'Node').filter((node) => !volume || matchesNodeAffinity(node, volume));
  const nodeOf = (pod: PodSpec): string | undefined => {
    const [only, ...more] = reaching.filter((node) => mayRunOn(node, pod));
    return more.length === 0 ? only?.metadata.name : undefined;
  };
  const specs = [original, replacement, ...sharers].map(({ spec }) => spec.template.spec);
  const followers = specs.filter((pod) => nodeOf(pod) === undefined);
  // A pod affinity may also select pods that do not use the claim, and lead to their nodes.
  const followed = all(state, 'Pod').filter(({ metadata }) =>
    followers.some((pod) => follows(pod, metadata.labels)),
  );
  const inUse = [...podsNaming(state, claim), ...followed]
    .filter(mayHoldVolumes)
    .map(({ spec }) => spec.nodeName);
  const nodes = [...new Set([...inUse, ...specs.map(nodeOf)].filter((node) => node !== undefined))];
  const node = named(state, 'Node', nodes[0]);
  const hostname = node?.metadata.labels?.[HOSTNAME] ?? nodes[0] ?? 'NODE';
  const pin = `Give each of them the nodeSelector ${HOSTNAME}: ${hostname}, in the cluster and in any new manifests. Or move the data to a ReadWriteMany class.`;
  if (nodes.length > 1)
    return [`their pods run on, or are sent to, different nodes: ${nodes.join(', ')}`, pin];
  const free = [original, replacement].flatMap((one) => freeToLeave([one, ...sharers], nodeOf));
  if (free.length > 0)
    return [
      `nothing keeps ${[...new Set(free.map(kindName))].join(', ')} on the same node as the others`,
      pin,
    ];
  // `volumeHasUsableNode` checks the node of a pod that is pinned, but knows nothing of pod affinity.
  const pod = replacement.spec.template.spec;
  if (!node || nodeOf(pod) || (isReady(node) && !isCordonedFor(node, pod) && mayRunOn(node, pod)))
    return undefined;
  return [
    `the new pod could not start beside it on ${kindName(node)}`,
    "Make that node Ready and uncordon it, and check that the pod's node selection allows it.",
  ];
}

/** Allows the sharing if the replacement only takes the original's place: on the same node, and as no new writer. */
export function checkSharing(state: ClusterState, sharing: Sharing): Finding[] {
  const { claim, sharers } = sharing;
  const others = sharers.filter(canStart).map(kindName);
  if (others.length === 0) return [];
  const obstacle = addsWriter(sharing) ?? mayNotMeet(state, sharing);
  if (!obstacle)
    return others.map((other) =>
      info('claim-shared', kindName(claim), `${other} uses it too, on the same node, and goes on doing so.`),
    );
  const [why, fix] = obstacle;
  const message = `This single-node claim is shared with ${others.join(', ')}, and ${why}.`;
  return [error('claim-in-use', kindName(claim), message, fix)];
}
