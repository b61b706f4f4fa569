import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';
import { importDirection } from './scripts/import-direction.js';

/** The folders of src/, top first. Those of one line may not import each other. */
const layers = [
  ['main.ts', 'complete.ts', 'commands.ts'],
  ['wizard/'],
  ['apply/', 'convert/', 'df/', 'recovery/', 'status/', 'wait/'],
  ['operations/index.ts'],
  ['cleanup', 'migrate', 'move', 'rebind', 'rename', 'resize', 'restore', 'retain', 'snapshot'].map(
    (name) => `operations/${name}/`,
  ),
  ['run/'],
  ['audit/', 'conversion/'],
  ['cli/'],
  ['ui/', 'preflight/'],
  ['planning/', 'engine/'],
  ['checks/', 'journal/'],
  ['plan/'],
  ['steps/'],
  ['manifests/', 'manifest-files/', 'bookkeeping/'],
  ['owners/'],
  ['kube/client/'],
  ['kube/connection/'],
  ['kube/objects/'],
  ['messages/'],
  ['plumbing/'],
];

export default defineConfig(
  { ignores: ['dist', 'release', '.cache'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  { files: ['**/*.js'], languageOptions: { globals: { process: 'readonly', URL: 'readonly' } } },
  {
    files: ['src/**', 'test/lab/**', 'test/e2e/harness/**'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      '@typescript-eslint/no-import-type-side-effects': 'error',
      'no-console': 'error',
    },
  },
  {
    files: ['src/**'],
    plugins: { project: { rules: { 'import-direction': importDirection(layers) } } },
    rules: { 'project/import-direction': 'error' },
  },
);
