import { delimiter, join } from 'node:path';
import { IS_ROOT } from '../../../lab/nodes/ownership.ts';
import { locate } from '../../../lab/tools/binaries.ts';
import { provideCopyTools } from '../../../lab/tools/copy-tools.ts';
import { buildIfStale, CHECKOUT, providePlugin } from '../../../lab/tools/plugin.ts';
import { writeLauncher } from '../../../lab/tools/programs.ts';

export const CHECKOUT_BIN = join(CHECKOUT, '.cache', 'bin');

/** Builds the plugin, and puts it, kubectl and rsync first on the PATH of every test. */
export default async function setup(): Promise<void> {
  await Promise.all([buildIfStale(), providePlugin(CHECKOUT_BIN)]);
  if (process.env.PATH?.startsWith(CHECKOUT_BIN)) return;
  if (!IS_ROOT) process.stderr.write('Not root: the copy tests check everything but the owners of files.\n');
  await provideCopyTools(CHECKOUT_BIN);
  await writeLauncher(join(CHECKOUT_BIN, 'kubectl'), [await locate('kubectl')]);
  process.env.PATH = [CHECKOUT_BIN, process.env.PATH].join(delimiter);
}
