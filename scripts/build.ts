import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Plugin, settings } from '@oclif/core';
import { build, type Plugin as BuildPlugin } from 'esbuild';
import { commandsPage } from './commands-page.ts';
import { licenceNotices } from './licence-notices.ts';

/** client-node does not declare its generated API free of side effects, so all of its models would be bundled. */
const dropUnusedModels: BuildPlugin = {
  name: 'drop-unused-models',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\./ }, ({ path, resolveDir }) =>
      /client-node.dist.gen/.test(resolveDir)
        ? { path: join(resolveDir, path), sideEffects: false }
        : undefined,
    ),
};

await rm('dist', { recursive: true, force: true });
const { metafile } = await build({
  // oclif finds dist/commands.js through package.json.
  entryPoints: { main: 'src/main.ts', complete: 'src/complete.ts', commands: 'src/commands.ts' },
  outdir: 'dist',
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // Names are kept, for stack traces.
  minifySyntax: true,
  minifyWhitespace: true,
  metafile: true,
  // oclif requires TypeScript if it can find it, which would add 4 MB.
  external: ['typescript'],
  // node-fetch uses this only where Node.js has no URL class.
  alias: { 'whatwg-url': 'node:url' },
  plugins: [dropUnusedModels],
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
await writeFile('docs/commands.md', commandsPage(Object.values(plugin.manifest.commands)));
