import { isDowntime } from '../../engine/plan/plan.ts';
import { engineWrites, startsPods, type RunPlan, type StepKey } from '../../engine/run-plan.ts';
import { kindName, kubectlArgs, type Ref, type Write } from '../../kube/objects/kinds.ts';
import { shell, type Command, script, type Advice } from '../../lib/shell.ts';
import { definitionOf } from '../../steps/index.ts';

/** A step as it is shown. */
export interface StepView {
  key: StepKey;
  action: string;
  description: string;
  downtime: boolean;
  /** In a rolling move, the steps of one replica have the same number. */
  phase?: number;
  kubectl: Advice[];
  writes: Write[];
}

export const CONTINUING = 'Continue the operation from its journal';

function opening(runPlan: RunPlan): StepView {
  const { fresh, locks } = runPlan;
  const locking = locks.length > 0 ? ` and lock ${locks.map(kindName).join(', ')}` : '';
  const save = (lock: Ref): Command =>
    script`${shell`kubectl get ${kubectlArgs(lock)} -o yaml`} > ${`${lock.name}.saved.yaml`}`;
  return {
    key: 'open',
    action: 'open-journal',
    description: fresh ? `Open a journal${locking}` : CONTINUING,
    downtime: false,
    kubectl: fresh ? locks.map(save) : [],
    writes: engineWrites(runPlan).open,
  };
}

function closing(runPlan: RunPlan): StepView {
  return {
    key: 'close',
    action: 'close-journal',
    description: startsPods(runPlan.pending)
      ? 'Check that the application runs on its data, and close the journal'
      : 'Close the journal',
    downtime: false,
    kubectl: [],
    writes: engineWrites(runPlan).close,
  };
}

export function stepViews(runPlan: RunPlan): StepView[] {
  const { plan, steps, pending } = runPlan;
  const outages = new Set(pending.filter((step) => startsPods([step])).map(({ phase }) => phase));
  const keys = new Map(steps.map((step, key) => [step, key]));
  const shown = pending.map((step): StepView => {
    const definition = definitionOf(step);
    return {
      key: keys.get(step) ?? -1,
      action: step.action,
      description: definition.describe(step),
      downtime: outages.has(step.phase) && isDowntime(step.stage),
      phase: step.phase,
      kubectl: definition.kubectl(step, plan.namespace),
      writes: [...definition.writes(step), ...(definition.atDestination?.(step).writes ?? [])],
    };
  });
  return [opening(runPlan), ...shown, closing(runPlan)];
}
