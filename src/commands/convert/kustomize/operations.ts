import { isRecord, listAt, textAt, valueAt } from '../../../lib/json.ts';

/** One operation of a JSON patch (RFC 6902). */
export interface Operation {
  op: string;
  path: string;
  value?: unknown;
}

export function operationsIn(value: unknown): Operation[] {
  return listAt(value, []).filter(
    (each): each is Operation => textAt(each, ['op']) !== undefined && textAt(each, ['path']) !== undefined,
  );
}

export function pathIn({ path }: Operation): string[] {
  return path
    .split('/')
    .slice(1)
    .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
}

export function pointer(path: (string | number)[]): string {
  return path.map((step) => `/${String(step).replaceAll('~', '~0').replaceAll('/', '~1')}`).join('');
}

export function startsWith(path: string[], prefix: string[]): boolean {
  return prefix.every((step, index) => path[index] === step);
}

/** Wraps a value in mappings. For example, the path a, b gives `{ a: { b: value } }`. */
export function nested(path: string[], value: unknown): unknown {
  return path.reduceRight((inner, step) => ({ [step]: inner }), value);
}

/** A copy of the value after an add, replace or remove at the path. Other operations leave it as it is. */
export function applied(value: unknown, [step, ...rest]: string[], operation: Operation): unknown {
  if (!['add', 'replace', 'remove'].includes(operation.op)) return value;
  if (step === undefined) return operation.value;
  const child = applied(valueAt(value, [step]), rest, operation);
  const isRemoved = rest.length === 0 && operation.op === 'remove';
  if (Array.isArray(value)) {
    const isInserted = rest.length === 0 && operation.op === 'add';
    const index = step === '-' ? value.length : Number(step);
    return value.toSpliced(index, isInserted ? 0 : 1, ...(isRemoved ? [] : [child]));
  }
  return { ...(isRecord(value) && value), [step]: isRemoved ? undefined : child };
}

/**
 * The operation that sets a field of `root`. A JSON patch `add` creates no parents, so this adds the first missing
 * one.
 */
export function put(root: unknown, path: string[], value: unknown): Operation {
  const missing = path.findIndex((_, index) => (valueAt(root, path.slice(0, index + 1)) ?? null) === null);
  const length = missing < 0 ? path.length : missing + 1;
  return { op: 'add', path: pointer(path.slice(0, length)), value: nested(path.slice(length), value) };
}

/** The fields that a merge patch sets or, with null, removes. */
export function leavesOf(value: unknown, path: string[] = []): { path: string[]; value: unknown }[] {
  if (!isRecord(value)) return [{ path, value }];
  return Object.entries(value).flatMap(([key, child]) => leavesOf(child, [...path, key]));
}
