import { isRecord, sameJson, textAt, valueAt } from './json.ts';

/** What tells the items of a Kubernetes list apart. A mount's name can change, and its path cannot. */
const LIST_KEYS = [['mountPath'], ['devicePath'], ['name'], ['metadata', 'name']];

function keyed(list: unknown[]): Record<string, unknown> | undefined {
  const keys = list.map((item) => LIST_KEYS.map((path) => textAt(item, path)).find(Boolean));
  if (keys.includes(undefined) || new Set(keys).size < keys.length) return undefined;
  // The prefix keeps a name such as "0" in its place.
  return Object.fromEntries(list.map((item, index) => [`:${keys[index]}`, item]));
}

/** In the order of `after`, since that of init containers and variables matters. The target's own items keep their places. */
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

/** `target` with the changes that turn `before` into `after`. Where it has its own value for a field, the change wins. */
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
