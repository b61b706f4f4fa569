import { readFileSync, statSync } from 'node:fs';
import { dirname, resolve, sep } from 'node:path';
import { isNode, LineCounter, parseDocument, type Document } from 'yaml';
import { UsageError } from '../../lib/errors.ts';
import { decode } from '../../lib/encoding.ts';
import { kubeconfigSchema, type KubeconfigDocument } from './kubeconfig-schema.ts';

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
  const text = decode(bytes);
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
  let value: unknown;
  try {
    value = document.toJS();
  } catch {
    throw broken(file, undefined, 'its YAML aliases cannot be resolved');
  }
  const result = kubeconfigSchema.safeParse(value ?? {});
  if (result.success) return result.data;
  const { path, message } = result.error.issues[0]!;
  const field = path.findLast((part) => typeof part === 'string') ?? 'the file';
  throw broken(file, lineAt(offsetOf(document, path)), `${field} ${message}`);
}

function offsetOf(document: Document, path: PropertyKey[]): number {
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
