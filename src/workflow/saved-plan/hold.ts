import type { Applying } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { listJournals, parseJournal, type Journal } from '../../engine/journal/read.ts';
import { summarizeOperation } from '../../engine/journal/summary.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { kindName, sameRef } from '../../kube/objects/kinds.ts';
import { Refusal } from '../../lib/errors.ts';
import { error, hasErrors } from '../../lib/findings.ts';
import { withGutter } from '../../lib/gutter.ts';
import { leftOutOf, operationsToRun, type SavedOperation, type SavedPlan } from '../../engine/plan/saved.ts';
import { sameJson } from '../../lib/json.ts';
import { groupBy } from '../../lib/lists.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { differenceOf } from './difference.ts';
import { recordOf, recordsOf } from './record.ts';
import { hideRestOfVersion1 } from './version-1.ts';

const SAVE_AGAIN = 'Save the plan again, with --out, and have that approved.';

interface Difference {
  operation: SavedOperation;
  lines: string[];
}

export function planChanged(differences: Difference[], more: string[] = []): Refusal {
  return new Refusal('The plan would now differ from the saved one. Nothing was changed.', [
    ...differences.flatMap(({ operation: { subject, namespace }, lines }) => [
      `${subject} in ${namespace}:`,
      ...lines.map(withGutter),
    ]),
    SAVE_AGAIN,
    ...more,
  ]);
}

function refusedAs(operation: PreparedOperation, lines: string[]): PreparedOperation {
  const fix = [...lines.map(withGutter), SAVE_AGAIN];
  const finding = error(
    'plan-changed',
    kindName(operation.runPlan.plan.subject),
    'Its plan differs from the saved one.',
    fix,
  );
  return { ...operation, findings: [finding, ...operation.findings] };
}

function notStarted(operation: PreparedOperation, differences: Difference[]): PreparedOperation {
  const message = `It is not started, since the plan of ${differences[0]?.operation.subject} differs from the saved one.`;
  const finding = error(
    'plan-changed',
    kindName(operation.runPlan.plan.subject),
    message,
    'To run it, pass --skip-changed.',
  );
  return { ...operation, findings: [finding] };
}

/** The journals on which some run has applied this plan, oldest first. */
async function journalsOf(cluster: Cluster, { id, operations }: SavedPlan): Promise<Journal[]> {
  const journals: Journal[] = [];
  for (const namespace of new Set(operations.map((operation) => operation.namespace))) {
    const listed = (await ignoreStatus([403], listJournals(cluster, namespace))) ?? [];
    const own = listed.filter(
      (one) => one.data?.progress?.includes(id) && summarizeOperation(one).status !== 'unreadable',
    );
    journals.push(...own.map(parseJournal));
  }
  return journals;
}

/** Whether the saved operation has been carried out, by this plan or by someone who resumed it. */
function isCarriedOut(saved: SavedOperation, { id }: SavedPlan, journals: Journal[]): boolean {
  const own = journals.findLast(
    ({ plan }) =>
      plan.namespace === saved.namespace &&
      kindName(plan.subject) === saved.subject &&
      sameJson(plan.request, saved.request),
  );
  const run = own?.progress.runs.findLast(({ savedPlan }) => savedPlan === id);
  if (!own || !run) return false;
  const { state } = own.progress;
  const wasLast = run.outcome === 'done' && run === own.progress.runs.at(-1);
  return run.action === 'run' || run.action === 'resume'
    ? wasLast || state === 'completed' || state === 'parked'
    : state !== 'open';
}

/** A new plan of an operation, beside the saved one. Either may be absent. */
interface Pair {
  operation?: PreparedOperation;
  saved?: SavedOperation;
}

function paired(operations: PreparedOperation[], plan: SavedPlan): Pair[] {
  const toRun = operationsToRun(plan);
  const unpaired = groupBy(
    plan.version === 1 ? toRun.map(hideRestOfVersion1) : toRun,
    ({ namespace, subject }) => [`${namespace} ${subject}`],
  );
  const pairs = operations.map((operation): Pair => {
    const { namespace, subject } = operation.runPlan.plan;
    return { operation, saved: unpaired.get(`${namespace} ${kindName(subject)}`)?.shift() };
  });
  return [...pairs, ...[...unpaired.values()].flat().map((saved) => ({ saved }))];
}

/** An operation that was refused at saving was not approved, so it stays out even if nothing refuses it now. */
function isLeftOut({ operation, saved }: Pair, plan: SavedPlan): boolean {
  if (!operation || saved) return false;
  const { namespace, subject } = operation.runPlan.plan;
  return leftOutOf(plan).some((one) => one.namespace === namespace && one.subject === kindName(subject));
}

/** Makes the operation compare its plan with the saved one again when it is replanned, just before it runs. */
function heldTo(
  cluster: Cluster,
  operation: PreparedOperation,
  saved: SavedOperation | undefined,
  plan: SavedPlan,
): PreparedOperation {
  const { again } = operation;
  if (!again) return operation;
  return {
    ...operation,
    async again() {
      const latest = await again();
      const record = await recordOf(cluster, latest, plan);
      const lines = record && !record.refused ? differenceOf(saved, record) : [];
      return lines.length > 0 ? refusedAs(latest, lines) : latest;
    },
  };
}

/**
 * Turns an operation that this saved plan has already carried out into one with nothing to do. If the command itself
 * finds nothing to do, its findings about the outcome are kept.
 */
function carriedOut(operation: PreparedOperation): PreparedOperation {
  if (!operation.run && !hasErrors(operation.runPlan.plan.findings)) return operation;
  const plan = { ...operation.runPlan.plan, mounts: [], notes: ['This plan has been applied.'] };
  return { ...operation, runPlan: { ...operation.runPlan, plan, pending: [] }, findings: [], run: undefined };
}

/**
 * Compares newly made plans with the saved one, and refuses all if any differs. An operation that an earlier `apply` of
 * this plan has begun is finished in any case, since its application may be down.
 */
export async function holdToPlan(
  cluster: Cluster,
  { plan, skipChanged, until, confirmedStopped }: Applying,
  operations: PreparedOperation[],
  given: WriteOptions,
): Promise<{ operations: PreparedOperation[]; leftOut: PreparedOperation[]; options: WriteOptions }> {
  const journals = await journalsOf(cluster, plan);
  const isUnderWay = ({ runPlan }: PreparedOperation): boolean =>
    !runPlan.fresh &&
    journals.some(({ ref, progress }) => progress.state === 'open' && sameRef(ref, runPlan.journal));
  const all = paired(operations, plan);
  const pairs = all.filter((pair) => !isLeftOut(pair, plan));
  const leftOut = all.filter((pair) => isLeftOut(pair, plan)).flatMap(({ operation }) => operation ?? []);
  const records = await recordsOf(
    cluster,
    pairs.map(({ operation }) => operation),
    plan,
  );
  const judged = pairs.map(({ operation, saved }, index) => {
    if (operation && isUnderWay(operation)) return { operation, lines: [], goesOn: true };
    if (saved && isCarriedOut(saved, plan, journals))
      return { operation: operation && carriedOut(operation), lines: [] };
    const record = records[index];
    return {
      operation: operation && heldTo(cluster, operation, saved, plan),
      record: saved ?? record,
      lines: differenceOf(saved, record),
    };
  });
  const options = { ...given, until, confirmedStopped };
  const differences = judged.flatMap(({ record, lines }) =>
    record && lines.length > 0 ? { operation: record, lines } : [],
  );
  if (differences.length === 0)
    return { operations: judged.flatMap(({ operation }) => operation ?? []), leftOut, options };
  if (!skipChanged && !judged.some(({ goesOn }) => goesOn))
    throw planChanged(
      differences,
      judged.length > differences.length ? ['Or pass --skip-changed to run the others.'] : [],
    );
  const held = judged.flatMap(({ operation, lines, goesOn }) => {
    if (!operation) return [];
    if (lines.length > 0) return refusedAs(operation, lines);
    return skipChanged || goesOn || !operation.run ? operation : notStarted(operation, differences);
  });
  return { operations: held, leftOut, options: { ...options, keepGoing: true } };
}
