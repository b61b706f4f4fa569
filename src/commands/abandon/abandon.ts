import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { takeOver } from '../../engine/engine.ts';
import { rollbackAwaitsFinish } from '../../engine/journal/format.ts';
import { Damaged, isEmpty, type Journal } from '../../engine/journal/read.ts';
import { journalCommand } from '../../engine/plan/advice.ts';
import type { PlannedStep } from '../../engine/plan/plan.ts';
import { runOf } from '../../engine/run-plan.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { Refusal } from '../../lib/errors.ts';
import { hasErrors, warning } from '../../lib/findings.ts';
import { shell, withArgs } from '../../lib/shell.ts';
import { missingPermissions, permissionsFor } from '../../planning/preflight/permissions.ts';
import { ServerDryRun } from '../../planning/preflight/server-dry-run.ts';
import { titleOf, type PreparedOperation } from '../../planning/prepared-operation.ts';
import { hasServed } from '../../recovery/older-data.ts';
import { openJournal } from '../../recovery/open-journal.ts';
import { readRecoveryContext } from '../../recovery/prepare.ts';
import { discardEmpty, ended, nothingToDo } from '../../workflow/ended.ts';
import { findOperation } from '../../workflow/find-operation.ts';
import { confirmAndRun } from '../../workflow/operate.ts';
import { operationOf } from '../../workflow/operation.ts';
import { adviceAfterAbandoning } from './advice.ts';
import { abandonDamaged } from './damaged.ts';
import {
  stepsToAbandon,
  stepsToMendClaims,
  stepToRestore,
  type AbandonContext,
  stepsToRestoreOwners,
} from './plan.ts';

async function prepareAbandon(
  session: Session,
  found: Journal,
  options: WriteOptions,
): Promise<PreparedOperation> {
  const { cluster } = session;
  const { journal, saved } = await openJournal(session, found);
  const read = await readRecoveryContext(cluster, journal, saved, journal.progress.undoReached !== undefined);
  const { objects } = read.plan;
  const context: AbandonContext = { ...read, plan: { ...journal.plan, objects } };
  const labels = { ...context.labels, ...options.labels };
  // Leave out the steps that the server denies, since such a denial may be why the user is abandoning. The steps that
  // set Retain are always kept.
  const dryRun = new ServerDryRun(cluster, context.plan, { labels, stamp: context.stamp });
  const isAllowed = async (some: PlannedStep[]): Promise<boolean> => !hasErrors(await dryRun.ofSteps(some));
  const { first, rest } = stepsToMendClaims(context);
  const creation = stepToRestore(context, first.length > 0);
  const restoration = creation && { ...creation, stage: 'prepare' as const, phase: undefined };
  const mending = [...rest, ...(restoration ? [restoration] : [])];
  const mends = await isAllowed([...first, ...mending]);
  const steps: PlannedStep[] = mends ? [...first] : [];
  for (const step of stepsToAbandon(context))
    if (step.action === 'set-policy' || (await isAllowed([step]))) steps.push(step);
  if (mends) steps.push(...mending);
  const owners = stepsToRestoreOwners(context);
  if (await isAllowed(owners)) steps.push(...owners);
  const restores = mends ? restoration : undefined;
  const lost = mends || first.length > 0 ? undefined : restoration;
  const keepsWrites = hasServed(journal, context) && !journal.progress.discardsWrites;
  const notes = [
    ...(lost
      ? [
          `${kindName(lost.object)} has been deleted, and cannot be created. Its manifest is ${lost.manifest} in:`,
          shell`kubectl get secret/${journal.progress.revision ?? journal.ref.name} -n ${journal.plan.namespace} -o ${'go-template={{.data.objects | base64decode}}'}`,
        ]
      : []),
    ...adviceAfterAbandoning(context, keepsWrites, restores && (objects[restores.manifest] as Workload)),
  ];
  const plan = { ...journal.plan, notes };
  const runPlan = runOf(plan, journal.ref, 'abandon', steps);
  const message =
    'The operation can then be neither resumed nor rolled back. The application is left as it is, and every volume is set to Retain.';
  const input = { ...runPlan, objects, recheck: () => Promise.resolve() };
  const operation: PreparedOperation = {
    title: titleOf(plan, 'abandon'),
    runPlan,
    findings: [
      ...(await missingPermissions(cluster, permissionsFor(runPlan))),
      warning('no-way-back', kindName(plan.subject), message),
    ],
    objects,
    labels,
    run: (run) => takeOver(cluster, journal, saved, input, run),
  };
  return operationOf(journal).reach?.(session, operation, options) ?? operation;
}

export async function abandon(session: Session, words: string[], options: WriteOptions): Promise<number> {
  try {
    const journal = await findOperation(session, words);
    const { state } = journal.progress;
    if (state === 'abandoned')
      return await confirmAndRun(session, [nothingToDo(journal, ended(journal))], options);
    if (state === 'completed' || (state === 'rolled-back' && !rollbackAwaitsFinish(journal.progress)))
      throw new Refusal(`${ended(journal)[0]} There is nothing to abandon.`, [
        'To remove its record:',
        withArgs(journalCommand('status', journal.ref), '--prune'),
      ]);
    if (await isEmpty(session.cluster, journal)) return await discardEmpty(session, journal, options);
    return await confirmAndRun(session, [await prepareAbandon(session, journal, options)], options);
  } catch (error) {
    if (!(error instanceof Damaged)) throw error;
    return abandonDamaged(session, error.configMap, options);
  }
}
