import { all, named, usersOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { claimsOf, isUp } from '../../kube/objects/pods.ts';
import { selects } from '../../kube/objects/selectors.ts';
import type { ObjectsByKind, StatefulSet, Workload } from '../../kube/objects/types.ts';
import { replicaPods } from '../../kube/objects/volumes.ts';
import { isRollingOut, isRunning, podSpecOf } from '../../kube/objects/workloads.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import type { ClaimMove } from './claim-move.ts';
import { moveCommand, type MoveRequest } from './request.ts';
import { podOfReplica } from './rolling.ts';

type Budget = ObjectsByKind['PodDisruptionBudget'];

function budgetsOf(state: ClusterState, { spec }: Workload): Budget[] {
  return all(state, 'PodDisruptionBudget').filter(
    (budget) => budget.spec.selector && selects(budget.spec.selector, spec.template.metadata?.labels),
  );
}

function isBrokenByStop({ spec, status }: Budget, replicas: number): boolean {
  if (status?.expectedPods) return (status.disruptionsAllowed ?? 0) < replicas;
  return ![0, '0%'].includes(spec.minAvailable ?? '') && spec.maxUnavailable !== '100%';
}

/**
 * The StatefulSet whose replicas can move one at a time. That requires that every moving claim comes from its claim
 * templates, and that no other workload uses any of them.
 */
export function rollableSet(state: ClusterState, moves: ClaimMove[]): StatefulSet | undefined {
  const [user, ...others] = usersOf(
    state,
    moves.map(({ claim }) => claim),
  );
  const named = user ? claimsOf(podSpecOf(user)) : [];
  const isOwn = ({ replica, claim }: ClaimMove): boolean =>
    replica.ordinal !== undefined && !named.includes(claim.metadata.name);
  return user?.kind === 'StatefulSet' && others.length === 0 && moves.every(isOwn)
    ? (user as StatefulSet)
    : undefined;
}

/** Without `--rolling`: says that all replicas stop, and which budgets that breaks. */
export function allReplicasStop(
  state: ClusterState,
  stopped: Workload[],
  moves: ClaimMove[],
  request: MoveRequest,
): Finding[] {
  return stopped.filter(isRunning).flatMap((workload) => {
    const { replicas = 1 } = workload.spec;
    const broken = budgetsOf(state, workload).filter((budget) => isBrokenByStop(budget, replicas));
    const canRoll = replicas > 1 && rollableSet(state, moves) === workload;
    if (!canRoll && broken.length === 0) return [];
    const breach = broken.length > 0 ? `, which breaks ${broken.map(kindName).join(', ')}` : '';
    const message = `${replicas > 1 ? `All ${replicas} of its replicas stop` : 'Its only replica stops'}${breach}.`;
    const fix = canRoll ? ['To stop only one at a time:', moveCommand({ ...request, rolling: true })] : [];
    return warning('all-replicas-stop', kindName(workload), message, fix);
  });
}

export function cannotRoll({ target }: MoveRequest): Finding {
  const message =
    "Only the claims of a StatefulSet's templates can move one replica at a time, and only if no other pod mounts them.";
  return error(
    'cannot-roll',
    kindName(target),
    message,
    'Leave out --rolling, or name such a claim, as pvc/NAME.',
  );
}

function budgetsAllow(state: ClusterState, statefulSet: StatefulSet): Finding[] {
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
        'Change the budget to allow one eviction, or leave out --rolling:',
        shell`kubectl edit ${kubectlArgs(budget)}`,
      ]),
    );
}

export function checkRolling(state: ClusterState, statefulSet: StatefulSet, moves: ClaimMove[]): Finding[] {
  const moved = new Set(moves.map(({ replica }) => podOfReplica(replica)));
  const down = replicaPods(statefulSet).filter((name) => !isUp(named(state, 'Pod', name)));
  const stopsOne = replicaPods(statefulSet).some((name) => moved.has(name) && !down.includes(name));
  const status = shell`kubectl rollout status ${kubectlArgs(statefulSet)}`;
  const unmoved = stopsOne ? down.filter((name) => !moved.has(name)) : [];
  return [
    ...unmoved.map((name) =>
      error('replica-down', `pod/${name}`, 'It is not Ready, so no other replica can be spared.', [
        'Get this pod Ready first:',
        status,
      ]),
    ),
    ...(stopsOne && isRollingOut(statefulSet)
      ? [
          error(
            'rollout-unfinished',
            kindName(statefulSet),
            'Not every pod has its latest template, so others could restart too.',
            ['Finish or undo the rollout first:', status],
          ),
        ]
      : []),
    ...(stopsOne ? budgetsAllow(state, statefulSet) : []),
  ];
}
