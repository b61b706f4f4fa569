// A volume is provisioned for a temporary claim, filled while the application runs, and then given its real claim.
import { createHash } from 'node:crypto';
import { noSpareVolume } from './checks/spare-volumes.ts';
import type { ClusterState } from '../kube/objects/cluster-state.ts';
import { refOf } from '../kube/objects/kinds.ts';
import { suffixed } from '../kube/objects/names.ts';
import type { Claim, StorageClass, Volume } from '../kube/objects/types.ts';
import { POLICIES, policyOf, provisions, type Policy } from '../kube/objects/volumes.ts';
import type { Step } from '../steps/index.ts';
import { setOwners, type PlanBuilder } from './builder.ts';

export interface NewVolume {
  /** The claim for which the volume is provisioned. */
  temporary: Claim;
  /** The claim that the volume is bound to in the end. */
  successor: Claim;
  /** The placeholder for the volume's name, such as NEW-VOLUME-1, and the number in that placeholder. */
  newVolume: string;
  number: number;
  /** The reclaim policy of its class, if that is not Retain. */
  classPolicy?: Policy;
  /** The old volume that the new one replaces. */
  volume?: Volume;
}

export function policyOfClass(storageClass: StorageClass | undefined): Policy | undefined {
  if (storageClass && !provisions(storageClass)) return undefined;
  return POLICIES.find((policy) => policy !== 'Retain' && policy === storageClass?.reclaimPolicy);
}

/**
 * The name of a temporary claim. Some provisioners name a folder after the claim and reuse an existing folder, so two
 * operations must never use the same name. Each operation must pass a different `origin`.
 */
export function temporaryName(claim: string, stem: 'new' | 'old' | 'try', origin: string): string {
  return suffixed(claim, `${stem}-${createHash('sha256').update(origin).digest('hex').slice(0, 8)}`);
}

export function addTemporaryClaim(
  builder: PlanBuilder,
  state: ClusterState,
  { temporary, successor, newVolume, volume }: NewVolume,
  purpose: string,
): void {
  const { create, remove } = builder.manifest(temporary, {
    remark: `in class ${temporary.spec.storageClassName}, ${purpose}`,
  });
  builder.findings.push(...noSpareVolume(state, temporary));
  builder.add('prepare', create);
  builder.add('cleanup', { ...remove, wait: true });
  if (volume) {
    const claims = [temporary, successor].map(({ metadata }) => metadata.name);
    builder.addRollback('cleanup', {
      action: 'retire',
      volume: newVolume,
      claims,
      successor: volume.metadata.name,
      onlyIfNew: true,
    });
  }
  builder.addRollback('cleanup', { ...remove, wait: true });
}

/** A rollback retains the new volume too, since a claim is never deleted unless its volume is Retain. */
export function keepNewVolume(
  builder: PlanBuilder,
  { temporary, volume, number, newVolume, classPolicy }: NewVolume,
): void {
  const stamp: Step = {
    action: 'adopt-volume',
    claim: refOf(temporary),
    number,
    oldVolume: volume?.metadata.name,
  };
  const retain = { action: 'set-policy', volume: newVolume, policy: 'Retain' } as const;
  builder.add('prepare', stamp);
  builder.add('prepare', { ...retain, original: classPolicy });
  builder.addRollback('prepare', retain, { since: 'swap' });
  builder.addRollback('cleanup', retain, { before: 'swap' });
  builder.addRollback('cleanup', stamp);
}

/**
 * With `--restore-reclaim-policy`, gives each new volume the policy of its class, as the last steps. A volume that
 * replaces a Retain volume stays Retain, since someone chose to protect that data. Returns those that are left Retain
 * although their class has another policy.
 */
export function settleNewPolicies<T extends NewVolume>(
  builder: PlanBuilder,
  volumes: T[],
  { restoreReclaimPolicy }: { restoreReclaimPolicy?: boolean },
): T[] {
  const retained: T[] = [];
  for (const one of volumes) {
    const { newVolume, classPolicy: policy, volume } = one;
    if (!policy) continue;
    if (!restoreReclaimPolicy || (volume && policyOf(volume) === 'Retain')) {
      retained.push(one);
      continue;
    }
    builder.add('cleanup', { action: 'set-policy', volume: newVolume, policy }, { last: true });
    for (const { after } of builder.mounts) if (after.volume === `pv/${newVolume}`) after.policy = policy;
  }
  return retained;
}

/** Gives the claim that is created again the owners of the old one. A StatefulSet's controller restores its own. */
export function passOwnersOn(builder: PlanBuilder, state: ClusterState, claim: Claim): void {
  const add = (claim.metadata.ownerReferences ?? []).filter(
    ({ kind, uid }) => kind !== 'StatefulSet' && kind !== 'Pod' && !state.missingOwners?.includes(uid),
  );
  if (add.length > 0) builder.add('cleanup', setOwners(claim, { add }));
}
