import { setTimeout as sleep } from 'node:timers/promises';
import type { Attachment } from '../../../src/kube/objects/types.ts';
import { HOLD_DETACH, HOLD_FILLING } from '../annotations.ts';
import { hasFinalizer, setFinalizer } from '../api/finalizers.ts';
import { reconcile } from '../api/reconcile.ts';
import type { World } from '../world.ts';
import { DISK_DRIVER, EBS_DRIVER, traitsOf } from './classes.ts';

const FINALIZER = `external-attacher/${DISK_DRIVER.replaceAll('.', '-')}`;

export function isAttached(world: World, volume: string): boolean {
  return world.attachments.all().some(({ spec }) => spec.source.persistentVolumeName === volume);
}

/** Carries out VolumeAttachments, and keeps each one, and its volume, until the disk is detached. */
export function startAttacher(world: World): void {
  const { api, disks, volumes } = world;
  const attached = new Set<string | undefined>();

  async function attach(attachment: Attachment, name: string): Promise<void> {
    const { metadata, spec } = attachment;
    const volume = volumes.get(name);
    if (!volume || volume.metadata.deletionTimestamp) throw new Error(`volume ${name} cannot be attached`);
    if (!attached.has(metadata.uid)) {
      await Promise.all([attachment, volume].map((object) => setFinalizer(api, object, FINALIZER, true)));
      await sleep(Number(traitsOf(volume).attachMs ?? 0));
      await world.changes.until(() => !volumes.get(name)?.metadata.annotations?.[HOLD_FILLING]);
      attached.add(metadata.uid);
      disks.record({ event: 'attach', volume: name, node: spec.nodeName });
    }
    await api.patch('VolumeAttachment', `${metadata.name}/status`, { status: { attached: true } });
  }

  async function detach(attachment: Attachment, name: string): Promise<void> {
    if (attached.has(attachment.metadata.uid)) {
      await sleep(Number(traitsOf(volumes.get(name)).detachMs ?? 0));
      await world.changes.until(() => !volumes.get(name)?.metadata.annotations?.[HOLD_DETACH]);
      attached.delete(attachment.metadata.uid);
      disks.record({ event: 'detach', volume: name, node: attachment.spec.nodeName });
    }
    await setFinalizer(api, attachment, FINALIZER, false);
  }

  reconcile(world, world.attachments, async (attachment) => {
    const name = attachment.spec.source.persistentVolumeName;
    if (![DISK_DRIVER, EBS_DRIVER].includes(attachment.spec.attacher) || !name) return;
    if (attachment.metadata.deletionTimestamp) await detach(attachment, name);
    else if (!attachment.status?.attached) await attach(attachment, name);
  });
  const enqueueVolume = reconcile(world, volumes, async (volume) => {
    const { name, deletionTimestamp } = volume.metadata;
    if (deletionTimestamp && hasFinalizer(volume, FINALIZER) && !isAttached(world, name)) {
      await setFinalizer(api, volume, FINALIZER, false);
    }
  });
  world.attachments.subscribe(({ spec }, gone) => gone && enqueueVolume(spec.source.persistentVolumeName));
}
