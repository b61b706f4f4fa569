// The executable's entry point: both programs of bin/, chosen by the name that it was called by.
import { parse } from 'node:path';
import manifest from '../../oclif.manifest.json';
import pjson from '../../package.json';

const argv = process.argv.slice(2);

// Both programs end by exiting. CommonJS has no top-level await, so work that never settled would pass for success.
process.once('beforeExit', () => process.exit(1));

if (parse(process.argv0).name === 'kubectl_complete-storage') {
  import('../../src/complete.ts').then(({ complete }) => complete(argv, manifest));
} else {
  const loadCommands = () => import('../../src/commands/index.ts');
  import('../../src/main.ts').then(({ main }) => main(argv, { pjson, manifest, loadCommands }));
}
