import { createReadStream } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { formatBytes } from '../kube/objects/quantity.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { decode } from '../lib/encoding.ts';
import { UsageError, systemReason } from '../lib/errors.ts';
import { partialObjectsIn, readDocuments, type ManifestFile } from './documents.ts';
import { splitHelmOutput } from './helm-output.ts';
import { fragmentsOf, isKustomization } from './kustomize.ts';
import { LIMITS } from './limits.ts';
import { Malformed } from './malformed.ts';

export const STDIN = '-';

export function nameFile(path: string): string {
  return path === STDIN ? 'standard input' : path;
}

export function parseManifest(
  path: string,
  bytes: Buffer,
  maxDocuments: number = LIMITS.documents,
  objectsExpected = !isKustomization(path),
): ManifestFile {
  const { text, helm } = splitHelmOutput(decode(bytes));
  try {
    const documents = readDocuments(text, objectsExpected, maxDocuments);
    return { path, bytes, text, documents, helm };
  } catch (cause) {
    if (!(cause instanceof Malformed)) throw cause;
    const line = (text.slice(0, cause.offset).match(/\n/g)?.length ?? 0) + 1;
    throw new UsageError(`${nameFile(path)}, line ${line}: ${cause.message}`, cause.next);
  }
}

/** Parses a kustomization, or a resource or patch that it lists, without validating the objects. */
export function parsePartial(path: string, bytes: Buffer): ManifestFile {
  const file = parseManifest(path, bytes, LIMITS.documents, false);
  const documents = file.documents.map((each) => ({ ...each, objects: partialObjectsIn(each.value) }));
  return { ...file, documents, partial: true };
}

/** The reason in a file system error, without the error code and the system call. */
export async function reading<T>(path: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (cause) {
    if (cause instanceof UsageError) throw cause;
    throw new UsageError(`Cannot read ${nameFile(path)}: ${systemReason(cause)}.`);
  }
}

/** The YAML and JSON files of a folder. Hidden folders, such as .github, hold no manifests. */
async function filesIn(folder: string, recursive: boolean): Promise<string[]> {
  const paths: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (!entry.isDirectory()) {
      if (/\.(ya?ml|json)$/.test(entry.name) || isKustomization(entry.name)) paths.push(path);
    } else if (recursive && !entry.name.startsWith('.')) {
      paths.push(...(await reading(path, () => filesIn(path, true))));
    }
  }
  return paths;
}

/** The files to read for one -f. As with kubectl, subdirectories are read only if `recursive` is set. */
async function pathsIn(source: string, recursive: boolean): Promise<string[]> {
  if (/^https?:\/\//.test(source)) {
    throw new UsageError(`${source} is a URL, and this command reads only local files.`, [
      'Download it first.',
    ]);
  }
  if (source === STDIN || !(await stat(source)).isDirectory()) return [source];
  const paths = await filesIn(source, recursive);
  if (paths.length > 0) return paths.sort();
  throw new UsageError(
    `${source} holds no .yaml, .yml or .json file.`,
    recursive ? [] : ['Subdirectories are not read: name the one that holds the manifests.'],
  );
}

export async function bytesOf(path: string, remaining: number): Promise<Buffer> {
  if (path === STDIN && process.stdin.isTTY) {
    throw new UsageError('Standard input is a terminal.', ['Pipe the manifests in, or name a file.']);
  }
  const chunks: Buffer[] = [];
  const stream: AsyncIterable<Buffer> = path === STDIN ? process.stdin : createReadStream(path);
  for await (const chunk of stream) {
    chunks.push(chunk);
    if ((remaining -= chunk.length) < 0) {
      const limit = formatBytes(LIMITS.bytes);
      throw new UsageError(`With ${nameFile(path)}, the input is larger than ${limit}, which is the limit.`, [
        'Pass only the files of the workload.',
      ]);
    }
  }
  return Buffer.concat(chunks);
}

function parseAll(contents: { path: string; bytes: Buffer }[]): ManifestFile[] {
  let remaining: number = LIMITS.documents;
  return contents.map(({ path, bytes }) => {
    const file = parseManifest(path, bytes, remaining);
    remaining -= file.documents.length;
    return file;
  });
}

/** Reads files, directories and `-`. A file that is named twice, or through a link, is read once. */
export async function readManifests(
  sources: string | string[],
  { recursive = false } = {},
): Promise<ManifestFile[]> {
  const contents = new Map<string, { path: string; bytes: Buffer }>();
  let remaining: number = LIMITS.bytes;
  for (const source of [sources].flat()) {
    for (const path of await reading(source, () => pathsIn(source, recursive))) {
      // A pipe, as from <(helm template …), has no real path.
      const identity = path === STDIN ? path : await realpath(path).catch(() => path);
      if (contents.has(identity)) continue;
      const bytes = await reading(path, () => bytesOf(path, remaining));
      remaining -= bytes.length;
      contents.set(identity, { path, bytes });
    }
  }
  const all = [...contents.values()];
  const fragments = new Set(parseAll(all.filter(({ path }) => isKustomization(path))).flatMap(fragmentsOf));
  return parseAll(all.filter(({ path }) => !fragments.has(resolve(path))));
}

/** Every object, including the items of Lists. Use `hasKind` to tell their kinds apart. */
export function objectsIn(files: ManifestFile[]): KubeObject[] {
  return files.flatMap(({ documents }) => documents.flatMap(({ objects }) => objects));
}
