import * as z from 'zod/mini';
import { name } from '../../bookkeeping/fields.ts';
import { snapshotClass, stoppingOptions } from '../../plan/request.ts';

export const migrateRequest = z.object({
  command: z.literal('migrate'),
  deployment: name,
  ...stoppingOptions,
  snapshot: snapshotClass,
  claims: z.optional(z.enum(['rename', 'keep'])),
  keepClaims: z.optional(z.array(z.string())),
  name: z.optional(z.string()),
  templates: z.optional(z.record(z.string(), z.string())),
  service: z.optional(z.string()),
  podManagementPolicy: z.optional(z.enum(['OrderedReady', 'Parallel'])),
  otherReplicas: z.optional(z.enum(['empty', 'clone'])),
  restoreReclaimPolicy: z.optional(z.boolean()),
  /** Whether the StatefulSet came from `--to`. The manifests may hold secrets, so they are not part of this. */
  fromManifests: z.optional(z.boolean()),
});

export type MigrateRequest = z.infer<typeof migrateRequest>;
