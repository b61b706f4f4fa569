import { distinctBy } from '../../lib/lists.ts';
import { selects, selectsNode } from './selectors.ts';
import type { Node, PodSpec } from './types.ts';

export const HOSTNAME = 'kubernetes.io/hostname';
export const ZONE = 'topology.kubernetes.io/zone';
const CORDON = { key: 'node.kubernetes.io/unschedulable', effect: 'NoSchedule' };

type Taint = NonNullable<Node['spec']['taints']>[number];

export function zoneOf({ metadata }: Node): string | undefined {
  return metadata.labels?.[ZONE];
}

/** Whether the pod's nodeName, node selector and node affinity allow the node. */
export function mayRunOn(node: Node, pod: PodSpec | undefined): boolean {
  const required = pod?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return (
    (pod?.nodeName ?? node.metadata.name) === node.metadata.name &&
    selects({ matchLabels: pod?.nodeSelector }, node.metadata.labels) &&
    selectsNode(required, node)
  );
}

function tolerates(pod: PodSpec | undefined, taint: Taint): boolean {
  return (pod?.tolerations ?? []).some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}

/** A cordon stops only the scheduler, and only for pods that do not tolerate it. */
export function isCordonedFor({ spec }: Node, pod: PodSpec | undefined): boolean {
  return spec.unschedulable === true && !pod?.nodeName && !tolerates(pod, CORDON);
}

/** The node's taints that keep the pod off it, with its cordon as one of them. */
export function taintsAgainst({ spec }: Node, pod: PodSpec | undefined): Taint[] {
  const effects = pod?.nodeName ? ['NoExecute'] : ['NoExecute', 'NoSchedule'];
  const taints = distinctBy(
    [...(spec.taints ?? []), ...(spec.unschedulable ? [CORDON] : [])],
    ({ key, effect }) => `${key} ${effect}`,
  );
  return taints.filter((taint) => effects.includes(taint.effect) && !tolerates(pod, taint));
}
