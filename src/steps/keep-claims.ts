import * as z from 'zod/mini';
import { workloadTarget } from '../storage/fields.ts';
import { isTarget } from '../storage/stamp.ts';
import { kindName, kubectlArgs, refOf } from '../kube/objects/kinds.ts';
import type { OwnerReference, StatefulSet } from '../kube/objects/types.ts';
import { RETAIN_CLAIMS, retainsClaims, templateClaims } from '../kube/objects/volumes.ts';
import { shell } from '../lib/shell.ts';
import { awaitObserved } from './shared/observed.ts';
import { removeOwners } from './shared/owners.ts';
import { defineStep, watching, writing } from './step.ts';

const keepClaimsSchema = z.strictObject({
  action: z.literal('keep-claims'),
  statefulSet: workloadTarget,
});

/** Runs before a rollback deletes a StatefulSet that the operation created, so that its claims are not deleted too. */
export const keepClaims = defineStep(keepClaimsSchema, {
  describe: ({ statefulSet }) => `Make every claim of ${kindName(statefulSet)} outlive it`,
  kubectl: ({ statefulSet }) => [
    shell`kubectl patch ${kubectlArgs(statefulSet)} -p ${JSON.stringify({ spec: { persistentVolumeClaimRetentionPolicy: RETAIN_CLAIMS } })}`,
  ],
  writes: ({ statefulSet }) => [writing('patch', statefulSet)],
  reads: (_, namespace) => watching(['StatefulSet', 'PersistentVolumeClaim'], namespace),
  async isDone({ statefulSet }, { cluster, stamp }) {
    const live = await cluster.get({ ...statefulSet, kind: 'StatefulSet' });
    return !live || !isTarget(live, statefulSet, stamp) || retainsClaims(live);
  },
  preview: (_, draft) =>
    void ((draft as StatefulSet).spec.persistentVolumeClaimRetentionPolicy = RETAIN_CLAIMS),
  async run({ statefulSet }, context) {
    const live = await context.change({ ...statefulSet, kind: 'StatefulSet' }, (draft) => {
      if (isTarget(draft, statefulSet, context.stamp))
        draft.spec.persistentVolumeClaimRetentionPolicy = RETAIN_CLAIMS;
    });
    if (!live || !isTarget(live, statefulSet, context.stamp)) return;
    await awaitObserved(live, context);
    const claims = await context.cluster.list('PersistentVolumeClaim', {
      namespace: live.metadata.namespace,
    });
    for (const { claim, ordinal } of templateClaims(live, claims)) {
      const isSetOrPod = ({ uid, kind, name }: OwnerReference): boolean =>
        uid === live.metadata.uid || (kind === 'Pod' && name === `${statefulSet.name}-${ordinal}`);
      await context.change(refOf(claim), (draft) => removeOwners(draft, isSetOrPod));
      if (ordinal > 0 && !context.protection.planned().claims.has(claim.metadata.name))
        context.notice(`${kindName(claim)}, of replica ${ordinal}, is kept.`);
    }
  },
});
