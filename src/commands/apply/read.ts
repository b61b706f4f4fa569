import { LIMITS } from '../../yaml/limits.ts';
import { bytesOf, parseManifest, reading } from '../../yaml/read.ts';
import { UsageError } from '../../lib/errors.ts';
import {
  SAVED_PLAN_KIND,
  SAVED_PLAN_VERSION,
  savedPlanSchema,
  type SavedPlan,
} from '../../engine/plan/saved.ts';
import { textAt, valueAt } from '../../lib/json.ts';
import { hasTrueSummary } from '../../workflow/saved-plan/summary.ts';

const SAVE_ONE = 'A plan is saved by --out FILE, on any command that writes.';

function whyForeign(value: unknown): string {
  if (value === undefined) return 'it is empty';
  if (valueAt(value, ['steps']) && valueAt(value, ['operations'])) return 'it is the output of --dry-run';
  const kind = textAt(value, ['kind']);
  return kind && valueAt(value, ['apiVersion'])
    ? `it is the manifest of a ${kind}`
    : `it has no "kind: ${SAVED_PLAN_KIND}"`;
}

export function parsePlan(path: string, bytes: Buffer): SavedPlan {
  const { documents } = parseManifest(path, bytes, LIMITS.documents, false);
  const [value, ...more] = documents.flatMap((document) => (document.value === null ? [] : [document.value]));
  if (textAt(value, ['kind']) !== SAVED_PLAN_KIND)
    throw new UsageError(`${path} is not a saved plan: ${whyForeign(value)}.`, [SAVE_ONE]);
  const version = valueAt(value, ['version']);
  if (typeof version === 'number' && version > SAVED_PLAN_VERSION)
    throw new UsageError(
      `${path} has version ${version}, and this version of the plugin reads up to ${SAVED_PLAN_VERSION}.`,
      ['It was saved by a newer kubectl storage. Upgrade, or save the plan again with this one.'],
    );
  if (more.length > 0)
    throw new UsageError(`${path} has ${more.length + 1} documents, and a plan is one.`, [
      'Keep each in a file of its own.',
    ]);
  const { data, error } = savedPlanSchema.safeParse(value);
  if (data && !hasTrueSummary(data))
    throw new UsageError(`${path} has been edited: its summary does not say what the rest of it would do.`, [
      'Save the plan again, with --out, and have that approved.',
    ]);
  if (data) return data;
  const [issue] = error?.issues ?? [];
  const field = issue?.path.join('.') || 'it';
  const problem =
    issue?.code === 'unrecognized_keys'
      ? `${field} has the unknown field ${issue.keys.join(', ')}`
      : valueAt(value, ['id']) === undefined
        ? 'its last line, the id, is missing, so it may have been cut off'
        : `${field} is missing or not valid`;
  throw new UsageError(`${path} is damaged: ${problem}.`, ['Get a whole copy, or save the plan again.']);
}

export async function readPlan(path: string): Promise<SavedPlan> {
  return parsePlan(path, await reading(path, () => bytesOf(path, LIMITS.bytes)));
}
