import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Progress } from '../../../../src/cli/views/progress.ts';
import { Screen } from '../../../../src/cli/views/screen.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const doing = (text, transient?) => ({ type: 'doing', text, transient });

test.for([
  ['a quick step', [], ['[1/1] done']],
  ['a slow step', [2000], ['[1/1] done after 2s']],
  ['a wait', [doing('pod/a holds it'), 2000], ['[1/1] waiting: pod/a holds it', '[1/1] done after 2s']],
  ['a copy', [doing('copying 1Ki', false), 2000], ['[1/1] copying 1Ki', '[1/1] done after 2s']],
  [
    'a wait that a copy has ended',
    [doing('pod/a starts'), doing('copying', true), 2000],
    ['[1/1] done after 2s'],
  ],
])('the log of %s', ([, happenings, lines]) => {
  let log = '';
  const progress = new Progress(new Screen({ write: (text) => (log += text) }), false);
  const show = progress.follow('move', 'pvc/data', [{ key: 'copy', description: 'Copy' }]);
  for (const one of [{ type: 'began' }, ...happenings, { type: 'ended' }]) {
    if (typeof one === 'number') vi.advanceTimersByTime(one);
    else show({ ...one, step: 'copy' });
  }
  expect(log.trimEnd().split('\n')).toEqual(['[1/1] Copy ...', ...lines]);
});

test.for([
  ['quick steps', [2000, { type: 'ended' }], []],
  [
    'a slow step',
    [doing('pod/a holds it'), 90_000, { type: 'ended' }],
    ['sts/db: [2/2] Stop: waiting: pod/a holds it'],
  ],
  ['a step that fails', [], ['sts/db: [2/2] Stop: stopped']],
])("a batch's log of %s", ([, happenings, lines]) => {
  let log = '';
  const progress = new Progress(new Screen({ write: (text) => (log += text) }), true);
  const show = progress.follow('move', 'sts/db', [
    { key: 'open', description: 'Open' },
    { key: 0, description: 'Stop', downtime: true },
  ]);
  for (const type of ['began', 'ended']) show({ type, step: 'open' });
  for (const one of [{ type: 'began' }, ...happenings]) {
    if (typeof one === 'number') vi.advanceTimersByTime(one);
    else show({ ...one, step: 0 });
  }
  progress.settle('move');
  expect(log.trimEnd().split('\n')).toEqual(['sts/db: started', 'sts/db: downtime starts', ...lines]);
});
