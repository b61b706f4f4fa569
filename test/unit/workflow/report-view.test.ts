import { stripVTControlCharacters } from 'node:util';
import { expect, test } from 'vitest';
import { summaryView } from '../../../src/workflow/report-view.ts';
import { Screen } from '../../../src/cli/views/screen.ts';

const [OLD, NEW] = ['1', '2'].map((digit) => `pv/pvc-${digit.repeat(8)}-aaaa-bbbb-cccc-0123456789ab`);

function change(volume, from, to) {
  const mount = { volume, size: '10Gi', policy: 'Retain' };
  return { before: { ...mount, claim: from }, after: { ...mount, claim: to } };
}

function summaryOf(...volumes) {
  const screen = new Screen({ isTTY: true, columns: 80 });
  const lines = summaryView(screen, { title: 'Rename', status: 'done', volumes, steps: [], next: [] });
  return lines.slice(1).map((line) => stripVTControlCharacters(line).replace(screen.symbols.arrow, '>'));
}

test('--replace names both volumes whole, within 80 columns', () => {
  expect(summaryOf(change(OLD, 'pvc/wiki', 'pvc/pages-wiki-0'), change(NEW, 'pvc/pages-wiki-0'))).toEqual([
    `  volume  ${OLD} (10Gi, Retain)`,
    '  claim   pvc/wiki > pvc/pages-wiki-0',
    `  volume  ${NEW} (10Gi, Retain)`,
    '  claim   pvc/pages-wiki-0 > (none)',
  ]);
});

test('several replaced volumes take a row each, before and after', () => {
  const moved = ['pvc/a', 'pvc/b'].map((claim) => ({
    before: change(OLD, claim).before,
    after: change(NEW, claim, claim).after,
  }));
  expect(summaryOf(...moved).map((line) => /pv\/\S+/.exec(line)?.[0])).toEqual([
    'pv/pvc-11111111',
    'pv/pvc-11111111',
    'pv/pvc-22222222',
    'pv/pvc-22222222',
  ]);
});

const warning = (id, message, ...fix) => ({ id, severity: 'warning', object: 'sts/db', message, fix });

test.for([
  [
    'keeps a warning, with its advice',
    { findings: [warning('cronjob-uses-claim', 'Suspended.', 'Resume it.')] },
    ['It ran with these warnings:', 'warning: sts/db: Suspended.', '  Resume it.'],
  ],
  [
    'drops advice that comes too late',
    { findings: [warning('scratch-volumes', 'Dropped.', 'Copy it first.')] },
    ['It ran with these warnings:', 'warning: sts/db: Dropped.'],
  ],
  [
    'has a warning of the run, once',
    { notices: [warning('', 'Cold.'), warning('', 'Cold.')] },
    ['It ran with these warnings:', 'warning: sts/db: Cold.'],
  ],
  ['leaves notes out', { findings: [{ ...warning('mutable-tag', 'Moves.'), severity: 'info' }] }, []],
])('the summary %s', ([, more, expected]) => {
  const report = { title: 'Move', status: 'completed', volumes: [], steps: [], next: [], findings: [] };
  expect(summaryView(new Screen({}), { ...report, ...more }).slice(1)).toEqual(expected);
});

test('a change of policy alone is a table', () => {
  expect(summaryOf(change('pv/disk', 'pvc/wiki', 'pvc/wiki'))[0]).toMatch(
    /CLAIM +VOLUME +SIZE +BEFORE +AFTER/,
  );
});

test('a rollback shows the volume, and does not vouch for a claim that it has not changed', () => {
  const mount = { volume: OLD, size: '10Gi', policy: 'Retain', claim: 'pvc/data', workload: 'deploy/web' };
  const report = {
    title: 'Copy',
    volumes: [{ before: mount, after: mount }],
    steps: [],
    next: [],
    findings: [],
  };
  const summary = (status) => summaryView(new Screen({}), { ...report, status }).join('\n');
  expect(summary('completed')).toContain('pvc/data, kept');
  expect(summary('rolled-back')).toContain(`${OLD} (10Gi, Retain)`);
  expect(summary('rolled-back')).not.toContain('pvc/data');
});
