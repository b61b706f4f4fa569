import { expect, test } from 'vitest';
import { workloadTable } from '../../../../src/cli/views/workload-table.ts';

const ROWS = [
  ['NAMESPACE', 'NAME', 'RESULT'],
  ['shop', 'sts/db', 'done'],
  ['shop', 'deploy/storefront', 'done'],
];

test.for([
  [
    36,
    [
      'NAMESPACE  NAME               RESULT',
      'shop       sts/db             done',
      'shop       deploy/storefront  done',
    ],
  ],
  [
    30,
    [
      '  NAME               RESULT',
      'In namespace shop:',
      '  sts/db             done',
      '  deploy/storefront  done',
    ],
  ],
  [20, ['  NAME    RESULT', 'In namespace shop:', '  sts/db  done', '  deploy/storefront', '          done']],
])('fits %i columns, and cuts no name', ([width, lines]) => {
  expect(workloadTable(ROWS, width)).toEqual(lines);
});
