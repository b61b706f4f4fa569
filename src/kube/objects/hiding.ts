import { isRecord, type Path } from '../../lib/json.ts';
import { SHOWN_FIELDS, type Shown } from './shown-fields.ts';

export const HIDDEN = '(hidden)';

function within(shown: Shown | undefined, key: string | number): Shown | undefined {
  if (shown === undefined || shown === true || typeof key === 'number') return shown;
  if (typeof shown === 'function') return shown(key) || undefined;
  return Object.hasOwn(shown, key) ? shown[key] : undefined;
}

/**
 * Replaces each string and number that may be a password with `HIDDEN`. Keys and list lengths are kept. `value` is a
 * whole object, or the part of one at `path`.
 * `hidden` lists the replaced values, sorted by their keys so that equal objects give the same list.
 */
export function hideValues(value: unknown, path: Path = []): { shown: unknown; hidden: string[] } {
  const hidden: string[] = [];
  const visit = (inner: unknown, shown: Shown | undefined): unknown => {
    if (shown === true || inner === '') return inner;
    if (Array.isArray(inner)) return inner.map((item) => visit(item, shown));
    if (typeof inner === 'string' || typeof inner === 'number') {
      hidden.push(String(inner));
      return HIDDEN;
    }
    if (!isRecord(inner)) return inner;
    const keys = Object.keys(inner);
    const fields = new Map(keys.toSorted().map((key) => [key, visit(inner[key], within(shown, key))]));
    return Object.fromEntries(keys.map((key) => [key, fields.get(key)]));
  };
  return { shown: visit(value, path.reduce(within, SHOWN_FIELDS)), hidden };
}
