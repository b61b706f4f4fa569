import * as z from 'zod/mini';
import { workloadTarget } from '../bookkeeping/fields.ts';
import { isTarget } from '../bookkeeping/stamp.ts';
import type { ClusterReader } from '../kube/client/cluster.ts';
import { kindName, kubectlArgs, refOf } from '../kube/objects/kinds.ts';
import type { Claim, StatefulSet } from '../kube/objects/types.ts';
import { RETAIN_CLAIMS, retainsClaims, templateClaims } from '../kube/objects/volumes.ts';
import { shell } from '../messages/shell.ts';
import { awaitObserved } from './shared/observed.ts';
import { watching, writing, type StepDefinition } from './step.ts';

export const keepClaimsSchema = z.strictObject({
  action: z.literal('keep-claims'),
  statefulSet: workloadTarget,
});
type KeepClaims = z.infer<typeof keepClaimsSchema>;

async function claimsOf(
  statefulSet: StatefulSet,
  cluster: ClusterReader,
): Promise<{ claim: Claim; ordinal: number }[]> {
  return templateClaims(
    statefulSet,
    await cluster.list('PersistentVolumeClaim', { namespace: statefulSet.metadata.namespace }),
  );
}

/** Before a rollback deletes the StatefulSet that we made: whatever claims it has by then must outlive it. */
export const keepClaims: StepDefinition<KeepClaims> = {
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
    for (const { claim, ordinal } of await claimsOf(live, context.cluster)) {
      await context.change(refOf<'PersistentVolumeClaim'>(claim), ({ metadata }) => {
        const others = metadata.ownerReferences?.filter(
          ({ uid, kind, name }) =>
            uid !== live.metadata.uid && !(kind === 'Pod' && name === `${statefulSet.name}-${ordinal}`),
        );
        metadata.ownerReferences = others?.length ? others : undefined;
      });
      if (ordinal > 0) context.notice(`${kindName(claim)}, of replica ${ordinal}, is kept.`);
    }
  },
};
