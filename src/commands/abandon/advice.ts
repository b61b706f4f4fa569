// What the user is told to do after abandoning an operation.
import type { PlannedStepOf } from '../../engine/plan/plan.ts';
import { named, all, allObjects } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, sameRef } from '../../kube/objects/kinds.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Workload } from '../../kube/objects/types.ts';
import type { Advice } from '../../lib/shell.ts';
import { shardsLeftBehind, howToChangeOwner } from '../../planning/checks/operators.ts';
import type { RecoveryContext } from '../../recovery/context.ts';
import { unpauseOf } from '../../recovery/cron-jobs.ts';
import { definitionOf } from '../../steps/index.ts';
import { noteOnMark } from '../../steps/prove-disk.ts';
import { exemptionOf, isExempt } from '../../storage/owners/application-set.ts';
import { settingsToChange } from '../../storage/owners/operators.ts';
import { isHeldBy, pauseRecordOf } from '../../storage/owners/pause.ts';
import { findApplicationSet } from '../../storage/owners/sources.ts';
import { ManualSteps } from './manual-steps.ts';
import type { AbandonContext } from './plan.ts';

/**
 * The commands that unpause a source. An ApplicationSet's rule is looked up in the live list, because other
 * operations may have changed its position, or this operation may never have added it.
 */
function unpauseCommands({ plan, state, stamp }: RecoveryContext, step: PlannedStepOf<'unpause'>): Advice[] {
  const live = allObjects(state).find((one) => sameRef(refOf(one), step.object));
  const others = (live && pauseRecordOf(live)?.by.filter((one) => one !== stamp.journal)) ?? [];
  if (others.length > 0)
    return [
      `Not ${kindName(step.object)} yet, which these operations need paused: ${others.join(', ')}. The last to end prints the command.`,
    ];
  const set = findApplicationSet(state, step.object);
  if (!set || !step.only) return definitionOf(step).kubectl(step, plan.namespace);
  const only = exemptionOf(set, step.only.application);
  return isExempt(set, only.application) ? definitionOf(step).kubectl({ ...step, only }, plan.namespace) : [];
}

/** An operator that is unpaused while its resource asks for other claim templates deletes the StatefulSet. */
function changeOwner({ intent, state }: RecoveryContext, restored: Workload | undefined): Advice[] {
  const awaited = intent.pauses.leftForFinish.find((step) => step.action === 'await-owner');
  if (!awaited) return [];
  const resource = named(state, awaited.object.kind, awaited.object.name);
  const statefulSet = restored ?? named(state, 'StatefulSet', awaited.statefulSet.name);
  if (!resource || !statefulSet || !isStatefulSet(statefulSet)) return [];
  const settings = settingsToChange(resource, statefulSet);
  const shards = shardsLeftBehind(state, resource, statefulSet);
  return settings.length > 0 ? howToChangeOwner(state, resource, settings, shards) : [];
}

function leftProtected(context: RecoveryContext): Advice[] {
  const { intent, protection } = context;
  const suspended = Object.entries(protection).filter(([, { retention }]) => retention);
  // A resume may have suspended CronJobs that the plan does not name.
  const cronJobs = all(context.state, 'CronJob').filter((one) => isHeldBy(one, context.stamp.journal));
  const resuming = cronJobs.flatMap((one) => unpauseCommands(context, unpauseOf(one)));
  const unpausing = intent.pauses.unpauses
    .filter(({ object }) => object.kind !== 'CronJob')
    .flatMap((step) => unpauseCommands(context, step));
  return [
    ...suspended.map(
      ([name, { retention }]) =>
        `sts/${name} keeps its claims. Its retention policy was ${JSON.stringify(retention)}.`,
    ),
    ...(resuming.length > 0 ? ['Once the application runs, resume:', ...resuming] : []),
    ...(unpausing.length > 0
      ? ['Last, once the source agrees with the cluster, unpause:', ...unpausing]
      : []),
  ];
}

/** `restored` is the workload that abandoning creates again. */
export function adviceAfterAbandoning(
  context: AbandonContext,
  keepsWrites: boolean,
  restored?: Workload,
): Advice[] {
  const manual = context.intent.storage.movesData
    ? new ManualSteps(context, restored, keepsWrites).lines()
    : [];
  const marks = [...context.intent.storage.redescribed].flatMap((name) =>
    noteOnMark(named(context.state, 'PersistentVolume', name), context.stamp),
  );
  return [...marks, ...manual, ...changeOwner(context, restored), ...leftProtected(context)];
}
