import { readFileSync, statSync } from 'node:fs';
import { dirname, resolve, sep } from 'node:path';
import { type Document, isNode, LineCounter, parseDocument } from 'yaml';
import { UsageError } from '../../model/errors.ts';
import { conform, type KubeconfigDocument, KUBECONFIG, ShapeError } from './kubeconfig-shape.ts';

const MAX_MEGABYTES = 16;

/** One kubeconfig, with its relative paths resolved. Undefined if there is no such file. */
export function readKubeconfigFile(file: string): KubeconfigDocument | undefined {
  const text = readText(file);
  if (text === undefined) return undefined;
  const config = parse(file, text);
  resolvePaths(config, dirname(resolve(file)));
  return config;
}

function readText(file: string): string | undefined {
  let bytes: Buffer | undefined;
  try {
    if (statSync(file).size <= MAX_MEGABYTES * 2 ** 20) bytes = readFileSync(file);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT') return undefined;
    throw broken(file, undefined, code === 'EISDIR' ? 'it is a directory' : message);
  }
  if (!bytes) throw broken(file, undefined, `it is larger than ${MAX_MEGABYTES} MiB`);
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  const text = new TextDecoder(encoding).decode(bytes);
  if (text.includes('\0')) throw broken(file, undefined, 'it is not text; save it as UTF-8');
  return text.replace(/\r\n?/g, '\n');
}

function parse(file: string, text: string): KubeconfigDocument {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number) => lineCounter.linePos(offset).line;
  const document = parseDocument(text, { lineCounter, merge: true, uniqueKeys: false, logLevel: 'silent' });
  // The parser's messages quote the source, which may be a credential, so only their codes are shown.
  const [error] = document.errors;
  if (error) {
    const reason = error.code.toLowerCase().replaceAll('_', ' ');
    throw broken(file, lineAt(error.pos[0]), `it is not valid YAML (${reason})`);
  }
  try {
    return validate(conform(document.toJS(), KUBECONFIG) ?? {});
  } catch (error) {
    if (!(error instanceof ShapeError)) throw broken(file, undefined, 'its YAML aliases cannot be resolved');
    throw broken(file, lineAt(offsetOf(document, error.path)), error.message);
  }
}

function validate(config: KubeconfigDocument): KubeconfigDocument {
  if (config.kind && config.kind !== 'Config') throw new ShapeError(['kind'], 'must be Config');
  for (const list of ['clusters', 'users', 'contexts'] as const) {
    const seen = new Set<string | undefined>();
    config[list]?.forEach(({ name }, index) => {
      if (seen.has(name)) throw new ShapeError([list, index], `has two entries named "${name ?? ''}"`);
      seen.add(name);
    });
  }
  return config;
}

function offsetOf(document: Document, path: (string | number)[]): number {
  const node = document.getIn(path, true);
  if (isNode(node) && node.range) return node.range[0];
  return path.length > 0 ? offsetOf(document, path.slice(0, -1)) : 0;
}

function resolvePaths(config: KubeconfigDocument, folder: string): void {
  for (const { cluster } of config.clusters ?? []) {
    if (cluster?.['certificate-authority']) {
      cluster['certificate-authority'] = resolve(folder, cluster['certificate-authority']);
    }
  }
  for (const { user } of config.users ?? []) {
    for (const field of ['client-certificate', 'client-key', 'tokenFile'] as const) {
      if (user?.[field]) user[field] = resolve(folder, user[field]);
    }
    // A bare command name is looked up in PATH.
    if (user?.exec?.command?.includes(sep)) user.exec.command = resolve(folder, user.exec.command);
  }
}

function broken(file: string, line: number | undefined, reason: string): UsageError {
  return new UsageError(`Cannot read the kubeconfig ${file}${line ? `, line ${line}` : ''}: ${reason}.`, [
    'Correct the file, or choose another with --kubeconfig.',
  ]);
}
