import { definitionToStart } from '../../../engine/plan/objects.ts';
import { type ClusterState, named, isAttachable } from '../../../kube/objects/cluster-state.ts';
import { ref, kubectlArgs, kindName } from '../../../kube/objects/kinds.ts';
import { affinityOf } from '../../../kube/objects/scheduler.ts';
import { HOSTNAME } from '../../../kube/objects/scheduling.ts';
import type { Claim, Workload, PodSpec } from '../../../kube/objects/types.ts';
import { isShared } from '../../../kube/objects/volumes.ts';
import { podSpecOf } from '../../../kube/objects/workloads.ts';
import { type Finding, error } from '../../../lib/findings.ts';
import { groupBy } from '../../../lib/lists.ts';
import { type Advice, type Command, shell } from '../../../lib/shell.ts';
import { Placing } from './placing.ts';
import type { NewPod, Outages, Restarted } from './restarts.ts';

function followsOthers({ spec }: NewPod): boolean {
  return affinityOf(spec).some(({ topologyKey }) => topologyKey === HOSTNAME);
}

/** The claim as it will be when the pods start. */
function claimToMount(state: ClusterState, { plan, steps }: Outages, name: string): Claim | undefined {
  const claim = ref('PersistentVolumeClaim', name, state.namespace);
  return definitionToStart(claim, named(state, claim.kind, name), steps, plan.objects) as Claim | undefined;
}

function keepTogether(sharers: Restarted[], node: string): Advice[] {
  const patch = (workload: Workload, spec: Partial<PodSpec>): Command =>
    shell`kubectl patch ${kubectlArgs(workload)} -p ${JSON.stringify({ spec: { template: { spec } } })}`;
  const [only, ...others] = sharers.map(({ stopped }) => stopped);
  if (!only || others.length > 0)
    return sharers.map(({ stopped }) => patch(stopped, { nodeSelector: { [HOSTNAME]: node } }));
  const terms = [
    ...affinityOf(podSpecOf(only)),
    { topologyKey: HOSTNAME, labelSelector: only.spec.selector },
  ];
  return [
    patch(only, { affinity: { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: terms } } }),
  ];
}

/**
 * The scheduler does not know that a ReadWriteOnce disk is attached to one node at a time. Pods that share one today
 * by luck may land on several nodes, and then only those of one node start.
 */
export function couldScatter(
  state: ClusterState,
  outages: Outages,
  restarts: Restarted[],
  placing: Placing,
): Finding[] {
  const mounting = restarts.flatMap((restarted) =>
    restarted.newPods.slice(0, restarted.needed).map((pod) => ({ restarted, pod })),
  );
  return [...groupBy(mounting, ({ pod }) => [...pod.volumes.keys()])].flatMap(([name, sharing]) => {
    const free = sharing.filter(({ pod }) => !followsOthers(pod));
    const claim = free.length > 1 ? claimToMount(state, outages, name) : undefined;
    const volume = named(state, 'PersistentVolume', sharing[0].pod.volumes.get(name));
    if (!claim || isShared(claim) || (volume && !isAttachable(state, volume))) return [];
    if (new Set(free.flatMap(({ pod }) => placing.candidatesFor(pod))).size <= 1) return [];
    const sharers = [...new Set(sharing.map(({ restarted }) => restarted))];
    const present = named(state, 'Node', sharing[0].pod.before?.spec.nodeName);
    const message = `${sharing.length} pods share it, and it can be mounted on only one node at a time. Nothing keeps them on one node when they start again.`;
    return error('pods-could-scatter', kindName(claim), message, [
      'Keep them together first, which restarts them:',
      ...keepTogether(sharers, present?.metadata.labels?.[HOSTNAME] ?? 'NODE'),
      ...sharers.map(({ stopped }) => shell`kubectl rollout status ${kubectlArgs(stopped)}`),
    ]);
  });
}
