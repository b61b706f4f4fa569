import { stepViews, type StepView } from '../cli/views/step-views.ts';
import { adviceAfterExcess } from '../engine/downtime-limit.ts';
import type { RunResult } from '../engine/engine.ts';
import { downtimeMs } from '../engine/journal/format.ts';
import { adviceToGoBack, adviceToGoOn } from '../engine/journal/summary.ts';
import { movesData, outcomeOf, type Outcome } from '../engine/plan/outcome.ts';
import { isBefore, type PublicPlan, type Mount } from '../engine/plan/plan.ts';
import { directionOf } from '../engine/run-plan.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { CannotResume, EXIT, Failure, Interrupted, Postponed, DowntimeTooLong } from '../lib/errors.ts';
import { hasErrors, type Finding } from '../lib/findings.ts';
import type { Advice } from '../lib/shell.ts';
import type { Overview } from '../planning/planner.ts';
import type { PreparedOperation } from '../planning/prepared-operation.ts';
import type { Estimate } from '../steps/copying/protocol.ts';
import type { Verification } from '../steps/step.ts';
import { traitsOf } from '../storage/traits.ts';
import { claimsLeftRetained } from './left-retained.ts';
import type { LiveState } from './live-state.ts';

type Status =
  | 'planned'
  | 'refused'
  | 'unchanged'
  | 'not-started'
  | 'left-out'
  | 'postponed'
  | 'completed'
  | 'parked'
  | 'rolled-back'
  | 'abandoned'
  | 'failed'
  | 'interrupted';

/** The result of one operation. `-o json` prints these. */
export interface Report {
  title: string;
  subject: string;
  namespace: string;
  journal?: string;
  status: Status;
  findings: Finding[];
  /** The warnings that came up while it ran. */
  notices?: Finding[];
  steps: StepView[];
  volumes: PublicPlan['mounts'];
  /** The claims whose volumes the operation leaves Retain, where they were not before. */
  leftRetained?: string[];
  overview?: Overview;
  isResumed: boolean;
  /** The planned outcome; after a run, the observed one. */
  outcome?: Outcome;
  downtimeMs?: number;
  verified?: Verification[];
  /** What each claim's first pass expected of its final pass. */
  estimates?: (Estimate & { claim: string })[];
  error?: { message: string; next: Advice[] };
  state?: LiveState;
  /** Whether the run failed in a way that a rollback can repair. */
  canRollBack?: boolean;
  /** Whether the rollback follows automatically. */
  rollsBack?: boolean;
  next: Advice[];
  exitCode: number;
}

function reversed(mounts: PublicPlan['mounts']): PublicPlan['mounts'] {
  return mounts.map(({ before, after, undone }) => ({ before: after, after: undone ?? before }));
}

/** Before the `start` stage, the application has not used its new volume. */
function mountsReached(
  { mounts }: PublicPlan,
  { reached = 'prepare' }: RunResult['progress'],
): PublicPlan['mounts'] {
  return mounts.map(({ before, after, undone }) => ({
    before,
    undone,
    after: before.volume !== after.volume && isBefore(reached, 'start') ? before : after,
  }));
}

export function reportOfPlan({ title, runPlan, findings, overview, run }: PreparedOperation): Report {
  const { plan, direction } = runPlan;
  const status = hasErrors(findings) ? 'refused' : run ? 'planned' : 'unchanged';
  return {
    title,
    subject: kindName(plan.subject),
    namespace: plan.namespace,
    status,
    findings,
    leftRetained: direction === 'forward' ? claimsLeftRetained(plan) : undefined,
    overview,
    isResumed: !runPlan.fresh,
    steps: run && status !== 'refused' ? stepViews(runPlan) : [],
    volumes: { forward: plan.mounts, rollback: reversed(plan.mounts), finish: [], abandon: [] }[direction],
    outcome:
      run && (direction === 'forward' || direction === 'rollback')
        ? outcomeOf(plan, runPlan.steps, direction === 'rollback')
        : undefined,
    next: (status === 'unchanged' && plan.mounts.length === 0) || direction === 'abandon' ? plan.notes : [],
    exitCode: status === 'refused' ? EXIT.refused : EXIT.done,
  };
}

/** An operation that a saved plan leaves out is still reported, since the advice for the others may depend on it. */
export function reportOfLeftOut(operation: PreparedOperation): Report {
  const report = reportOfPlan({ ...operation, run: undefined, findings: [] });
  const isNeeded = reportOfPlan(operation).status !== 'unchanged';
  return isNeeded ? { ...report, status: 'left-out', volumes: [], next: [] } : report;
}

export function describeError(error: unknown): { message: string; next: Advice[] } {
  if (error instanceof Failure) return { message: error.message, next: error.next };
  const message = `Unexpected: ${error instanceof Error ? error.message : String(error)}`;
  return { message, next: ['This is a bug in kubectl storage. Please report it, with the output of -v.'] };
}

function adviceAfterError(result: RunResult): Advice[] {
  const { error, ref, plan, progress } = result;
  if (error instanceof DowntimeTooLong) return adviceAfterExcess(error, ref, plan, progress.served);
  return error instanceof CannotResume ? adviceToGoBack(result) : adviceToGoOn(result);
}

export function reportOfRun(planned: Report, result: RunResult): Report {
  const { ref, plan, progress, error, outcome, verified, policies = {} } = result;
  const rollingBack = progress.undoReached !== undefined;
  const isFinish = directionOf(progress) === 'finish';
  const estimates = Object.entries(progress.estimates ?? {}).map(([name, one]) => ({
    claim: `pvc/${name}`,
    ...one,
  }));
  const report = {
    ...planned,
    journal: ref.name,
    outcome,
    verified: verified?.length ? verified : undefined,
    estimates: estimates.length > 0 && !rollingBack ? estimates : undefined,
    downtimeMs: planned.steps.some(({ downtime }) => downtime) ? downtimeMs(progress) : undefined,
  };
  if (error || progress.state === 'open') {
    const interrupted = error instanceof Interrupted;
    return {
      ...report,
      status: interrupted ? 'interrupted' : error instanceof Postponed ? 'postponed' : 'failed',
      error: describeError(error),
      next: adviceAfterError(result),
      exitCode: interrupted ? EXIT.interrupted : EXIT.failed,
    };
  }
  const { replacesSubject, isFinal } = traitsOf(plan.request);
  // A disk that the user has vouched for has no old address to go back to.
  const isVouched = plan.steps.some((step) => step.action === 'prove-disk' && step.expects !== undefined);
  const isReversible = (movesData(plan) || replacesSubject) && !isFinal && !isVouched;
  const rollback = isReversible ? adviceToGoBack(result) : [];
  if (progress.state === 'abandoned')
    return { ...report, title: plan.title, status: 'abandoned', next: planned.next };
  const next = isFinish ? [] : rollingBack ? (progress.deferred?.next ?? []) : [...plan.notes, ...rollback];
  const shown = planned.volumes.flatMap(({ before, after }) => [before, after]);
  const sized = (mount: Mount): Mount => ({
    ...mount,
    size: shown.find(({ volume }) => volume === mount.volume)?.size ?? mount.size,
  });
  const mounts = isFinish ? [] : rollingBack ? reversed(mountsReached(plan, progress)) : plan.mounts;
  return {
    ...report,
    title: plan.title,
    status: progress.state,
    volumes: mounts.map(({ before, after, ...mount }) => ({
      ...mount,
      before: sized(before),
      after: { ...sized(after), policy: policies[after.volume] ?? after.policy },
    })),
    next,
    exitCode: EXIT.done,
  };
}

export function exitCodeOf(reports: Report[]): number {
  const codes = new Set(reports.map(({ exitCode }) => exitCode));
  return [EXIT.interrupted, EXIT.failed, EXIT.refused].find((code) => codes.has(code)) ?? EXIT.done;
}
