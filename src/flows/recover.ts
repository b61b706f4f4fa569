import { isEmpty, type Journal } from '../engine/journal.ts';
import { directionOf } from '../engine/route.ts';
import { Refusal } from '../model/errors.ts';
import type { Finding } from '../model/findings.ts';
import { spell } from '../model/kinds.ts';
import { journalCommand, operationCommand, waysOn } from '../model/operation.ts';
import { outcomeUndone } from './evidence.ts';
import { findOperation } from './find-operation.ts';
import type { Job, WriteOptions } from './job.ts';
import { discard, journalJob } from './journal-job.ts';
import { carryOut, operate } from './operate.ts';
import type { Session } from './session.ts';
import { sourceUnchanged } from './source-check.ts';

export function nothingToDo({ plan, ref }: Journal, notes: string[], findings: Finding[] = []): Job {
  const itinerary = {
    plan: { ...plan, notes, mounts: [] },
    journal: ref,
    direction: 'forward' as const,
    fresh: false,
    steps: [],
    pending: [],
    from: 'prepare' as const,
    locks: [],
  };
  return { title: plan.title, itinerary, findings, objects: {} };
}

export function ended({ plan, progress }: Journal): string[] {
  const operation = `The ${plan.request.command} of ${spell(plan.subject)}`;
  if (progress.state === 'rolled-back') return [`${operation} has been rolled back.`];
  if (progress.state === 'abandoned') return [`${operation} has been abandoned.`];
  if (progress.state === 'completed') return [`${operation} is complete.`];
  return [`${operation} is done. Once its source has changed:`, operationCommand('finish', plan)];
}

/** That an operation has ended is no news of the application, so it is looked at. */
async function reportEnd(session: Session, journal: Journal, options: WriteOptions): Promise<number> {
  if (journal.progress.state === 'abandoned')
    throw new Refusal(ended(journal).join(' '), [
      'To see how things stand:',
      journalCommand('status', journal.ref),
    ]);
  return carryOut(
    session,
    [nothingToDo(journal, ended(journal), await outcomeUndone(session.cluster, journal))],
    options,
  );
}

export async function resume(session: Session, words: string[], options: WriteOptions): Promise<number> {
  const journal = await findOperation(session, words);
  const { plan, progress } = journal;
  if (progress.state !== 'open') return reportEnd(session, journal, options);
  if (!(await isEmpty(session.cluster, journal)))
    return carryOut(session, [await journalJob(session, journal, directionOf(progress), options)], options);
  if ('fromManifests' in plan.request && plan.request.fromManifests) {
    throw new Refusal('The run ended before it had saved the manifests of --to, and changed nothing.', [
      'Run the same migrate command again.',
    ]);
  }
  return operate(session, [plan.request], options);
}

export async function rollback(session: Session, words: string[], options: WriteOptions): Promise<number> {
  const journal = await findOperation(session, words);
  if (['rolled-back', 'abandoned'].includes(journal.progress.state))
    return reportEnd(session, journal, options);
  if (!(await isEmpty(session.cluster, journal)))
    return carryOut(session, [await journalJob(session, journal, 'back', options)], options);
  return discardEmpty(session, journal, options);
}

export async function discardEmpty(
  session: Session,
  journal: Journal,
  options: WriteOptions,
): Promise<number> {
  const removes = options.yes === true && !options.dryRun;
  if (removes) await discard(session, journal);
  const note = `The run ended before it changed anything. ${removes ? 'Its journal has been removed.' : 'With --yes, its journal is removed.'}`;
  return carryOut(session, [nothingToDo(journal, [note])], options);
}

export async function finish(session: Session, words: string[], options: WriteOptions): Promise<number> {
  const journal = await findOperation(session, words, 'parked');
  const { plan, progress } = journal;
  const isFinishing = progress.state === 'open' && directionOf(progress) === 'finish';
  if (progress.state === 'open' && !isFinishing) {
    throw new Refusal(
      `The ${plan.request.command} of ${spell(plan.subject)} has not got to its end.`,
      waysOn(plan, directionOf(progress) === 'back'),
    );
  }
  if (progress.state !== 'parked' && !isFinishing) return reportEnd(session, journal, options);
  const job = await journalJob(session, journal, 'finish', options);
  return carryOut(
    session,
    [{ ...job, findings: [...(await sourceUnchanged(session.cluster, plan)), ...job.findings] }],
    options,
  );
}
