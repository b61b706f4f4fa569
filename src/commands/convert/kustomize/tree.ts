import { realpath, stat } from 'node:fs/promises';
import { relative, resolve } from 'node:path';
import { UsageError } from '../../../lib/errors.ts';
import { isRecord, listAt, textAt } from '../../../lib/json.ts';
import { mentioning } from '../../../lib/shell.ts';
import type { ManifestFile } from '../../../yaml/documents.ts';
import { kustomizationIn } from '../../../yaml/kustomize.ts';
import { LIMITS } from '../../../yaml/limits.ts';
import { bytesOf, parsePartial, reading } from '../../../yaml/read.ts';

/** One kustomization: an overlay, a base or a component. */
export interface Layer {
  /** The folder's real path. Kustomize resolves the layer's relative paths against it. */
  folder: string;
  file: ManifestFile;
  fields: Record<string, unknown>;
  resources: (Layer | ManifestFile)[];
  components: Layer[];
  /** The resources and components that are not on this disk. */
  remote: string[];
  /** The files of its patches and replacements, by the path that it gives. */
  fragments: Map<string, ManifestFile>;
}

export const PATCH_LISTS = ['patchesStrategicMerge', 'patches', 'patchesJson6902'] as const;
/** These name files and folders that configure Kustomize's plugins. */
export const PLUGIN_LISTS = ['generators', 'transformers', 'validators'];

export function isLayer(resource: Layer | ManifestFile): resource is Layer {
  return 'folder' in resource;
}

export function namesIn(fields: unknown, ...lists: string[]): string[] {
  return lists.flatMap((list) => listAt(fields, [list])).filter((name) => typeof name === 'string');
}

/** The path in an entry of a list of patches or replacements. A string entry may instead be an inline patch. */
export function pathOf(entry: unknown): string | undefined {
  return typeof entry === 'string' ? entry : textAt(entry, ['path']);
}

export async function kindOnDisk(path: string): Promise<'file' | 'folder' | undefined> {
  const status = await stat(path).catch(() => undefined);
  return status?.isDirectory() ? 'folder' : status?.isFile() ? 'file' : undefined;
}

export function shown(path: string): string {
  return relative('.', path) || '.';
}

/** The kustomizations and files that some overlays are built from. Each is read once, however many include it. */
export class Tree {
  /** The keys of `layers` and `files` are real paths. */
  readonly layers = new Map<string, Layer>();
  readonly files = new Map<string, ManifestFile>();
  private remaining: number = LIMITS.bytes;

  async layerAt(path: string): Promise<Layer> {
    const folder = await reading(path, () => realpath(path));
    const known = this.layers.get(folder);
    if (known) return known;
    const kustomization = kustomizationIn(folder);
    if (!kustomization) {
      throw new UsageError(`${shown(path)} is not a folder with a kustomization.yaml.`, [
        mentioning`For plain manifests, pass -f ${shown(path)}.`,
      ]);
    }
    const file = await this.fileAt(kustomization);
    const fields = file.documents.map(({ value }) => value).find(isRecord) ?? {};
    const layer: Layer = {
      folder,
      file,
      fields,
      resources: [],
      components: [],
      remote: [],
      fragments: new Map(),
    };
    this.layers.set(folder, layer);
    await this.readNamed(layer);
    return layer;
  }

  /** Reads the files and folders that a layer lists. Missing ones are skipped, because Kustomize reports them. */
  private async readNamed(layer: Layer): Promise<void> {
    const { folder, fields } = layer;
    for (const list of ['resources', 'bases', 'components']) {
      for (const name of namesIn(fields, list)) {
        const path = resolve(folder, name);
        const kind = await kindOnDisk(path);
        if (kind === 'file') layer.resources.push(await this.fileAt(path));
        else if (!kustomizationIn(path)) layer.remote.push(name);
        else if (list === 'components') layer.components.push(await this.layerAt(path));
        else layer.resources.push(await this.layerAt(path));
      }
    }
    const entries = [...PATCH_LISTS, 'replacements'].flatMap((list) => listAt(fields, [list]));
    for (const name of entries.flatMap((entry) => pathOf(entry) ?? [])) {
      const path = resolve(folder, name);
      if ((await kindOnDisk(path)) === 'file') layer.fragments.set(name, await this.fileAt(path));
    }
  }

  private async fileAt(path: string): Promise<ManifestFile> {
    const real = await reading(shown(path), () => realpath(path));
    const known = this.files.get(real);
    if (known) return known;
    const bytes = await reading(shown(path), () => bytesOf(shown(path), this.remaining));
    this.remaining -= bytes.length;
    const file = parsePartial(shown(path), bytes);
    this.files.set(real, file);
    return file;
  }
}
