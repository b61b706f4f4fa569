import type { Run } from '../../engine/journal/format.ts';
import type { OperationSummary } from '../../engine/journal/summary.ts';
import type { Evidence } from '../../kube/objects/release.ts';
import type { Finding } from '../../lib/findings.ts';
import type { PublicPlan } from '../../engine/plan/plan.ts';
import { formatDuration } from '../../lib/duration.ts';
import type { LiveState } from '../../workflow/live-state.ts';
import { describeState } from '../../workflow/report-view.ts';
import { findingsView } from '../../cli/views/findings-view.ts';
import { mountsView } from '../../cli/views/plan-view.ts';
import type { Screen } from '../../cli/views/screen.ts';
import { brief, oneLine, table } from '../../cli/views/text.ts';

export interface OperationDetail extends OperationSummary {
  title: string;
  findings: Finding[];
  state: LiveState;
  steps: { number: number; action: string; description: string; downtime: boolean; done: boolean }[];
  volumes: PublicPlan['mounts'];
  runs: Run[];
  evidence: Evidence[];
}

function statusOf({ status, rollingBack, awaitsFinish, wayBackGone }: OperationSummary): string {
  if (wayBackGone) return `${status} (no way back)`;
  if (awaitsFinish) return `${status} (awaits finish)`;
  return rollingBack ? `${status} (rollback)` : status;
}

export function operationsView(
  screen: Screen,
  operations: OperationSummary[],
  withNamespace: boolean,
): string[] {
  if (operations.length === 0) return [];
  const rows = operations.map((operation) => {
    const { namespace, subject, command, startedAt, name } = operation;
    const age = startedAt
      ? formatDuration(Math.round((Date.now() - Date.parse(startedAt)) / 1000) * 1000)
      : '';
    return [namespace, subject, command, statusOf(operation), age, name];
  });
  const lines = table(
    [['NAMESPACE', 'NAME', 'COMMAND', 'STATUS', 'AGE', 'JOURNAL'], ...rows].map((row) =>
      row.slice(withNamespace ? 0 : 1),
    ),
  );
  const unfinished = operations.filter(({ status }) => status === 'stopped' || status === 'unreadable');
  return [
    ...lines,
    ...unfinished.flatMap(({ subject, error, next }) => [
      '',
      ...screen.advice([`${subject} is not finished. ${error ?? ''}`, ...next]),
    ]),
  ];
}

export function operationView(screen: Screen, operation: OperationDetail, verbose: boolean): string[] {
  const { title, state, steps, volumes, runs, evidence, holder, error, downtimeMs, next } = operation;
  const { done, todo } = screen.symbols;
  const history = runs.map(({ action, user, host, startedAt, outcome, confirmedStopped }, index) => {
    const confirmed =
      confirmedStopped.length > 0 ? `, confirming ${confirmedStopped.join(', ')} stopped` : '';
    const end = outcome ?? (holder && index === runs.length - 1 ? 'running' : 'killed');
    return `  ${startedAt.replace(/\.\d+Z$/, 'Z')} ${action} by ${user} on ${host}${confirmed}: ${end}`;
  });
  return [
    screen.style('bold', oneLine(`${title}: ${statusOf(operation)}`)),
    ...mountsView(screen, volumes, verbose),
    '',
    ...steps.map((step) => {
      const mark = step.done ? screen.style('green', done) : todo.padEnd(done.length);
      return `${mark} ${String(step.number).padStart(2)}. ${oneLine(verbose ? step.description : brief(step.description))}`;
    }),
    '',
    ...screen.advice([
      ...describeState(state),
      ...(downtimeMs === undefined ? [] : [`Downtime: ${formatDuration(downtimeMs)}.`]),
      ...(holder ? [`${holder} is running it.`] : []),
      ...(error ? [`The last run stopped: ${error}`] : []),
      'Runs:',
      ...history,
      ...(verbose ? evidence : []).flatMap(({ volume, at, facts }) => [
        `Release of pv/${volume}, at ${at}:`,
        ...facts.map((fact) => `  ${fact}`),
      ]),
      ...next,
    ]),
    ...(operation.findings.length > 0 ? ['', ...findingsView(screen, operation.findings, verbose)] : []),
  ];
}
