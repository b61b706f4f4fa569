import * as z from 'zod/mini';
import { snapshotClass, stoppingOptions, snapshotArgs, STOPPING_FLAGS } from '../../engine/plan/request.ts';
import { ref, type Ref } from '../../kube/objects/kinds.ts';
import { asFlags } from '../../lib/shell.ts';
import type { ConversionOptions } from '../../planning/conversion/types.ts';
import { name } from '../../storage/fields.ts';

export const migrateRequest = z.object({
  command: z.literal('migrate'),
  /** The workload that is migrated: one of these two. */
  deployment: z.optional(name),
  statefulSet: z.optional(name),
  kind: z.optional(z.enum(['statefulset', 'deployment'])),
  /** The claim templates whose claims are not carried over. */
  leave: z.optional(z.array(z.string())),
  /** The new StatefulSet exists already, and its claims get the volumes. */
  replace: z.optional(z.boolean()),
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
  /** Whether the replacement came from `--to`. The manifests may hold secrets, so the request does not store them. */
  fromManifests: z.optional(z.boolean()),
});

export type MigrateRequest = z.infer<typeof migrateRequest>;

export function subjectOf(
  { deployment, statefulSet = '' }: MigrateRequest,
  namespace: string,
): Ref<'Deployment' | 'StatefulSet'> {
  return deployment ? ref('Deployment', deployment, namespace) : ref('StatefulSet', statefulSet, namespace);
}

/** The flags that give `migrate` or `convert` these options. */
export function conversionArgs(options: ConversionOptions): string[] {
  return asFlags<ConversionOptions>(options, {
    claims: 'claims',
    keepClaims: 'keep-claim',
    name: 'name',
    templates: (names) => Object.entries(names).flatMap((pair) => ['--template', pair.join('=')]),
    service: 'service',
    podManagementPolicy: 'pod-management-policy',
    otherReplicas: 'other-replicas',
  });
}

/** The request's flags that still apply together with `--to`. The manifests decide everything else. */
export function flagsBesideManifests(request: MigrateRequest): string[] {
  const { leave, snapshot, restoreReclaimPolicy, sourcePaused } = request;
  return asFlags(
    { leave, snapshot, restoreReclaimPolicy, sourcePaused },
    {
      leave: 'leave',
      snapshot: snapshotArgs,
      restoreReclaimPolicy: 'restore-reclaim-policy',
      ...STOPPING_FLAGS,
    },
  );
}
