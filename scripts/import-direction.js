// An ESLint rule. The published ones leave type imports out of their search for cycles.
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import ts from 'typescript';

const SRC = join(import.meta.dirname, '..', 'src');
const importsByFile = new Map();

function importsIn(file, text) {
  return ts
    .preProcessFile(text)
    .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
    .map(({ fileName, pos }) => ({ target: join(dirname(file), fileName), pos }));
}

/** The chain of imports from one file to another, if there is one. */
function chain(from, to, seen = new Set()) {
  if (from === to) return [to];
  if (seen.has(from) || !existsSync(from)) return undefined;
  seen.add(from);
  if (!importsByFile.has(from)) importsByFile.set(from, importsIn(from, readFileSync(from, 'utf8')));
  for (const { target } of importsByFile.get(from)) {
    const rest = chain(target, to, seen);
    if (rest) return [from, ...rest];
  }
  return undefined;
}

function problemWith(file, target, layers) {
  const [from, to] = [file, target].map((path) => relative(SRC, path).replaceAll(sep, '/'));
  const [own, other] = [from, to].map((path) => layers.findIndex((folder) => path.startsWith(folder)));
  if (own < 0) return `Add the folder of src/${from} to the layers in eslint.config.js.`;
  if (other < own) return `src/${from} may not import src/${to}; see docs/internals/architecture.md.`;
  const cycle = chain(target, file);
  return cycle && `Import cycle: ${[file, ...cycle].map((path) => relative(SRC, path)).join(' -> ')}`;
}

/** `layers` are folders, top first. A file may import its own folder and those below it. */
export function importDirection(layers) {
  return {
    create: ({ filename, sourceCode, report }) => ({
      Program() {
        for (const { target, pos } of importsIn(filename, sourceCode.text)) {
          const message = problemWith(filename, target, layers);
          if (message) report({ loc: sourceCode.getLocFromIndex(pos), message });
        }
      },
    }),
  };
}
