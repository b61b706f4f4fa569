import type { Session } from '../cli/base.ts';
import type { WriteOptions } from '../cli/flags.ts';
import { planView } from '../cli/views/plan-view.ts';
import type { Screen } from '../cli/views/screen.ts';
import { count } from '../cli/views/text.ts';
import type { Request } from '../engine/plan/request.ts';
import { Declined, EXIT, UsageError } from '../lib/errors.ts';
import { distinctBy, groupBy } from '../lib/lists.ts';
import type { Advice } from '../lib/shell.ts';
import type { PlanInputs } from '../planning/planner.ts';
import type { PreparedOperation } from '../planning/prepared-operation.ts';
import { batchView } from './batch-view.ts';
import { documentOf } from './document.ts';
import type { OperationDefinition } from './operation.ts';
import { prepareOperations } from './prepare.ts';
import { recapView } from './recap-view.ts';
import { summaryView } from './report-view.ts';
import { exitCodeOf, reportOfLeftOut, reportOfPlan, type Report } from './report.ts';
import { holdToPlan } from './saved-plan/hold.ts';
import { saveOperations } from './saved-plan/save.ts';
import { errorsAmong } from '../lib/findings.ts';

export function plansView(
  { cluster, terminal }: Session,
  screen: Screen,
  reports: Report[],
  commands: boolean,
): string[] {
  const { verbose } = terminal;
  const isBrief = reports.length > 1 && !commands && !verbose;
  const isShown = ({ status, findings }: Report): boolean =>
    status !== 'unchanged' || findings.some(({ severity }) => severity !== 'info');
  // A finding that names no object is the same for the whole batch, so it is shown once.
  const general = distinctBy(
    reports.filter(isShown).flatMap(({ findings }) => findings.filter(({ object }) => object === '')),
    ({ message }) => message,
  );
  const shapeOf = ({ steps }: Report): string =>
    [...new Set(steps.map(({ action }) => action))].sort().join();
  const shapes = groupBy(reports, (report) => (report.status === 'planned' ? [shapeOf(report)] : []));
  const firstOfTheirShape = [...shapes.values()].map(([first]) => first);
  return reports.flatMap((report) => {
    if (!isShown(report)) return [];
    const findings = report.findings.filter((finding) => finding.object !== '' || general.includes(finding));
    const steps = isBrief && !firstOfTheirShape.includes(report) ? [] : report.steps;
    const lines = planView(
      screen,
      cluster.context,
      { ...report, mounts: report.volumes, findings, steps },
      { commands: commands || verbose, verbose },
    );
    return [
      ...lines,
      ...(isBrief && steps.length > 0 && shapes.get(shapeOf(report))?.[1]
        ? ['The operations that show no steps have similar ones; -v shows them.']
        : []),
      ...(lines.at(-1) === '' ? [] : ['']),
    ];
  });
}

export async function confirm(
  { terminal, askToConfirm }: Session,
  question: string,
  { yes }: Pick<WriteOptions, 'yes'>,
): Promise<void> {
  if (yes) return;
  if (!terminal.canAsk) {
    throw new UsageError('Nothing was changed: there is no terminal to ask on.', [
      'Pass --yes to go ahead, or --dry-run to see only the plan.',
    ]);
  }
  const { askYesOrNo } = await import('../cli/views/prompts.ts');
  if (!(await (askToConfirm ?? askYesOrNo)(question))) throw new Declined('Cancelled. Nothing was changed.');
}

/** How a command shows its operations, if not step by step. */
interface Presentation {
  overview?: (screen: Screen, reports: Report[]) => string[];
  question?: string;
  /** Further fields of the document, and the lines that take the place of the summary of a run. */
  result?: (reports: Report[]) => Promise<{ fields: object; lines: Advice[] }>;
}

function showPlans(
  session: Session,
  reports: Report[],
  options: WriteOptions,
  { overview }: Presentation,
  asks: boolean,
): void {
  const { terminal } = session;
  if (options.dryRun && terminal.wantsDocument) return;
  const screen = options.dryRun ? terminal.out : terminal.err;
  const withCommands = options.dryRun !== undefined && options.out === undefined;
  const lines = [
    ...(!overview || terminal.verbose ? plansView(session, screen, reports, withCommands) : []),
    ...(overview?.(screen, reports) ?? []),
  ];
  if (!asks) return screen.print(lines);
  const plan = lines.slice(0, -1);
  screen.print([...plan, ...recapView(screen, session.cluster.context, reports, plan)]);
}

function having(reports: Report[], status: Report['status']): number {
  return reports.filter((report) => report.status === status).length;
}

/** Shows the plans, asks for confirmation, runs the operations and prints the result. Resolves to the exit status. */
export async function confirmAndRun(
  session: Session,
  prepared: PreparedOperation[],
  given: WriteOptions,
  presentation: Presentation = {},
): Promise<number> {
  const { terminal, cluster, applying } = session;
  const { operations, leftOut, options } = applying
    ? await holdToPlan(cluster, applying, prepared, given)
    : { operations: prepared, leftOut: [], options: given };
  let reports = operations.map(reportOfPlan);
  const planned = having(reports, 'planned');
  const isRefused = having(reports, 'refused') > 0 && !(options.keepGoing && planned > 0);
  const runs = planned > 0 && !isRefused && !options.dryRun;
  const isDryRun = options.dryRun !== undefined;
  showPlans(session, reports, options, presentation, runs && !options.yes);
  const saved = options.out && !isRefused && (await saveOperations(session, options.out, operations));
  if (runs) {
    await confirm(
      session,
      presentation.question ??
        (planned > 1 ? `Run these ${planned} operations?` : (operations[0]?.question ?? 'Go ahead?')),
      options,
    );
    const { execute } = await import('./execute.ts');
    reports = await execute(session, operations, options);
  }
  reports.push(...leftOut.map(reportOfLeftOut));
  const own = await presentation.result?.(reports);
  await terminal.result(
    { ...documentOf(cluster.context, operations, reports, options), ...own?.fields },
    (out) => {
      if (isRefused || (isDryRun && planned > 0)) return [];
      if (own && runs) return out.advice(own.lines);
      if (leftOut.length > 0 && !runs) return ['Nothing to do.', ...batchView(out, reports)];
      if (reports.length > 1) return batchView(out, reports);
      return reports[0] ? summaryView(out, reports[0]) : ['Nothing to do.'];
    },
  );
  if (isRefused) {
    const errors = errorsAmong(reports.flatMap(({ findings }) => findings));
    const others =
      planned > 0 && options.parallel !== undefined ? ' To go on with the others, pass --keep-going.' : '';
    terminal.say(`Refused because of ${count(errors.length, 'error')}. Nothing was changed.${others}`);
    return EXIT.refused;
  }
  if (saved) {
    terminal.err.print(terminal.err.advice(saved));
    // The saved plan has none of the refused operations.
    return EXIT.done;
  }
  if (isDryRun && planned > 0) terminal.say(`Dry run (${options.dryRun}): nothing was changed.`);
  return exitCodeOf(reports);
}

/** Plans, confirms and runs the requests of a writing command, in the session's namespace. */
export async function operate<R extends Request>(
  session: Session,
  definition: OperationDefinition<R>,
  requests: NoInfer<R>[],
  options: WriteOptions,
  inputs?: PlanInputs,
): Promise<number> {
  const { namespace } = session.cluster;
  const operations = await prepareOperations(session, definition, namespace, requests, options, inputs);
  return confirmAndRun(session, operations, options);
}
