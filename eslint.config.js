import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';
import { importDirection } from './scripts/import-direction.js';

/** The folders of src/, top first. A file imports only from its own folder and from those below it. */
const layers = [
  'main.ts',
  'complete.ts',
  'commands/',
  'workflow/',
  'recovery/',
  'cli/',
  'planning/',
  'engine/',
  'steps/',
  'storage/',
  'yaml/',
  'kube/',
  'lib/',
];

const COMMAND_AS_TEXT = {
  selector: 'ArrayExpression > Literal[value=/^(kubectl|helm|flux|argocd) /]',
  message: 'Write a command with the shell tag, so that it is printed with the flags that chose the cluster.',
};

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
    ignores: ['src/commands/*/**'],
    rules: {
      'no-restricted-syntax': [
        'error',
        COMMAND_AS_TEXT,
        {
          selector:
            'BinaryExpression[right.type=Literal]:matches([left.name=command], [left.property.name=command])',
          message:
            "Shared code asks for an operation's traits, and not for its name; see src/storage/traits.ts.",
        },
      ],
    },
  },
  {
    files: ['src/**'],
    plugins: { project: { rules: { 'import-direction': importDirection(layers) } } },
    rules: { 'project/import-direction': 'error' },
  },
  {
    files: ['src/commands/*/**'],
    rules: { 'no-restricted-syntax': ['error', COMMAND_AS_TEXT] },
  },
);
