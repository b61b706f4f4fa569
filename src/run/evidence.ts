import { idleData } from '../audit/checks/outcomes.ts';
import { OUTCOME_KINDS, readAuditIndex } from '../audit/read.ts';
import { wasMadeFor } from '../bookkeeping/stamp.ts';
import { cutShort, runsAsItShould } from '../checks/running.ts';
import type { Journal } from '../journal/read.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { all, claimsOfTarget, named, usersOf, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import type { Workload } from '../kube/objects/types.ts';
import { claimNamed, isRunning } from '../kube/objects/workloads.ts';
import type { Finding } from '../messages/findings.ts';
import { bindingsOf, movesData } from '../plan/outcome.ts';
import type { PublicPlan } from '../plan/plan.ts';
import type { Planner } from '../planning/planner.ts';
import { readClusterState } from '../preflight/read-state.ts';

async function doubtsAbout(cluster: Cluster, state: ClusterState, workloads: Workload[], journal?: string) {
  const storage = await readAuditIndex(cluster, state.namespace, OUTCOME_KINDS);
  const names = workloads.map(kindName);
  const idle = idleData(storage).filter(
    (one) => names.includes(one.finding.object) || (journal && one.journal === journal),
  );
  const findings: Finding[] = [
    ...idle.map(({ finding }) => finding),
    ...workloads.flatMap((workload) => runsAsItShould(state, workload)),
  ];
  return { findings, operations: storage.operations };
}

/** For a new plan with no steps: what shows that the application is not where the command would have put it. */
export async function evidenceAgainst(
  cluster: Cluster,
  planner: Planner,
  state: ClusterState,
  { request, subject, namespace }: PublicPlan,
): Promise<Finding[]> {
  if (planner.leavesPodsAlone) return [];
  const claims = planner
    .targets(request, namespace)
    .filter((target) => (target.namespace ?? namespace) === namespace)
    .flatMap((target) => claimsOfTarget(state, target));
  const successor =
    request.command === 'migrate'
      ? all(state, 'StatefulSet').find((one) => wasMadeFor(one, subject))
      : undefined;
  const { findings, operations } = await doubtsAbout(
    cluster,
    state,
    successor ? [successor] : usersOf(state, claims),
  );
  const parked = named(state, 'Deployment', subject.name);
  const hasEnded = operations.some(
    (one) =>
      one.subject === kindName(subject) &&
      one.command === 'migrate' &&
      ['parked', 'completed'].includes(one.status),
  );
  return successor && parked && !isRunning(successor) && !hasEnded ? [cutShort(parked, successor)] : findings;
}

/** The same for an operation that has ended, forward or back. */
export async function outcomeUndone(cluster: Cluster, { plan, progress, ref }: Journal): Promise<Finding[]> {
  if (!movesData(plan)) return [];
  const { namespace } = plan;
  const claims = bindingsOf(plan, progress.state === 'rolled-back').filter(
    ({ claim }) => claim.namespace === namespace,
  );
  const state = await readClusterState(cluster, { namespace, kinds: ['Pod'], targets: [] });
  const users = usersOf(
    state,
    claims.map(({ claim }) => claimNamed(claim.name)),
  );
  return (await doubtsAbout(cluster, state, users, `${namespace}/${ref.name}`)).findings;
}
