import { isRecord, sameJson, textAt, valueAt } from './json.ts';

/** What tells the items of a Kubernetes list apart. A mount's name can change, and its path cannot. */
const LIST_KEYS = [['mountPath'], ['devicePath'], ['name'], ['metadata', 'name']];

function keyed(list: unknown[]): Record<string, unknown> | undefined {
  const keys = list.map((item) => LIST_KEYS.map((path) => textAt(item, path)).find(Boolean));
  if (keys.includes(undefined) || new Set(keys).size < keys.length) return undefined;
  // The prefix keeps a name such as "0" in its place.
  return Object.fromEntries(list.map((item, index) => [`:${keys[index]}`, item]));
}

/**
 * `target` with the changes that turn `before` into `after`. Where `target` has its own value for a field that changes,
 * `onConflict` chooses.
 */
export function carryChanges<T>(
  before: unknown,
  after: unknown,
  target: T,
  onConflict: 'keep' | 'change',
): T {
  if (sameJson(before, after)) return target;
  if (sameJson(before, target)) return after as T;
  const values = [before, after, target];
  if (values.every((value) => value === undefined || isRecord(value)) && target !== undefined) {
    const keys = new Set([target, after ?? {}].flatMap((value) => Object.keys(value as object)));
    const entries = [...keys].map((key) => {
      const [from, to, own] = values.map((value) => valueAt(value, [key]));
      return [key, carryChanges(from, to, own, onConflict)];
    });
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined)) as T;
  }
  const lists = values.map((value = []) => (Array.isArray(value) ? keyed(value) : undefined));
  if (target !== undefined && lists.every(Boolean))
    return Object.values(carryChanges(lists[0], lists[1], lists[2] ?? {}, onConflict)) as T;
  return onConflict === 'keep' ? target : (after as T);
}
