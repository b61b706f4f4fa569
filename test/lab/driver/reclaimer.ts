import type { Volume } from '../../../src/kube/objects/types.ts';
import { hasFinalizer, setFinalizer } from '../api/finalizers.ts';
import { reconcile } from '../api/reconcile.ts';
import type { World } from '../world.ts';
import { isAttached } from './attacher.ts';
import { csiOf, isOurDriver } from './classes.ts';
import { diskName } from './disks.ts';

export const DELETION_FINALIZER = 'external-provisioner.volume.kubernetes.io/finalizer';

/** Destroys the disk of a Released volume whose policy is Delete. Like the real one, it ignores `claimRef`. */
export function startReclaimer(world: World): void {
  const { api } = world;
  const destroyed = new Set<string | undefined>();

  async function sync(volume: Volume): Promise<void> {
    const { name, uid, deletionTimestamp } = volume.metadata;
    if (!isOurDriver(csiOf(volume)?.driver)) return;
    if (volume.spec.persistentVolumeReclaimPolicy !== 'Delete') {
      return setFinalizer(api, volume, DELETION_FINALIZER, false);
    }
    if (volume.status?.phase === 'Bound' && !deletionTimestamp) {
      return setFinalizer(api, volume, DELETION_FINALIZER, true);
    }
    if (volume.status?.phase !== 'Released' || isAttached(world, name)) return;
    if (deletionTimestamp && !hasFinalizer(volume, DELETION_FINALIZER)) return;
    if (!destroyed.has(uid)) await world.disks.destroy(diskName(volume));
    destroyed.add(uid);
    if (!deletionTimestamp) await api.remove('PersistentVolume', name);
    await setFinalizer(api, volume, DELETION_FINALIZER, false);
  }

  const enqueue = reconcile(world, world.volumes, sync);
  world.attachments.subscribe(({ spec }, gone) => gone && enqueue(spec.source.persistentVolumeName));
  world.volumes.subscribe(({ metadata }, gone) => gone && destroyed.delete(metadata.uid));
}
