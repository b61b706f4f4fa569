import { describe, expect, test } from 'vitest';
import { hasSwapWork, pendingAmong, resumePoint, stepsFrom } from '../../../src/engine/resume.ts';
import { directionOf, stepsOf } from '../../../src/engine/run-plan.ts';
import { brief, RENAME, underway } from './underway.ts';

function rename(state, change = (world) => world) {
  const world = underway('rename');
  RENAME[state](world);
  change(world);
  // A resume plans this edit anew.
  world.plan.steps = world.plan.steps.filter(({ action }) => action !== 'edit');
  return world;
}

test.each([
  [{}, 'forward'],
  [{ reached: 'cleanup' }, 'forward'],
  [{ reached: 'finish' }, 'finish'],
  [{ reached: 'finish', undoReached: 'prepare' }, 'rollback'],
])('an operation with %j is going %s', (progress, direction) => {
  expect(directionOf(progress)).toBe(direction);
});

test.each([
  ['prepare', ['always', 'early']],
  ['stop', ['always', 'early', 'middle']],
  ['swap', ['always', 'late']],
])('a rollback from %s undoes only what may have been done', (reached, expected) => {
  const undo = [
    { name: 'always' },
    { name: 'early', before: 'swap' },
    { name: 'middle', since: 'stop', before: 'swap' },
    { name: 'late', since: 'swap' },
  ];
  expect(stepsOf({ undo }, 'rollback', reached).map(({ name }) => name)).toEqual(expected);
});

describe('resumePoint', () => {
  const deleted = (world) => world.remove(world.deployment);
  const replaced = (world) => (world.deployment.metadata.uid = 'other');

  test.for([
    [undefined, 'untouched', 'prepare'],
    ['prepare', 'prepared', 'prepare'],
    ['stop', 'stopped', 'prepare'],
    ['swap', 'stopped', 'swap'],
    ['swap', 'started', 'swap'],
    ['start', 'swapped', 'swap'],
    ['start', 'started', 'start'],
    ['start', 'started', 'swap', replaced],
    ['cleanup', 'started', 'cleanup'],
    ['cleanup', 'swapped', 'cleanup'],
    ['cleanup', 'started', 'swap', deleted],
    ['finish', 'finished', 'finish'],
  ])('a rename that entered %s and is %s picks up at %s (%#)', async ([entered, state, expected, change]) => {
    const { plan, view } = rename(state, change);
    expect(await resumePoint(plan.steps, entered, view())).toBe(expected);
  });

  test.each(['start', 'cleanup'])('a swap that someone has undone takes it back from %s', async (entered) => {
    const intact = rename('started');
    const { plan, view } = rename('started', (world) => world.bind(world.claim));
    expect(await hasSwapWork(plan.steps, intact.view())).toBe(false);
    expect(await hasSwapWork(plan.steps, view())).toBe(true);
    expect(await resumePoint(plan.steps, entered, view(), true)).toBe('swap');
  });

  test.each([
    [0, 'prepare'],
    [1, 'start'],
  ])('a migration has no swap: with %i replicas started, it picks up at %s', async (replicas, expected) => {
    const { plan, view, prepare, made } = underway('migrate');
    prepare();
    made['sts-app'].spec.replicas = replicas;
    expect(await resumePoint(plan.steps, 'start', view())).toBe(expected);
  });
});

describe('stepsFrom', () => {
  const pause = { action: 'pause', stage: 'prepare', object: { kind: 'Application', name: 'shop' } };
  const steps = [pause, ...underway('move').plan.steps];

  test('a resume at swap repeats the pause, Retain, the stop and the proof of release, and no earlier copy', () => {
    expect(stepsFrom(steps, 'swap').map(brief)).toEqual([
      'prepare: pause shop',
      'prepare: set-policy disk',
      'prepare: set-policy NEW-VOLUME-1',
      'stop: stop app',
      'stop: await-release',
      ...steps.slice(steps.findIndex(({ stage }) => stage === 'swap')).map(brief),
    ]);
  });

  test('a policy that can destroy a disk is never repeated', () => {
    expect(stepsFrom([{ action: 'set-policy', stage: 'prepare', policy: 'Delete' }], 'swap')).toEqual([]);
  });

  test.each([
    ['prepare', steps.map(brief)],
    [
      'start',
      ['start: start app', expect.stringMatching(/^cleanup: delete home-new-/), 'cleanup: retire disk'],
    ],
    ['cleanup', [expect.stringMatching(/^cleanup: delete home-new-/), 'cleanup: retire disk']],
  ])('a resume at %s repeats nothing before it', (from, expected) => {
    expect(stepsFrom(steps, from).map(brief)).toEqual(expected);
  });
});

describe('pendingAmong', () => {
  const STOP = ['stop: stop app', 'stop: await-release'];
  const SWAP = ['swap: rebind disk'];
  const END = ['start: start app', 'cleanup: delete home'];
  const unretained = ({ volume }) => (volume.spec.persistentVolumeReclaimPolicy = 'Delete');

  test.for([
    ['untouched', 'prepare', ['prepare: set-policy disk', 'prepare: create wiki', ...STOP, ...SWAP, ...END]],
    ['prepared', 'prepare', [...STOP, ...SWAP, ...END]],
    ['stopped', 'swap', ['stop: await-release', ...SWAP, ...END]],
    ['swapped', 'swap', ['stop: await-release', ...END]],
    ['swapped', 'swap', ['prepare: set-policy disk', 'stop: await-release', ...END], unretained],
    // The start looks done, and has work once the stop has run.
    ['started', 'swap', [...STOP, ...END]],
    ['started', 'start', ['cleanup: delete home']],
    ['finished', 'cleanup', []],
  ])('a rename that is %s, from %s (%#)', async ([state, from, expected, change]) => {
    const { plan, view } = rename(state, change);
    expect((await pendingAmong(stepsFrom(plan.steps, from), view())).map(brief)).toEqual(expected);
  });

  test('a wait for release is no work where nothing is stopped, swapped or started', async () => {
    const { plan, view } = rename('finished');
    const steps = plan.steps.filter(({ action }) => action !== 'stop');
    expect(await pendingAmong(steps, view())).toEqual([]);
  });
});
