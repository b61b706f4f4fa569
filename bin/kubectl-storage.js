#!/usr/bin/env node
import { createRequire } from 'node:module';
import { main } from '../dist/main.js';

const require = createRequire(import.meta.url);

await main(process.argv.slice(2), {
  pjson: require('../package.json'),
  manifest: require('../oclif.manifest.json'),
  loadCommands: () => import('../dist/commands.js'),
});
