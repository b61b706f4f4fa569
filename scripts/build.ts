import { rm, writeFile } from 'node:fs/promises';
import { Config, Plugin, settings } from '@oclif/core';
import { bundle } from './bundle.ts';
import { commandsPage } from './commands-page.ts';
import { helpPages } from './help-pages.ts';
import { licenceNotices } from './licence-notices.ts';

await rm('dist', { recursive: true, force: true });
await writeFile('dist/THIRD-PARTY-NOTICES.txt', licenceNotices(await bundle()));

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
