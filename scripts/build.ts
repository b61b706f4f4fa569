import { rm, writeFile } from 'node:fs/promises';
import { Plugin, settings } from '@oclif/core';
import { build } from 'esbuild';
import { bundleOptions } from './bundle-options.ts';
import { commandsPage } from './commands-page.ts';
import { licenceNotices } from './licence-notices.ts';

await rm('dist', { recursive: true, force: true });
const { metafile } = await build({
  ...bundleOptions,
  // oclif finds dist/commands.js through package.json, to make the manifest.
  entryPoints: { main: 'src/main.ts', complete: 'src/complete.ts', commands: 'src/commands/index.ts' },
  outdir: 'dist',
  splitting: true,
  format: 'esm',
  // The bundled CommonJS libraries call `require`, which an ES module lacks.
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
  },
});
await writeFile('dist/THIRD-PARTY-NOTICES.txt', licenceNotices(Object.keys(metafile.inputs)));

settings.enableAutoTranspile = false;
const plugin = new Plugin({
  root: process.cwd(),
  ignoreManifest: true,
  errorOnManifestCreate: true,
  respectNoCacheDefault: true,
});
await plugin.load();
await writeFile('oclif.manifest.json', `${JSON.stringify(plugin.manifest, null, 2)}\n`);
await writeFile('docs/reference/commands.md', commandsPage(Object.values(plugin.manifest.commands)));
