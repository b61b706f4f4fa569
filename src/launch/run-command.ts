import { fileURLToPath } from 'node:url';
import { EXIT, Failure } from '../model/errors.ts';
import type * as Program from '../program.ts';
import { loadWithCache } from './compile-cache.ts';
import { tolerateFailedWrites } from './output.ts';

export async function runCommand(root: URL, id: string, argv: string[]): Promise<void> {
  const program = loadWithCache(fileURLToPath(new URL('dist/program.cjs', root)), id);
  // Loading oclif added a listener that throws for everything but EPIPE.
  tolerateFailedWrites();
  const failure = await (program.exports as typeof Program).runCommand(fileURLToPath(root), id, argv);
  // The program's class is not the launcher's.
  if (failure)
    throw Object.assign(new Failure(failure.message, failure.next), { exitCode: failure.exitCode });
  // A run that was called wrongly has compiled little.
  if (process.exitCode !== EXIT.usage) program.keep();
}
