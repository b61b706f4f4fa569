import { type Intent, intentOf } from '../../engine/plan/intent.ts';
import { startingSteps, volumeIn, claimIn } from '../../engine/plan/outcome.ts';
import { hasPhases, type PublicPlan } from '../../engine/plan/plan.ts';
import type { RunInput } from '../../engine/runner.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { type Kind, type Ref, ref, refKey } from '../../kube/objects/kinds.ts';
import type { Marks } from '../../kube/objects/metadata.ts';
import { CannotResume, Failure, WindowEnded } from '../../lib/errors.ts';
import { asWarning, errorsAmong, hasErrors, type Finding } from '../../lib/findings.ts';
import { distinctBy } from '../../lib/lists.ts';
import { adviceText } from '../../lib/shell.ts';
import type { Remainder } from '../checks/remainder.ts';
import { checkRemainder, stopsRunning } from '../checks/remaining-steps.ts';
import { operatorFor } from '../../storage/owners/operators.ts';
import { isPlaceholder } from '../../storage/placeholders.ts';
import { traitsOf } from '../../storage/traits.ts';
import { checkComeback } from './other-pods.ts';
import { readClusterState } from './read-state.ts';
import { ServerDryRun } from './server-dry-run.ts';

/** The kinds that may use a claim, and those that a pod needs in order to start. */
const RESTART_KINDS: Kind[] = [
  'Pod',
  'ReplicaSet',
  'DaemonSet',
  'Job',
  'CronJob',
  'ScaledObject',
  'Node',
  'CSIDriver',
  'ConfigMap',
  'Secret',
  'ServiceAccount',
];

/** The objects whose volumes the rest of an operation depends on. */
function storageTargets(plan: PublicPlan, { storage }: Intent): Ref[] {
  const mounts = plan.mounts.flatMap(({ before, after }) => [before, after]);
  const targets = [
    ...mounts
      .map((mount) => ref('PersistentVolume', volumeIn(mount)))
      .filter(({ name }) => !isPlaceholder(name)),
    ...mounts.flatMap((mount) => claimIn(mount, plan.namespace) ?? []),
    ...storage.created,
    // A migration that moves no volume has only its workload to lead to its sources.
    ...(mounts.length === 0 && traitsOf(plan.request).replacesSubject ? [plan.subject] : []),
    // Skip a migration's Deployment. Once it is deleted, looking for its volumes would list every volume in the
    // cluster.
    ...plan.locks.filter(({ kind }) => !traitsOf(plan.request).replacesSubject || kind === 'StatefulSet'),
  ];
  return distinctBy(targets, refKey);
}

export function readStateFor(cluster: Cluster, plan: PublicPlan): Promise<ClusterState> {
  const intent = intentOf(plan);
  const { movesData } = intent.storage;
  // A StatefulSet that has been created again does not name its owner until the clean-up.
  const operated = intent.pauses.unpauses.map(({ object }) => object).filter(operatorFor);
  return readClusterState(cluster, {
    namespace: plan.namespace,
    kinds: [
      ...(movesData ? RESTART_KINDS : []),
      ...(!movesData && traitsOf(plan.request).keepsSource ? ['Pod' as const] : []),
      ...(plan.steps.some((step) => step.action === 'try-snapshot' && step.isOnly)
        ? ['VolumeSnapshot' as const]
        : []),
      ...(intent.workloads.services.length > 0 ? ['Service' as const] : []),
    ],
    targets: [...storageTargets(plan, intent), ...intent.pauses.applicationSets, ...operated],
    readsOtherVolumes: movesData,
  });
}

/** Checks the remaining steps: first with our own checks, then with a server dry run. */
export async function obstaclesAhead(
  cluster: Cluster,
  state: ClusterState,
  remainder: Remainder,
  options: { labels: Marks['labels']; asksServer: boolean },
): Promise<Finding[]> {
  const { plan, steps, stamp } = remainder;
  const findings = distinctBy(checkRemainder(state, remainder), (finding) => JSON.stringify(finding));
  if (!hasErrors(findings)) {
    const comeback = await checkComeback(cluster, state, remainder);
    // If the next outage has begun already, only going on ends it.
    findings.push(...(stopsRunning(state, steps) ? comeback : comeback.map(asWarning)));
  }
  if (hasErrors(findings) || !options.asksServer) return findings;
  const dryRun = new ServerDryRun(cluster, plan, { labels: options.labels, stamp });
  // A cleanup step that would be denied is no reason to leave the application down.
  const isUrgent = startingSteps(steps).length > 0 && !stopsRunning(state, steps);
  const cleanup = steps.filter(({ stage }) => isUrgent && stage === 'cleanup');
  const [denied, deniedLater] = await Promise.all([
    dryRun.ofSteps(steps.filter((step) => !cleanup.includes(step))),
    dryRun.ofSteps(cleanup),
  ]);
  return [...findings, ...denied, ...deniedLater.map(asWarning)];
}

export function recheckWith(labels: Marks['labels'], rollingBack: boolean): RunInput['recheck'] {
  return async (cluster, left) => {
    const state = await readStateFor(cluster, left.plan);
    const findings = await obstaclesAhead(
      cluster,
      state,
      { ...left, rollingBack },
      { labels, asksServer: true },
    );
    if (left.until !== undefined && Date.now() >= left.until && stopsRunning(state, left.steps))
      throw new WindowEnded(left.until);
    if (left.excess && stopsRunning(state, left.steps)) throw left.excess;
    const errors = errorsAmong(findings);
    if (errors.length === 0) return;
    const causes = errors.map(({ object, message }) =>
      message.startsWith('It ') ? `${object}${message.slice(2)}` : `${object}: ${message}`,
    );
    const harm = hasPhases(left.steps)
      ? 'No further replica has been stopped.'
      : 'This run has stopped nothing.';
    const message = `${[...new Set(causes)].join(' ')} ${harm}`;
    const outdated = errors.find(({ id }) => id === 'plan-outdated');
    throw outdated
      ? new CannotResume(message, outdated.fix.slice(0, 1))
      : new Failure(
          message,
          distinctBy(
            errors.flatMap(({ fix }) => fix),
            (line) => adviceText(line),
          ),
        );
  };
}
