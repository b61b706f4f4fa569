import type { Pod, PodSpec } from '../../kube/objects/types.ts';
import type { RunVariables } from './protocol.ts';
import { COPY_SCRIPT } from './script.ts';

type NodeAffinity = NonNullable<NonNullable<PodSpec['affinity']>['nodeAffinity']>;
export type NodeTerm = NonNullable<
  NodeAffinity['requiredDuringSchedulingIgnoredDuringExecution']
>['nodeSelectorTerms'][number];

/**
 * Selects a node by affinity. Setting `nodeName` would bypass the scheduler, and a WaitForFirstConsumer class would
 * then never provision the volume.
 */
export function onNode(name: string): NodeTerm {
  return { matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] };
}

/** Returns the planned pod, changed so that it can run only on this node. */
export function pinned(pod: Pod, node: string): Pod {
  const nodeAffinity = {
    requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [onNode(node)] },
  };
  return { ...pod, spec: { ...pod.spec, nodeSelector: undefined, affinity: { nodeAffinity } } };
}

/**
 * Adds the script and the variables of this run to the planned pod. A plan holds no script, because a copy in each
 * pod's manifest would fill the journal. Only plans of format 1 have their own script, which runs unchanged.
 */
export function runnable(pod: Pod, variables: RunVariables): Pod {
  const added = (Object.keys(variables) as (keyof RunVariables)[]).map((name) => ({
    name,
    value: variables[name],
  }));
  // The kubelet expands `$(NAME)` in a command and turns `$$` into `$`. Doubling every `$` keeps the script intact.
  const command = ['sh', '-c', COPY_SCRIPT.replaceAll('$', () => '$$')];
  const containers = pod.spec.containers.map((one) =>
    one.command ? one : { ...one, command, env: [...(one.env ?? []), ...added] },
  );
  return { ...pod, spec: { ...pod.spec, containers } };
}
