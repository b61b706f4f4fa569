import { byStage, type PlannedStep } from '../engine/plan/plan.ts';
import { all } from '../kube/objects/cluster-state.ts';
import { isHeld } from '../kube/objects/pods.ts';
import { planPodRemovals } from '../planning/finished-pods.ts';
import { stampOf } from '../storage/stamp.ts';
import type { RecoveryContext, RevisedPlan } from './context.ts';

/** Plans the removal of finished pods anew. The operation's own pods have their own steps, and may hold its evidence. */
export function followFinishedPods({ state, stamp }: RecoveryContext, revised: RevisedPlan): void {
  const steps = byStage(revised.steps.filter(({ action }) => action !== 'delete-finished'));
  const Pod = all(state, 'Pod').filter((pod) => !stampOf(pod, stamp)?.made && !isHeld(pod));
  const { removals, findings } = planPodRemovals({ ...state, objects: { ...state.objects, Pod } }, steps);
  const isEarly = ({ stage }: PlannedStep): boolean => stage === 'prepare';
  revised.steps = [...removals.filter((step) => !isEarly(step)), ...steps, ...removals.filter(isEarly)];
  // The check of the remaining steps decides which of the other pods stop the run.
  revised.findings.push(...findings.filter(({ severity }) => severity !== 'error'));
}
