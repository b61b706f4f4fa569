import * as z from 'zod/mini';
import { kindName, kubectlArgs, ref, type Write } from '../kube/objects/kinds.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { POLICIES, RETAIN_CLAIMS } from '../kube/objects/volumes.ts';
import { setAt } from '../lib/json.ts';
import { type Advice, shell } from '../lib/shell.ts';
import { name, workloadTarget } from '../storage/fields.ts';
import { policyCommand } from './set-policy.ts';
import { awaitObserved } from './shared/observed.ts';
import { protectStatefulSet, unprotectStatefulSet } from './shared/statefulset-protection.ts';
import { defineStep, watching, writing } from './step.ts';

/** What needed protection at planning, for display only. The steps act on the live state. */
const fields = {
  statefulSet: workloadTarget,
  retention: z.optional(z.record(z.string(), z.string())),
  volumes: z.record(name, z.enum(POLICIES)),
};
const protectClaimsSchema = z.strictObject({ action: z.literal('protect-claims'), ...fields });
const unprotectClaimsSchema = z.strictObject({
  action: z.literal('unprotect-claims'),
  ...fields,
  /** The retention policy is left for `finish`. */
  keepsClaims: z.optional(z.boolean()),
});
type Fields = Omit<z.infer<typeof protectClaimsSchema>, 'action'>;

function writes({ statefulSet, retention, volumes }: Fields): Write[] {
  return [
    ...Object.keys(volumes).map((volume) => writing('patch', ref('PersistentVolume', volume))),
    ...(retention ? [writing('patch', statefulSet)] : []),
  ];
}

function commands({ statefulSet, retention, volumes }: Fields): Advice[] {
  const patch = JSON.stringify({ spec: { persistentVolumeClaimRetentionPolicy: retention } });
  return [
    ...Object.entries(volumes).map(([volume, policy]) => policyCommand(volume, policy)),
    ...(retention ? [shell`kubectl patch ${kubectlArgs(statefulSet)} -p ${patch}`] : []),
  ];
}

function preview({ retention, volumes }: Fields, draft: KubeObject): void {
  if (draft.kind === 'StatefulSet') setAt(draft, ['spec', 'persistentVolumeClaimRetentionPolicy'], retention);
  else setAt(draft, ['spec', 'persistentVolumeReclaimPolicy'], volumes[draft.metadata.name]);
}

function whileProtected(step: Fields): Fields {
  const volumes = Object.fromEntries(Object.keys(step.volumes).map((volume) => [volume, 'Retain' as const]));
  return { ...step, retention: step.retention && RETAIN_CLAIMS, volumes };
}

function describeVolumes({ volumes }: Fields): string | undefined {
  const [first, ...others] = Object.keys(volumes);
  return first && (others.length > 0 ? `${others.length + 1} volumes` : `pv/${first}`);
}

export const protectClaims = defineStep(protectClaimsSchema, {
  describe(step) {
    const statefulSet = kindName(step.statefulSet);
    const volumes = describeVolumes(step);
    if (!step.retention) return `Set ${volumes} of ${statefulSet} to Retain meanwhile`;
    return `Make ${statefulSet} keep its claims${volumes ? `, and set ${volumes} to Retain,` : ''} meanwhile`;
  },
  kubectl: (step) => commands(whileProtected(step)),
  writes,
  reads: (_, namespace) => watching(['StatefulSet'], namespace),
  isPrecondition: () => true,
  preview: (step, draft) => preview(whileProtected(step), draft),
  async run({ statefulSet }, context) {
    const live = await context.change({ ...statefulSet, kind: 'StatefulSet' }, (draft) =>
      protectStatefulSet(draft, context, { skipPlanned: true }),
    );
    // The StatefulSet controller enforces the old retention policy until it has observed the new one.
    if (live) await awaitObserved(live, context);
  },
});

export const unprotectClaims = defineStep(unprotectClaimsSchema, {
  describe(step) {
    const volumes = describeVolumes(step);
    const policies = [
      step.retention && `the claim retention policy of ${kindName(step.statefulSet)}`,
      volumes && `the reclaim policy of ${volumes}`,
    ];
    return `Restore ${policies.filter(Boolean).join(' and ')}`;
  },
  kubectl: commands,
  writes,
  reads: () => [],
  preview,
  unprotects: true,
  run: ({ statefulSet, keepsClaims }, context) =>
    unprotectStatefulSet(statefulSet.name, context, keepsClaims),
});
