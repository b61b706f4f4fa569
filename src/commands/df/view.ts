import { formatBytes } from '../../kube/objects/quantity.ts';
import type { Screen } from '../../cli/views/screen.ts';
import { fittedTable, NONE } from '../../cli/views/text.ts';
import type { DfRow } from './report.ts';

const UNKNOWN = '<unknown>';

export function dfView(screen: Screen, rows: DfRow[], withNamespace: boolean): string[] {
  if (rows.length === 0) return [];
  const bytes = (amount: number | undefined): string => (amount === undefined ? '-' : formatBytes(amount));
  const percent = (share: number | undefined): string => (share === undefined ? '-' : `${share}%`);
  const cells = rows.map((row) => [
    row.namespace,
    row.claim,
    row.size,
    row.unknown ? UNKNOWN : `${bytes(row.usedBytes)}${row.sharedFileSystem ? '*' : ''}`,
    bytes(row.availableBytes),
    percent(row.usedPercent),
    String(row.inodesUsed ?? '-'),
    percent(row.inodesPercent),
    row.workloads[0] ?? NONE,
  ]);
  const titles = ['NAMESPACE', 'CLAIM', 'SIZE', 'USED', 'AVAIL', 'USE%', 'IUSED', 'IUSE%', 'WORKLOAD'];
  const shown = [titles, ...cells].map((row) => row.slice(withNamespace ? 0 : 1));
  return fittedTable(shown, screen.width, ['WORKLOAD', 'IUSED', 'AVAIL']).lines;
}
