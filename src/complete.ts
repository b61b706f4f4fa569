import { readFileSync } from 'node:fs';
import { completions } from './launch/completion/candidates.ts';
import type { NameQuery } from './launch/completion/names.ts';
import { runToExit } from './launch/output.ts';
import type { CommandSpec } from './launch/words.ts';

const PATIENCE_MS = 3000;

/** kubectl's completion protocol. It reads the manifest rather than load oclif, since it runs at every Tab. */
export async function complete(argv: string[], manifest: URL): Promise<void> {
  await runToExit(async () => {
    const { commands } = JSON.parse(readFileSync(manifest, 'utf8')) as {
      commands: Record<string, CommandSpec>;
    };
    const lines = await completions(argv, Object.values(commands), namesOrNone);
    process.stdout.write(`${lines.join('\n')}\n`);
  });
}

/** An error message or a long wait would spoil the line that is being typed. */
function namesOrNone(query: NameQuery): Promise<string[]> {
  return new Promise((resolve) => {
    setTimeout(resolve, PATIENCE_MS, []);
    import('./launch/completion/names.ts')
      .then(({ findNames }) => findNames(query))
      .then(resolve, () => resolve([]));
  });
}
