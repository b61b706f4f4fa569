import { CONTINUING } from '../../cli/views/step-views.ts';
import { structuredPatch } from 'diff';
import { kindName } from '../../kube/objects/kinds.ts';
import type { SavedOperation } from '../../engine/plan/saved.ts';
import { isRecord, textAt } from '../../lib/json.ts';

/** These warnings depend on the permissions of whoever applies the plan, so they do not count as differences. */
const OF_THE_USER = ['checks-incomplete', 'admission-untested'];
const HIDDEN_DIFFERS =
  'A value that the file hides has changed, such as an argument or the value of a Secret; or the workload or its volume has been created anew.';
const MAX_LINES = 40;
/** Bounds the time that two long and unlike plans take to compare. */
const MAX_EDITS = 2000;

/** Identifies a warning. A pod's name is left out, because it changes with each restart. */
function warningKey({ id, object }: NonNullable<SavedOperation['warnings']>[number]): string {
  return `${id} ${object.replace(/^pod\/.*/, 'pod')}`;
}

/** One line for each field, so that the order of keys and the layout of the file make no difference. */
function linesOf(value: unknown, path: string): string[] {
  if (value === undefined || value === null) return [];
  if (Array.isArray(value)) return value.flatMap((item) => linesOf(item, path));
  if (!isRecord(value)) return [`${path}: ${typeof value === 'string' ? value : JSON.stringify(value)}`];
  const name = textAt(value, ['metadata', 'name']);
  const here = name && path === 'objects' ? kindName({ kind: textAt(value, ['kind']) ?? '', name }) : path;
  return Object.keys(value)
    .sort()
    .flatMap((key) => linesOf(value[key], here ? `${here}${here === path ? '.' : ' '}${key}` : key));
}

function textOf(operation: SavedOperation): string {
  const comparable = {
    ...operation,
    // Version 0.1 saved the first step of a resume or a rollback in other words.
    steps: operation.steps?.map((step) => step.replace(/^Take the journal over$/, CONTINUING)),
    warnings: undefined,
    hidden: undefined,
  };
  return linesOf(comparable, '')
    .map((line) => `${JSON.stringify(line)}\n`)
    .join('');
}

/** The lines in which a new plan differs from the saved one. A warning that has gone is no difference. */
export function differenceOf(saved: SavedOperation | undefined, now: SavedOperation | undefined): string[] {
  if (!saved) return now ? [`+ ${now.title}`] : [];
  if (!now) return [`- ${saved.title}`, '+ Nothing to do'];
  if (now.refused) return now.refused.map((error) => `+ error: ${error}`);
  const patch = structuredPatch('', '', textOf(saved), textOf(now), '', '', {
    context: 0,
    maxEditLength: MAX_EDITS,
  });
  const known = new Set(saved.warnings?.map(warningKey));
  const lines = [
    ...(patch?.hunks
      .flatMap((hunk) => hunk.lines)
      .map((line) => `${line[0]} ${String(JSON.parse(line.slice(1)))}`) ?? ['Most of it.']),
    ...(now.warnings ?? [])
      .filter((warning) => !known.has(warningKey(warning)) && !OF_THE_USER.includes(warning.id))
      .map(({ object, message }) => `+ warning: ${object && `${object}: `}${message}`),
    ...(saved.hidden === now.hidden ? [] : [HIDDEN_DIFFERS]),
  ];
  return lines.length > MAX_LINES
    ? [...lines.slice(0, MAX_LINES), `and ${lines.length - MAX_LINES} more lines`]
    : lines;
}
