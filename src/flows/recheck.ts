import { checkRemainder, stopsRunning, type Remainder } from '../checks/recheck.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { takeSnapshot } from '../cluster/snapshot.ts';
import { Admission } from '../engine/admission.ts';
import type { Course } from '../engine/pass.ts';
import { CannotResume, Failure } from '../model/errors.ts';
import { asWarning, fixLines, hasErrors, type Finding } from '../model/findings.ts';
import type { Kind } from '../model/kinds.ts';
import { distinctBy } from '../model/lists.ts';
import type { Marks } from '../model/marks.ts';
import { movesData } from '../model/outcome.ts';
import type { PublicPlan } from '../model/plan.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { storageTargets } from '../plans/recovery/situation.ts';

/** What may use a claim, and what a pod needs in order to start. */
const RESTART_KINDS: Kind[] = [
  'Pod',
  'ReplicaSet',
  'DaemonSet',
  'Job',
  'CronJob',
  'ScaledObject',
  'Node',
  'ConfigMap',
  'Secret',
  'ServiceAccount',
];

export function snapshotFor(cluster: Cluster, plan: PublicPlan): Promise<Snapshot> {
  const kinds = movesData(plan) ? RESTART_KINDS : [];
  return takeSnapshot(cluster, { namespace: plan.namespace, kinds, targets: storageTargets(plan) });
}

/** What stands in the way of the steps that are left, by our checks and then by the API server's. */
export async function obstaclesAhead(
  cluster: Cluster,
  snapshot: Snapshot,
  remainder: Remainder,
  options: { labels: Marks['labels']; asksServer: boolean },
): Promise<Finding[]> {
  const { plan, steps, stamp } = remainder;
  const findings = distinctBy(checkRemainder(snapshot, remainder), (finding) => JSON.stringify(finding));
  if (hasErrors(findings) || !options.asksServer) return findings;
  const admission = new Admission(cluster, plan, { labels: options.labels, stamp });
  // A tidying step that would be denied is no reason to leave the application down.
  const isUrgent = steps.some(({ action }) => action === 'start') && !stopsRunning(snapshot, steps);
  const tidying = steps.filter(({ stage }) => isUrgent && stage === 'cleanup');
  const [denied, deniedLater] = await Promise.all([
    admission.ofSteps(steps.filter((step) => !tidying.includes(step))),
    admission.ofSteps(tidying),
  ]);
  return [...findings, ...denied, ...deniedLater.map(asWarning)];
}

export function recheckWith(labels: Marks['labels'], undoing: boolean): Course['recheck'] {
  return async (cluster, left) => {
    const snapshot = await snapshotFor(cluster, left.plan);
    const findings = await obstaclesAhead(
      cluster,
      snapshot,
      { ...left, undoing },
      { labels, asksServer: true },
    );
    const errors = findings.filter(({ severity }) => severity === 'error');
    if (errors.length === 0) return;
    const causes = errors.map(({ object, message }) =>
      message.startsWith('It ') ? `${object}${message.slice(2)}` : `${object}: ${message}`,
    );
    const message = `${[...new Set(causes)].join(' ')} This run has stopped nothing.`;
    const outdated = errors.find(({ id }) => id === 'plan-outdated');
    throw outdated
      ? new CannotResume(message, fixLines(outdated).slice(0, 1))
      : new Failure(message, [...new Set(errors.flatMap(fixLines))]);
  };
}
