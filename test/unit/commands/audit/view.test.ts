import { expect, test } from 'vitest';
import { auditView } from '../../../../src/commands/audit/view.ts';
import { Screen } from '../../../../src/cli/views/screen.ts';
import { bound, claim, reportOf } from './objects.ts';

const names = ['a', 'b', 'c', 'd', 'e', 'f', 'g'];
const report = reportOf(
  names.flatMap((name) => [...bound(name), claim(`lost-${name}`, { phase: 'Lost' })]),
  { namespace: '' },
);
const view = (wide) => auditView(new Screen({}), 'prod', report, wide);
const starting = (lines, label) => lines.filter((line) => line.startsWith(label));

test('notes of one kind are folded, and errors never', () => {
  const lines = view(false);
  expect(starting(lines, 'error:')).toHaveLength(7);
  expect(starting(lines, 'note:')).toEqual([
    'note: pvc/a in shop: Nothing uses it (1Gi).',
    'note: pvc/b in shop: Nothing uses it (1Gi).',
  ]);
  expect(lines.slice(-4)).toEqual([
    '  and 5 more of this kind, which -o wide shows',
    '',
    'Idle: 7 unused claims (7Gi).',
    '14 volumes in all namespaces (context prod): 7 errors, 7 notes.',
  ]);
});

test('wide shows every finding, with its id', () => {
  expect(view(true).filter((line) => line.endsWith('[unused-claim]'))).toHaveLength(7);
});
