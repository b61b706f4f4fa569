// Finds what finished operations have left, shows it, asks, and deletes it.
import pLimit from 'p-limit';
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { findingsView } from '../../cli/views/findings-view.ts';
import { listJournals } from '../../engine/journal/read.ts';
import { hasEnded } from '../../engine/journal/summary.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { kindName, ref } from '../../kube/objects/kinds.ts';
import { EXIT } from '../../lib/errors.ts';
import { distinctBy } from '../../lib/lists.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { WRITES_AT_ONCE } from '../../steps/step.ts';
import { confirmAndRun } from '../../workflow/operate.ts';
import { prepareOperations } from '../../workflow/prepare.ts';
import { type Selection, unfinishedAmong } from '../../workflow/selection.ts';
import { keptFinding, type Kept } from './kept.ts';
import { type Leftovers, leftoversIn, type Wanted } from './leftovers.ts';
import { cleanupOperation } from './operation.ts';
import { cleanupRequest } from './request.ts';
import { readSurvey } from './survey.ts';
import { assertTargetsCanGo, goneAlready, isNamed, readTargets } from './targets.ts';
import { bytesIn, KIND_OF_ROW, leftoversView, rowsOf, totalOf, type Row } from './view.ts';

/**
 * Finds what to delete. If the same command line left a clean-up unfinished, that one continues with the list that
 * the user confirmed then.
 */
async function leftoversOf(
  cluster: Cluster,
  namespace: string | undefined,
  wanted: Wanted,
): Promise<{ leftovers: Leftovers[]; kept: Kept[] }> {
  const survey = await readSurvey(cluster, namespace);
  const { leftovers, kept } = leftoversIn(survey, wanted);
  const isOpen = survey.storage.operations.some((one) => one.command === 'cleanup' && !hasEnded(one));
  const resumed = unfinishedAmong(isOpen ? await listJournals(cluster, namespace) : [], 'cleanup').flatMap(
    ({ plan }) => {
      const { data: request } = cleanupRequest.safeParse(plan.request);
      return request && request.only === wanted.only ? { namespace: plan.namespace, request } : [];
    },
  );
  const agreed = new Set(resumed.flatMap(({ request }) => request.volumes.map(({ name }) => name)));
  return {
    leftovers: distinctBy([...resumed, ...leftovers], (one) => one.namespace),
    kept: kept.filter(({ volume }) => !agreed.has(volume)),
  };
}

async function withOutcome({ cluster }: Session, rows: Row[]): Promise<Row[]> {
  return pLimit(WRITES_AT_ONCE).map(rows, async (row) => {
    try {
      const live = await cluster.get(ref(KIND_OF_ROW[row.kind], row.name, row.namespace));
      return { ...row, deleted: !live };
    } catch {
      // After an interruption or a failure, the cluster may be out of reach.
      return row;
    }
  });
}

interface CleanupOptions {
  selection: Selection;
  olderThanMs: number;
  discardData?: boolean;
}

export async function cleanup(
  session: Session,
  { selection, olderThanMs, discardData }: CleanupOptions,
  options: WriteOptions,
): Promise<number> {
  const { cluster, terminal } = session;
  const asked = await readTargets(session, selection, discardData);
  const { targets, namespace } = asked;
  const only =
    targets && [selection.selector ?? targets.map(kindName), discardData ? 'discard' : []].flat().join(' ');
  const { leftovers, kept } = await leftoversOf(cluster, namespace, {
    olderThanMs,
    targets,
    discardData,
    only,
  });
  const rows = leftovers.flatMap(rowsOf);
  assertTargetsCanGo(asked, rows, kept);
  const notes = [...kept.map(keptFinding), ...goneAlready(asked)];
  const operations: PreparedOperation[] = [];
  for (const { namespace, request } of leftovers)
    operations.push(...(await prepareOperations(session, cleanupOperation, namespace, [request], options)));
  if (rows.length === 0 && !terminal.wantsDocument) terminal.err.print(findingsView(terminal.err, notes));
  let hasKeptNamed = false;
  const exitCode = await confirmAndRun(session, operations, options, {
    overview: (screen, reports) =>
      rows.length > 0
        ? leftoversView(screen, cluster.context, rows, [
            ...reports.flatMap(({ findings }) => findings),
            ...notes,
          ])
        : [],
    question: `Delete ${totalOf(rows)} for good?`,
    async result(reports) {
      const shown = reports.some(({ journal }) => journal) ? await withOutcome(session, rows) : rows;
      const gone = shown.filter(({ deleted }) => deleted);
      const left = shown.filter(({ deleted }) => !deleted);
      const next = reports.flatMap((report) => (report.error ? [] : report.next));
      hasKeptNamed = shown.some((row) => row.deleted === false && isNamed(asked, row));
      return {
        fields: { leftovers: shown, bytes: bytesIn(rows), kept },
        lines: [
          `Deleted ${totalOf(gone)}.${left.length > 0 ? ` Not deleted: ${totalOf(left)}.` : ''}`,
          ...next,
        ],
      };
    },
  });
  return exitCode || (hasKeptNamed ? EXIT.failed : EXIT.done);
}
