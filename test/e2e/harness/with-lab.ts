import { cluster } from './cluster.ts';
import { createIdentity } from './identities.ts';
import { Sandbox } from './sandbox.ts';
import { TestLab } from './test-lab.ts';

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
