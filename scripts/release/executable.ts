import { execFileSync } from 'node:child_process';
import { chmodSync, copyFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { build } from 'esbuild';
import { bundleOptions } from '../bundle-options.ts';

const IS_MACOS = process.platform === 'darwin';
const POSTJECT = resolve('node_modules/postject/dist/cli.js');
const FUSE = 'NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2';

/** oclif and node-fetch try optional modules. The executable's own `require` refuses them too, but with a warning. */
const QUIET_REQUIRE = `'use strict';
require = ((load) => (id) => {
  if (!load('node:module').isBuiltin(id)) throw new Error('Cannot find module ' + id);
  return load(id);
})(require);`;

/** Writes `folder/name`: the running Node.js with the plugin inside. Returns the files that were bundled. */
export async function buildExecutable(folder: string, name: string): Promise<string[]> {
  const { metafile } = await build({
    ...bundleOptions,
    entryPoints: ['scripts/release/launcher.js'],
    outfile: join(folder, 'kubectl-storage.cjs'),
    // Node.js runs one CommonJS script, which cannot import.
    format: 'cjs',
    supported: { 'dynamic-import': false },
    // A crash prints its line of source.
    lineLimit: 200,
    banner: { js: QUIET_REQUIRE },
  });

  // These programs print harmless warnings, so their output is shown only if they fail.
  const run = (program: string, ...args: string[]) =>
    execFileSync(program, args, { cwd: folder, stdio: 'pipe', encoding: 'utf8' });
  const settings = {
    main: 'kubectl-storage.cjs',
    output: 'sea.blob',
    // It saves a third of the start-up.
    useCodeCache: true,
    disableExperimentalSEAWarning: true,
  };
  writeFileSync(join(folder, 'sea.json'), JSON.stringify(settings));
  run(process.execPath, '--experimental-sea-config', 'sea.json');

  const executable = join(folder, name);
  copyFileSync(process.execPath, executable);
  chmodSync(executable, 0o755);
  // macOS kills a program whose signature does not match.
  if (IS_MACOS) run('codesign', '--remove-signature', executable);
  const place = ['--sentinel-fuse', FUSE, '--macho-segment-name', 'NODE_SEA'];
  run(process.execPath, POSTJECT, executable, 'NODE_SEA_BLOB', settings.output, ...place);
  if (IS_MACOS) run('codesign', '--sign', '-', executable);
  return Object.keys(metafile.inputs);
}
