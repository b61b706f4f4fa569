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
    // What holds for every one of many is said once.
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

async function run(
  session: Session,
  operations: PreparedOperation[],
  options: WriteOptions,
): Promise<Report[]> {
  const { execute, rollBackAfter } = await import('./execute.ts');
  const reports = await execute(session, operations, options);
  const [only] = reports;
  if (
    reports.length > 1 ||
    only?.status !== 'failed' ||
    !only.undoable ||
    options.yes ||
    !session.terminal.canAsk
  )
    return reports;
  const { askYesOrNo } = await import('../ui/prompts.ts');
  return (await askYesOrNo('Roll back now?', 'Things are as described above.'))
    ? [await rollBackAfter(session, operations[0]!, only, options)]
    : reports;
}

/** Shows the jobs' plans, asks, runs them and tells the result. Resolves to the exit status. */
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
  if (showsPlan)
    screen.print(
      plansView(session, screen, reports, options.dryRun !== undefined).slice(
        0,
        runs && !options.yes ? -1 : undefined,
      ),
    );
  if (runs) {
    await confirm(
      session,
      having('planned') > 1 ? `Run these ${having('planned')} operations?` : 'Go ahead?',
      options,
    );
    reports = await run(session, operations, options);
  }
  await terminal.result(
    documentOf(cluster.context, operations, reports, options.dryRun !== undefined),
    (out) => {
      const [only] = reports;
      if (isRefused || (options.dryRun && having('planned') > 0)) return [];
      return reports.length > 1
        ? batchView(out, reports)
        : only
          ? summaryView(out, only)
          : ['Nothing to do.'];
    },
  );
  if (isRefused) {
    const errors = reports.flatMap(({ findings }) => findings).filter(({ severity }) => severity === 'error');
    terminal.say(`Refused because of ${count(errors.length, 'error')}. Nothing was changed.`);
    return EXIT.refused;
  }
  if (options.dryRun && having('planned') > 0)
    terminal.say(`Dry run (${options.dryRun}): nothing was changed.`);
  return exitCodeOf(reports);
}

/** The whole of a command that writes, in the session's namespace. */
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
