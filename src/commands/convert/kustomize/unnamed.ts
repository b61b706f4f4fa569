import { existsSync } from 'node:fs';
import { readdir, readFile, realpath } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import { warning, type Finding } from '../../../lib/findings.ts';
import { mentioning } from '../../../lib/shell.ts';
import { kustomizationIn } from '../../../yaml/kustomize.ts';
import { parsePartial } from '../../../yaml/read.ts';
import type { Rewrite } from '../../../yaml/rewrite.ts';
import { isLayer, namesIn, shown, type Layer, type Tree } from './tree.ts';

function ancestorsOf(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...ancestorsOf(dirname(folder))];
}

/** Outside a Git repository the search has no natural end, so it goes only as deep as `overlays/eu/prod`. */
const DEPTH_WITHOUT_GIT = 3;

/** The folders to search for overlays: the whole Git repository, or else the folder that contains all the layers. */
function foldersAround(layers: Layer[]): Promise<string[]> {
  const [first = '.', ...others] = layers.map(({ folder }) => folder);
  const common = ancestorsOf(first).filter((top) =>
    others.every((each) => !relative(top, each).startsWith('..')),
  );
  const repository = common.find((top) => existsSync(join(top, '.git')));
  if (repository) return foldersIn(repository, Infinity);
  return foldersIn(common.find((top) => !kustomizationIn(top)) ?? first, DEPTH_WITHOUT_GIT);
}

async function foldersIn(folder: string, depth: number): Promise<string[]> {
  if (depth === 0) return [folder];
  // This search only feeds a warning, so a folder that cannot be read is skipped.
  const entries = await readdir(folder, { withFileTypes: true }).catch(() => []);
  const folders = [folder];
  for (const { name } of entries.filter((entry) => entry.isDirectory())) {
    if (!name.startsWith('.') && name !== 'node_modules')
      folders.push(...(await foldersIn(join(folder, name), depth - 1)));
  }
  return folders;
}

async function includedBy(kustomization: string): Promise<string[]> {
  const { documents } = parsePartial(kustomization, await readFile(kustomization));
  const names = documents.flatMap(({ value }) => namesIn(value, 'resources', 'bases', 'components'));
  return Promise.all(names.map((name) => realpath(resolve(dirname(kustomization), name)).catch(() => name)));
}

/** The overlays that build on a changed layer, but were not given to -k, and so are neither converted nor proved. */
export async function unnamedOverlays(tree: Tree, changed: Rewrite[]): Promise<Finding[]> {
  const layers = [...tree.layers.values()];
  const includes = new Map<string, string[]>();
  for (const folder of await foldersAround(layers)) {
    const kustomization = !tree.layers.has(folder) && kustomizationIn(folder);
    if (kustomization) includes.set(folder, await includedBy(kustomization).catch(() => []));
  }
  const files = new Set(changed.map(({ file }) => file));
  const isChanged = (layer: Layer): boolean =>
    [layer.file, ...layer.fragments.values(), ...layer.resources, ...layer.components].some((each) =>
      isLayer(each) ? isChanged(each) : files.has(each),
    );
  const affected = new Set(layers.filter(isChanged).map(({ folder }) => folder));
  // A set's loop also visits what is added meanwhile.
  for (const folder of affected) {
    for (const [overlay, included] of includes) if (included.includes(folder)) affected.add(overlay);
  }
  const message =
    'This overlay builds on files that change, but was not named with -k. If it patches the Deployment or its claims, those patches will stop applying.';
  return [...affected]
    .filter((folder) => includes.has(folder))
    .map(shown)
    .map((folder) =>
      warning(
        'overlays-unseen',
        folder,
        message,
        mentioning`Run this again with -k ${folder} as well. After --in-place, restore the files first.`,
      ),
    );
}
