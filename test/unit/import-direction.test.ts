import { join } from 'node:path';
import { Linter } from 'eslint';
import tseslint from 'typescript-eslint';
import { expect, test } from 'vitest';
import { importDirection } from '../../scripts/import-direction.js';
import { CHECKOUT } from '../lab/tools/plugin.ts';

const LAYERS = ['workflow/', 'engine/', 'lib/'];
const config = {
  files: ['**/*.ts'],
  languageOptions: { parser: tseslint.parser },
  plugins: { project: { rules: { direction: importDirection(LAYERS) } } },
  rules: { 'project/direction': 'error' },
};

test.for([
  ['engine/new.ts', `import { a } from '../lib/errors.ts';`, undefined],
  ['engine/new.ts', `import { a } from './runner.ts';`, undefined],
  [
    'engine/new.ts',
    `import type { A } from '../workflow/report.ts';`,
    'may not import src/workflow/report.ts',
  ],
  ['engine/new.ts', `await import('../workflow/report.ts');`, 'may not import src/workflow/report.ts'],
  ['engine/writer.ts', `import type { A } from './runner.ts';`, 'Import cycle: engine/writer.ts ->'],
  ['other/new.ts', `import { a } from '../lib/errors.ts';`, 'Add the folder'],
])('in src/%s, %s', ([file, code, problem]) => {
  const found = new Linter({ cwd: CHECKOUT }).verify(code, config, join(CHECKOUT, 'src', file));
  expect(found.map(({ message }) => message)).toEqual(problem ? [expect.stringContaining(problem)] : []);
});
