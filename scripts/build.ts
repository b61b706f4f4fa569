import { rm, writeFile } from 'node:fs/promises';
import { Config, Plugin, settings } from '@oclif/core';
import { build } from 'esbuild';
import { commandsPage } from './commands-page.ts';
import { helpPages } from './help-pages.ts';
import { licenceNotices } from './licence-notices.ts';

await rm('dist', { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { main: 'src/main.ts', complete: 'src/complete.ts', commands: 'src/commands/index.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  // Names are left as they are: keeping them through minification costs a call for each function at every start.
  minifySyntax: true,
  minifyWhitespace: true,
  metafile: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // oclif requires TypeScript if it can find it, which would add 4 MB to every start.
  external: ['typescript'],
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
await writeFile('docs/commands.md', commandsPage(Object.values(plugin.manifest.commands)));
// Laid out now, since loading oclif takes longer than starting Node twice.
await writeFile('dist/help.json', JSON.stringify(helpPages(await Config.load(process.cwd()))));
