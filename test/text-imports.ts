import { readFile } from 'node:fs/promises';
import { extname } from 'node:path';
import type { Plugin } from 'vitest/config';
import { TEXT_LOADERS } from '../scripts/bundle-options.ts';

/** Makes vitest import as text the files that esbuild bundles as text. */
export const textImports: Plugin = {
  name: 'text-imports',
  async load(file) {
    if (!(extname(file) in TEXT_LOADERS)) return undefined;
    return `export default ${JSON.stringify(await readFile(file, 'utf8'))};`;
  },
};
