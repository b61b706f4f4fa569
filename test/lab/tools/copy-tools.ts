import { existsSync } from 'node:fs';
import { chmod, mkdir, readdir, rm } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { cached, execute, findProgram, writeLauncher } from './programs.ts';

const PROGRAMS = ['rsync', 'stunnel', 'busybox', 'getfacl', 'setfacl', 'getfattr', 'setfattr'];
const PACKAGES = ['rsync', 'stunnel4', 'busybox', 'acl', 'attr'];
const UNPACKED = '.copy-tools';

async function isUsable(name: string): Promise<boolean> {
  // What an earlier call has provided may be in a folder that only this user can enter.
  const path = process.env.PATH?.split(delimiter).filter((folder) => !existsSync(join(folder, UNPACKED)));
  const file = findProgram(name, path?.join(delimiter));
  if (!file || name !== 'rsync') return file !== undefined;
  return /(?<!no )ACLs/.test((await execute(file, ['--version'])).stdout);
}

/** Unpacks Debian's packages, and the libraries that this machine lacks for them. It needs no root. */
async function unpackPackages(folder: string): Promise<void> {
  const work = join(folder, 'apt');
  await mkdir(join(work, 'lists', 'partial'), { recursive: true });
  const options = [`Dir::State::Lists=${work}/lists`, `Dir::Cache=${work}`, 'Debug::NoLocking=1'];
  const apt = (...args: string[]) =>
    execute('apt-get', [...options.flatMap((option) => ['-o', option]), ...args], { cwd: work });
  await apt('update');
  const { stdout } = await apt('install', '--simulate', '--no-install-recommends', ...PACKAGES);
  await apt('download', ...PACKAGES, ...(stdout.match(/(?<=^Inst )lib\S+/gm) ?? []));
  for (const file of await readdir(work)) {
    if (file.endsWith('.deb')) await execute('dpkg', ['-x', join(work, file), folder]);
  }
  await rm(work, { recursive: true });
}

/** Adds to `bin` what PATH lacks of the copy images' programs, and of the tools that show ACLs and attributes. */
export async function provideCopyTools(bin: string): Promise<void> {
  const usable = await Promise.all(PROGRAMS.map(isUsable));
  const missing = PROGRAMS.filter((_, index) => !usable[index]);
  if (missing.length === 0) return;
  try {
    const root = join(bin, UNPACKED);
    // A copy, so that a pod that runs as another user can read it.
    if (!existsSync(root)) {
      await mkdir(bin, { recursive: true });
      await execute('cp', ['-R', await cached('copy-tools', unpackPackages), root]);
      await chmod(root, 0o755);
    }
    const triplet = `${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;
    const libraries = ['usr/lib', 'lib'].map((folder) => join(root, folder, triplet)).join(delimiter);
    for (const name of missing) {
      const program = findProgram(name, ['usr/bin', 'bin'].map((at) => join(root, at)).join(delimiter));
      if (!program) throw new Error(`the packages hold no ${name}`);
      await writeLauncher(join(bin, name), ['env', `LD_LIBRARY_PATH=${libraries}`, program]);
    }
  } catch (error) {
    process.stderr.write(
      `lab: copy pods will fail. Install ${missing.join(', ')} (rsync with ACL support); ` +
        `apt-get could not fetch them: ${String(error)}\n`,
    );
  }
}
