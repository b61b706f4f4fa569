import { join } from 'node:path';
import type { BuildOptions, Plugin } from 'esbuild';

/** client-node does not declare its generated API free of side effects, so all of its models would be bundled. */
const dropUnusedModels: Plugin = {
  name: 'drop-unused-models',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\./ }, ({ path, resolveDir }) =>
      /client-node.dist.gen/.test(resolveDir)
        ? { path: join(resolveDir, path), sideEffects: false }
        : undefined,
    ),
};

/** The copy pods' scripts are imported as text. tsx cannot do that, so nothing that it runs may import them. */
export const TEXT_LOADERS = { '.sh': 'text', '.awk': 'text' } as const;

/** What the bundles of the npm package and of the executable share. */
export const bundleOptions = {
  bundle: true,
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
  loader: TEXT_LOADERS,
  plugins: [dropUnusedModels],
} satisfies BuildOptions;
