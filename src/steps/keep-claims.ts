import * as z from 'zod/mini';
import type { ClusterReader } from '../cluster/cluster.ts';
import { address, refOf, spell } from '../model/kinds.ts';
import type { Claim, StatefulSet } from '../model/objects.ts';
import { shell } from '../model/shell.ts';
import { isTarget } from '../model/stamp.ts';
import { RETAIN_CLAIMS, retainsClaims, templateClaims } from '../model/volumes.ts';
import { workloadTarget } from '../model/fields.ts';
import { awaitObserved } from './observed.ts';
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
  describe: ({ statefulSet }) => `Make every claim of ${spell(statefulSet)} outlive it`,
  kubectl: ({ statefulSet }) => [
    shell`kubectl patch ${address(statefulSet)} -p ${JSON.stringify({ spec: { persistentVolumeClaimRetentionPolicy: RETAIN_CLAIMS } })}`,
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
      if (ordinal > 0) context.notice(`${spell(claim)}, of replica ${ordinal}, is kept.`);
    }
  },
};
