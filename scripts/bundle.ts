import { build, type BuildOptions, type Plugin } from 'esbuild';

const COMMON = {
  bundle: true,
  // Names are left as they are: keeping them through minification costs a call for each function at every start.
  minifySyntax: true,
  minifyWhitespace: true,
  metafile: true,
  platform: 'node',
  target: 'node20',
  outdir: 'dist',
} satisfies BuildOptions;

const clientNodeApart: Plugin = {
  name: 'client-node-apart',
  setup: ({ onResolve }) =>
    onResolve({ filter: /^\.\/client-node\.ts$/ }, () => ({ path: './client-node.cjs', external: true })),
};

/** Writes the launchers and the program to dist/, and returns the files that went into them. */
export async function bundle(): Promise<string[]> {
  const results = await Promise.all([
    build({
      ...COMMON,
      entryPoints: ['src/main.ts', 'src/complete.ts'],
      format: 'esm',
      splitting: true,
      plugins: [clientNodeApart],
      banner: {
        js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
      },
    }),
    // CommonJS, since Node 20 cannot give V8 the compiled code of an ES module.
    build({
      ...COMMON,
      entryPoints: { program: 'src/program.ts', 'client-node': 'src/cluster/connection/client-node.ts' },
      format: 'cjs',
      outExtension: { '.js': '.cjs' },
      supported: { 'dynamic-import': false },
      plugins: [clientNodeApart],
      // oclif requires TypeScript if it can find it, which would add 4 MB to every start.
      external: ['typescript'],
    }),
  ]);
  return results.flatMap(({ metafile }) => Object.keys(metafile.inputs));
}
