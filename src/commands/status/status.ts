import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { findingsView } from '../../cli/views/findings-view.ts';
import { stepViews } from '../../cli/views/step-views.ts';
import { count } from '../../cli/views/text.ts';
import { unfinishedUpgrades } from '../upgrade/record.ts';
import { deleteJournalOrFail } from '../../engine/journal/delete.ts';
import { listJournals, stampFor } from '../../engine/journal/read.ts';
import { hasEnded, summarizeOperation, withoutLostWayBack } from '../../engine/journal/summary.ts';
import { JOURNAL_LABEL } from '../../engine/plan/advice.ts';
import { resumedRun } from '../../engine/resume.ts';
import { directionOf } from '../../engine/run-plan.ts';
import { EXIT } from '../../lib/errors.ts';
import { findOperation } from '../../workflow/find-operation.ts';
import { idleData } from '../../workflow/inventory/idle-data.ts';
import { OUTCOME_KINDS, readInventory } from '../../workflow/inventory/read.ts';
import { liveState } from '../../workflow/live-state.ts';
import { confirm } from '../../workflow/operate.ts';
import { reviewRemovals } from '../../workflow/saved-plan/removals.ts';
import { operationsView, operationView, type OperationDetail } from './view.ts';

export async function listOperations(
  { cluster, terminal }: Session,
  allNamespaces: boolean,
): Promise<number> {
  const namespace = allNamespaces ? undefined : cluster.namespace;
  const hasJournals =
    (await cluster.list('ConfigMap', { namespace, labelSelector: JOURNAL_LABEL, metadataOnly: true }))
      .length > 0;
  const storage = hasJournals ? await readInventory(cluster, namespace, OUTCOME_KINDS) : undefined;
  const [operations, idle] = storage ? [storage.operations, idleData(storage)] : [[], []];
  const findings = [...idle.map(({ finding }) => finding), ...(await unfinishedUpgrades(cluster, namespace))];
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
  const [runPlan, state, storage] = await Promise.all([
    resumedRun(journal, directionOf(progress), { cluster, stamp: stampFor(journal) }),
    liveState(cluster, plan),
    readInventory(cluster, plan.namespace, OUTCOME_KINDS),
  ]);
  const isOpen = progress.state === 'open' || progress.state === 'abandoned';
  const pending = isOpen
    ? stepViews(runPlan)
        .slice(1)
        .map(({ key }) => key)
    : [];
  const steps = stepViews({
    ...runPlan,
    fresh: runPlan.direction === 'forward',
    pending: runPlan.steps,
  }).map(({ key, action, description, downtime }, index) => ({
    number: index + 1,
    action,
    description,
    downtime,
    done: !pending.includes(key),
  }));
  const { runs, evidence } = progress;
  const summary =
    storage.operations.find(({ name }) => name === journal.ref.name) ?? summarizeOperation(journal.configMap);
  const detail: OperationDetail = {
    // Use the operation's own volumes, which were read by name, since the user may be unable to list volumes.
    ...withoutLostWayBack(summary, plan, (name) =>
      state.volumes.some(({ volume, phase }) => volume === `pv/${name}` && phase === 'gone'),
    ),
    findings: idleData(storage)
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

/** A rollback needs the finished operation's record, so removing records asks first, like any other write. */
export async function prune(
  session: Session,
  words: string[],
  allNamespaces: boolean,
  options: WriteOptions,
): Promise<number> {
  const { cluster, terminal } = session;
  const journals =
    words.length > 0
      ? [(await findOperation(session, words)).configMap]
      : await listJournals(cluster, allNamespaces ? undefined : cluster.namespace);
  const finished = journals.filter((journal) => hasEnded(summarizeOperation(journal)));
  const operations = finished.map(summarizeOperation);
  if (finished.length > 0) {
    terminal.say(
      `Finished records in context ${cluster.context}. Without its record, an operation cannot be rolled back.`,
    );
    terminal.err.print(operationsView(terminal.err, operations, true));
  }
  await reviewRemovals(session, finished, options);
  if (finished.length > 0 && !options.dryRun) {
    await confirm(session, `Remove ${count(finished.length, 'record')}?`, options);
    for (const journal of finished) await deleteJournalOrFail(cluster, journal);
  }
  const outcome = `${options.dryRun ? 'Would remove' : 'Removed'} ${count(finished.length, 'record')}.`;
  await terminal.result({ status: options.dryRun ? 'planned' : 'completed', operations }, () => [
    finished.length > 0 ? outcome : 'Nothing to do.',
  ]);
  return EXIT.done;
}
