import { copyFile, mkdir, mkdtemp, readFile, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { basename, dirname, join, parse, resolve } from 'node:path';
import { Failure, Interrupted, systemReason } from '../../../lib/errors.ts';
import { interruptibly } from '../../../workflow/interruption.ts';
import { runKustomize, type BuildResult } from '../../../yaml/build.ts';
import { kustomizationIn } from '../../../yaml/kustomize.ts';
import { parsePartial } from '../../../yaml/read.ts';
import type { Rewrite } from '../../../yaml/rewrite.ts';
import { kindOnDisk, namesIn, PLUGIN_LISTS, shown } from './tree.ts';

function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

async function valuesIn(path: string): Promise<unknown[]> {
  return parsePartial(shown(path), await readFile(path)).documents.map(({ value }) => value);
}

/** Copies what a kustomization names, and no more, to the same paths under another root. */
class Copy {
  private readonly done = new Set<string>();

  constructor(
    private readonly root: string,
    /** The new content of each rewritten file, by its real path. */
    private readonly replaced: Map<string, Buffer>,
  ) {}

  pathOf(original: string): string {
    return join(this.root, original.slice(parse(original).root.length));
  }

  async addFolder(path: string): Promise<void> {
    const folder = await realpath(path);
    const kustomization = kustomizationIn(folder);
    await this.addLinks(path);
    if (!kustomization || this.done.has(kustomization)) return;
    await this.addFile(kustomization);
    const [fields] = (await valuesIn(kustomization)).filter(Boolean);
    const named = [fields];
    for (const name of namesIn(fields, 'resources', 'bases', 'components', ...PLUGIN_LISTS)) {
      const each = resolve(folder, name);
      const kind = await kindOnDisk(each);
      if (kind === 'folder') await this.addFolder(each);
      if (kind === 'file' && namesIn(fields, ...PLUGIN_LISTS).includes(name))
        named.push(await valuesIn(each));
    }
    // Many fields can name a file, so copy every file whose path appears as a value. A generator writes it as
    // KEY=FILE.
    for (const text of textsIn(named).flatMap((each) => [each, each.slice(each.indexOf('=') + 1)])) {
      const each = resolve(folder, text);
      if (!each.startsWith(folder) || (await kindOnDisk(each)) !== 'file') continue;
      await this.addFile(each);
    }
  }

  private async addFile(path: string): Promise<void> {
    if (this.done.has(path)) return;
    this.done.add(path);
    await this.addLinks(dirname(path));
    const bytes = this.replaced.get(await realpath(path));
    if (bytes) await writeFile(this.pathOf(path), bytes);
    else await copyFile(path, this.pathOf(path));
  }

  /** Creates a folder in the copy, and any symbolic links on the path to it. */
  private async addLinks(path: string): Promise<void> {
    const folder = await realpath(path);
    await mkdir(this.pathOf(folder), { recursive: true });
    if (path === folder) return;
    await this.addLinks(dirname(path));
    const link = join(await realpath(dirname(path)), basename(path));
    if (link === folder || this.done.has(link)) return;
    this.done.add(link);
    await symlink(this.pathOf(folder), this.pathOf(link), 'junction');
  }
}

async function buildCopy(folder: string, rewrites: Rewrite[]): Promise<BuildResult> {
  let root: string | undefined;
  try {
    root = await realpath(await mkdtemp(join(tmpdir(), 'kubectl-storage-')));
    const replaced = new Map<string, Buffer>();
    for (const { file, text } of rewrites) replaced.set(await realpath(file.path), Buffer.from(text));
    const copy = new Copy(root, replaced);
    await copy.addFolder(folder);
    const result = await runKustomize(copy.pathOf(folder));
    return 'output' in result
      ? result
      : { complaint: result.complaint.map((line) => line.replaceAll(root!, '')) };
  } catch (cause) {
    if (cause instanceof Failure) throw cause;
    throw new Failure(
      `Cannot copy ${shown(folder)} to ${tmpdir()}, to try the conversion there: ${systemReason(cause)}.`,
      ['No file was changed. To use another folder, set TMPDIR.'],
    );
  } finally {
    if (root) await rm(root, { recursive: true, force: true });
  }
}

/** Builds a kustomization as it would be after the rewrites, in a temporary copy. No file of the user's is touched. */
export function buildRewritten(folder: string, rewrites: Rewrite[]): Promise<BuildResult> {
  // The copy may hold the files of a secretGenerator, so a signal waits until it is removed.
  return interruptibly((signal) =>
    buildCopy(folder, rewrites).finally(() => {
      if (signal.aborted) throw new Interrupted('Interrupted. Nothing was changed.');
    }),
  );
}
