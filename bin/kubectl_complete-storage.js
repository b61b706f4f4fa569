#!/usr/bin/env node
import { createRequire } from 'node:module';
import { complete } from '../dist/complete.js';

const require = createRequire(import.meta.url);

await complete(process.argv.slice(2), require('../oclif.manifest.json'));
