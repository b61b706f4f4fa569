// The steps of a rehearsal after the start, each through the operation of the command that it is named after.
import { ref } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import { sizeOfClaim } from '../../kube/objects/volumes.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import type { PlannedStep } from '../../engine/plan/plan.ts';
import { distinctBy } from '../../lib/lists.ts';
import { migrateOperation } from '../migrate/operation.ts';
import { moveOperation } from '../move/operation.ts';
import type { MoveRequest } from '../move/request.ts';
import { renameOperation } from '../rename/operation.ts';
import { resizeOperation } from '../resize/operation.ts';
import { restoreOperation } from '../restore/operation.ts';
import { snapshotOperation } from '../snapshot/operation.ts';
import type { Anchor } from './anchor.ts';
import { type Application, Fault } from './application.ts';
import { cleanUp } from './clean-up.ts';
import { isOwn, namesOf } from './marks.ts';
import { advises, alternativesAfter, flagsOf, SOME_IMAGE, type Workarounds } from './move-flags.ts';
import type { Attempt, Operations } from './operations.ts';
import type { RehearsalPlan } from './plan.ts';
import type { Acknowledged } from './records.ts';
import { type Outcome, outcomeOf, type StepName } from './rows.ts';

/** What the steps work with, and what one leaves for a later one. */
export interface Context {
  anchor: Anchor;
  cluster: Cluster;
  plan: RehearsalPlan;
  operations: Operations;
  application: Application;
  limits: { timeoutMs: number; signal: AbortSignal };
  say: (text: string) => void;
  workarounds: Workarounds;
  /** The writers whose records the snapshot, or the old volume of the move, holds. */
  earlier?: Acknowledged[];
  move?: Attempt;
}

async function rename({ operations, application, plan }: Context): Promise<Outcome> {
  const to = namesOf(plan.id).renamed;
  const attempt = await operations.begin(renameOperation, {
    command: 'rename',
    claim: application.claim,
    to,
  });
  application.claim = to;
  return outcomeOf(attempt);
}

async function migrate({ operations, application, plan }: Context): Promise<Outcome> {
  const { name, namespace } = application.workload;
  const attempt = await operations.begin(migrateOperation, { command: 'migrate', deployment: name });
  application.workload = ref('StatefulSet', name, namespace);
  application.claim = namesOf(plan.id).migrated;
  return outcomeOf(attempt);
}

async function resize({ cluster, operations, application, plan }: Context): Promise<Outcome> {
  const claim = await cluster.get(ref('PersistentVolumeClaim', application.claim, plan.namespace));
  if (claim && quantity(sizeOfClaim(claim)) >= quantity(plan.grownSize))
    return {
      result: 'not-tried',
      reason: `The driver gave ${sizeOfClaim(claim)} at once. Pass that as --size.`,
    };
  const request = { command: 'resize' as const, target: application.workload, size: plan.grownSize };
  return outcomeOf(await operations.begin(resizeOperation, request));
}

async function snapshot(context: Context): Promise<Outcome> {
  const { operations, application, plan } = context;
  context.earlier = application.writers;
  const request = {
    command: 'snapshot' as const,
    target: application.workload,
    className: plan.snapshotClass,
    stop: true,
  };
  return outcomeOf(await operations.begin(snapshotOperation, request));
}

/** Runs an operation that takes the disk back, so that the records of the later writers must be gone. */
async function goingBack(
  { application, earlier = [] }: Context,
  run: () => Promise<Attempt>,
): Promise<Attempt> {
  const later = application.writers.filter((writer) => !earlier.includes(writer));
  const attempt = await run();
  for (const writer of later) writer.isDiscarded = true;
  return attempt;
}

async function restore(context: Context): Promise<Outcome> {
  const { cluster, operations, application, plan } = context;
  const taken = (await cluster.list('VolumeSnapshot', { namespace: plan.namespace })).find((one) =>
    isOwn(one, plan),
  );
  if (!taken) throw new Fault('The snapshot has been deleted.');
  const request = {
    command: 'restore' as const,
    snapshot: taken.metadata.name,
    claim: application.claim,
    replace: true,
  };
  return outcomeOf(await goingBack(context, () => operations.begin(restoreOperation, request)));
}

function moveRequest({ application, plan, workarounds }: Context): MoveRequest {
  const recopy = plan.toClass === plan.className || undefined;
  return { command: 'move', target: application.workload, className: plan.toClass, recopy, ...workarounds };
}

/** After a refusal or a rollback, tries again with the flags that the move advises: the fewest first. */
async function move(context: Context): Promise<Outcome> {
  const { operations, application, say } = context;
  const known = flagsOf(context.workarounds);
  const added = (): string[] => flagsOf(context.workarounds).filter((flag) => !known.includes(flag));
  let candidates = [context.workarounds];
  for (let index = 1; ; index++) {
    context.earlier = application.writers;
    const attempt = await operations.begin(moveOperation, moveRequest(context));
    context.move = attempt;
    const outcome = outcomeOf(attempt);
    if (outcome.result === 'works') {
      // A move that is refused a second mount goes on cold by itself, and advises the flag for the next time.
      if (advises(attempt, '--cold')) context.workarounds = { ...context.workarounds, cold: true };
      return { ...outcome, needs: added() };
    }
    const more = alternativesAfter(attempt, context.workarounds);
    candidates = distinctBy([...candidates, ...more], (one) => flagsOf(one).join());
    const next = candidates[index];
    if (!next || !['refused', 'rolled-back'].includes(attempt.status))
      return { ...outcome, needs: advises(attempt, '--image') ? [SOME_IMAGE] : [] };
    await application.check();
    context.workarounds = next;
    say(`Trying the move again with ${added().join(' ')}.`);
  }
}

async function rollback(context: Context): Promise<Outcome> {
  const { operations, move: moved } = context;
  return outcomeOf(await goingBack(context, () => operations.recover(moved!, 'rollback')), 'rolled-back');
}

/** The worst moment of a move: the application is down, and its claim does not exist. */
function deletesClaim(claim: string): (step: PlannedStep) => boolean {
  return (step) => step.stage === 'swap' && step.action === 'delete' && step.object.name === claim;
}

async function resume(context: Context): Promise<Outcome> {
  const { operations, application } = context;
  const cut = await operations.begin(moveOperation, moveRequest(context), deletesClaim(application.claim));
  if (cut.status !== 'interrupted') return outcomeOf(cut, 'interrupted');
  context.say('That was meant to happen. Resuming from the journal.');
  return outcomeOf(await operations.recover(cut, 'forward'));
}

interface Step {
  run: (context: Context) => Promise<Outcome>;
  /** The step that must have worked. */
  after?: StepName;
}

/** The claim of a template cannot be renamed, so `rename` comes before `migrate`. */
export const LATER_STEPS: Record<Exclude<StepName, 'start'>, Step> = {
  rename: { run: rename },
  migrate: { run: migrate },
  resize: { run: resize },
  snapshot: { run: snapshot },
  restore: { run: restore, after: 'snapshot' },
  move: { run: move },
  rollback: { run: rollback, after: 'move' },
  resume: { run: resume, after: 'move' },
  cleanup: { run: (context) => cleanUp(context, context.application.claim), after: 'resume' },
};
