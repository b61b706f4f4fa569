import { hideValues } from '../../kube/objects/hiding.ts';
import type { SavedOperation } from '../../engine/plan/saved.ts';
import { isRecord, textAt, valueAt, type Path } from '../../lib/json.ts';

/**
 * Splits an edit's field name, whose keys are joined with dots. A key in `data`, `binaryData`, annotations or labels
 * may itself contain dots, so it is kept whole.
 */
function pathOf(field: string): Path {
  const [, mapping, key] = /^(data|binaryData|.*?metadata\.(?:annotations|labels))\.(.+)$/s.exec(field) ?? [];
  const keys = mapping && key ? [...mapping.split('.'), key] : field.split('.');
  return keys.map((one, index) =>
    /^\d+$/.test(one) && !(key && index === keys.length - 1) ? Number(one) : one,
  );
}

/** The operation as it may be saved or printed, and the values of its objects and edits that were taken out. */
export function hideInRecord(record: SavedOperation): { shown: SavedOperation; hidden: string[] } {
  const hidden: string[] = [];
  const hide = (value: unknown, path?: Path): unknown => {
    const result = hideValues(value, path);
    hidden.push(...result.hidden);
    return result.shown;
  };
  const objects = record.objects?.map((object) => hide(object));
  const edits = record.edits?.map((edit) => {
    const sets = valueAt(edit, ['sets']);
    const fields = Object.entries(isRecord(sets) ? sets : {}).sort(([a], [b]) => (a < b ? -1 : 1));
    return {
      object: textAt(edit, ['object']),
      sets: Object.fromEntries(fields.map(([field, value]) => [field, hide(value, pathOf(field))])),
    };
  });
  return { shown: { ...record, objects, edits }, hidden };
}
