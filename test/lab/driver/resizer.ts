import { setTimeout as sleep } from 'node:timers/promises';
import { quantity } from '../../../src/kube/objects/quantity.ts';
import type { Claim, Volume } from '../../../src/kube/objects/types.ts';
import { recordEvent, timestamp } from '../api/events.ts';
import { reconcile } from '../api/reconcile.ts';
import type { World } from '../world.ts';
import { isAttached } from './attacher.ts';
import { FILE_DRIVER, isOurDriver, traitsOf } from './classes.ts';

const GROW_MS = 300;
const FAILED = 'ControllerResizeError';
const STAGES = {
  ControllerResizeInProgress: { type: 'Resizing' },
  NodeResizePending: {
    type: 'FileSystemResizePending',
    message: 'Waiting for a pod to mount the volume, so that its node can grow the file system.',
  },
};

function patchStatus({ api }: World, { metadata }: Claim, status: object): Promise<Claim> {
  const body = { metadata: { uid: metadata.uid }, status };
  return api.in(metadata.namespace).patch('PersistentVolumeClaim', `${metadata.name}/status`, body);
}

async function enter(world: World, claim: Claim, stage: keyof typeof STAGES, error?: string): Promise<void> {
  // As with the real resizer, an error stays until the whole resize has ended.
  const earlier = claim.status?.conditions?.filter(({ type }) => type === FAILED) ?? [];
  const failure = error ? [{ type: FAILED, message: error }] : earlier;
  const conditions = [STAGES[stage], ...failure];
  const types = (list: { type: string }[] = []) => list.map(({ type }) => type).join();
  if (types(claim.status?.conditions) === types(conditions)) return;
  if (error) recordEvent(world.api, claim, 'Warning', 'VolumeResizeFailed', error);
  await patchStatus(world, claim, {
    allocatedResources: claim.spec.resources?.requests,
    allocatedResourceStatuses: { storage: stage },
    conditions: conditions.map((one) => ({ ...one, status: 'True', lastTransitionTime: timestamp() })),
  });
}

async function growDisk(world: World, claim: Claim, volume: Volume): Promise<void> {
  const { name } = volume.metadata;
  const { growsWhen } = traitsOf(volume);
  if (growsWhen && growsWhen !== (isAttached(world, name) ? 'attached' : 'detached')) {
    return enter(
      world,
      claim,
      'ControllerResizeInProgress',
      `volume ${name} can grow only while ${growsWhen}`,
    );
  }
  await enter(world, claim, 'ControllerResizeInProgress');
  await sleep(GROW_MS);
  const storage = claim.spec.resources?.requests?.storage;
  await world.api.patch('PersistentVolume', name, { spec: { capacity: { storage } } });
  world.disks.record({ event: 'expand', volume: name });
  await world.changes.until(() => world.volumes.get(name) !== volume);
}

async function growFileSystem(world: World, claim: Claim, volume: Volume): Promise<void> {
  if (volume.spec.csi?.driver !== FILE_DRIVER) {
    await enter(world, claim, 'NodeResizePending');
    if (!world.disks.isMounted(volume.metadata.name)) return;
    await sleep(GROW_MS);
  }
  const done = { capacity: volume.spec.capacity, conditions: null, allocatedResourceStatuses: null };
  const { metadata } = await patchStatus(world, claim, done);
  await world.changes.until(() => {
    const seen = world.claims.get(metadata.name, metadata.namespace);
    return !seen || Number(seen.metadata.resourceVersion) >= Number(metadata.resourceVersion);
  });
}

/** Expands in the two stages of CSI: the controller grows the disk, then a node that mounts it the file system. */
export function startResizer(world: World): void {
  const enqueue = reconcile(world, world.claims, async (claim) => {
    const volume = world.volumes.get(claim.spec.volumeName);
    if (claim.status?.phase !== 'Bound' || !volume || !isOurDriver(volume.spec.csi?.driver)) return;
    const wanted = quantity(claim.spec.resources?.requests?.storage);
    if (wanted <= quantity(claim.status.capacity?.storage)) return;
    if (wanted > quantity(volume.spec.capacity?.storage)) await growDisk(world, claim, volume);
    else await growFileSystem(world, claim, volume);
  });
  const revisit = (volume: string | undefined) => {
    const claim = world.volumes.get(volume)?.spec.claimRef;
    if (claim) enqueue(claim.name, claim.namespace);
  };
  world.volumes.subscribe(({ metadata }) => revisit(metadata.name));
  world.attachments.subscribe(({ spec }) => revisit(spec.source.persistentVolumeName));
  world.disks.subscribe(({ event, volume }) => event === 'mount' && revisit(volume));
}
