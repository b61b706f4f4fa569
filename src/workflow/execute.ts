import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import type { Session } from '../cli/base.ts';
import type { WriteOptions } from '../cli/flags.ts';
import { findingsView } from '../cli/views/findings-view.ts';
import { noticeOf, Progress } from '../cli/views/progress.ts';
import { Fenced } from '../engine/journal/lock.ts';
import { parseJournal } from '../engine/journal/read.ts';
import { journalCommand } from '../engine/plan/advice.ts';
import { objectsWritten } from '../engine/plan/objects.ts';
import { isBefore, type PublicPlan, type Direction } from '../engine/plan/plan.ts';
import type { RunEvent } from '../engine/run-plan.ts';
import type { RunOptions } from '../engine/runner.ts';
import { kindName, ref } from '../kube/objects/kinds.ts';
import { EXIT, Failure, Interrupted, RollbackRequired, WindowEnded } from '../lib/errors.ts';
import { error, errorsAmong, hasErrors, type Finding } from '../lib/findings.ts';
import type { PreparedOperation } from '../planning/prepared-operation.ts';
import { prepareRecovery } from '../recovery/prepare.ts';
import { isPlaceholder } from '../storage/placeholders.ts';
import { isExclusive } from '../storage/stamp.ts';
import { traitsOf } from '../storage/traits.ts';
import { interruptibly } from './interruption.ts';
import { liveState } from './live-state.ts';
import { operationOf } from './operation.ts';
import { describeState } from './report-view.ts';
import { describeError, reportOfPlan, reportOfRun, type Report } from './report.ts';
import { beyondConfirmed } from './unconfirmed.ts';

/** How long a failed run keeps trying to read the state of the application. */
const STATE_READ_MS = 3000;

const NOT_ROLLED_BACK = 'It is not rolled back, since the application may have written to a new volume.';

class Execution {
  private halted = false;
  private isWindowReported = false;
  private spansNamespaces = false;

  constructor(
    private readonly session: Session,
    private readonly options: WriteOptions,
    private readonly progress: Progress,
    private readonly signal: AbortSignal,
  ) {}

  /** Operations that share a volume or a workload, or create the same object, run one after another. */
  all(operations: PreparedOperation[]): Promise<Report[]> {
    this.spansNamespaces = new Set(operations.map(({ runPlan }) => runPlan.plan.namespace)).size > 1;
    const limit = pLimit(this.options.parallel ?? 1);
    const lastUser = new Map<string, Promise<unknown>>();
    return Promise.all(
      operations.map((operation) => {
        const { pending } = operation.runPlan;
        const created = objectsWritten(pending.filter(({ action }) => action === 'create'));
        const keys = [...objectsWritten(pending).filter(isExclusive), ...created]
          .filter((object) => !isPlaceholder(object.name))
          .map((object) => `${object.namespace} ${kindName(object)}`);
        const turn = Promise.all(keys.flatMap((key) => lastUser.get(key) ?? [])).then(() =>
          limit(() => this.runOne(operation)),
        );
        for (const key of keys) lastUser.set(key, turn);
        return turn;
      }),
    );
  }

  private async runOne(shown: PreparedOperation): Promise<Report> {
    const first = reportOfPlan(shown);
    if (first.status !== 'planned') return first;
    const heldBack = this.heldBack(first);
    if (heldBack) return heldBack;
    const operation = await this.planAgain(shown);
    const planned = reportOfPlan(operation);
    if (planned.status === 'unchanged') return planned;
    if (planned.status === 'refused') {
      this.halted ||= !this.options.keepGoing;
      this.progress.settle('', { ok: false, text: `${this.labelOf(planned)}: refused` });
      return planned;
    }
    const asked = { until: this.options.until, savedPlan: this.session.applying?.plan.id };
    const report = this.heldBack(planned) ?? (await this.attempt(operation, planned, asked));
    if (report.error && report.status !== 'postponed' && !this.options.keepGoing) this.halted = true;
    return report.rollsBack ? this.rollBack(report) : report;
  }

  private labelOf({ subject, namespace }: Report): string {
    return this.spansNamespaces ? `${subject} in ${namespace}` : subject;
  }

  /**
   * The report for an operation that must not start: after Ctrl-C, after another has failed, or after `--until`. A
   * resumed operation does continue after `--until`, as far as it can without stopping a workload.
   */
  private heldBack(planned: Report): Report | undefined {
    const { until = Infinity } = this.options;
    if (this.signal.aborted) return { ...planned, status: 'not-started', exitCode: EXIT.interrupted };
    if (this.halted) return { ...planned, status: 'not-started', exitCode: EXIT.done };
    if (planned.isResumed || Date.now() < until) return undefined;
    const error = describeError(new WindowEnded(until));
    if (!this.isWindowReported) this.progress.aside(() => this.session.terminal.failure(error));
    this.isWindowReported = true;
    return { ...planned, status: 'postponed', error, exitCode: EXIT.failed };
  }

  /** Shows the errors and warnings that the plan did not have when it was confirmed. */
  private async planAgain(shown: PreparedOperation): Promise<PreparedOperation> {
    if (!shown.again) return shown;
    const subject = kindName(shown.runPlan.plan.subject);
    const latest = await shown.again().catch((thrown: unknown) => {
      const { message, next } = describeError(thrown);
      return { ...shown, findings: [error('cannot-plan', subject, message, next)] };
    });
    const grown = hasErrors(latest.findings) ? [] : beyondConfirmed(shown, latest);
    const operation = { ...latest, findings: [...grown, ...latest.findings] };
    const isNew = ({ id, object, severity }: Finding): boolean =>
      severity !== 'info' &&
      !shown.findings.some((old) => old.id === id && old.object === object && old.severity === severity);
    const { err } = this.session.terminal;
    this.progress.aside(() => err.print(findingsView(err, operation.findings.filter(isNew))));
    return operation;
  }

  private async attempt(
    { run, runPlan }: PreparedOperation,
    planned: Report,
    { until, savedPlan }: Pick<RunOptions, 'until' | 'savedPlan'> = {},
  ): Promise<Report> {
    const { timeoutMs, confirmedStopped, labels, maxDowntimeMs } = this.options;
    const name = `${planned.namespace}/${planned.subject}`;
    const show = this.progress.follow(name, this.labelOf(planned), planned.steps);
    const notices: Finding[] = [];
    const onEvent = (event: RunEvent): void => {
      if (event.type === 'notice') notices.push(noticeOf(event));
      show(event);
    };
    const ask = (question: string): Promise<boolean> => this.ask(question);
    let report = planned;
    let { plan } = runPlan;
    try {
      const result = await run?.({
        timeoutMs,
        confirmedStopped,
        labels,
        until,
        maxDowntimeMs,
        savedPlan,
        signal: this.signalFor(runPlan.direction),
        onEvent,
        ask,
      });
      if (result) {
        report = { ...reportOfRun(planned, result), notices };
        plan = result.plan;
      }
      if (result?.error instanceof Fenced) report.next = [journalCommand('status', result.ref)];
      // If the application may have served on its new volume, a rollback would lose writes, so only the user may ask
      // for one.
      else if (result?.error) report.canRollBack = runPlan.direction === 'forward' && !result.progress.served;
      const isRequired =
        result?.error instanceof RollbackRequired && isBefore(result.progress.reached ?? 'prepare', 'start');
      const isCalledFor =
        isRequired || this.options.rollbackOnFailure || traitsOf(plan.request).rollsBackOnFailure;
      const hasFailed = report.status === 'failed' && !this.signal.aborted;
      // What is left after the last pass needs no stream, and a rollback would delete what the stream has brought.
      const cannotResume = this.options.cannotResume === true && result?.progress.reached !== 'cleanup';
      report.rollsBack = report.canRollBack && (cannotResume || (hasFailed && isCalledFor));
      if (
        report.status === 'failed' &&
        isCalledFor &&
        runPlan.direction === 'forward' &&
        result?.progress.served
      )
        report.next = [NOT_ROLLED_BACK, ...report.next];
    } catch (error) {
      // The journal was not opened, so nothing else was written either.
      const exitCode = error instanceof Failure ? error.exitCode : EXIT.failed;
      const failure = exitCode === EXIT.refused ? 'refused' : 'failed';
      const status = error instanceof Interrupted ? 'interrupted' : failure;
      const next = ['This run has changed at most the journal. It is safe to run again.'];
      report = { ...planned, status, exitCode, error: describeError(error), next };
    }
    this.progress.settle(name, { ok: !report.error, text: `${this.labelOf(planned)}: ${report.status}` });
    if (report.error || report.status === 'abandoned') report.state = await this.readState(report, plan);
    if (report.error) this.explain(report);
    return report;
  }

  /** Ctrl-C also ends a pipe's reader, and either may be noticed first. So only a second Ctrl-C ends that rollback. */
  private signalFor(direction: Direction): AbortSignal {
    if (direction !== 'rollback' || !this.options.cannotResume) return this.signal;
    const { signal } = new AbortController();
    setMaxListeners(0, signal);
    return signal;
  }

  private async ask(question: string): Promise<boolean> {
    if (this.options.yes) return true;
    const { askYesOrNo } = await import('../cli/views/prompts.ts');
    return this.progress.suspended(() => askYesOrNo(question, ''));
  }

  /** Best effort: an error here must not end a batch while other operations are in their downtime. */
  private async readState({ journal }: Report, plan: PublicPlan): Promise<Report['state']> {
    const brief = this.session.cluster.with({ signal: AbortSignal.timeout(STATE_READ_MS) });
    return journal ? liveState(brief, plan).catch(() => undefined) : undefined;
  }

  private explain(report: Report): void {
    const { terminal } = this.session;
    const unread = report.journal ? ['The state of the application could not be read.'] : [];
    const state = report.state ? describeState(report.state) : unread;
    const advice = this.options.isPartOfMore ? [] : report.next;
    const next = report.rollsBack ? ['Rolling back.'] : advice;
    this.progress.aside(() => {
      terminal.failure(report.error ?? describeError(undefined));
      terminal.err.print(terminal.err.advice([...state, ...next]));
    });
  }

  /** The result stays a failure, whether or not the rollback succeeds. */
  async rollBack(failed: Report): Promise<Report> {
    const { session, options } = this;
    try {
      const configMap = await session.cluster.get(ref('ConfigMap', failed.journal ?? '', failed.namespace));
      if (!configMap) throw new Failure('The journal is gone.');
      const journal = parseJournal(configMap);
      const operation = await prepareRecovery(session, operationOf(journal), journal, 'rollback', options);
      const errors = errorsAmong(operation.findings);
      if (errors.length > 0)
        throw new Failure(
          errors.map(({ object, message }) => `${object}: ${message}`).join(' '),
          errors.flatMap(({ fix }) => fix),
        );
      const rolledBack = await this.attempt(operation, reportOfPlan(operation));
      return {
        ...rolledBack,
        steps: failed.steps,
        findings: failed.findings,
        error: rolledBack.error ?? failed.error,
        exitCode: rolledBack.exitCode || failed.exitCode,
      };
    } catch (error) {
      const { message, next } = describeError(error);
      const failure = {
        message: `The rollback could not begin. ${message}`,
        next: [...next, ...failed.next],
      };
      this.progress.aside(() => session.terminal.failure(failure));
      return {
        ...failed,
        error: { message: failed.error?.message ?? message, next: [...(failed.error?.next ?? []), ...next] },
      };
    }
  }
}

/** Runs the operations. If a single operation fails on a terminal, offers to roll it back. */
export async function execute(
  session: Session,
  operations: PreparedOperation[],
  options: WriteOptions,
): Promise<Report[]> {
  const withProgress = <T>(work: (execution: Execution) => Promise<T>): Promise<T> => {
    const progress = new Progress(
      session.terminal.err,
      operations.length > 1 || options.isPartOfMore === true,
      session.terminal.verbose,
    );
    return interruptibly((signal) => work(new Execution(session, options, progress, signal))).finally(() =>
      progress.stop(),
    );
  };
  const reports = await withProgress((execution) => execution.all(operations));
  const only = reports.length === 1 && !options.isPartOfMore ? reports[0] : undefined;
  if (only?.status !== 'failed' || !only.canRollBack || options.yes || !session.terminal.canAsk)
    return reports;
  const { askYesOrNo } = await import('../cli/views/prompts.ts');
  if (!(await askYesOrNo('Roll back now?', 'Nothing was rolled back.'))) return reports;
  return [await withProgress((execution) => execution.rollBack(only))];
}
