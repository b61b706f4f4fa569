import type { Session } from '../cli/base.ts';
import type { WriteOptions } from '../cli/flags.ts';
import { rollbackAwaitsFinish } from '../engine/journal/format.ts';
import type { Journal } from '../engine/journal/read.ts';
import { journalCommand } from '../engine/plan/advice.ts';
import { runOf } from '../engine/run-plan.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { Refusal } from '../lib/errors.ts';
import type { Finding } from '../lib/findings.ts';
import type { Advice } from '../lib/shell.ts';
import type { PreparedOperation } from '../planning/prepared-operation.ts';
import { discard } from '../recovery/open-journal.ts';
import { confirmAndRun } from './operate.ts';
import { checkEndedOutcome } from './outcome-checks.ts';

export function nothingToDo(
  { plan, ref }: Journal,
  notes: Advice[],
  findings: Finding[] = [],
): PreparedOperation {
  const runPlan = runOf({ ...plan, notes, mounts: [] }, ref, 'forward', []);
  return { title: plan.title, runPlan, findings, objects: {} };
}

const ENDINGS = {
  completed: 'is complete',
  'rolled-back': 'has been rolled back',
  abandoned: 'has been abandoned',
};

/** One sentence on how an operation ended, and then what is left to do. */
export function ended({ plan, progress, ref }: Journal): [string, ...Advice[]] {
  const operation = `The ${plan.request.command} of ${kindName(plan.subject)}`;
  if (progress.state === 'parked' || progress.state === 'open')
    return [`${operation} is done. Once its source has changed:`, journalCommand('finish', ref)];
  const left = rollbackAwaitsFinish(progress) ? (progress.deferred?.next ?? []) : [];
  return [`${operation} ${ENDINGS[progress.state]}.`, ...left];
}

/** Reports that the operation has ended. Also checks the application, which may have broken since. */
export async function reportEnd(session: Session, journal: Journal, options: WriteOptions): Promise<number> {
  if (journal.progress.state === 'abandoned')
    throw new Refusal(ended(journal)[0], ['To see how things stand:', journalCommand('status', journal.ref)]);
  const findings = await checkEndedOutcome(session.cluster, journal);
  return confirmAndRun(session, [nothingToDo(journal, ended(journal), findings)], options);
}

export async function discardEmpty(
  session: Session,
  journal: Journal,
  options: WriteOptions,
): Promise<number> {
  const removes = options.yes === true && !options.dryRun;
  if (removes) await discard(session, journal);
  const note = `The run ended before it changed anything. ${removes ? 'Its journal has been removed.' : 'To remove its journal, pass --yes.'}`;
  return confirmAndRun(session, [nothingToDo(journal, [note])], options);
}
