import * as z from 'zod/mini';
import { name } from '../../bookkeeping/fields.ts';
import type { ConversionOptions } from '../../conversion/types.ts';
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

/** The flags that give `migrate` or `convert` these options. */
export function conversionArgs(options: ConversionOptions): string[] {
  const flags = {
    claims: options.claims,
    'keep-claim': options.keepClaims,
    name: options.name,
    template: Object.entries(options.templates ?? {}).map((pair) => pair.join('=')),
    service: options.service,
    'pod-management-policy': options.podManagementPolicy,
    'other-replicas': options.otherReplicas,
  };
  return Object.entries(flags).flatMap(([flag, values]) =>
    [values ?? []].flat().flatMap((value) => [`--${flag}`, value]),
  );
}
