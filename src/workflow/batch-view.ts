import type { Session } from '../cli/base.ts';
import { findingsView } from '../cli/views/findings-view.ts';
import type { Screen } from '../cli/views/screen.ts';
import { count } from '../cli/views/text.ts';
import { workloadTable } from '../cli/views/workload-table.ts';
import { NOT_ALONE, isFinishCommand } from '../engine/plan/advice.ts';
import { volumeIn } from '../engine/plan/outcome.ts';
import { formatBytes } from '../kube/objects/quantity.ts';
import { formatDuration } from '../lib/duration.ts';
import { bySeverity, errorsAmong, info, type Finding, withoutRepeats } from '../lib/findings.ts';
import { groupBy, sum } from '../lib/lists.ts';
import { type Advice, isCommand, shell } from '../lib/shell.ts';
import { cleanupOfCommand } from '../storage/cleanup-commands.ts';
import { warningsOfRun, WARNINGS_HEADING } from './report-view.ts';
import type { Report } from './report.ts';

/** How many warnings of one id are shown, so that a common one does not bury the rest. */
const WARNINGS_SHOWN = 3;

/** A log is often read in a terminal later, so its tables are no wider than the usual one. */
function tableWidth({ width }: Screen): number {
  return Number.isFinite(width) ? width : 80;
}

function dataOf(bytes: number, usedBytes: number | undefined): string {
  return usedBytes === undefined ? formatBytes(bytes) : `${formatBytes(usedBytes)} of ${formatBytes(bytes)}`;
}

function methodOf({ status, findings, overview, isResumed }: Report): string {
  if (status === 'unchanged') return 'nothing to do';
  if (status === 'planned') return `${isResumed ? 'resume: ' : ''}${overview?.method}`;
  const errors = errorsAmong(findings);
  const [first, ...more] = new Set(errors.map(({ id }) => id));
  return `refused: ${first}${more.length > 0 ? ` +${more.length}` : ''}`;
}

function findingsOf(screen: Screen, reports: Report[], where: string): string[] {
  const located = reports.flatMap(({ findings, namespace }) =>
    findings
      .filter(({ severity }) => severity !== 'info')
      .map((finding) => ({ ...finding, object: finding.object && `${finding.object} in ${namespace}` })),
  );
  const findings = bySeverity(withoutRepeats(located));
  return [...groupBy(findings, ({ severity, id }) => [`${severity} ${id}`]).values()].flatMap((group) => {
    const shown =
      group[0].severity === 'error' || group.length <= WARNINGS_SHOWN + 1
        ? group
        : group.slice(0, WARNINGS_SHOWN);
    const more = `  and ${group.length - shown.length} more of this kind${where}`;
    return [...findingsView(screen, shown), ...(shown === group ? [] : [screen.style('dim', more)])];
  });
}

function totalOf(reports: Report[]): string {
  const planned = reports.flatMap(({ status, overview }) => (status === 'planned' && overview) || []);
  const refused = reports.filter(({ status }) => status === 'refused').length;
  const claims = planned.flatMap((one) => one.claims).length;
  const bytes = sum(planned.map((one) => one.bytes));
  const work = `${count(planned.length, 'operation')} on ${count(claims, 'claim')} (${formatBytes(bytes)})`;
  return `${work}${refused > 0 ? `; ${refused} refused` : ''}. Each is planned again just before it runs; -v shows the steps.`;
}

/** The claims are named if there is room, and counted otherwise. */
function planRows(reports: Report[], width: number): string[] {
  const tableWith = (namesClaims: boolean): string[] => {
    const rows = reports.map((report) => {
      const { claims = [], bytes = 0, usedBytes } = report.overview ?? {};
      const named = claims.length === 1 ? claims.join().slice('pvc/'.length) : count(claims.length, 'claim');
      const data = claims.length > 0 ? dataOf(bytes, usedBytes) : '-';
      return [
        report.namespace,
        report.subject,
        namesClaims ? named : String(claims.length),
        data,
        methodOf(report),
      ];
    });
    return workloadTable([['NAMESPACE', 'WORKLOAD', 'CLAIMS', 'DATA', 'METHOD'], ...rows], width);
  };
  const whole = tableWith(true);
  const fits = whole.length === reports.length + 1 && whole.every((line) => line.length <= width);
  return fits ? whole : tableWith(false);
}

function retainedAhead(reports: Report[]): Finding[] {
  const claims = reports.flatMap(({ status, leftRetained = [] }) =>
    status === 'planned' ? leftRetained : [],
  );
  const message = `${count(claims.length, 'new volume')} will have the policy Retain. Such a disk outlives its claim, and is paid for until someone deletes it.`;
  const fix = 'To have the disks deleted with their claims, as now, pass --restore-reclaim-policy.';
  return claims.length > 0 ? [info('left-retained', '', message, fix)] : [];
}

function adviceForRetained(reports: Report[]): Advice[] {
  const retaining = reports.filter(
    ({ status, leftRetained }) => status === 'completed' && leftRetained?.length,
  );
  const commands = [...groupBy(retaining, ({ namespace }) => [namespace])].map(
    ([namespace, own]) =>
      shell`kubectl storage retain --undo ${own.flatMap(({ leftRetained = [] }) => leftRetained)} -n ${namespace}`,
  );
  const lead =
    'The disks in use are now Retain: they outlive their claims, and are paid for until deleted. To have them deleted with their claims again:';
  return commands.length > 0 ? [lead, ...commands] : [];
}

/** The plan of a batch, with a row for each workload. */
export function batchTable(
  { cluster, terminal, applying }: Session,
  heading: string,
): (screen: Screen, reports: Report[]) => string[] {
  return (screen, reports) => {
    if (reports.length === 0) return [];
    const findings = [
      ...(terminal.verbose ? [] : findingsOf(screen, reports, ', which -v shows')),
      // The flag cannot be added to a plan that is already saved.
      ...findingsView(
        screen,
        retainedAhead(reports).map((note) => (applying ? { ...note, fix: [] } : note)),
      ),
    ];
    return [
      ...screen
        .paragraph(`${heading} (context ${cluster.context})`)
        .map((line) => screen.style('bold', line)),
      '',
      ...planRows(reports, tableWidth(screen)),
      '',
      ...(findings.length > 0 ? [...findings, ''] : []),
      ...screen.paragraph(totalOf(reports)),
      '',
    ];
  };
}

/**
 * The next steps for parked workloads. A Helm upgrade changes every workload of the Helm release, and would destroy the
 * claim of one that is not migrated yet. So if any is left, the advice is to wait.
 */
function adviceForParked(reports: Report[]): Advice[] {
  const behind = reports.filter(({ status }) => !['parked', 'completed', 'unchanged'].includes(status));
  const parked = reports.filter(({ status }) => status === 'parked');
  if (parked.length > 0 && behind.length > 0)
    return [
      `Upgrade or push nothing yet that also changes ${behind.map(({ subject }) => subject).join(', ')}.`,
    ];
  return parked.flatMap(({ next }) => {
    const own = next.filter((line) => isCommand(line) || !line.startsWith(NOT_ALONE));
    return own.slice(0, own.findIndex(isFinishCommand) + 1);
  });
}

/** The results of a batch. */
export function batchView(screen: Screen, reports: Report[]): string[] {
  const rows = reports.map(({ namespace, subject, status, downtimeMs }) => [
    namespace,
    subject,
    status,
    downtimeMs === undefined ? '-' : formatDuration(downtimeMs),
  ]);
  const isUnfinished = reports.some(({ status }) =>
    ['failed', 'interrupted', 'not-started', 'postponed'].includes(status),
  );
  const parked = adviceForParked(reports);
  const replaced = reports.flatMap(({ status, namespace, volumes }) =>
    volumes
      .filter(({ before, after }) => status === 'completed' && before.volume !== after.volume)
      .map(({ before }) => ({ namespace, volume: volumeIn(before) })),
  );
  const cleanups = [...groupBy(replaced, ({ namespace }) => [namespace])].map(([namespace, own]) =>
    cleanupOfCommand(
      namespace,
      own.map(({ volume }) => volume),
    ),
  );
  const warnings = findingsOf(
    screen,
    reports.map((report) => ({ ...report, findings: warningsOfRun(report) })),
    '',
  );
  return [
    ...workloadTable([['NAMESPACE', 'NAME', 'RESULT', 'DOWNTIME'], ...rows], tableWidth(screen)),
    ...(warnings.length > 0 ? [WARNINGS_HEADING, ...warnings] : []),
    ...screen.advice([
      ...parked,
      ...(isUnfinished ? ['Run the same command again to pick up the rest.'] : []),
      ...(reports.some(({ status }) => status === 'refused')
        ? ['For what was refused: mend the errors above, and run the same command again.']
        : []),
      ...adviceForRetained(reports),
      ...(cleanups.length > 0
        ? ['The old volumes are retained. To delete them, after which no rollback is possible:', ...cleanups]
        : []),
      ...(reports.some(({ journal }) => journal)
        ? ['To see the command that rolls one back:', shell`kubectl storage status NAME -n NAMESPACE`]
        : []),
    ]),
  ];
}
