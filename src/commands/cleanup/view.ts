import { findingsView } from '../../cli/views/findings-view.ts';
import type { Screen } from '../../cli/views/screen.ts';
import { brief, count, fittedTable, oneLine } from '../../cli/views/text.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { formatBytes, quantity } from '../../kube/objects/quantity.ts';
import { formatDuration } from '../../lib/duration.ts';
import type { Finding } from '../../lib/findings.ts';
import { groupBy, sum } from '../../lib/lists.ts';
import { splitJournal } from '../../storage/stamp.ts';
import { nameOperation } from '../../workflow/inventory/retired.ts';
import type { Leftovers } from './leftovers.ts';

/** One thing that is to be deleted. `-o json` prints these. */
export interface Row {
  namespace: string;
  kind: 'volume' | 'claim' | 'record';
  name: string;
  /** What deleting it frees. */
  bytes?: number;
  operation: string;
  journal: string;
  leftAt: string;
  /** After a run: whether it is gone. */
  deleted?: boolean;
}

export const KIND_OF_ROW = {
  volume: 'PersistentVolume',
  claim: 'PersistentVolumeClaim',
  record: 'ConfigMap',
} as const;

export function rowsOf({ namespace, request: { volumes, claims, records } }: Leftovers): Row[] {
  const row = (
    kind: Row['kind'],
    { name, by }: (typeof volumes | typeof claims | typeof records)[number],
  ): Row => ({
    namespace,
    kind,
    name,
    operation: nameOperation(by),
    journal: splitJournal(by.journal).name,
    leftAt: by.at,
  });
  return [
    ...volumes.map((volume) => ({
      ...row('volume', volume),
      bytes: volume.provisioned && !volume.keepsFolder ? quantity(volume.size) : undefined,
    })),
    ...claims.map((claim) => row('claim', claim)),
    ...records.map((record) => row('record', record)),
  ];
}

export function bytesIn(rows: Row[]): number {
  return sum(rows.map(({ bytes = 0 }) => bytes));
}

/** Such as "2 volumes (30Gi), 3 records". */
export function totalOf(rows: Row[]): string {
  const nouns = { volume: 'volume', claim: 'temporary claim', record: 'record' };
  const groups = groupBy(rows, ({ kind }) => [kind]);
  const parts = [...groups].map(
    ([kind, own]) =>
      `${count(own.length, nouns[kind])}${kind === 'volume' ? ` (${formatBytes(bytesIn(own))})` : ''}`,
  );
  return parts.join(', ') || 'nothing';
}

export function leftoversView(screen: Screen, context: string, rows: Row[], findings: Finding[]): string[] {
  const cells = rows.map(({ namespace, kind, name, bytes, operation, leftAt }) => [
    namespace,
    kind === 'record'
      ? `record ${name}`
      : kindName({ kind: KIND_OF_ROW[kind], name: screen.stream.isTTY ? brief(name) : name }),
    bytes === undefined ? '-' : formatBytes(bytes),
    operation,
    formatDuration(Math.round((Date.now() - Date.parse(leftAt)) / 1000) * 1000),
  ]);
  const sections = [
    [screen.style('bold', oneLine(`Clean up (context ${context})`))],
    fittedTable([['NAMESPACE', 'NAME', 'SIZE', 'LEFT BY', 'AGE'], ...cells], screen.width, ['AGE']).lines,
    findingsView(screen, findings),
    screen.paragraph(`In all: ${totalOf(rows)}. What is deleted cannot be brought back.`),
  ];
  return sections.flatMap((lines) => (lines.length > 0 ? [...lines, ''] : []));
}
