import { test as base } from 'vitest';
import { cluster } from './cluster.ts';
import { createIdentity } from './identities.ts';
import { Sandbox } from './sandbox.ts';
import { TestLab } from './test-lab.ts';

export { describe, expect } from 'vitest';
export { POD } from '../../lab/annotations.ts';

/** Gives `work` a lab of its own, and checks the invariants afterwards unless it resolves to `skipped`. */
export async function withLab(
  skip: Sandbox['skip'],
  work: (lab: TestLab) => Promise<unknown>,
): Promise<void> {
  const sandbox = new Sandbox(await cluster(), skip);
  try {
    const [user] = await Promise.all([createIdentity(sandbox), sandbox.createNamespace(sandbox.namespace)]);
    const lab = new TestLab(sandbox, user);
    if ((await work(lab)) !== 'skipped') await lab.verify();
  } finally {
    await sandbox.close();
  }
}

/** vitest's `test`, with a `lab` of its own for each test, and the invariants checked after it. */
export const test = base.extend<{ lab: TestLab }>({
  lab: ({ skip, task }, use) =>
    withLab(skip, async (lab) => {
      await use(lab);
      // A test that was skipped part-way has not said all that it meant to do.
      return task.result?.state === 'skip' ? 'skipped' : undefined;
    }),
});
