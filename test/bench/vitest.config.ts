import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';
import { textImports } from '../text-imports.ts';

/** `commands` ends by crowding the cluster, which stays busy for minutes afterwards. */
class CrowdLast extends BaseSequencer {
  override async sort(files: TestSpecification[]) {
    const crowds = ({ moduleId }: TestSpecification) => Number(moduleId.endsWith('commands.bench.ts'));
    return files.toSorted((a, b) => crowds(a) - crowds(b));
  }
}

export default defineConfig({
  plugins: [textImports],
  test: {
    include: ['test/bench/*.bench.ts'],
    globalSetup: ['test/e2e/harness/setup/plugin.ts', 'test/e2e/harness/setup/lab.ts'],
    testTimeout: 3_600_000,
    hookTimeout: 600_000,
    maxWorkers: 1,
    sequence: { sequencer: CrowdLast },
  },
});
