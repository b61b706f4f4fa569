import type { Journal } from '../engine/journal/read.ts';
import { bindingsOf, movesData } from '../engine/plan/outcome.ts';
import type { PublicPlan } from '../engine/plan/plan.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { claimsOfTarget, named, usersOf, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import type { Workload } from '../kube/objects/types.ts';
import { claimNamed, isRunning } from '../kube/objects/workloads.ts';
import type { Finding } from '../lib/findings.ts';
import { migrationLeftStopped, workloadRuns } from '../planning/checks/running.ts';
import type { Planner } from '../planning/planner.ts';
import { readClusterState } from '../planning/preflight/read-state.ts';
import { migratedFrom } from '../storage/migrated.ts';
import { traitsOf } from '../storage/traits.ts';
import { idleData } from './inventory/idle-data.ts';
import { OUTCOME_KINDS, readInventory } from './inventory/read.ts';

async function checkWorkloads(
  cluster: Cluster,
  state: ClusterState,
  workloads: Workload[],
  journal?: string,
) {
  const storage = await readInventory(cluster, state.namespace, OUTCOME_KINDS);
  const names = workloads.map(kindName);
  const idle = idleData(storage).filter(
    (one) => names.includes(one.finding.object) || (journal && one.journal === journal),
  );
  const findings: Finding[] = [
    ...idle.map(({ finding }) => finding),
    ...workloads.flatMap((workload) => workloadRuns(state, workload)),
  ];
  return { findings, operations: storage.operations };
}

/** For a new plan with no steps: findings that show that the application is not in the requested state. */
export async function checkEmptyPlan(
  cluster: Cluster,
  planner: Planner,
  state: ClusterState,
  { request, subject, namespace }: PublicPlan,
): Promise<Finding[]> {
  if (traitsOf(request).leavesPodsAlone) return [];
  const claims = planner
    .targets(request, namespace)
    .filter((target) => (target.namespace ?? namespace) === namespace)
    .flatMap((target) => claimsOfTarget(state, target));
  const replacement = traitsOf(request).replacesSubject ? migratedFrom(state, subject) : undefined;
  const workloads = replacement ? [replacement] : usersOf(state, claims);
  const { findings, operations } = await checkWorkloads(cluster, state, workloads);
  const parked = named(state, subject.kind, subject.name) as Workload | undefined;
  const hasEnded = operations.some(
    (one) =>
      one.subject === kindName(subject) &&
      one.command === request.command &&
      ['parked', 'completed'].includes(one.status),
  );
  return replacement && parked && !isRunning(replacement) && !hasEnded
    ? [migrationLeftStopped(parked, replacement)]
    : findings;
}

/** Findings that show that the outcome of a completed or rolled-back operation no longer holds. */
export async function checkEndedOutcome(
  cluster: Cluster,
  { plan, progress, ref }: Journal,
): Promise<Finding[]> {
  if (!movesData(plan)) return [];
  const { namespace } = plan;
  const claims = bindingsOf(plan, progress.state === 'rolled-back')
    .filter(({ claim }) => claim.namespace === namespace)
    .map(({ claim }) => claimNamed(claim.name));
  const state = await readClusterState(cluster, { namespace, kinds: ['Pod'], targets: [] });
  return (await checkWorkloads(cluster, state, usersOf(state, claims), `${namespace}/${ref.name}`)).findings;
}
