import pLimit from 'p-limit';
import { liveState } from '../engine/inspect.ts';
import { parseJournal } from '../engine/journal.ts';
import { Fenced } from '../engine/lease.ts';
import { isExclusive, objectsWritten } from '../engine/route.ts';
import { DeadEnd, EXIT, Failure, Interrupted } from '../model/errors.ts';
import { hasErrors } from '../model/findings.ts';
import { spell } from '../model/kinds.ts';
import { operationCommand } from '../model/operation.ts';
import { describeState } from '../ui/outcome-view.ts';
import { Progress } from '../ui/progress.ts';
import { interruptibly } from './interruption.ts';
import type { Job, WriteOptions } from './job.ts';
import { journalJob } from './journal-job.ts';
import { describeError, reportOfPlan, reportOfRun, type Report } from './report.ts';
import type { Session } from './session.ts';

/** How long a run that has failed still tries to find out how things stand. */
const LAST_LOOK_MS = 3000;

class Execution {
  private halted = false;

  constructor(
    private readonly session: Session,
    private readonly options: WriteOptions,
    private readonly progress: Progress,
    private readonly signal: AbortSignal,
  ) {}

  /** Jobs that share a volume or a workload wait for each other. */
  all(jobs: Job[]): Promise<Report[]> {
    const limit = pLimit(this.options.parallel ?? 1);
    const lastUser = new Map<string, Promise<unknown>>();
    return Promise.all(
      jobs.map((job) => {
        const keys = objectsWritten(job.itinerary.pending)
          .filter(isExclusive)
          .map((object) => `${object.namespace} ${spell(object)}`);
        const turn = Promise.all(keys.flatMap((key) => lastUser.get(key) ?? [])).then(() =>
          limit(() => this.one(job)),
        );
        for (const key of keys) lastUser.set(key, turn);
        return turn;
      }),
    );
  }

  private async one(job: Job): Promise<Report> {
    const planned = reportOfPlan(job);
    if (planned.status !== 'planned') return planned;
    if (this.halted || this.signal.aborted)
      return {
        ...planned,
        status: 'not-started',
        exitCode: this.signal.aborted ? EXIT.interrupted : EXIT.done,
      };
    const report = await this.attempt(job, planned);
    if (report.error && !this.options.keepGoing) this.halted = true;
    return report.rollsBack ? this.rollBack(report) : report;
  }

  private async attempt({ run, itinerary }: Job, planned: Report): Promise<Report> {
    const { timeoutMs, confirmedStopped } = this.options;
    const name = `${planned.namespace}/${planned.subject}`;
    const onEvent = this.progress.follow(name, planned.subject, planned.steps);
    let report = planned;
    let { plan } = itinerary;
    try {
      const outcome = await run?.({ timeoutMs, confirmedStopped, signal: this.signal, onEvent });
      if (outcome) [report, plan] = [reportOfRun(planned, outcome), outcome.plan];
      if (outcome?.error instanceof Fenced) report.next = [operationCommand('status', itinerary.plan)];
      else if (outcome?.error) report.undoable = itinerary.direction === 'forward';
      const isCalledFor = outcome?.error instanceof DeadEnd || this.options.rollbackOnFailure;
      report.rollsBack = report.status === 'failed' && report.undoable && isCalledFor;
    } catch (error) {
      // The journal was not opened, so nothing else was written either.
      const exitCode = error instanceof Failure ? error.exitCode : EXIT.failed;
      const status =
        error instanceof Interrupted ? 'interrupted' : exitCode === EXIT.refused ? 'refused' : 'failed';
      report = {
        ...planned,
        status,
        exitCode,
        error: describeError(error),
        next: ['This run has changed nothing but, perhaps, the journal. It is safe to run again.'],
      };
    }
    this.progress.settle(name, { ok: !report.error, text: `${planned.subject}: ${report.status}` });
    if (report.error) await this.explain(report, plan);
    else if (report.volumes.some(({ after }) => after.policy !== 'Retain'))
      await this.correctPolicies(report, itinerary.plan);
    return report;
  }

  /** A volume stays Retain where another policy was not safe, and the summary must not say otherwise. */
  private async correctPolicies(report: Report, plan: Job['itinerary']['plan']): Promise<void> {
    const { volumes } = await liveState(this.session.cluster, plan);
    report.volumes = report.volumes.map(({ before, after }) => {
      const policy = volumes.find(({ volume }) => volume === after.volume)?.policy ?? after.policy;
      return { before, after: { ...after, policy } };
    });
  }

  private async explain(report: Report, plan: Job['itinerary']['plan']): Promise<void> {
    const { cluster, terminal } = this.session;
    const brief = cluster.with({ signal: AbortSignal.timeout(LAST_LOOK_MS) });
    report.state = report.journal ? await liveState(brief, plan).catch(() => undefined) : undefined;
    const state = report.state
      ? describeState(report.state)
      : report.journal
        ? ['The state of the application could not be read.']
        : [];
    const next = report.rollsBack ? ['Rolling back.'] : report.next;
    this.progress.aside(() => {
      terminal.failure(report.error ?? describeError(undefined));
      terminal.err.print(terminal.err.advice([...state, ...next]));
    });
  }

  /** The result stays a failure, whether or not the rollback succeeds. */
  async rollBack(failed: Report): Promise<Report> {
    try {
      const configMap = await this.session.cluster.get({
        kind: 'ConfigMap',
        namespace: failed.namespace,
        name: failed.journal ?? '',
      });
      if (!configMap) throw new Failure('The journal is gone.');
      const job = await journalJob(this.session, parseJournal(configMap), 'back');
      if (hasErrors(job.findings))
        throw new Failure(job.findings.map(({ object, message }) => `${object}: ${message}`).join(' '));
      const undone = await this.attempt(job, reportOfPlan(job));
      return {
        ...undone,
        steps: failed.steps,
        findings: failed.findings,
        error: undone.error ?? failed.error,
        exitCode: undone.exitCode || EXIT.failed,
      };
    } catch (error) {
      const { message, next } = describeError(error);
      this.progress.aside(() =>
        this.session.terminal.failure({
          message: `The rollback could not begin. ${message}`,
          next: [...next, ...failed.next],
        }),
      );
      return failed;
    }
  }
}

function executing<T>(
  session: Session,
  options: WriteOptions,
  many: boolean,
  work: (execution: Execution) => Promise<T>,
): Promise<T> {
  const progress = new Progress(session.terminal.err, many);
  return interruptibly((signal) => work(new Execution(session, options, progress, signal))).finally(() =>
    progress.stop(),
  );
}

export function execute(session: Session, jobs: Job[], options: WriteOptions): Promise<Report[]> {
  return executing(session, options, jobs.length > 1, (execution) => execution.all(jobs));
}

export function rollBackAfter(session: Session, failed: Report, options: WriteOptions): Promise<Report> {
  return executing(session, options, false, (execution) => execution.rollBack(failed));
}
