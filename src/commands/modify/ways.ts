// Which changes a volume can have without a copy.
import { type ClusterState, all, volumeOf, named } from '../../kube/objects/cluster-state.ts';
import { inTreeKindOf, specAsCsi } from '../../kube/objects/in-tree.ts';
import { type Ref, refOf, kindName } from '../../kube/objects/kinds.ts';
import type { ObjectsByKind, Volume, StorageClass, Claim } from '../../kube/objects/types.ts';
import { PROVISIONED_BY, provisions, wasProvisioned, classOfClaim } from '../../kube/objects/volumes.ts';
import { type Finding, info } from '../../lib/findings.ts';
import { driverOf } from '../../planning/topology.ts';
import { modifyCommand } from './request.ts';

type AttributesClass = ObjectsByKind['VolumeAttributesClass'];

/** The CSI driver that mounts the volume, or else the provisioner that made it. Undefined for one made by hand. */
export function driverOfVolume(volume: Volume): string | undefined {
  return (
    volume.spec.csi?.driver ?? inTreeKindOf(volume)?.driver ?? volume.metadata.annotations?.[PROVISIONED_BY]
  );
}

/** Whether the class's driver is the one that grows and deletes this volume. */
export function classSuits(storageClass: StorageClass, volume: Volume): boolean {
  return provisions(storageClass)
    ? driverOf(storageClass) === driverOfVolume(volume)
    : !wasProvisioned(volume);
}

/** Whether the volume is in-tree and the class is not, so that the volume must be translated to be in that class. */
export function needsTranslation(storageClass: StorageClass, volume: Volume): boolean {
  return storageClass.provisioner === inTreeKindOf(volume)?.driver;
}

/** The volume's provisioner offers every disk that has no volume, so the volume must never be gone. */
export function isRediscovered({ metadata }: Volume): boolean {
  return metadata.annotations?.[PROVISIONED_BY]?.startsWith('local-volume-provisioner') ?? false;
}

/** The attributes class of the storage class's driver whose parameters all are the storage class's too, if only one is. */
function attributesLike(state: ClusterState, storageClass: StorageClass): AttributesClass | undefined {
  const [only, ...others] = all(state, 'VolumeAttributesClass').filter(
    ({ driverName, parameters = {} }) =>
      driverName === driverOf(storageClass) &&
      Object.entries(parameters).every(([key, value]) => storageClass.parameters?.[key] === value),
  );
  return others.length === 0 ? only : undefined;
}

/**
 * Says how `modify` can put the claim in this class without a copy, if it can. An attributes class is named only if
 * `state` has the kind VolumeAttributesClass. `target` is what the printed command works on.
 */
export function waysWithoutCopy(
  state: ClusterState,
  claim: Claim,
  className: string,
  target: Ref = refOf(claim),
): Finding[] {
  const volume = volumeOf(state, claim);
  const storageClass = named(state, 'StorageClass', className);
  if (!volume || !storageClass || classOfClaim(claim) === className) return [];
  if (!provisions(storageClass) || !classSuits(storageClass, volume) || isRediscovered(volume)) return [];
  const toCsi = needsTranslation(storageClass, volume);
  if (toCsi && typeof specAsCsi(volume) === 'string') return [];
  const attributesClass =
    volume.spec.csi || toCsi ? attributesLike(state, storageClass)?.metadata.name : undefined;
  const request = { command: 'modify', target } as const;
  const message = `Class ${className} has the same driver, so modify can keep the disk and copy nothing.`;
  const withRestart = modifyCommand({ ...request, className, toCsi, attributesClass });
  if (!attributesClass)
    return [
      info('could-modify', kindName(claim), message, [
        "With one restart. The disk's type, speed and encryption stay as they are, unless you add --attributes-class:",
        withRestart,
      ]),
    ];
  const inPlace = [
    'With no restart, keeping the name of its class:',
    modifyCommand({ ...request, attributesClass }),
  ];
  return [
    info('could-modify', kindName(claim), message, [
      ...(toCsi ? [] : inPlace),
      `With one restart. Of the disk, only what attributes class ${attributesClass} sets changes:`,
      withRestart,
    ]),
  ];
}
