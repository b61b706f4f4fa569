import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { quantity } from '../../../src/kube/objects/quantity.ts';
import type { Claim, StorageClass, Volume } from '../../../src/kube/objects/types.ts';
import { HOLD_FILLING } from '../annotations.ts';
import { tolerate, type Draft } from '../api/client.ts';
import { recordEvent } from '../api/events.ts';
import { reconcile } from '../api/reconcile.ts';
import type { World } from '../world.ts';
import { DISK_DRIVER, IN_TREE_EBS, isOurDriver, ZONE } from './classes.ts';
import { diskName } from './disks.ts';
import { DELETION_FINALIZER } from './reclaimer.ts';
import { snapshotFolder, stateOf } from './snapshotter.ts';

const SELECTED_NODE = 'volume.kubernetes.io/selected-node';
const BETA_CLASS = 'volume.beta.kubernetes.io/storage-class';
const CLONE_FROM = 'trident.netapp.io/cloneFromPVC';

/** The folder that the class's `pathPattern` gives the claim, if any. */
function folderFor({ metadata }: Claim, { parameters }: StorageClass): string | undefined {
  const folder = parameters?.pathPattern?.replace(
    /\$\{\.PVC\.(?:name|(labels|annotations)\.(.+?))\}/g,
    (_, field?: 'labels' | 'annotations', key: string = '') =>
      field ? (metadata[field]?.[key] ?? '') : metadata.name,
  );
  return folder ? `${metadata.namespace}/${folder}` : undefined;
}

/** Throws while the Secret that the class names is missing. It is looked for in the claim's namespace. */
async function requireSecret(world: World, { metadata }: Claim, { parameters }: StorageClass): Promise<void> {
  const name = parameters?.['csi.storage.k8s.io/provisioner-secret-name']?.replace(
    /\$\{pvc\.(?:name|annotations\['(.+?)'\])\}/g,
    (token, key?: string) => (key ? (metadata.annotations?.[key] ?? token) : metadata.name),
  );
  if (name && (name.includes('$') || !(await world.api.in(metadata.namespace).find('Secret', name))))
    throw new Error(`error getting secret ${name}`);
}

/** The folder to fill a new disk from. It throws while that cannot be done. */
function sourceOf(world: World, { metadata, spec }: Claim, driver: string): string | undefined {
  const { kind = 'PersistentVolumeClaim', name = metadata.annotations?.[CLONE_FROM] } = spec.dataSource ?? {};
  if (!name) return undefined;
  const requireRoom = (size: string | undefined) => {
    if (quantity(spec.resources?.requests?.storage) >= quantity(size)) return;
    throw new Error(`the requested size is less than the ${size} of ${kind} ${name}`);
  };
  if (kind === 'VolumeSnapshot') {
    const snapshot = world.snapshots.get(name, metadata.namespace);
    if (!snapshot || !stateOf(snapshot).readyToUse) throw new Error(`snapshot ${name} is not ready`);
    if (snapshot.metadata.deletionTimestamp) throw new Error(`snapshot ${name} is being deleted`);
    const { restoreSize, driver: owner = driver } = stateOf(snapshot);
    if (owner !== driver) throw new Error(`snapshot ${name} is of another driver`);
    requireRoom(restoreSize);
    return snapshotFolder(world, snapshot);
  }
  const source = world.claims.get(name, metadata.namespace);
  const volume = world.volumes.get(source?.spec.volumeName);
  if (source?.status?.phase !== 'Bound' || source.metadata.deletionTimestamp || !volume) {
    throw new Error(`claim ${name} must be Bound, and not being deleted, to be cloned`);
  }
  if (volume.spec.csi?.driver !== driver) throw new Error(`claim ${name} is on another driver`);
  requireRoom(source.spec.resources?.requests?.storage);
  return world.disks.folder(diskName(volume));
}

function volumeFor(claim: Claim, storageClass: StorageClass, zone?: string): Draft {
  const { metadata, spec } = claim;
  const subdir = folderFor(claim, storageClass);
  const { provisioner: driver, reclaimPolicy, parameters, mountOptions } = storageClass;
  const { namespace, name, uid } = metadata;
  const inZone = { matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] };
  return {
    kind: 'PersistentVolume',
    metadata: {
      name: `pvc-${uid}`,
      annotations: {
        'pv.kubernetes.io/provisioned-by': driver,
        ...(parameters?.fills === 'late' && spec.dataSource && { [HOLD_FILLING]: 'true' }),
      },
      finalizers: reclaimPolicy === 'Delete' ? [DELETION_FINALIZER] : [],
    },
    spec: {
      accessModes: spec.accessModes,
      capacity: { storage: spec.resources?.requests?.storage },
      claimRef: { apiVersion: 'v1', kind: 'PersistentVolumeClaim', namespace, name, uid },
      csi: {
        driver,
        volumeHandle: `disk-${uid}`,
        volumeAttributes: {
          ...parameters,
          ...(subdir && { server: '127.0.0.1', subdir }),
          'storage.kubernetes.io/csiProvisionerIdentity': `1-${driver}`,
        },
      },
      mountOptions,
      nodeAffinity:
        zone && driver === DISK_DRIVER ? { required: { nodeSelectorTerms: [inZone] } } : undefined,
      persistentVolumeReclaimPolicy: reclaimPolicy,
      storageClassName: storageClass.metadata.name,
      volumeAttributesClassName: spec.volumeAttributesClassName,
      volumeMode: spec.volumeMode,
    },
  };
}

/** For a class of the in-tree provisioner, the CSI provisioner writes the volume as that would have. */
function asInTree(volume: Draft, { metadata }: Claim, zone = 'zone-a'): Draft {
  const inZone = { matchExpressions: [{ key: ZONE, operator: 'In', values: [zone] }] };
  return {
    ...volume,
    metadata: { ...volume.metadata, labels: { [ZONE]: zone } },
    spec: {
      ...(volume.spec as object),
      csi: undefined,
      awsElasticBlockStore: { volumeID: `aws://${zone}/vol-${metadata.uid}`, fsType: 'ext4' },
      nodeAffinity: { required: { nodeSelectorTerms: [inZone] } },
    },
  };
}

/** Makes a disk and a PersistentVolume for each claim that the volume controller hands over. */
export function startProvisioner(world: World): void {
  const provisioned = new Set<string>();
  reconcile(world, world.claims, async (claim) => {
    const { uid, annotations = {} } = claim.metadata;
    const name = `pvc-${uid}`;
    const storageClass = world.classes.get(annotations[BETA_CLASS] ?? claim.spec.storageClassName);
    const driver = annotations['volume.kubernetes.io/storage-provisioner'];
    if (claim.spec.volumeName || provisioned.has(name) || !storageClass || !isOurDriver(driver)) return;
    const zone = world.nodes.get(annotations[SELECTED_NODE])?.metadata.labels?.[ZONE];
    if (storageClass.volumeBindingMode === 'WaitForFirstConsumer' && !zone) return;
    try {
      if (claim.spec.selector) throw new Error('claim Selector is not supported');
      await requireSecret(world, claim, storageClass);
      const folder = folderFor(claim, storageClass);
      if (folder) world.disks.createIn(name, folder);
      else await world.disks.create(name, sourceOf(world, claim, storageClass.provisioner));
      if (storageClass.parameters?.fsType === 'ext4')
        mkdirSync(join(world.disks.folder(name), 'lost+found'), { recursive: true, mode: 0o700 });
    } catch (error) {
      recordEvent(world.api, claim, 'Warning', 'ProvisioningFailed', (error as Error).message);
      throw error;
    }
    const volume = volumeFor(claim, storageClass, zone);
    const isInTree = storageClass.provisioner === IN_TREE_EBS;
    await world.api.create(isInTree ? asInTree(volume, claim, zone) : volume).catch(tolerate(409));
    provisioned.add(name);
  });
  world.volumes.subscribe(({ metadata }: Volume, gone) => gone && provisioned.delete(metadata.name));
}
