import { cluster } from './cluster.ts';
import { Sandbox } from './sandbox.ts';
import { TestLab } from './test-lab.ts';

/** Gives `work` a lab of its own, and checks the invariants afterwards unless it resolves to `skipped`. */
export async function withLab(
  skip: Sandbox['skip'],
  work: (lab: TestLab) => Promise<unknown>,
): Promise<void> {
  const sandbox = new Sandbox(await cluster(), skip);
  try {
    const lab = await TestLab.open(sandbox);
    if ((await work(lab)) !== 'skipped') await lab.verify();
  } finally {
    await sandbox.close();
  }
}
