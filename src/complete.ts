import { completions } from './launch/completion/candidates.ts';
import type { NameQuery } from './launch/completion/names.ts';
import { readManifest } from './launch/generated.ts';
import { runToExit } from './launch/output.ts';

const PATIENCE_MS = 3000;

/** kubectl's completion protocol. */
export async function complete(argv: string[], root: URL): Promise<void> {
  await runToExit(async () => {
    const lines = await completions(argv, readManifest(root).commands, namesOrNone);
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
