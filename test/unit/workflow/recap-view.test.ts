import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { recapView } from '../../../src/workflow/recap-view.ts';
import { Screen } from '../../../src/cli/views/screen.ts';

const HEAD = ['', 'Move sts/db (context prod, namespace shop)', '  2 steps, with downtime.'];

function recap({ planRows = 24, warnings = 0, namespaces = ['shop'] }) {
  const findings = Array.from({ length: warnings }, (_, index) => ({
    ...{ id: 'risk', severity: 'warning', object: `pvc/${index}` },
    ...{ message: 'Risk.', fix: ['Mend it.'] },
  }));
  const steps = [{ downtime: false }, { downtime: true }];
  const report = { title: 'Move sts/db', status: 'planned', steps, findings };
  const reports = namespaces.map((namespace) => ({ ...report, namespace }));
  const screen = new Screen({ isTTY: true, columns: 80, rows: 24 });
  return recapView(screen, 'prod', reports, Array(planRows).fill('step')).map(stripVTControlCharacters);
}

test.for([
  ['a plan that fits with its question needs none', { planRows: 23 }, []],
  ['a longer one has its target and context', {}, HEAD],
  ['and its warnings', { warnings: 1 }, [...HEAD, 'warning: pvc/0: Risk.', '  Mend it.']],
])('%s', ([, options, lines]) => {
  expect(recap(options)).toEqual(lines);
});

test.for([
  [15, 19, 'What to do about them: see above.'],
  [30, 23, '11 more warnings, and what to do: see above.'],
])('%d warnings take %d rows', ([warnings, rows, last]) => {
  const lines = recap({ warnings });
  expect([lines.length, lines.at(-1)]).toEqual([rows, last]);
});

test('a batch says which namespace a warning is about', () => {
  expect(recap({ warnings: 1, namespaces: ['shop', 'bank'] })).toEqual(
    expect.arrayContaining(['  2 operations, 2 with downtime.', 'warning: pvc/0 in bank: Risk.']),
  );
});
