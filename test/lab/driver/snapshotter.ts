import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Claim, Custom, Volume } from '../../../src/kube/objects/types.ts';
import { HOLD_SNAPSHOTS } from '../annotations.ts';
import { tolerate } from '../api/client.ts';
import { timestamp } from '../api/events.ts';
import { reconcile } from '../api/reconcile.ts';
import type { World } from '../world.ts';
import { copyFolder, diskName } from './disks.ts';
import { DEFAULT_SNAPSHOT_CLASS } from './snapshot-api.ts';

interface Request {
  source?: { persistentVolumeClaimName?: string };
  volumeSnapshotClassName?: string;
}
interface State {
  creationTime?: string;
  readyToUse?: boolean;
  restoreSize?: string;
  /** The real API has this on the VolumeSnapshotContent, which the lab lacks. */
  driver?: string;
  error?: { message: string };
}
type SnapshotClass = Custom & {
  driver?: string;
  parameters?: { cutMs?: string; readyMs?: string; reports?: 'early' };
};

// Longer than a pod takes to start, so that one that does not wait for the cut is caught.
const CUT_MS = 2000;
const READY_MS = 1000;
const POLL_MS = 100;
const SOURCE_FINALIZER = 'snapshot.storage.kubernetes.io/pvc-as-source-protection';

export function stateOf(snapshot: Custom): State {
  return snapshot.status ?? {};
}

export function snapshotFolder({ layout }: World, { metadata }: Custom): string {
  return join(layout.snapshots, `${metadata.uid}`);
}

/** A claim cannot go until all its snapshots are ready or deleted. */
async function holdSource(
  { api }: World,
  { metadata: { name, namespace, uid } }: Claim,
  holds: boolean,
): Promise<void> {
  const metadata = {
    uid,
    [holds ? 'finalizers' : '$deleteFromPrimitiveList/finalizers']: [SOURCE_FINALIZER],
  };
  await api
    .in(namespace)
    .patch('PersistentVolumeClaim', name, { metadata }, 'strategic-merge')
    .catch(tolerate(404, 409, 422));
}

function sourceName({ spec }: Custom): string | undefined {
  return (spec as Request | undefined)?.source?.persistentVolumeClaimName;
}

async function releaseSource(world: World, snapshot: Custom): Promise<void> {
  const { namespace, uid } = snapshot.metadata;
  const claim = world.claims.get(sourceName(snapshot), namespace);
  const isAwaited = (await world.api.in(namespace).list('VolumeSnapshot')).some(
    (other) =>
      other.metadata.uid !== uid && sourceName(other) === sourceName(snapshot) && !stateOf(other).readyToUse,
  );
  if (claim && !isAwaited) await holdSource(world, claim, false);
}

/** A slow upload: nothing is reported between the cut and `readyToUse`. */
function isHeld(world: World, { metadata }: Volume): boolean {
  return world.volumes.get(metadata.name)?.metadata.annotations?.[HOLD_SNAPSHOTS] !== undefined;
}

async function take(world: World, snapshot: Custom): Promise<void> {
  const { name, namespace } = snapshot.metadata;
  const report = (status: object) =>
    world.api.in(namespace).patch('VolumeSnapshot', `${name}/status`, { status });
  const fail = async (message: string) => {
    if (stateOf(snapshot).error?.message !== message) await report({ readyToUse: false, error: { message } });
    throw new Error(message);
  };
  const { source, volumeSnapshotClassName: className } = (snapshot.spec ?? {}) as Request;
  const claim = world.claims.get(source?.persistentVolumeClaimName, namespace);
  const volume = world.volumes.get(claim?.spec.volumeName);
  if (claim?.status?.phase !== 'Bound' || !volume || volume.spec.claimRef?.uid !== claim.metadata.uid) {
    return fail(`claim ${source?.persistentVolumeClaimName} is not bound to a volume`);
  }
  const classes: SnapshotClass[] = await world.api.list('VolumeSnapshotClass');
  const chosen = classes.find(({ metadata }) =>
    className ? metadata.name === className : metadata.annotations?.[DEFAULT_SNAPSHOT_CLASS] === 'true',
  );
  if (!chosen || chosen.driver !== volume.spec.csi?.driver) {
    return fail(`no snapshot class ${className ?? 'by default'} for volume ${volume.metadata.name}`);
  }
  const isThere = () => world.snapshots.get(name, namespace)?.metadata.uid === snapshot.metadata.uid;
  await holdSource(world, claim, true);
  if (chosen.parameters?.reports === 'early') await report({ creationTime: timestamp(), readyToUse: false });
  await sleep(Number(chosen.parameters?.cutMs ?? CUT_MS));
  if (!isThere()) return releaseSource(world, snapshot);
  await copyFolder(world.disks.folder(diskName(volume)), snapshotFolder(world, snapshot));
  world.disks.record({ event: 'snapshot', volume: volume.metadata.name, snapshot: name });
  const restoreSize = volume.spec.capacity?.storage;
  await report({
    creationTime: timestamp(),
    readyToUse: false,
    restoreSize,
    driver: chosen.driver,
    error: null,
  });
  await sleep(Number(chosen.parameters?.readyMs ?? READY_MS));
  while (isThere() && isHeld(world, volume)) await sleep(POLL_MS);
  await releaseSource(world, snapshot);
  if (isThere()) await report({ readyToUse: true });
}

/** Cuts each VolumeSnapshot once, and later declares it ready. */
export function startSnapshotter(world: World): void {
  const taken = new Set<string | undefined>();
  reconcile(world, world.snapshots, async (snapshot) => {
    if (taken.has(snapshot.metadata.uid)) return;
    await take(world, snapshot);
    taken.add(snapshot.metadata.uid);
  });
  world.snapshots.subscribe((snapshot, gone) => {
    if (gone) void releaseSource(world, snapshot).catch(() => undefined);
    if (gone && taken.delete(snapshot.metadata.uid)) {
      void rm(snapshotFolder(world, snapshot), { recursive: true, force: true });
    }
  });
}
