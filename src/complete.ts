import type { Interfaces } from '@oclif/core';
import { completions } from './cli/completion/candidates.ts';
import type { NameQuery } from './cli/completion/names.ts';
import { runToExit } from './cli/output.ts';

const PATIENCE_MS = 3000;

/** kubectl's completion protocol. */
export async function complete(argv: string[], { commands }: Interfaces.Manifest): Promise<void> {
  await runToExit(async () => {
    const lines = await completions(argv, Object.values(commands), namesOrNone);
    process.stdout.write(`${lines.join('\n')}\n`);
  });
}

/** An error message or a long wait would spoil the line that is being typed. */
function namesOrNone(query: NameQuery): Promise<string[]> {
  return new Promise((resolve) => {
    setTimeout(resolve, PATIENCE_MS, []);
    import('./cli/completion/names.ts')
      .then(({ findNames }) => findNames(query))
      .then(resolve, () => resolve([]));
  });
}
