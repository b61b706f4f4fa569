import { existsSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { listAt, textAt } from '../lib/json.ts';
import type { ManifestFile } from './documents.ts';

export const PATCH_FIELDS = ['patches', 'patchesStrategicMerge', 'patchesJson6902', 'replacements'];

const FILE_NAMES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

export function isKustomization(path: string): boolean {
  return FILE_NAMES.includes(basename(path));
}

/** The path of a folder's kustomization file. Undefined if there is none, or if `folder` is not a folder. */
export function kustomizationIn(folder: string): string | undefined {
  return FILE_NAMES.map((name) => join(folder, name)).find((path) => existsSync(path));
}

/** The folder to build, if `source` is a kustomization file or a folder that has one. */
export function folderToBuild(source: string): string | undefined {
  const folder = isKustomization(source) && existsSync(source) ? dirname(source) : source;
  return kustomizationIn(folder) && folder;
}

export function fieldOf({ documents }: ManifestFile, field: string): unknown[] {
  return documents.flatMap(({ value }) => listAt(value, [field]));
}

/** The files that a kustomization uses as patches or as data. They hold no whole objects. */
export function fragmentsOf(kustomization: ManifestFile): string[] {
  const entries = (fields: string[]): unknown[] => fields.flatMap((field) => fieldOf(kustomization, field));
  const patches = entries([...PATCH_FIELDS, 'configurations']).map(
    (patch) => textAt(patch, ['path']) ?? patch,
  );
  const data = entries(['configMapGenerator', 'secretGenerator']).flatMap((one) => listAt(one, ['files']));
  const values = entries(['helmCharts']).map((chart) => textAt(chart, ['valuesFile']));
  return [...patches, ...data, ...values]
    .filter((entry) => typeof entry === 'string')
    .map((entry) => resolve(dirname(kustomization.path), entry.slice(entry.indexOf('=') + 1)));
}
