// Compiling the program takes a third of a dry run, and Node 20 keeps no compiled code by itself.
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, statSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { Script } from 'node:vm';

const SEAL_BYTES = 32;

type CommonJsModule = (
  module: { exports: unknown },
  require: NodeJS.Require,
  file: string,
  folder: string,
) => void;

export interface Loaded {
  exports: unknown;
  /** Keeps the code that has been compiled so far, unless this run had it from the cache. */
  keep(): void;
}

/** Beside kubectl's own caches. */
function cacheFile(name: string): string {
  return join(process.env.KUBECACHEDIR || join(homedir(), '.kube', 'cache'), 'storage-plugin', name);
}

/** V8 runs damaged code, and that of any other source of the same length, so we check for both. */
function sealOf(source: Buffer, code: Buffer): Buffer {
  return createHash('sha256')
    .update(`${process.version} ${process.arch}`)
    .update(source)
    .update(code)
    .digest();
}

/** The cache saves time and nothing else, so no fault of it is worth a word. */
function quietly<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

function readCache(file: string, source: Buffer): Buffer | undefined {
  const { uid } = statSync(file);
  if (uid !== (process.getuid?.() ?? uid)) return undefined;
  const content = readFileSync(file);
  const code = content.subarray(SEAL_BYTES);
  return sealOf(source, code).equals(content.subarray(0, SEAL_BYTES)) ? code : undefined;
}

function writeCache(file: string, source: Buffer, code: Buffer): void {
  const draft = `${file}.${process.pid}`;
  mkdirSync(dirname(draft), { recursive: true, mode: 0o700 });
  writeFileSync(draft, Buffer.concat([sealOf(source, code), code]), { mode: 0o600, flag: 'wx' });
  renameSync(draft, file);
}

/** Runs a CommonJS bundle, with the code that an earlier run kept under this name if there is any. */
export function loadWithCache(file: string, name: string): Loaded {
  const source = readFileSync(file);
  const cachedData = quietly(() => readCache(cacheFile(name), source));
  const script = new Script(`(function(module,require,__filename,__dirname){${source.toString()}\n})`, {
    filename: file,
    cachedData,
  });
  const module = { exports: {} };
  (script.runInThisContext() as CommonJsModule)(module, createRequire(file), file, dirname(file));
  return {
    exports: module.exports,
    keep() {
      if (!cachedData || script.cachedDataRejected)
        quietly(() => writeCache(cacheFile(name), source, script.createCachedData()));
    },
  };
}
