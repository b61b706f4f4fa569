import { isEmpty, type Journal } from '../engine/journal.ts';
import { directionOf } from '../engine/route.ts';
import { Refusal } from '../model/errors.ts';
import { spell } from '../model/kinds.ts';
import { operationCommand, waysOn } from '../model/operation.ts';
import { findOperation } from './find-operation.ts';
import type { Job, WriteOptions } from './job.ts';
import { discard, journalJob } from './journal-job.ts';
import { carryOut, operate } from './operate.ts';
import type { Session } from './session.ts';
import { sourceUnchanged } from './source-check.ts';

function nothingToDo({ plan, ref }: Journal, notes: string[]): Job {
  const itinerary = {
    plan: { ...plan, notes, mounts: [] },
    journal: ref,
    direction: 'forward' as const,
    fresh: false,
    steps: [],
    pending: [],
  };
  return { title: plan.title, itinerary, findings: [], objects: {} };
}

function ended({ plan, progress }: Journal): string[] {
  const operation = `The ${plan.request.command} of ${spell(plan.subject)}`;
  if (progress.state === 'rolled-back') return [`${operation} has been rolled back.`];
  if (progress.state === 'completed') return [`${operation} is complete.`];
  return [`${operation} is done. Once its source has changed:`, operationCommand('finish', plan)];
}

export async function resume(session: Session, words: string[], options: WriteOptions): Promise<number> {
  const journal = await findOperation(session, words);
  const { plan, progress } = journal;
  if (progress.state !== 'open') return carryOut(session, [nothingToDo(journal, ended(journal))], options);
  if (!(await isEmpty(session.cluster, journal)))
    return carryOut(session, [await journalJob(session, journal, directionOf(progress))], options);
  if ('fromManifests' in plan.request && plan.request.fromManifests) {
    throw new Refusal('The run ended before it had saved the manifests of --to, and changed nothing.', [
      'Run the same migrate command again.',
    ]);
  }
  return operate(session, [plan.request], options);
}

export async function rollback(session: Session, words: string[], options: WriteOptions): Promise<number> {
  const journal = await findOperation(session, words);
  if (journal.progress.state === 'rolled-back')
    return carryOut(session, [nothingToDo(journal, ended(journal))], options);
  if (!(await isEmpty(session.cluster, journal)))
    return carryOut(session, [await journalJob(session, journal, 'back')], options);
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
  if (progress.state !== 'parked' && !isFinishing)
    return carryOut(session, [nothingToDo(journal, ended(journal))], options);
  const job = await journalJob(session, journal, 'finish');
  return carryOut(
    session,
    [{ ...job, findings: [...(await sourceUnchanged(session.cluster, plan)), ...job.findings] }],
    options,
  );
}
