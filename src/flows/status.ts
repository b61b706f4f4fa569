import { idleData } from '../checks/audit/outcomes.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { liveState } from '../engine/inspect.ts';
import { listJournals, stampFor, type Journal } from '../engine/journal.ts';
import { outline, type Itinerary } from '../engine/outline.ts';
import { directionOf, pendingAmong, resumePoint, stepsOf } from '../engine/route.ts';
import { summarizeAll, summarizeOperation } from '../engine/summary.ts';
import { EXIT } from '../model/errors.ts';
import { findingsView } from '../ui/findings-view.ts';
import { operationView, operationsView, type OperationDetail } from '../ui/status-view.ts';
import { count } from '../ui/text.ts';
import { OUTCOME_KINDS, readEstate } from './estate.ts';
import { findOperation } from './find-operation.ts';
import type { WriteOptions } from './job.ts';
import { confirm } from './operate.ts';
import type { Session } from './session.ts';

/** The steps as they were planned, which is all that the journal's ConfigMap can tell. */
async function itineraryOf(cluster: Cluster, journal: Journal): Promise<Itinerary> {
  const { plan, progress } = journal;
  const direction = directionOf(progress);
  const view = { cluster, stamp: stampFor(journal) };
  const steps = stepsOf(plan, direction, progress.reached);
  const from = await resumePoint(steps, direction === 'back' ? progress.undoReached : progress.reached, view);
  const pending = await pendingAmong(steps, from, view);
  return { plan, journal: journal.ref, direction, fresh: false, steps, pending, from, locks: plan.locks };
}

export async function listOperations(
  { cluster, terminal }: Session,
  allNamespaces: boolean,
): Promise<number> {
  const namespace = allNamespaces ? undefined : cluster.namespace;
  const operations = summarizeAll(await listJournals(cluster, namespace));
  const idle = operations.length > 0 ? idleData(await readEstate(cluster, namespace, OUTCOME_KINDS)) : [];
  const findings = idle.map(({ finding }) => finding);
  if (operations.length === 0)
    terminal.say(allNamespaces ? 'No operations.' : `No operations in namespace ${cluster.namespace}.`);
  await terminal.result({ operations, findings }, (screen) => [
    ...operationsView(screen, operations, allNamespaces),
    ...(findings.length > 0 ? ['', ...findingsView(screen, findings)] : []),
  ]);
  return EXIT.done;
}

export async function showOperation(session: Session, words: string[]): Promise<number> {
  const { cluster, terminal } = session;
  const journal = await findOperation(session, words);
  const { plan, progress } = journal;
  const [itinerary, state, estate] = await Promise.all([
    itineraryOf(cluster, journal),
    liveState(cluster, plan),
    readEstate(cluster, plan.namespace, OUTCOME_KINDS),
  ]);
  const isOpen = progress.state === 'open' || progress.state === 'abandoned';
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
    ...(estate.operations.find(({ name }) => name === journal.ref.name) ??
      summarizeOperation(journal.configMap)),
    findings: idleData(estate)
      .filter((one) => one.journal === stampFor(journal).journal)
      .map(({ finding }) => finding),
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
    ['completed', 'rolled-back', 'abandoned'].includes(summarizeOperation(journal).status),
  );
  const operations = summarizeAll(finished);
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
