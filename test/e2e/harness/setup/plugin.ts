import { delimiter, join } from 'node:path';
import { locate } from '../../../lab/tools/binaries.ts';
import { buildIfStale, CHECKOUT, providePlugin } from '../../../lab/tools/plugin.ts';
import { writeLauncher } from '../../../lab/tools/programs.ts';

export const CHECKOUT_BIN = join(CHECKOUT, '.cache', 'bin');

/** Builds the plugin, and puts it and the lab's kubectl first on the PATH of every test. */
export default async function setup(): Promise<void> {
  await Promise.all([buildIfStale(), providePlugin(CHECKOUT_BIN)]);
  if (process.env.PATH?.startsWith(CHECKOUT_BIN)) return;
  await writeLauncher(join(CHECKOUT_BIN, 'kubectl'), [await locate('kubectl')]);
  process.env.PATH = [CHECKOUT_BIN, process.env.PATH].join(delimiter);
}
