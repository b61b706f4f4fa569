import { test as base } from 'vitest';
import type { TestLab } from './test-lab.ts';
import { withLab } from './with-lab.ts';

export { describe, expect } from 'vitest';
export { withLab };
export { POD } from '../../lab/annotations.ts';
export { FULL_SUITE, sample } from '../../full-suite.ts';

/** vitest's `test`, with a `lab` of its own for each test, and the invariants checked after it. */
export const test = base.extend<{ lab: TestLab }>({
  lab: ({ skip, task }, use) =>
    withLab(skip, async (lab) => {
      await use(lab);
      if (task.result?.state === 'fail') process.stderr.write(lab.unfinishedOutput().join('\n'));
      // A test that was skipped part-way has not said all that it meant to do.
      return task.result?.state === 'skip' ? 'skipped' : undefined;
    }),
});
