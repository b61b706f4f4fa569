import { formatBytes } from '../../kube/objects/quantity.ts';
import { groupBy } from '../../lib/lists.ts';
import { findingsView, tally } from '../../cli/views/findings-view.ts';
import type { Screen } from '../../cli/views/screen.ts';
import { brief, count, fittedTable, NONE } from '../../cli/views/text.ts';
import type { NamespacedFinding } from '../../workflow/inventory/inventory.ts';
import type { AuditReport, VolumeRow } from './report.ts';

/** How many findings of one id are shown, so that a common one does not bury the rest. */
const SHOWN = { error: Infinity, warning: 5, info: 2 };
const MODES: Record<string, string> = {
  ReadWriteOnce: 'RWO',
  ReadWriteOncePod: 'RWOP',
  ReadWriteMany: 'RWX',
  ReadOnlyMany: 'ROX',
};

function some(names: string[], whole: boolean): string {
  return (whole || names.length < 2 ? names.join(',') : `${names[0]} +${names.length - 1}`) || NONE;
}

function volumesView(screen: Screen, report: AuditReport, wide: boolean): string[] {
  const { volumes, namespace, unreadable } = report;
  const unknown = unreadable.includes('PersistentVolume') ? '?' : NONE;
  const columns: Record<string, false | ((row: VolumeRow) => string)> = {
    NAMESPACE: namespace === undefined && ((row) => row.namespace ?? NONE),
    WORKLOAD: (row) => some(row.workloads, wide),
    CLAIM: (row) => row.claim ?? `<${row.status}>`,
    VOLUME: ({ volume, claim, status }) =>
      volume && wide ? volume : volume && (!claim || status === 'Bound') ? brief(volume) : `<${status}>`,
    CLASS: (row) => row.class ?? NONE,
    SIZE: (row) => row.size,
    MODE: (row) => row.accessModes.map((mode) => MODES[mode] ?? mode).join(','),
    POLICY: (row) => row.policy ?? unknown,
    NODE: (row) => some(row.nodes, wide),
    STATUS: wide && ((row) => row.status),
    HOSTPATH: wide && ((row) => row.hostPath ?? NONE),
  };
  const shown = Object.entries(columns).flatMap(([title, cell]) => (cell ? [{ title, cell }] : []));
  const rows = [shown.map(({ title }) => title), ...volumes.map((row) => shown.map(({ cell }) => cell(row)))];
  const { lines, dropped } = fittedTable(rows, wide ? Infinity : screen.width, ['NODE', 'CLASS', 'VOLUME']);
  const hint = `(-o wide adds ${dropped.join(', ').toLowerCase()})`;
  return [...lines, ...(dropped.length > 0 ? [screen.style('dim', hint)] : [])];
}

function hazardsView(screen: Screen, { findings, namespace }: AuditReport, whole: boolean): string[] {
  const located = (finding: NamespacedFinding): NamespacedFinding =>
    namespace === undefined && finding.namespace && !finding.object.startsWith('namespace/')
      ? { ...finding, object: `${finding.object} in ${finding.namespace}` }
      : finding;
  return [...groupBy(findings, ({ severity, id }) => [`${severity} ${id}`]).values()].flatMap((group) => {
    const limit = whole ? Infinity : SHOWN[group[0].severity];
    const shown = group.length > limit + 1 ? group.slice(0, limit) : group;
    const more = `  and ${group.length - shown.length} more of this kind, which -o wide shows`;
    return [
      ...findingsView(screen, shown.map(located), whole),
      ...(shown === group ? [] : [screen.style('dim', more)]),
    ];
  });
}

function summaryView(screen: Screen, context: string, report: AuditReport): string[] {
  const { namespace, volumes, findings, idle } = report;
  const where = `${namespace ? `namespace ${namespace}` : 'all namespaces'} (context ${context})`;
  const isHealthy = findings.every(({ severity }) => severity === 'info');
  const verdict = isHealthy
    ? `no hazards${findings.length > 0 ? `, ${tally(findings)}` : ''}`
    : tally(findings);
  const spare = Object.entries({ 'Released volume': idle.releasedVolumes, 'unused claim': idle.unusedClaims })
    .filter(([, total]) => total.count > 0)
    .map(([noun, total]) => `${count(total.count, noun)} (${formatBytes(total.bytes)})`);
  return screen.advice([
    ...(spare.length > 0 ? [`Idle: ${spare.join(', ')}.`] : []),
    volumes.length + findings.length === 0
      ? `No volumes in ${where}.${namespace ? ' -A looks in all.' : ''}`
      : `${count(volumes.length, 'volume')} in ${where}: ${verdict}.`,
  ]);
}

export function auditView(screen: Screen, context: string, report: AuditReport, wide: boolean): string[] {
  const sections = [
    report.volumes.length > 0 ? volumesView(screen, report, wide) : [],
    hazardsView(screen, report, wide),
    summaryView(screen, context, report),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}
