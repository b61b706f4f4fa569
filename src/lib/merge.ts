import { isRecord, sameJson, textAt, valueAt } from './json.ts';

/** The fields that identify an item of a Kubernetes list. A mount is known by its path, since its name can change. */
const LIST_KEYS = [['mountPath'], ['devicePath'], ['name'], ['metadata', 'name']];

function keyed(list: unknown[]): Record<string, unknown> | undefined {
  const keys = list.map((item) => LIST_KEYS.map((path) => textAt(item, path)).find(Boolean));
  if (keys.includes(undefined) || new Set(keys).size < keys.length) return undefined;
  // Without the prefix, JavaScript would move a numeric key such as "0" to the front.
  return Object.fromEntries(list.map((item, index) => [`:${keys[index]}`, item]));
}

/** Orders items as in `after`, because order matters for init containers and env. Items only in the target stay put. */
function inOrder(merged: Record<string, unknown>, after: Record<string, unknown>): unknown[] {
  const ordered = Object.keys(after).filter((key) => key in merged);
  return Object.keys(merged).map((key) => merged[key in after ? (ordered.shift() ?? key) : key]);
}

function mergeFields(before: unknown, after: unknown, target: object): Record<string, unknown> {
  const keys = new Set([...Object.keys(target), ...Object.keys(after ?? {})]);
  const entries = [...keys].map((key): [string, unknown] => [
    key,
    carryChanges(valueAt(before, [key]), valueAt(after, [key]), valueAt(target, [key])),
  ]);
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

/** Applies to `target` the changes that turn `before` into `after`. On a conflict, the change wins. */
export function carryChanges<T>(before: unknown, after: unknown, target: T): T {
  if (sameJson(before, after)) return target;
  if (target === undefined || sameJson(before, target)) return after as T;
  if (isRecord(target) && isRecord(before ?? {}) && isRecord(after ?? {}))
    return mergeFields(before, after, target) as T;
  const [from, to, own] = [before, after, target].map((value = []) =>
    Array.isArray(value) ? keyed(value) : undefined,
  );
  if (!from || !to || !own) return after as T;
  const kept = Object.fromEntries(Object.entries(own).filter(([key]) => key in to || !(key in from)));
  return inOrder(mergeFields(from, to, kept), to) as T;
}
