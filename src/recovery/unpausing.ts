import { journalCommand } from '../engine/plan/advice.ts';
import type { Intent } from '../engine/plan/intent.ts';
import type { PlannedStep } from '../engine/plan/plan.ts';
import { named } from '../kube/objects/cluster-state.ts';
import { sameRef, kindName } from '../kube/objects/kinds.ts';
import type { StatefulSet } from '../kube/objects/types.ts';
import { warning } from '../lib/findings.ts';
import { howToChangeOwner } from '../planning/checks/operators.ts';
import { settingsToChange } from '../storage/owners/operators.ts';
import { isHeldBy } from '../storage/owners/pause.ts';
import { splitJournal } from '../storage/stamp.ts';
import type { RevisedPlan, RecoveryContext } from './context.ts';

/** Takes the unpausing out of the rollback, and returns it as steps of `finish`. */
export function deferUnpausing({ pauses }: Intent, revised: RevisedPlan): PlannedStep[] {
  const unpauses = pauses.leftForFinish;
  const isDeferred = (step: PlannedStep): boolean =>
    'object' in step &&
    unpauses.some((one) => one.action === step.action && 'object' in one && sameRef(one.object, step.object));
  revised.steps = revised.steps.filter((step) => !isDeferred(step));
  return unpauses;
}

/** An operator whose resource has the new claim templates would undo the rollback, so it stays paused until `finish`. */
export function holdOperatorBack(context: RecoveryContext, revised: RevisedPlan): void {
  const { intent, plan, state, stamp, rollingBack } = context;
  const awaited = intent.pauses.leftForFinish.find((step) => step.action === 'await-owner');
  const resource = awaited && named(state, awaited.object.kind, awaited.object.name);
  const original = plan.objects[intent.workloads.replacement?.originalManifest ?? ''] as
    StatefulSet | undefined;
  if (!rollingBack || !resource || !original) return;
  const settings = settingsToChange(resource, original);
  const isPausedByUs = isHeldBy(resource, stamp.journal) || context.reached !== 'prepare';
  if (settings.length === 0 || !isPausedByUs) return;
  const message =
    'It asks for the new claim templates, so its operator stays paused until that has been changed back.';
  revised.findings.push(warning('source-changed', kindName(resource), message));
  const finish = journalCommand('finish', splitJournal(stamp.journal));
  revised.deferred = {
    steps: deferUnpausing(intent, revised),
    next: [...howToChangeOwner(state, resource, settings), 'Then, to unpause it:', finish],
  };
}
