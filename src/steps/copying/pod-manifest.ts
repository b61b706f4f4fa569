import type { Pod, PodSpec } from '../../kube/objects/types.ts';
import type { RunVariables } from './protocol.ts';
import { COPY_SCRIPT } from './script.ts';

type NodeAffinity = NonNullable<NonNullable<PodSpec['affinity']>['nodeAffinity']>;
export type NodeTerm = NonNullable<
  NodeAffinity['requiredDuringSchedulingIgnoredDuringExecution']
>['nodeSelectorTerms'][number];

/** Affinity, since `nodeName` bypasses the scheduler, and a WaitForFirstConsumer class would never provision. */
export function onNode(name: string): NodeTerm {
  return { matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] };
}

/** The planned pod, on this node only. */
export function pinned(pod: Pod, node: string): Pod {
  const nodeAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onNode(node)] },
  };
  return { ...pod, spec: { ...pod.spec, nodeSelector: undefined, affinity: { nodeAffinity } } };
}

/**
 * The planned pod, with the script and the variables of this run. A plan holds no script, since it would fill the
 * journal; one of format 1 has its own, which is run as it is.
 */
export function runnable(pod: Pod, variables: RunVariables): Pod {
  const added = (Object.keys(variables) as (keyof RunVariables)[]).map((name) => ({
    name,
    value: variables[name],
  }));
  // The kubelet expands `$(NAME)` in a command, and turns `$$` into `$`.
  const command = ['sh', '-c', COPY_SCRIPT.replaceAll('$', () => '$$')];
  const containers = pod.spec.containers.map((one) =>
    one.command ? one : { ...one, command, env: [...(one.env ?? []), ...added] },
  );
  return { ...pod, spec: { ...pod.spec, containers } };
}
