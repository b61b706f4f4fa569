import { defineConfig } from 'vitest/config';
import { textImports } from './test/text-imports.ts';

const plugin = 'test/e2e/harness/setup/plugin.ts';
const unit = { maxWorkers: 3, testTimeout: 30_000 };
/** The unit tests that may replace the clock, a module or the environment. */
const MOCKING = 'test/unit/{cli,engine,kube}/**/*.test.ts';
const onCluster = {
  // These tests mock nothing, so a worker keeps its modules and its watch of the cluster from file to file.
  isolate: false,
  globalSetup: [plugin, 'test/e2e/harness/setup/lab.ts'],
  testTimeout: 240_000,
  hookTimeout: 120_000,
};

export default defineConfig({
  test: {
    projects: [
      // Importing the source takes longer than these tests do, so a worker keeps its modules from file to file.
      {
        test: {
          ...unit,
          name: 'unit',
          include: ['test/unit/**/*.test.ts'],
          exclude: [MOCKING],
          isolate: false,
        },
      },
      { test: { ...unit, name: 'unit-isolated', include: [MOCKING] } },
      {
        test: {
          maxWorkers: 3,
          name: 'cli',
          include: ['test/cli/**/*.test.ts'],
          globalSetup: [plugin],
          testTimeout: 60_000,
        },
      },
      {
        test: {
          ...onCluster,
          name: 'e2e',
          include: ['test/e2e/**/*.test.ts'],
          exclude: ['test/e2e/deadlines/**', 'test/e2e/serial/**'],
          // These tests mostly wait, so 12 run at once. More would only pass each other more watch events.
          maxWorkers: 3,
          maxConcurrency: 4,
          sequence: { groupOrder: 2 },
        },
      },
      {
        // In these the plugin's own short deadline must not end a wait that a busy machine has made long.
        test: {
          ...onCluster,
          name: 'deadlines',
          include: ['test/e2e/deadlines/**/*.test.ts'],
          maxWorkers: 1,
          sequence: { groupOrder: 1 },
        },
      },
      {
        // It mostly waits, so it runs beside the tests that need no cluster.
        test: {
          ...onCluster,
          name: 'serial',
          include: ['test/e2e/serial/serial.test.ts'],
          maxWorkers: 3,
        },
      },
    ].map((project) => ({ ...project, plugins: [textImports] })),
  },
});
