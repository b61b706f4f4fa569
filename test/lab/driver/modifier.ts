import { setTimeout as sleep } from 'node:timers/promises';
import type { Claim, Volume } from '../../../src/kube/objects/types.ts';
import { reconcile } from '../api/reconcile.ts';
import type { World } from '../world.ts';
import { isOurDriver } from './classes.ts';
import { diskName } from './disks.ts';

const MODIFY_MS = 300;
const RETRY_MS = 1000;
const OWN_CONDITIONS = ['ModifyingVolume', 'ModifyVolumeError'];

async function setStatus(world: World, claim: Claim, status: object, own: object[] = []): Promise<void> {
  const { name, namespace, uid } = claim.metadata;
  const others = claim.status?.conditions?.filter(({ type }) => !OWN_CONDITIONS.includes(type)) ?? [];
  const conditions = [...others, ...own.map((one) => ({ ...one, status: 'True' }))];
  const body = { metadata: { uid }, status: { ...status, conditions } };
  const { metadata } = await world.api.in(namespace).patch('PersistentVolumeClaim', `${name}/status`, body);
  await world.changes.until(
    () =>
      Number(world.claims.get(name, namespace)?.metadata.resourceVersion ?? Infinity) >=
      Number(metadata.resourceVersion),
  );
}

function mark(world: World, claim: Claim, status: string, error?: { reason: string; message: string }) {
  const modifyVolumeStatus = {
    status,
    targetVolumeAttributesClassName: claim.spec.volumeAttributesClassName,
  };
  const conditions = [
    { type: 'ModifyingVolume' },
    ...(error ? [{ type: 'ModifyVolumeError', ...error }] : []),
  ];
  return setStatus(world, claim, { modifyVolumeStatus }, status === 'Pending' ? [] : conditions);
}

/**
 * Gives a disk the attributes class of its claim, with the statuses of external-resizer's modify controller. Like
 * that, it passes over a volume that has no `spec.csi`.
 */
export function startModifier(world: World): void {
  const coolsDownAt = new Map<string, number>();

  /** Resolves to whether there is more to try. */
  async function modify(claim: Claim, volume: Volume, className: string): Promise<boolean> {
    const attributes = await world.api.find('VolumeAttributesClass', className);
    if (!attributes) return mark(world, claim, 'Pending').then(() => true);
    const { infeasible, coolDownMs = 0 } = attributes.parameters ?? {};
    if (infeasible)
      return mark(world, claim, 'Infeasible', { reason: 'InvalidArgument', message: infeasible }).then(
        () => false,
      );
    if (Date.now() < (coolsDownAt.get(diskName(volume)) ?? 0)) {
      const error = { reason: 'Internal', message: 'the disk was modified too recently' };
      return mark(world, claim, 'InProgress', error).then(() => true);
    }
    await mark(world, claim, 'InProgress');
    await sleep(MODIFY_MS);
    await world.api.patch('PersistentVolume', volume.metadata.name, {
      spec: { volumeAttributesClassName: className },
    });
    await setStatus(world, claim, { currentVolumeAttributesClassName: className, modifyVolumeStatus: null });
    coolsDownAt.set(diskName(volume), Date.now() + Number(coolDownMs));
    world.disks.record({ event: 'modify', volume: diskName(volume) });
    return false;
  }

  const enqueue = reconcile(world, world.claims, async (claim) => {
    const { metadata, spec, status } = claim;
    const [volume, wanted] = [world.volumes.get(spec.volumeName), spec.volumeAttributesClassName];
    if (status?.phase !== 'Bound' || !volume || !isOurDriver(volume.spec.csi?.driver) || !wanted) return;
    if (!status.modifyVolumeStatus && status.currentVolumeAttributesClassName === wanted) return;
    if (await modify(claim, volume, wanted)) setTimeout(enqueue, RETRY_MS, metadata.name, metadata.namespace);
  });
}
