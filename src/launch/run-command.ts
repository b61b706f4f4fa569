import { fileURLToPath } from 'node:url';
import { EXIT, type Failure } from '../model/errors.ts';
import type * as Program from '../program.ts';
import { loadWithCache } from './compile-cache.ts';
import { tolerateFailedWrites } from './output.ts';

export async function runCommand(root: URL, id: string, argv: string[]): Promise<Failure | undefined> {
  const program = loadWithCache(fileURLToPath(new URL('dist/program.cjs', root)), id);
  // Loading oclif added a listener that throws for everything but EPIPE.
  tolerateFailedWrites();
  const failure = await (program.exports as typeof Program).runCommand(fileURLToPath(root), id, argv);
  // A run that was called wrongly has compiled little.
  if (!failure && process.exitCode !== EXIT.usage) program.keep();
  return failure;
}
