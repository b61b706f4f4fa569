import { isRecord, type Path } from '../../lib/json.ts';
import { SHOWN_FIELDS, type Shown } from './shown-fields.ts';

export const HIDDEN = '(hidden)';

function within(shown: Shown | undefined, key: string | number): Shown | undefined {
  if (shown === undefined || shown === true || typeof key === 'number') return shown;
  if (typeof shown === 'function') return shown(key) || undefined;
  return Object.hasOwn(shown, key) ? shown[key] : undefined;
}

/**
 * An object, or the value at `path` in one, with each text and number hidden that may be a password. Keys stay, and so
 * do the lengths of lists. `hidden` has the values that were taken out, in an order that the order of keys does not change.
 */
export function hideValues(value: unknown, path: Path = []): { shown: unknown; hidden: string[] } {
  const hidden: string[] = [];
  const visit = (inner: unknown, shown: Shown | undefined): unknown => {
    if (shown === true || inner === '') return inner;
    if (Array.isArray(inner)) return inner.map((item) => visit(item, shown));
    if (typeof inner === 'string' || typeof inner === 'number') return (hidden.push(String(inner)), HIDDEN);
    if (!isRecord(inner)) return inner;
    const keys = Object.keys(inner);
    const fields = new Map(keys.toSorted().map((key) => [key, visit(inner[key], within(shown, key))]));
    return Object.fromEntries(keys.map((key) => [key, fields.get(key)]));
  };
  return { shown: visit(value, path.reduce(within, SHOWN_FIELDS)), hidden };
}
