// Recognises, from its nodes, the platforms on which our pods must behave differently.
import type { Node } from './types.ts';

export const KARPENTER_POOL = 'karpenter.sh/nodepool';

/** Only the nodes of GKE Autopilot have this prefix. */
export function isAutopilot({ metadata }: Node): boolean {
  return metadata.name.startsWith('gk3-');
}

export function isOfKarpenter({ metadata }: Node): boolean {
  return metadata.labels?.[KARPENTER_POOL] !== undefined;
}

/** Whether the node is removed soon after it is idle, and another added when a pod needs one. */
export function comesAndGoes(node: Node): boolean {
  return isOfKarpenter(node) || isAutopilot(node);
}

/** RKE2 and k3s publish their arguments and variables, with those of their configuration file, as JSON. */
function isStartedWithSelinux({ metadata: { annotations = {} } }: Node): boolean {
  return ['rke2', 'k3s'].some((program) => {
    const asked = /"--selinux"(?:,"(true|false)")?/.exec(annotations[`${program}.io/node-args`] ?? '');
    return asked
      ? asked[1] !== 'false'
      : /_SELINUX":"(true|1)"/.test(annotations[`${program}.io/node-env`] ?? '');
  });
}

/** Whether SELinux is known to keep one pod from another's files there. */
export function enforcesSelinux(node: Node): boolean {
  return /Bottlerocket|CoreOS/i.test(node.status?.nodeInfo?.osImage ?? '') || isStartedWithSelinux(node);
}

/** By the start of a GCE disk type, the machine types that refuse it. */
const REFUSING_MACHINES: [type: string, machines: RegExp][] = [
  ['pd-', /^(n4|c4)/],
  ['hyperdisk-balanced', /^(e2|n1|n2|t2|c2)/],
];

/** Whether the node can attach this type of GCE disk. The driver's label, if the node has it, outranks our list. */
export function attachesDiskType({ metadata: { labels = {} } }: Node, type: string | undefined): boolean {
  if (type === undefined || labels[`disk-type.gke.io/${type}`] === 'true') return true;
  const machine = labels['node.kubernetes.io/instance-type'] ?? '';
  return !REFUSING_MACHINES.some(([start, machines]) => type.startsWith(start) && machines.test(machine));
}
