import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { inGroups, together } from '../../../src/engine/groups.ts';
import { Fenced } from '../../../src/engine/journal/lock.ts';
import { Failure, Interrupted, RollbackRequired } from '../../../src/lib/errors.ts';

const retain = (volume, stage = 'prepare') => ({ action: 'set-policy', stage, volume, policy: 'Retain' });
const stop = (name) => ({ action: 'stop', stage: 'prepare', workload: { kind: 'Deployment', name } });
const pause = (name) => ({ action: 'pause', stage: 'prepare', object: { kind: 'Application', name } });

test.for([
  ['one action on different objects', [retain('a'), retain('b'), retain('c')], [3]],
  ['an object that comes again', [retain('a'), retain('b'), retain('a'), retain('b')], [2, 2]],
  ['another stage', [retain('a'), retain('b', 'cleanup')], [1, 1]],
  ['another action between', [retain('a'), stop('x'), stop('y'), retain('b')], [1, 2, 1]],
  ['an action whose order matters', [pause('parent'), pause('child')], [1, 1]],
])('groups of %s', ([, steps, sizes]) => {
  expect(inGroups(steps).map(({ length }) => length)).toEqual(sizes);
  expect(inGroups(steps).flat()).toEqual(steps);
});

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** Each task takes `ms` and then throws its `error`. */
async function run(tasks, options) {
  const seen = { ended: [], most: 0 };
  let running = 0;
  const result = together(tasks, options, async ({ ms, error }, signal) => {
    seen.most = Math.max(seen.most, ++running);
    await new Promise((resolve) => setTimeout(resolve, ms));
    running--;
    seen.ended.push(signal.aborted ? `${ms} aborted` : `${ms}`);
    if (error) throw error;
  }).then(
    () => structuredClone(seen),
    (error) => ({ ...structuredClone(seen), error }),
  );
  await vi.runAllTimersAsync();
  return result;
}

test.each([
  [undefined, 1],
  [3, 3],
  [Infinity, 5],
])('with a limit of %s, %i run at once', async (atOnce, most) => {
  const tasks = [1, 2, 3, 4, 5].map((ms) => ({ ms }));
  expect(await run(tasks, { atOnce })).toEqual({ most, ended: ['1', '2', '3', '4', '5'] });
});

test.each([
  ['aborts those that run, awaits them, and begins no more', false, ['1', '5 aborted']],
  ['leaves alone those that outlast failures', true, ['1', '5', '9']],
])('a failure %s', async (_, outlastsFailures, ended) => {
  const error = new Failure('first');
  const tasks = [{ ms: 1, error }, { ms: 5 }, { ms: 9 }];
  expect(await run(tasks, { atOnce: 2, outlastsFailures })).toEqual({ most: 2, ended, error });
});

test.for([
  ['the first of equals', [new Failure('a'), new Error('b')], 0],
  ['a dead end after a failure', [new Failure('a'), new RollbackRequired('b')], 1],
  ['an interruption after a dead end', [new RollbackRequired('a'), new Interrupted('b')], 1],
  ['a lost journal after any other', [new Interrupted('a'), new RollbackRequired('b'), new Fenced()], 2],
  ['even what is no Error', ['text'], 0],
])('what is thrown is %s', async ([, errors, index]) => {
  const tasks = errors.map((error, ms) => ({ ms, error }));
  expect((await run(tasks, { atOnce: Infinity })).error).toBe(errors[index]);
});
