import { type ClusterState, all, named } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { isUp } from '../../kube/objects/pods.ts';
import { selects } from '../../kube/objects/selectors.ts';
import type { ObjectsByKind, Workload, StatefulSet } from '../../kube/objects/types.ts';
import { replicaPods } from '../../kube/objects/volumes.ts';
import { isRollingOut } from '../../kube/objects/workloads.ts';
import { type Finding, error } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { startsInOrder } from './comeback/restarts.ts';
import { finishRolloutFirst } from './workload.ts';

export type Budget = ObjectsByKind['PodDisruptionBudget'];

export function budgetsOf(state: ClusterState, { spec }: Workload): Budget[] {
  return all(state, 'PodDisruptionBudget').filter(
    (budget) => budget.spec.selector && selects(budget.spec.selector, spec.template.metadata?.labels),
  );
}

function budgetsAllow(state: ClusterState, statefulSet: StatefulSet, otherwise: string): Finding[] {
  const budgets = budgetsOf(state, statefulSet);
  const inspect = shell`kubectl get pdb -n ${state.namespace}`;
  if (budgets.length > 1) {
    const message = `Its pods are under ${budgets.map(kindName).join(' and ')}, and Kubernetes evicts no pod that has two budgets.`;
    return [
      error('budget-blocks', kindName(statefulSet), message, [
        'Change the budgets so that only one selects these pods:',
        inspect,
      ]),
    ];
  }
  // Refuse only a budget that can never allow an eviction. One that merely lacks healthy pods may recover, and the
  // eviction step waits for it.
  return budgets
    .filter(({ status }) => status?.expectedPods && status.desiredHealthy >= status.expectedPods)
    .map((budget) =>
      error('budget-blocks', kindName(budget), 'It allows no eviction, even with all its pods Ready.', [
        otherwise,
        shell`kubectl edit ${kubectlArgs(budget)}`,
      ]),
    );
}

/** Whether these replicas can go down one at a time. `otherwise` is the advice if a budget allows no eviction. */
export function canSpareReplicas(
  state: ClusterState,
  statefulSet: StatefulSet,
  pods: string[],
  otherwise: string,
): Finding[] {
  const moved = new Set(pods);
  const replicas = replicaPods(statefulSet);
  const down = replicas.filter((name) => !isUp(named(state, 'Pod', name)));
  const stopsOne = replicas.some((name) => moved.has(name) && !down.includes(name));
  const status = shell`kubectl rollout status ${kubectlArgs(statefulSet)}`;
  // With OrderedReady, a replica that has gone is not created again while one before it is down.
  const last = replicas.findLastIndex((name) => moved.has(name));
  const isInFront = (name: string): boolean => startsInOrder(statefulSet) && replicas.indexOf(name) < last;
  const inTheWay = stopsOne ? down : down.filter(isInFront);
  const unmoved = inTheWay.filter((name) => !moved.has(name));
  return [
    ...unmoved.map((name) =>
      error('replica-down', `pod/${name}`, 'It is not Ready, so no other replica can be spared.', [
        'Get this pod Ready first:',
        status,
      ]),
    ),
    ...(pods.length > 0 ? rolloutIsOver(statefulSet) : []),
    ...(stopsOne ? budgetsAllow(state, statefulSet, otherwise) : []),
  ];
}

/** A StatefulSet that is created again forgets which template its older pods have. */
function rolloutIsOver(statefulSet: StatefulSet): Finding[] {
  if (!isRollingOut(statefulSet)) return [];
  const message =
    'Not every pod has its latest template, which may be broken. A replica that stops would get it, and others could restart too.';
  const fix = finishRolloutFirst(statefulSet);
  return [error('rollout-unfinished', kindName(statefulSet), message, fix)];
}
