import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod/mini';
import { kindName, kubectlArgs, type Ref } from '../kube/objects/kinds.ts';
import { setAt, valueAt } from '../lib/json.ts';
import { type Advice, shell } from '../lib/shell.ts';
import { anyTarget, name } from '../storage/fields.ts';
import {
  exemptionPatches,
  holdExemption,
  holdsExemption,
  isExemptByUser,
  REFRESH,
  releaseExemption,
  removeRule,
  type Exemption,
} from '../storage/owners/application-set.ts';
import { askFluxToConfirm } from '../storage/owners/flux.ts';
import { operatorFor } from '../storage/owners/operators.ts';
import {
  holdPause,
  isPaused,
  pauseField,
  pauseRecordOf,
  releasePause,
  setPauseCommand,
  type PauseRecord,
  PAUSED,
  leavePause,
} from '../storage/owners/pause.ts';
import { awaitFlux } from './shared/flux.ts';
import { awaitPauseSeen } from './shared/pause-seen.ts';
import { defineStep, watching, writing, type StepContext } from './step.ts';

const APPLICATION_REFRESH = ['metadata', 'annotations', 'argocd.argoproj.io/refresh'];
const REFRESH_MS = 30_000;
const POLL_MS = 100;

const fields = {
  object: anyTarget,
  /** For an ApplicationSet, which is paused for just one of its Applications. */
  only: z.optional(z.strictObject({ application: name, index: z.optional(z.int()) })),
};
const pauseSchema = z.strictObject({ action: z.literal('pause'), ...fields });
const unpauseSchema = z.strictObject({
  action: z.literal('unpause'),
  ...fields,
  /** The value before the pause, for the kubectl equivalent. A run restores the value recorded on the object. */
  was: z.unknown(),
});

function exemptionCommand(set: Ref, exemption: Exemption, change: 'add' | 'remove'): Advice[] {
  const patch = JSON.stringify(exemptionPatches(exemption)[change]);
  return [shell`kubectl patch ${kubectlArgs(set)} --type=json -p ${patch}`];
}

/**
 * Adds the exemption rule, and waits until the ApplicationSet controller has read it. A reconcile that began before the
 * rule was added would unpause the Application again.
 */
async function exempt(set: Ref, application: string, context: StepContext): Promise<void> {
  const { journal } = context.stamp;
  const changed = await context.change(set, (draft) => holdExemption(draft, application, journal));
  if (!changed || !holdsExemption(changed, application, journal)) return;
  const sets = context.cluster.informer(set.kind, set.namespace);
  const next = [
    'Check that the ApplicationSet controller is running, and whether the set reports an error. To skip this wait, run this and resume:',
    shell`kubectl annotate ${kubectlArgs(set)} ${`${REFRESH}-`}`,
  ];
  await context.until({
    informers: [sets],
    outstanding: () => {
      const live = sets.find(set.name);
      if (live && !holdsExemption(live, application, journal)) return `${kindName(set)} lacks the new rule`;
      return live?.metadata.annotations?.[REFRESH]
        ? { what: `Argo CD has not read the change to ${kindName(set)}`, next }
        : undefined;
    },
  });
}

/**
 * Pauses the object and, for an Application, waits until Argo CD has seen the pause. A reconcile that began earlier
 * could still start a sync and prune what we create next. So the same patch asks for a refresh: when Argo CD removes
 * that annotation, it has read the pause.
 */
async function pauseAndSettle(object: Ref, context: StepContext): Promise<void> {
  let isNew = false;
  let live = await context.change(object, (draft) => {
    isNew ||= !isPaused(draft);
    const isReconciled = draft.kind === 'Application' && valueAt(draft, ['status', 'reconciledAt']);
    if (isReconciled && !isPaused(draft))
      setAt(draft, APPLICATION_REFRESH, valueAt(draft, APPLICATION_REFRESH) ?? 'normal');
    askFluxToConfirm(draft);
    holdPause(draft, context.stamp.journal);
  });
  if (live) await awaitFlux(live, context);
  if (live) await awaitPauseSeen(live, isNew, context);
  if (!valueAt(live, APPLICATION_REFRESH)) return;
  // Polled, so that no right to watch Applications is needed. A controller that does not run starts no sync either.
  const deadline = Date.now() + REFRESH_MS;
  while (valueAt(live, APPLICATION_REFRESH) ?? valueAt(live, ['operation'])) {
    if (Date.now() > deadline)
      return context.notice(`Argo CD has not confirmed the pause of ${kindName(object)}.`);
    await sleep(POLL_MS);
    live = await context.cluster.get(object);
  }
}

export const pause = defineStep(pauseSchema, {
  describe: ({ object, only }) =>
    only
      ? `Make ${kindName(object)} allow a pause of ${only.application}`
      : `${object.kind === 'CronJob' ? 'Suspend' : 'Pause'} ${kindName(object)}`,
  kubectl: ({ object, only }) =>
    only ? exemptionCommand(object, only, 'add') : [setPauseCommand(object, pauseField(object)[1])],
  writes: ({ object }) => [writing('patch', object)],
  reads: ({ object, only }) =>
    (only ?? operatorFor(object)?.hasSeenPause) ? watching([object.kind], object.namespace) : [],
  async isDone({ object, only }, { cluster, stamp }) {
    const live = await cluster.get(object);
    if (!live) return true;
    if (!only) return pauseRecordOf(live)?.by.includes(stamp.journal) ?? isPaused(live);
    return holdsExemption(live, only.application, stamp.journal) || isExemptByUser(live, only.application);
  },
  isPrecondition: () => true,
  preview: ({ only }, draft) => (only ? holdExemption(draft, only.application, '') : holdPause(draft, '')),
  onlyPauses: true,
  makesWorkFor: ['unpause'],
  async run({ object, only }, context) {
    if (only) await exempt(object, only.application, context);
    else await pauseAndSettle(object, context);
  },
});

export const unpause = defineStep(unpauseSchema, {
  describe: ({ object, only }) =>
    only
      ? `Make ${kindName(object)} manage all of ${only.application} again`
      : `${object.kind === 'CronJob' ? 'Resume' : 'Unpause'} ${kindName(object)}`,
  kubectl: ({ object, only, was }) =>
    only ? exemptionCommand(object, only, 'remove') : [setPauseCommand(object, was)],
  writes: ({ object }) => [writing('patch', object)],
  reads: () => [],
  async isDone({ object, only }, { cluster, stamp }) {
    const live = await cluster.get(object);
    if (!live) return true;
    return only
      ? !holdsExemption(live, only.application, stamp.journal)
      : !pauseRecordOf(live)?.by.includes(stamp.journal);
  },
  preview({ only, was }, draft) {
    if (only) removeRule(draft, only.application);
    // The dry run of a rollback comes while the StatefulSet still has the larger size.
    else if (!operatorFor(draft)?.deniesWritesMeanwhile) setAt(draft, pauseField(draft)[0], was);
  },
  onlyPauses: true,
  runsOnPostponing: ({ object }) => object.kind === 'CronJob',
  async run({ object, only }, context) {
    const { journal } = context.stamp;
    let record: PauseRecord | undefined;
    const live = await context.change(object, (draft) => {
      record = pauseRecordOf(draft);
      if (only) releaseExemption(draft, only.application, journal);
      else releasePause(draft, journal);
    });
    const others = live && pauseRecordOf(live)?.by.join(', ');
    if (others)
      context.notice(
        `${kindName(object)} stays paused, since these operations have paused it too: ${others}.`,
      );
    else if (record?.isLeft)
      context.notice(
        `${kindName(object)} stays paused, since an operation that was abandoned had paused it too.`,
        ['Once you have put right what that one left:', setPauseCommand(object, record.was)],
      );
  },
});

/** For `abandon`. A later operation would otherwise wait for this one to end the pause. */
export const leavePaused = defineStep(
  z.strictObject({ action: z.literal('leave-paused'), object: anyTarget }),
  {
    describe: ({ object }) =>
      `Leave it to you to ${object.kind === 'CronJob' ? 'resume' : 'unpause'} ${kindName(object)}`,
    kubectl: ({ object }) => [
      { ...shell`kubectl edit ${kubectlArgs(object)}`, comment: `take the journal out of ${PAUSED}` },
    ],
    writes: ({ object }) => [writing('patch', object)],
    reads: () => [],
    preview: (_, draft) => leavePause(draft, pauseRecordOf(draft)?.by[0] ?? ''),
    onlyPauses: true,
    async run({ object }, context) {
      await context.change(object, (draft) => leavePause(draft, context.stamp.journal));
    },
  },
);
