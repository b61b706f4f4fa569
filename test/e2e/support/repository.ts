import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { runLine } from '../harness/doc-commands.ts';
import { expectExit } from './expectations.ts';

export const GIT = { env: { GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_NOSYSTEM: '1' } };
const INIT = `git init -q --bare origin && git init -q -b main && git remote add origin ./origin &&
  git config user.name test && git config user.email test@example.com`;

/** Pushes these files, by their paths, as the whole of the folder. The test's folder is a checkout of `./origin`. */
export async function push(lab, folder, files) {
  if (!existsSync(join(lab.folder, '.git'))) expectExit(await runLine(lab, INIT, GIT));
  rmSync(join(lab.folder, folder), { recursive: true, force: true });
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(lab.folder, folder, name)), { recursive: true });
    writeFileSync(join(lab.folder, folder, name), text);
  }
  const script = `git add ${folder} && git commit -q --allow-empty -m change && git push -qu origin main`;
  expectExit(await runLine(lab, script, GIT));
}
