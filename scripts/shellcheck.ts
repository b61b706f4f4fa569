// Runs ShellCheck on the project's shell scripts, and installs it first if it is not on PATH.
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { locate } from '../test/lab/tools/binaries.ts';

const scripts = ['src', 'test/lab'].flatMap((folder) =>
  readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((file) => file.endsWith('.sh'))
    .map((file) => join(folder, file)),
);

const { status, error } = spawnSync(await locate('shellcheck'), ['--shell=sh', ...scripts], {
  stdio: 'inherit',
});
if (error) throw error;
process.exitCode = status ?? 1;
