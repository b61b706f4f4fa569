import { HOSTNAME } from '../../kube/objects/scheduling.ts';
import { selects } from '../../kube/objects/selectors.ts';
import type { Claim, PodSpec, Volume, Workload } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';
import { isRunning } from '../../kube/objects/workloads.ts';
import { isRecord, listAt, textAt, valueAt } from '../../lib/json.ts';

// Workloads can share a ReadWriteOnce claim only on one node. `migrate` stops one of them while the others keep the
// volume mounted, so its replacement must be certain to start on that node. `convert` passes in files whose scheduling
// fields nothing has validated, so these functions take no shape for granted.

const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';

/** Whether several pods may mount the claim, but only on one node. */
export function isForOneNode(claim: Claim): boolean {
  return !isShared(claim) && !claim.spec.accessModes?.includes('ReadWriteOncePod');
}

function onlyNodeOf(nodeSelector: unknown): string | undefined {
  const [term, ...alternatives] = listAt(nodeSelector, ['nodeSelectorTerms']);
  const onName = [...listAt(term, ['matchExpressions']), ...listAt(term, ['matchFields'])].find(
    (one) =>
      [HOSTNAME, 'metadata.name'].includes(textAt(one, ['key']) ?? '') && textAt(one, ['operator']) === 'In',
  );
  const [name, ...more] = listAt(onName, ['values']);
  return typeof name === 'string' && more.length + alternatives.length === 0 ? name : undefined;
}

/** The one node that the pod or its volume names. */
export function nodeNamedBy(pod: PodSpec, volume: Volume | undefined): string | undefined {
  return (
    textAt(pod, ['nodeName']) ??
    textAt(pod, ['nodeSelector', HOSTNAME]) ??
    onlyNodeOf(valueAt(pod, ['affinity', 'nodeAffinity', REQUIRED])) ??
    onlyNodeOf(valueAt(volume, ['spec', 'nodeAffinity', 'required']))
  );
}

/** Whether a required pod affinity puts `pod` on the node of a pod of its own namespace that has these labels. */
export function follows(pod: PodSpec, labels: Record<string, string> | undefined): boolean {
  return listAt(pod, ['affinity', 'podAffinity', REQUIRED]).some((term) => {
    const selector = valueAt(term, ['labelSelector']);
    const reachesFurther = listAt(term, ['namespaces']).length > 0 || valueAt(term, ['namespaceSelector']);
    if (textAt(term, ['topologyKey']) !== HOSTNAME || !isRecord(selector) || reachesFurther) return false;
    const matchExpressions = listAt(selector, ['matchExpressions']).map((one) => ({
      key: textAt(one, ['key']) ?? '',
      operator: textAt(one, ['operator']) ?? '',
      values: listAt(one, ['values']).map(String),
    }));
    const matchLabels = selector.matchLabels as Record<string, string> | undefined;
    return selects({ matchLabels, matchExpressions }, labels);
  });
}

/**
 * The workloads whose next pod could start on another node than the rest. `nodeOf` gives the only node that a pod can
 * run on, if there is just one.
 */
export function freeToLeave(workloads: Workload[], nodeOf: (pod: PodSpec) => string | undefined): Workload[] {
  const nodes = workloads.map(({ spec }) => nodeOf(spec.template.spec));
  const common = nodes.find((node) => node !== undefined);
  return workloads.filter((workload, index) => {
    if (nodes[index] !== undefined) return nodes[index] !== common;
    return !workloads.some(
      (other) =>
        other !== workload &&
        isRunning(other) &&
        follows(workload.spec.template.spec, other.spec.template.metadata?.labels),
    );
  });
}
