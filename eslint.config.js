import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

/** What each folder of src/ may import at run time. Types may come from anywhere. */
const layers = {
  model: [],
  manifests: ['model'],
  checks: ['model'],
  cluster: ['model'],
  steps: ['model', 'cluster', 'manifests'],
  plans: ['model', 'checks', 'manifests', 'steps'],
  engine: ['model', 'cluster', 'manifests', 'steps'],
  ui: ['model', 'manifests'],
};
const folders = [...Object.keys(layers), 'flows', 'commands'];

const importDirection = Object.entries(layers).map(([layer, allowed]) => ({
  files: [`src/${layer}/**`],
  rules: {
    '@typescript-eslint/no-restricted-imports': [
      'error',
      {
        patterns: folders
          .filter((folder) => folder !== layer && !allowed.includes(folder))
          .map((folder) => ({
            regex: `^(\\.\\./)+${folder}/`,
            allowTypeImports: true,
            message: `src/${layer} may not use src/${folder}; see docs/architecture.md.`,
          })),
      },
    ],
  },
}));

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
  importDirection,
);
