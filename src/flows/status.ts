import { liveState } from '../engine/inspect.ts';
import { listJournals } from '../engine/journal.ts';
import { outline } from '../engine/outline.ts';
import { directionOf } from '../engine/route.ts';
import { summarizeOperation } from '../engine/summary.ts';
import { EXIT } from '../model/errors.ts';
import { operationView, operationsView, type OperationDetail } from '../ui/status-view.ts';
import { count } from '../ui/text.ts';
import { findOperation } from './find-operation.ts';
import type { WriteOptions } from './job.ts';
import { itineraryOf } from './journal-job.ts';
import { confirm } from './operate.ts';
import type { Session } from './session.ts';

export async function listOperations(
  { cluster, terminal }: Session,
  allNamespaces: boolean,
): Promise<number> {
  const operations = (await listJournals(cluster, allNamespaces ? undefined : cluster.namespace)).map(
    summarizeOperation,
  );
  if (operations.length === 0)
    terminal.say(allNamespaces ? 'No operations.' : `No operations in namespace ${cluster.namespace}.`);
  await terminal.result({ operations }, (screen) => operationsView(screen, operations, allNamespaces));
  return EXIT.done;
}

export async function showOperation(session: Session, words: string[]): Promise<number> {
  const { cluster, terminal } = session;
  const journal = await findOperation(session, words);
  const { plan, progress } = journal;
  const [itinerary, state] = await Promise.all([
    itineraryOf(cluster, journal, directionOf(progress)),
    liveState(cluster, plan),
  ]);
  const isOpen = progress.state === 'open';
  const pending = isOpen
    ? outline(itinerary)
        .slice(1)
        .map(({ key }) => key)
    : [];
  const steps = outline({
    ...itinerary,
    fresh: itinerary.direction === 'forward',
    pending: itinerary.steps,
  }).map(({ key, action, description, downtime }, index) => ({
    number: index + 1,
    action,
    description,
    downtime,
    done: !pending.includes(key),
  }));
  const { runs, evidence } = progress;
  const detail: OperationDetail = {
    ...summarizeOperation(journal.configMap),
    title: plan.title,
    state,
    steps,
    volumes: plan.mounts,
    runs,
    evidence,
  };
  await terminal.result(detail, (screen) => operationView(screen, detail, terminal.verbose));
  return EXIT.done;
}

/** A finished record is also the way back, so its removal is asked about like any other write. */
export async function prune(
  session: Session,
  words: string[],
  allNamespaces: boolean,
  options: Pick<WriteOptions, 'yes' | 'dryRun'>,
): Promise<number> {
  const { cluster, terminal } = session;
  const journals =
    words.length > 0
      ? [(await findOperation(session, words)).configMap]
      : await listJournals(cluster, allNamespaces ? undefined : cluster.namespace);
  const finished = journals.filter((journal) =>
    ['completed', 'rolled-back'].includes(summarizeOperation(journal).status),
  );
  const operations = finished.map(summarizeOperation);
  if (finished.length > 0) {
    terminal.say(
      `Finished records in context ${cluster.context}. Without its record, an operation cannot be rolled back.`,
    );
    terminal.err.print(operationsView(terminal.err, operations, true));
  }
  if (finished.length > 0 && !options.dryRun) {
    await confirm(session, `Remove ${count(finished.length, 'record')}?`, options);
    for (const journal of finished) await cluster.delete(journal);
  }
  const outcome = `${options.dryRun ? 'Would remove' : 'Removed'} ${count(finished.length, 'record')}.`;
  await terminal.result({ status: options.dryRun ? 'planned' : 'completed', operations }, () => [
    finished.length > 0 ? outcome : 'Nothing to do.',
  ]);
  return EXIT.done;
}
