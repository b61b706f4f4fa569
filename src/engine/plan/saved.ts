import * as z from 'zod/mini';
import { name } from '../../storage/fields.ts';

export const SAVED_PLAN_KIND = 'StoragePlan';
/** Raise this whenever the same plan would be written to the file differently. */
export const SAVED_PLAN_VERSION = 3;

const lines = z.optional(z.array(z.string()));

const savedOperationSchema = z.strictObject({
  namespace: name,
  subject: z.string(),
  title: z.string(),
  request: z.optional(z.unknown()),
  /** The errors of an operation that `--keep-going` leaves out. */
  refused: lines,
  /** What is down in each outage. Since version 3, like `deletesVolumes`. */
  outages: lines,
  deletesVolumes: z.optional(z.number()),
  volumes: lines,
  warnings: z.optional(z.array(z.strictObject({ id: z.string(), object: z.string(), message: z.string() }))),
  steps: lines,
  /** The objects that the operation creates, and the fields that it sets. */
  objects: z.optional(z.array(z.unknown())),
  edits: z.optional(z.array(z.unknown())),
  /** A slow hash of the values that are hidden in `objects` and `edits`. Its key is not in the file. */
  hidden: z.optional(z.string()),
});
export type SavedOperation = z.infer<typeof savedOperationSchema>;

/** The file of `--out`. Only `command` and `arguments` are acted on; the rest is compared with a new plan. */
export const savedPlanSchema = z.strictObject({
  kind: z.literal(SAVED_PLAN_KIND),
  version: z.literal([1, 2, SAVED_PLAN_VERSION]),
  /** Since version 3: one text in YAML, and a list of lines in JSON. */
  summary: z.optional(z.union([z.string(), z.array(z.string())])),
  savedAt: z.string(),
  /** `id` is the uid of kube-system, which is the same from inside the cluster and through any proxy. */
  cluster: z.strictObject({ context: z.string(), server: z.string(), id: z.optional(z.string()) }),
  namespace: name,
  command: z.string(),
  arguments: z.array(z.string()),
  operations: z.array(savedOperationSchema),
  /** The operations that were refused. Before version 3 they were among `operations`. */
  leftOut: z.optional(z.array(savedOperationSchema)),
  /** Written last, so that a file that was cut off lacks it. */
  id: z.uuid(),
});
export type SavedPlan = z.infer<typeof savedPlanSchema>;

export function operationsToRun({ operations }: Pick<SavedPlan, 'operations'>): SavedOperation[] {
  return operations.filter(({ refused }) => !refused);
}

export function leftOutOf({
  operations,
  leftOut = [],
}: Pick<SavedPlan, 'operations' | 'leftOut'>): SavedOperation[] {
  return [...operations.filter(({ refused }) => refused), ...leftOut];
}
