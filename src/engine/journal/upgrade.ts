import { workloadKey } from '../../kube/objects/release.ts';
import { isBefore, isRetentionEdit } from '../plan/plan.ts';
import { isRecord } from '../../lib/json.ts';
import { isDown, type Progress } from './format.ts';
import type { Journal } from './read.ts';

/**
 * A copy of a journal's progress, in the present format. Format 1 kept two things in its plan alone: the retention
 * policy that it had suspended, and the replicas of the workloads that it had stopped. Before format 3, a rollback
 * needed no consent to leave writes behind, so one that has stopped the application goes on without it.
 */
export function upgradedProgress({ version, plan, progress: stored }: Journal): Progress {
  const progress = structuredClone(stored);
  if (version < 3 && isBefore('prepare', progress.undoReached ?? 'prepare')) progress.discardsWrites = true;
  if (version > 1 || progress.state !== 'open') return progress;
  for (const step of plan.steps) {
    if (!isRetentionEdit(step, plan) || step.stage !== 'prepare') continue;
    const retention = step.changes[0]?.from;
    if (!isRecord(retention)) continue;
    progress.protection ??= {};
    progress.protection[step.object.name] = { retention: retention as Record<string, string>, claims: {} };
  }
  const starts = plan.undo.filter((step) => step.action === 'start');
  if (isDown(progress))
    progress.owed = Object.fromEntries(
      starts.map(({ workload, replicas }) => [workloadKey(workload), replicas]),
    );
  return progress;
}
