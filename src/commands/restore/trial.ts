import { type ClusterState, named } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import type { PodSpec } from '../../kube/objects/types.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { groupBy } from '../../lib/lists.ts';
import { PlanBuilder } from '../../planning/builder.ts';
import { nameTaken } from '../../planning/checks/existence.ts';
import type { Where } from '../../planning/copy-pods/copy-pod.ts';
import { copyResources } from '../../planning/copy-pods/copy-resources.ts';
import { trialPod } from '../../planning/trial-pod.ts';
import { COPIES_AT_ONCE } from '../../steps/copy.ts';
import { type NodeTerm, onNode } from '../../steps/copying/pod-manifest.ts';
import type { Group } from './placement.ts';
import type { RestoreRequest } from './request.ts';
import type { Restoration } from './restoration.ts';

/** Node selector terms are ORed, so requiring two selectors means ORing every pair of their terms. */
function both(first: NodeTerm[], second: NodeTerm[]): NodeTerm[] {
  const joined = <T>(a?: T[], b?: T[]): T[] | undefined => (a && b ? [...a, ...b] : (a ?? b));
  return first.flatMap((a) =>
    second.map((b) => ({
      matchExpressions: joined(a.matchExpressions, b.matchExpressions),
      matchFields: joined(a.matchFields, b.matchFields),
    })),
  );
}

/** Where the application's pod could run with its other volumes. The scheduler adds the new volumes' node affinity. */
function whereOf(state: ClusterState, { beside }: Group, like?: PodSpec, asked?: string): Where {
  const selectors = [
    like?.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms,
    like?.nodeName ? [onNode(like.nodeName)] : undefined,
    ...beside.map(({ spec }) => spec.nodeAffinity?.required?.nodeSelectorTerms),
  ].filter((terms) => terms !== undefined);
  const required = selectors.length > 0 && { nodeSelectorTerms: selectors.reduce(both) };
  const ofAskedNode = named(state, 'Node', asked)?.spec.taints?.map(({ key }) => ({
    key,
    operator: 'Exists',
  }));
  return {
    nodeSelector: like?.nodeSelector,
    tolerations: like ? like.tolerations : ofAskedNode,
    ...(required && {
      affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: required } },
    }),
  };
}

/** For each pod of the application, a pod that mounts its restored volumes while the application still runs. */
export function addTrials(
  builder: PlanBuilder,
  state: ClusterState,
  restorations: Restoration[],
  request: RestoreRequest,
): void {
  const groups = groupBy(restorations, ({ group }) => [group]);
  const resources = copyResources(state, Math.min(groups.size, COPIES_AT_ONCE));
  for (const [group, own] of groups) {
    const like = group.workloads[0] && podSpecOf(group.workloads[0]);
    const pod = trialPod(state, {
      claim: own[0].successor,
      mounts: own.map(({ temporary }) => temporary),
      like,
      where: whereOf(state, group, like, request.node),
      image: request.image,
      resources,
    });
    const { key, remove } = builder.manifest(pod);
    const remark = own.map(({ temporary }) => kindName(temporary)).join(' and ');
    builder.findings.push(...nameTaken(state, pod, 'If an earlier restore left it, delete it.'));
    builder.add('prepare', { action: 'try-mount', pod: refOf(pod), manifest: key, remark });
    // Even a finished pod blocks the deletion of the claims that it names.
    builder.addRollback('prepare', { ...remove, wait: true });
  }
}
