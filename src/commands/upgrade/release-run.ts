// What an upgrade and its rollback share: one plan, one question, and stages that each may be cut off.
import type { Session } from '../../cli/base.ts';
import type { WriteOptions } from '../../cli/flags.ts';
import { findingsView } from '../../cli/views/findings-view.ts';
import { headingView } from '../../cli/views/plan-view.ts';
import { Screen } from '../../cli/views/screen.ts';
import { count, brief, oneLine, table } from '../../cli/views/text.ts';
import { withAdviceOnce } from '../diff/findings.ts';
import { type ClaimRow, fatesView } from '../diff/view.ts';
import { awaitsFinish, prepareFinish } from '../finish/command.ts';
import { formatDuration } from '../../lib/duration.ts';
import { EXIT, Interrupted, Failure, Refusal } from '../../lib/errors.ts';
import { type Finding, hasErrors, bySeverity, errorsAmong } from '../../lib/findings.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import type { PreparedOperation } from '../../planning/prepared-operation.ts';
import { revisionsOf, type HelmRevision, failedRevisionAfter } from '../../storage/owners/helm-release.ts';
import { documentOf } from '../../workflow/document.ts';
import { interruptibly } from '../../workflow/interruption.ts';
import { confirm, plansView } from '../../workflow/operate.ts';
import { warningsOfRun, WARNINGS_HEADING } from '../../workflow/report-view.ts';
import { type Report, reportOfPlan, exitCodeOf, describeError } from '../../workflow/report.ts';
import { runHelm } from './helm.ts';
import { proveDisks, type Proved } from './proof.ts';
import { journalsOf, type Upgrade, type UpgradeRecord, isUnderWay } from './record.ts';

interface ReleasePlan {
  title: string;
  /** What a plain upgrade would do to each claim. */
  claims: ClaimRow[];
  findings: Finding[];
  operations: PreparedOperation[];
  /** What the run does, in order, a sentence each. */
  stages: string[];
  question: string;
}

export function titlesOf(operations: PreparedOperation[]): string[] {
  return operations
    .map(reportOfPlan)
    .filter(({ status }) => status === 'planned')
    .map(
      ({ title, steps }) =>
        `${brief(title)}${steps.some(({ downtime }) => downtime) ? ', with downtime' : ''}`,
    );
}

export class ReleaseRun {
  private readonly reports: Report[] = [];
  private proved: Proved[] = [];

  constructor(
    private readonly session: Session,
    private readonly record: UpgradeRecord,
    private readonly options: WriteOptions,
    /** What to do after any failure. */
    private readonly afterFailure: Advice[],
  ) {}

  private planView(screen: Screen, plan: ReleasePlan): string[] {
    const { cluster, terminal } = this.session;
    const reports = plan.operations.map(reportOfPlan);
    const isRefused = hasErrors([...plan.findings, ...reports.flatMap(({ findings }) => findings)]);
    const findings = findingsView(screen, withAdviceOnce(bySeverity(plan.findings)), terminal.verbose);
    const shown = isRefused ? reports.filter(({ status }) => status === 'refused') : reports;
    const stages = plan.stages.flatMap((stage, index) =>
      screen.paragraph(`${index + 1}. ${stage}`, '  ', '     '),
    );
    return [
      ...plansView(this.session, screen, shown, this.options.dryRun !== undefined),
      ...headingView(screen, plan.title, cluster.context, cluster.namespace),
      ...fatesView(screen, plan.claims, 'WITH HELM ALONE'),
      '',
      ...(findings.length > 0 ? [...findings, ''] : []),
      ...(isRefused ? [] : [...stages, '']),
    ];
  }

  private result(
    plan: ReleasePlan,
    reports: Report[],
    fields: object,
    lines: (screen: Screen) => string[] = () => [],
  ): Promise<void> {
    const { cluster, terminal } = this.session;
    const document = documentOf(cluster.context, plan.operations, reports, this.options);
    const findings = [...plan.findings, ...reports.flatMap((report) => report.findings)];
    const release = {
      release: this.record.release,
      namespace: cluster.namespace,
      claims: plan.claims,
      workloads: this.proved,
    };
    return terminal.result({ ...document, ...release, findings, ...fields }, lines);
  }

  /** Shows the plan and asks. Resolves to an exit status if the run ends here. */
  async propose(plan: ReleasePlan): Promise<number | undefined> {
    const { terminal } = this.session;
    const { dryRun } = this.options;
    const reports = plan.operations.map(reportOfPlan);
    const screen = dryRun ? terminal.out : terminal.err;
    if (!dryRun || !terminal.wantsDocument) screen.print(this.planView(screen, plan));
    const errors = [...plan.findings, ...reports.flatMap(({ findings }) => findings)].filter(
      ({ severity }) => severity === 'error',
    );
    if (errors.length === 0 && !dryRun) {
      await confirm(this.session, plan.question, this.options);
      return undefined;
    }
    await this.result(plan, reports, { status: errors.length > 0 ? 'refused' : 'planned' });
    const unchanged = this.session.cluster.hasWritten ? 'No workload was changed.' : 'Nothing was changed.';
    terminal.say(
      errors.length > 0
        ? `Refused because of ${count(errors.length, 'error')}. ${unchanged}`
        : `Dry run (${dryRun}): nothing was changed.`,
    );
    return errors.length > 0 ? EXIT.refused : EXIT.done;
  }

  /** Runs operations, and throws unless each has succeeded. */
  async operate(operations: PreparedOperation[]): Promise<void> {
    const { execute } = await import('../../workflow/execute.ts');
    const reports = await execute(this.session, operations, { ...this.options, isPartOfMore: true });
    this.reports.push(...reports);
    const status = exitCodeOf(reports);
    const failed = reports.filter(({ exitCode }) => exitCode !== EXIT.done).map(({ title }) => brief(title));
    if (status === EXIT.interrupted) throw new Interrupted('Interrupted.');
    if (status !== EXIT.done) throw new Failure(`Not done: ${failed.join('; ')}.`);
  }

  /** Runs Helm, having recorded which revision it is about to make. */
  async helm(args: string[], input?: Buffer): Promise<void> {
    const { session, record } = this;
    const [last] = await revisionsOf(session.cluster, record.release, session.cluster.namespace);
    await record.save({ last: (last?.number ?? 0) + 1 });
    session.terminal.say(`Running helm ${args[0]}...`);
    await interruptibly((signal) =>
      runHelm(session, args, { input, signal, onStart: (pid) => record.noteHelm(pid) }),
    );
  }

  /** Removes what the migrations, or their rollbacks, have left parked for Helm. */
  async finish(upgrade: Upgrade): Promise<void> {
    const { session, options } = this;
    for (const journal of (await journalsOf(session.cluster, upgrade)).filter(awaitsFinish)) {
      const operation = await prepareFinish(session, journal, options);
      const { err } = session.terminal;
      const errors = errorsAmong(operation.findings);
      err.print(findingsView(err, errors));
      await this.operate([operation]);
    }
  }

  async prove(upgrade: Upgrade, side: 'before' | 'after'): Promise<void> {
    const { timeoutMs } = this.options;
    this.proved = await interruptibly((signal) =>
      proveDisks(this.session, upgrade.disks, side, { timeoutMs, signal }),
    );
  }

  private summaryView(screen: Screen, heading: string, next: Advice[]): string[] {
    const rows = this.proved.flatMap(({ workload, replicas, claims }) =>
      claims.map(({ claim, volume }) => [workload, `${replicas}/${replicas}`, claim, brief(volume)]),
    );
    const downtimes = this.reports.flatMap(({ subject, downtimeMs }) =>
      downtimeMs === undefined ? [] : `${subject} ${formatDuration(downtimeMs)}`,
    );
    const warnings = findingsView(screen, this.reports.flatMap(warningsOfRun));
    return [
      screen.style('bold', oneLine(heading)),
      ...(rows.length > 0
        ? table([['WORKLOAD', 'READY', 'CLAIM', 'VOLUME'], ...rows]).map((line) => `  ${line}`)
        : []),
      ...(downtimes.length > 0 ? screen.paragraph(`Downtime: ${downtimes.join(', ')}.`) : []),
      ...(warnings.length > 0 ? [WARNINGS_HEADING, ...warnings] : []),
      ...screen.advice(next),
    ];
  }

  /** Does the work while it holds the record, and prints the result. `work` resolves to what the user may do next. */
  async run(
    plan: ReleasePlan,
    upgrade: Upgrade,
    status: 'completed' | 'rolled-back',
    work: () => Promise<Advice[]>,
  ): Promise<number> {
    const { session, record, options } = this;
    // A closed terminal must not end the run between two stages.
    process.on('SIGHUP', () => undefined);
    try {
      const next = await record.holding(upgrade, options.labels, work);
      await this.result(plan, this.reports, { status, next }, (screen) =>
        this.summaryView(screen, `Done: ${plan.title}.`, next),
      );
      return EXIT.done;
    } catch (thrown) {
      const { message, next } = describeError(thrown);
      const error = { message, next: [...next, ...this.afterFailure] };
      const isInterrupted = thrown instanceof Interrupted;
      session.terminal.failure(error);
      await this.result(plan, this.reports, { status: isInterrupted ? 'interrupted' : 'failed', error });
      return isInterrupted ? EXIT.interrupted : EXIT.failed;
    }
  }
}

/**
 * A Helm that was killed leaves its revision pending, and then refuses to work. If that was a run of ours, which
 * `UpgradeRecord.open` has seen end, this closes the revision.
 */
export async function closeCutOffRevision(
  session: Session,
  record: UpgradeRecord,
  options: WriteOptions,
): Promise<HelmRevision[]> {
  const { cluster, terminal } = session;
  const { release: name, upgrade } = record;
  const { namespace } = cluster;
  const revisions = await revisionsOf(cluster, name, namespace);
  const [last] = revisions;
  if (!last?.status.startsWith('pending-')) return revisions;
  if (!isUnderWay(upgrade) || upgrade.last !== last.number)
    throw new Refusal(
      `Revision ${last.number} of Helm release ${name} is ${last.status}: another Helm is at work, or was killed.`,
      ['Let it finish. To see it:', shell`helm history ${name} -n ${namespace}`],
    );
  terminal.say(
    `Helm was cut off in revision ${last.number}, and does nothing more until that is recorded as failed.`,
  );
  if (options.dryRun)
    throw new Refusal('A dry run records nothing.', [
      'Run the command without --dry-run. It still shows its plan and asks.',
    ]);
  await confirm(session, 'Record it as failed?', options);
  await cluster.create(failedRevisionAfter(last, { name, namespace }, `Revision ${last.number} was cut off`));
  return revisionsOf(cluster, name, namespace);
}
