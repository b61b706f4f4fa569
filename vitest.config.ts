import { defineConfig } from 'vitest/config';

const plugin = 'test/e2e/harness/setup/plugin.ts';
// No test mocks a module, so a worker need not load them all again for each file.
const shared = { isolate: false };
const onCluster = {
  ...shared,
  globalSetup: [plugin, 'test/e2e/harness/setup/lab.ts'],
  testTimeout: 240_000,
  hookTimeout: 120_000,
};

export default defineConfig({
  test: {
    projects: [
      { test: { ...shared, name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: 30_000 } },
      {
        test: {
          ...shared,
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
          // These tests mostly wait, so more of them run at once than there are cores.
          maxWorkers: 3,
          maxConcurrency: 8,
          sequence: { groupOrder: 1 },
        },
      },
      {
        // In these the plugin's own short deadline must not end a wait that a busy machine has made long.
        test: {
          ...onCluster,
          name: 'deadlines',
          include: ['test/e2e/deadlines/**/*.test.ts'],
          maxWorkers: 1,
          sequence: { groupOrder: 2 },
        },
      },
      {
        test: {
          ...onCluster,
          name: 'serial',
          include: ['test/e2e/serial/**/*.test.ts'],
          maxWorkers: 1,
          sequence: { groupOrder: 3 },
        },
      },
    ],
  },
});
