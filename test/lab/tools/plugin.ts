import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { execute, writeLauncher } from './programs.ts';

export const CHECKOUT = fileURLToPath(new URL('../../..', import.meta.url));

function modified(path: string): number {
  return statSync(join(CHECKOUT, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
}

export async function buildIfStale(): Promise<void> {
  const sources = ['src', 'scripts'].flatMap((folder) =>
    readdirSync(join(CHECKOUT, folder), { recursive: true, encoding: 'utf8' }).map((at) => join(folder, at)),
  );
  const built = modified('dist/main.js');
  if ([...sources, 'package.json'].some((path) => modified(path) >= built)) {
    await execute('npm', ['run', '-s', 'build'], { cwd: CHECKOUT });
  }
}

/** Puts every `bin` of this checkout's package.json in a folder. */
export async function providePlugin(bin: string): Promise<void> {
  const manifest = JSON.parse(readFileSync(join(CHECKOUT, 'package.json'), 'utf8')) as {
    bin: Record<string, string>;
  };
  for (const [name, script] of Object.entries(manifest.bin)) {
    await writeLauncher(join(bin, name), [process.execPath, join(CHECKOUT, script)]);
  }
}
