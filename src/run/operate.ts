import type { Session } from '../cli/base.ts';
import type { WriteOptions } from '../cli/flags.ts';
import { Declined, EXIT, UsageError } from '../messages/errors.ts';
import type { Request } from '../plan/request.ts';
import type { PlanInputs, Planner } from '../planning/planner.ts';
import { planView } from '../ui/plan-view.ts';
import type { Screen } from '../ui/screen.ts';
import { count } from '../ui/text.ts';
import { prepareOperations } from './prepare.ts';
import type { PreparedOperation } from './prepared-operation.ts';
import { batchView, summaryView } from './report-view.ts';
import { documentOf, exitCodeOf, reportOfPlan, type Report } from './report.ts';

function plansView(
  { cluster, terminal }: Session,
  screen: Screen,
  reports: Report[],
  commands: boolean,
): string[] {
  const { verbose } = terminal;
  const isBrief = reports.length > 1 && !commands && !verbose;
  const seen = new Set<string>();
  return reports.flatMap((report, index) => {
    if (report.status === 'unchanged' && report.findings.every(({ severity }) => severity === 'info'))
      return [];
    // A finding that names no object is the same for the whole batch, so it is shown once.
    const findings = report.findings.filter(
      ({ object, message }) => object !== '' || seen.size < seen.add(message).size,
    );
    const steps =
      isBrief && reports.findIndex(({ status }) => status === 'planned') !== index ? [] : report.steps;
    const lines = planView(
      screen,
      cluster.context,
      { ...report, mounts: report.volumes, findings, steps },
      { commands: commands || verbose, verbose },
    );
    return [
      ...lines,
      ...(isBrief && steps.length > 0 ? ['The steps of the others are alike; -v shows them.'] : []),
      ...(lines.at(-1) === '' ? [] : ['']),
    ];
  });
}

export async function confirm(
  { terminal }: Session,
  question: string,
  { yes }: Pick<WriteOptions, 'yes'>,
): Promise<void> {
  if (yes) return;
  if (!terminal.canAsk) {
    throw new UsageError('Nothing was changed: there is no terminal to ask on.', [
      'Pass --yes to go ahead, or --dry-run to see only the plan.',
    ]);
  }
  const { askYesOrNo } = await import('../ui/prompts.ts');
  if (!(await askYesOrNo(question))) throw new Declined('Cancelled. Nothing was changed.');
}

/** Shows the plans, asks for confirmation, runs the operations and prints the result. Resolves to the exit status. */
export async function confirmAndRun(
  session: Session,
  operations: PreparedOperation[],
  options: WriteOptions,
): Promise<number> {
  const { terminal, cluster } = session;
  let reports = operations.map(reportOfPlan);
  const having = (status: Report['status']): number =>
    reports.filter((report) => report.status === status).length;
  const isRefused = having('refused') > 0 && !(options.keepGoing && having('planned') > 0);
  const runs = having('planned') > 0 && !isRefused && !options.dryRun;
  const screen = options.dryRun ? terminal.out : terminal.err;
  const showsPlan = !(options.dryRun && terminal.wantsDocument);
  const isDryRun = options.dryRun !== undefined;
  if (showsPlan) {
    const lines = plansView(session, screen, reports, isDryRun);
    screen.print(runs && !options.yes ? lines.slice(0, -1) : lines);
  }
  if (runs) {
    const question = having('planned') > 1 ? `Run these ${having('planned')} operations?` : 'Go ahead?';
    await confirm(session, question, options);
    const { execute } = await import('./execute.ts');
    reports = await execute(session, operations, options);
  }
  await terminal.result(documentOf(cluster.context, operations, reports, isDryRun), (out) => {
    if (isRefused || (isDryRun && having('planned') > 0)) return [];
    if (reports.length > 1) return batchView(out, reports);
    return reports[0] ? summaryView(out, reports[0]) : ['Nothing to do.'];
  });
  if (isRefused) {
    const errors = reports.flatMap(({ findings }) => findings).filter(({ severity }) => severity === 'error');
    terminal.say(`Refused because of ${count(errors.length, 'error')}. Nothing was changed.`);
    return EXIT.refused;
  }
  if (options.dryRun && having('planned') > 0)
    terminal.say(`Dry run (${options.dryRun}): nothing was changed.`);
  return exitCodeOf(reports);
}

/** Plans, confirms and runs the requests of a writing command, in the session's namespace. */
export async function operate<R extends Request>(
  session: Session,
  planner: Planner<R>,
  requests: NoInfer<R>[],
  options: WriteOptions,
  inputs?: PlanInputs,
): Promise<number> {
  const { namespace } = session.cluster;
  const operations = await prepareOperations(session, planner, namespace, requests, options, inputs);
  return confirmAndRun(session, operations, options);
}
