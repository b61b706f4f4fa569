import fc from 'fast-check';
import { describe, test } from '../../harness/index.ts';
import { CANNOT_COPY } from '../../support/moving.ts';
import { ACTIONS, Disks } from './reuse.ts';

const SEED = Number(process.env.CLEANUP_SEED ?? 1);
const CASES = Number(process.env.CLEANUP_CASES ?? 2);

const action = fc.record({ name: fc.constantFrom(...Object.keys(ACTIONS)), pick: fc.nat(11) });
const step = fc.record({
  before: fc.array(action, { minLength: 1, maxLength: 2 }),
  during: fc.option(action, { nil: undefined, freq: 3 }),
  moment: fc.constantFrom('after the plan', 'after the last look'),
  isKilled: fc.constantFrom(false, false, true),
});
const scenarios = fc.sample(fc.tuple(step, step), { seed: SEED, numRuns: CASES, unbiased: true });

describe
  .skipIf(CANNOT_COPY)
  .concurrent(`cleanup among claims that come and go (CLEANUP_SEED=${SEED})`, () => {
    for (const [index, steps] of scenarios.entries()) {
      test(`case ${index + 1}`, { timeout: 600_000 }, async ({ lab, onTestFailed }) => {
        const disks = new Disks(lab);
        onTestFailed(() => console.error([`Case ${index + 1}:`, ...disks.story].join('\n')));
        await disks.begin();
        for (const [number, { before, ...disturbance }] of steps.entries()) {
          await disks.act({ name: 'move', pick: number });
          for (const one of before) await disks.act(one);
          await disks.cleanUp(disturbance);
        }
        await disks.cleanUp({});
      });
    }
  });
