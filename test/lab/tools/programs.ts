import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { promisify } from 'node:util';

export const execute = promisify(execFile);

function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

export function findProgram(name: string, path = process.env.PATH ?? ''): string | undefined {
  const folders = path.split(delimiter).filter(Boolean);
  return folders.map((folder) => join(folder, name)).find(isExecutable);
}

/** A folder in the cache, filled on first use. It appears whole or not at all, also when two labs race. */
export async function cached(name: string, fill: (folder: string) => Promise<void>): Promise<string> {
  const home = process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache');
  const folder = join(process.env.LAB_CACHE ?? join(home, 'kubectl-storage-lab'), name);
  if (existsSync(folder)) return folder;
  process.stderr.write(`lab: installing ${name} in ${dirname(folder)}\n`);
  await mkdir(dirname(folder), { recursive: true });
  const draft = await mkdtemp(`${folder}.`);
  try {
    await fill(draft);
    await rename(draft, folder);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    if (!existsSync(folder)) throw error;
  }
  return folder;
}

/** Writes a script that becomes `command`. It replaces an older one atomically, since that may be running. */
export async function writeLauncher(file: string, command: string[]): Promise<void> {
  const words = command.map((word) => `'${word.replaceAll("'", `'\\''`)}'`);
  const draft = `${file}.${process.pid}`;
  await mkdir(dirname(file), { recursive: true });
  await writeFile(draft, `#!/bin/sh\nexec ${words.join(' ')} "$@"\n`, { mode: 0o755 });
  await rename(draft, file);
}
