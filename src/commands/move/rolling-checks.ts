import { usersOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import type { StatefulSet, Workload } from '../../kube/objects/types.ts';
import { isRunning, podSpecOf } from '../../kube/objects/workloads.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { type Budget, budgetsOf } from '../../planning/checks/spare-replicas.ts';
import { moveCommand, type MoveRequest } from './request.ts';
import type { ClaimMove } from './snapshot-move.ts';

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
