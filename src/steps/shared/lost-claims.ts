import { kindName, ref, refOf } from '../../kube/objects/kinds.ts';
import { claimTemplateNamed } from '../../kube/objects/statefulsets.ts';
import type { Claim, OwnerReference, StatefulSet } from '../../kube/objects/types.ts';
import { requestOf, templateClaims } from '../../kube/objects/volumes.ts';
import { claimNamed } from '../../kube/objects/workloads.ts';
import { claimFor, standingInFor } from '../../storage/manifests/claims.ts';
import { Failure } from '../../lib/errors.ts';
import { ensureExists } from '../create.ts';
import { deleteObject } from '../delete.ts';
import { rebind } from '../rebind.ts';
import type { StepContext } from '../step.ts';
import { removeOwners } from './owners.ts';

async function recreateClaim(
  statefulSet: StatefulSet,
  name: string,
  volumeName: string,
  context: StepContext,
): Promise<void> {
  const { namespace } = context;
  const volume = await context.change(ref('PersistentVolume', volumeName), () => undefined, { stamp: true });
  if (!volume) throw new Failure(`pvc/${name} and its volume, pv/${volumeName}, have been deleted.`);
  const templateName = templateClaims(statefulSet, [claimNamed(name)])[0]?.template;
  const template = claimTemplateNamed(statefulSet, templateName);
  const labels = { ...template?.metadata?.labels, ...statefulSet.spec.selector.matchLabels };
  const marks = { labels, annotations: template?.metadata?.annotations };
  const size = template && requestOf(template);
  const claim = ref('PersistentVolumeClaim', name, namespace);
  const manifest = `pvc-${name}-lost`;
  context.manifests.all[manifest] = standingInFor(
    template ?? {},
    claimFor(volume, { name, namespace, marks, size }),
  );
  await ensureExists({ action: 'create', object: claim, manifest, replaces: true }, context);
  await rebind.run({ action: 'rebind', volume: volumeName, from: claim, to: claim }, context);
  context.notice(
    `pvc/${name} was deleted while ${kindName(statefulSet)} was stopped. It has pv/${volumeName} again.`,
  );
}

/** Rebinds each replica of a stopped StatefulSet to its old volume. The controller would provision an empty one. */
export async function restoreLostClaims(
  statefulSet: StatefulSet,
  claims: Claim[],
  context: StepContext,
): Promise<void> {
  const isPod = ({ kind }: OwnerReference): boolean => kind === 'Pod';
  const byName = new Map(claims.map((claim) => [claim.metadata.name, claim]));
  const recorded = context.protection.all[statefulSet.metadata.name]?.claims ?? {};
  for (const [name, { volume }] of Object.entries(recorded)) {
    let claim = byName.get(name);
    // With `whenScaled: Delete`, a stopping pod becomes its claim's owner, so the garbage collector deletes the claim.
    if (claim?.metadata.ownerReferences?.some(isPod)) {
      const target = refOf<'PersistentVolumeClaim'>(claim);
      claim = await context.change(target, (draft) => removeOwners(draft, isPod), { known: claim });
    }
    if (claim && claim.spec.volumeName !== volume) {
      const object = { ...refOf(claim), uid: claim.metadata.uid };
      await deleteObject.run(
        { action: 'delete', object, displace: true, successor: volume, wait: true },
        context,
      );
    } else if (claim && !claim.metadata.deletionTimestamp && claim.status?.phase === 'Bound') continue;
    await recreateClaim(statefulSet, name, volume, context);
  }
}
