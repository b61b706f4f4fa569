import { test as base } from 'vitest';
import { cluster } from './cluster.ts';
import { createIdentity } from './identities.ts';
import { Sandbox } from './sandbox.ts';
import { TestLab } from './test-lab.ts';

export { describe, expect } from 'vitest';
export { POD } from '../../lab/annotations.ts';

/** vitest's `test`, with a `lab` of its own for each test, and the invariants checked after it. */
export const test = base.extend<{ lab: TestLab }>({
  lab: async ({ skip, task }, use) => {
    const sandbox = new Sandbox(await cluster(), skip);
    try {
      const [user] = await Promise.all([createIdentity(sandbox), sandbox.createNamespace(sandbox.namespace)]);
      const lab = new TestLab(sandbox, user);
      await use(lab);
      // A test that was skipped part-way has not said all that it meant to do.
      if (task.result?.state !== 'skip') await lab.verify();
    } finally {
      await sandbox.close();
    }
  },
});
