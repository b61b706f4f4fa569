import { idleData } from '../checks/audit/outcomes.ts';
import { cutShort, runsAsItShould } from '../checks/running.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { takeSnapshot } from '../cluster/snapshot.ts';
import type { Journal } from '../engine/journal.ts';
import type { Finding } from '../model/findings.ts';
import { spell } from '../model/kinds.ts';
import type { Workload } from '../model/objects.ts';
import { bindingsOf, movesData } from '../model/outcome.ts';
import type { PublicPlan } from '../model/plan.ts';
import { all, claimsOfTarget, named, type Snapshot } from '../model/snapshot.ts';
import { wasMadeFor } from '../model/stamp.ts';
import { claimNamed, isRunning } from '../model/workloads.ts';
import { plannerFor } from '../plans/index.ts';
import { usersOf } from '../plans/restart.ts';
import { OUTCOME_KINDS, readEstate } from './estate.ts';

async function doubtsAbout(cluster: Cluster, snapshot: Snapshot, workloads: Workload[], journal?: string) {
  const estate = await readEstate(cluster, snapshot.namespace, OUTCOME_KINDS);
  const names = workloads.map(spell);
  const idle = idleData(estate).filter(
    (one) => names.includes(one.finding.object) || (journal && one.journal === journal),
  );
  const findings: Finding[] = [
    ...idle.map(({ finding }) => finding),
    ...workloads.flatMap((workload) => runsAsItShould(snapshot, workload)),
  ];
  return { findings, operations: estate.operations };
}

/** For a new plan with no steps: what shows that the application is not where the command would have put it. */
export async function evidenceAgainst(
  cluster: Cluster,
  snapshot: Snapshot,
  { request, subject, namespace }: PublicPlan,
): Promise<Finding[]> {
  if (request.command === 'retain' || request.command === 'resize') return [];
  const claims = plannerFor(request)
    .targets(request, namespace)
    .filter((target) => (target.namespace ?? namespace) === namespace)
    .flatMap((target) => claimsOfTarget(snapshot, target));
  const successor =
    request.command === 'migrate'
      ? all(snapshot, 'StatefulSet').find((one) => wasMadeFor(one, subject))
      : undefined;
  const { findings, operations } = await doubtsAbout(
    cluster,
    snapshot,
    successor ? [successor] : usersOf(snapshot, claims),
  );
  const parked = named(snapshot, 'Deployment', subject.name);
  const hasEnded = operations.some(
    (one) =>
      one.subject === spell(subject) &&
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
  const snapshot = await takeSnapshot(cluster, { namespace, kinds: ['Pod'], targets: [] });
  const users = usersOf(
    snapshot,
    claims.map(({ claim }) => claimNamed(claim.name)),
  );
  return (await doubtsAbout(cluster, snapshot, users, `${namespace}/${ref.name}`)).findings;
}
