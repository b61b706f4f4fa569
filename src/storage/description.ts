// What a PersistentVolume says of its disk is immutable. `modify` changes it by creating the volume again under the
// same name, so that manifests, drivers and earlier operations still find the disk. A second volume, the twin, has the
// new description first. It is mounted to prove the disk, and holds the volume's fields while the volume is gone.
import * as z from 'zod/mini';
import { specAsCsi } from '../kube/objects/in-tree.ts';
import { OUR_PREFIX, filterMarks } from '../kube/objects/metadata.ts';
import { sharedStorageFinder } from '../kube/objects/shared-storage.ts';
import { BOUND_BY_CONTROLLER } from '../kube/objects/spare-volumes.ts';
import type { Volume } from '../kube/objects/types.ts';
import {
  PROVISIONED_BY,
  BETA_CLASS,
  isProvisioned,
  wasProvisioned,
  PROVISIONER_IDENTITY,
  isShared,
} from '../kube/objects/volumes.ts';
import { isRecord, sameJson, setAt, parseJson } from '../lib/json.ts';
import type { Stamp } from './stamp.ts';

type Spec = Volume['spec'];

/** On a volume: the descriptions that operations have replaced, for their rollbacks. */
const FORMER = `${OUR_PREFIX}former-descriptions`;
const MAX_FORMER = 10;
/** On a twin. */
const TWIN = `${OUR_PREFIX}twin`;
/** On a volume: how far an operation's proof has got. */
export const PROOF = `${OUR_PREFIX}disk-proof`;

const MIGRATED_TO = 'pv.kubernetes.io/migrated-to';
/** The node on which Rancher's local-path provisioner deletes the volume's folder. */
export const LOCAL_PATH_NODE = 'local.path.provisioner/selected-node';
const DESCRIBING = [PROVISIONED_BY, MIGRATED_TO, BETA_CLASS, LOCAL_PATH_NODE];

const descriptionSchema = z.object({
  spec: z.custom<Spec>(isRecord),
  annotations: z.record(z.string(), z.string()),
});
/** Where a volume's disk is, who serves it, and its class. */
export type Description = z.infer<typeof descriptionSchema>;

const formerSchema = z.array(z.object({ operation: z.string(), description: descriptionSchema }));
const twinSchema = z.object({
  of: z.string(),
  description: descriptionSchema,
  /** The volume as it was when it was deleted. */
  saved: z.optional(z.custom<Volume>(isRecord)),
});
export type Twin = z.infer<typeof twinSchema>;

function splitSpec(spec: Spec): { kept: Spec; described: Spec } {
  const {
    capacity,
    claimRef,
    persistentVolumeReclaimPolicy,
    volumeMode,
    volumeAttributesClassName,
    ...described
  } = spec;
  return {
    kept: { capacity, claimRef, persistentVolumeReclaimPolicy, volumeMode, volumeAttributesClassName },
    described,
  };
}

export function descriptionOf({ metadata, spec }: Volume): Description {
  const { annotations = {} } = filterMarks(metadata, (key) => DESCRIBING.includes(key));
  return { spec: splitSpec(spec).described, annotations };
}

/** Whether both volumes lead to a disk in the same way, whatever their classes. */
export function haveSameAddress(a: Volume, b: Volume): boolean {
  const addressOf = (volume: Volume): Spec => ({
    ...descriptionOf(volume).spec,
    storageClassName: undefined,
  });
  return sameJson(addressOf(a), addressOf(b));
}

/** The manifest of the volume with this description: Retain, and reserved for its claim's name. */
export function describedAs({ apiVersion, kind, metadata, spec }: Volume, description: Description): Volume {
  const { name, labels, ownerReferences } = metadata;
  const { annotations } = filterMarks(
    metadata,
    (key) => ![...DESCRIBING, BOUND_BY_CONTROLLER, PROOF].includes(key),
  );
  const { kept } = splitSpec(spec);
  return {
    apiVersion,
    kind,
    metadata: { name, labels, ownerReferences, annotations: { ...annotations, ...description.annotations } },
    spec: {
      ...description.spec,
      ...kept,
      claimRef: { namespace: spec.claimRef?.namespace, name: spec.claimRef?.name },
      persistentVolumeReclaimPolicy: 'Retain',
      // The API server allows it only on a CSI volume.
      volumeAttributesClassName: description.spec.csi && kept.volumeAttributesClassName,
    },
  };
}

/** The in-tree volume as its CSI driver's own; or why it cannot be, as the end of a sentence. */
export function asCsiVolume(volume: Volume): Volume | string {
  const spec = specAsCsi(volume);
  if (typeof spec === 'string') return spec;
  const translated = structuredClone({ ...volume, spec });
  setAt(translated, ['metadata', 'annotations', MIGRATED_TO], undefined);
  // These marks say which provisioner deletes the disk, and that the disk was not made by hand.
  if (isProvisioned(volume)) setAt(translated, ['metadata', 'annotations', PROVISIONED_BY], spec.csi?.driver);
  if (wasProvisioned(volume))
    setAt(translated.spec, ['csi', 'volumeAttributes', PROVISIONER_IDENTITY], 'in-tree');
  return translated;
}

function formerOn({ metadata }: Volume): z.infer<typeof formerSchema> {
  return formerSchema.safeParse(parseJson(metadata.annotations?.[FORMER])).data ?? [];
}

/** What the volume said before this operation described it anew. Undefined if it has not, or has undone that. */
export function formerDescription(volume: Volume, { id }: Stamp): Description | undefined {
  return formerOn(volume).find(({ operation }) => operation === id)?.description;
}

export function setFormerDescription(
  volume: Volume,
  { id }: Stamp,
  description: Description | undefined,
): void {
  const others = formerOn(volume).filter(({ operation }) => operation !== id);
  const records = [...others, ...(description ? [{ operation: id, description }] : [])].slice(-MAX_FORMER);
  setAt(
    volume,
    ['metadata', 'annotations', FORMER],
    records.length > 0 ? JSON.stringify(records) : undefined,
  );
}

/** Whether the volume exists with the description that the operation gives it, or with `back` the one from before. */
export function isDescribed(volume: Volume | undefined, stamp: Stamp, back = false): boolean {
  return !!volume && !volume.metadata.deletionTimestamp && !formerDescription(volume, stamp) === back;
}

export function twinRecordOf({ metadata }: Volume): Twin | undefined {
  return twinSchema.safeParse(parseJson(metadata.annotations?.[TWIN])).data;
}

export function setTwinRecord(twin: Volume, record: Twin): void {
  setAt(twin, ['metadata', 'annotations', TWIN], JSON.stringify(record));
}

/** The manifest of a twin. It has no provisioner's mark, so that nothing takes the disk for the twin's own. */
export function twinOf(volume: Volume, description: Description, name: string, claim: string): Volume {
  const { spec, ...head } = describedAs(volume, description);
  const twin = {
    ...head,
    metadata: { name },
    spec: { ...spec, volumeAttributesClassName: undefined, claimRef: { ...spec.claimRef, name: claim } },
  };
  setTwinRecord(twin, { of: volume.metadata.name, description });
  return twin;
}

/** The finalizers with which a provisioner holds a volume until it has deleted the disk. It removes them on Retain. */
export const DISK_FINALIZERS = [
  'external-provisioner.volume.kubernetes.io/finalizer',
  'kubernetes.io/pv-controller',
];

/**
 * The volumes whose disk `described` would name, although it is a disk for one writer and not the one of `volume`. Many
 * volumes may share an NFS export whatever their access mode, so those count only if no mark will prove the address.
 */
export function othersAtAddress(
  volumes: Volume[],
  volume: Volume,
  described: Volume,
  isVouched = false,
): Volume[] {
  if (isShared(described) || (described.spec.nfs && !isVouched)) return [];
  const sharersOf = sharedStorageFinder(volumes.filter((one) => !twinRecordOf(one)));
  const having = (one: Volume): Volume[] =>
    sharersOf(one).flatMap((sharer) => (sharer.certain && sharer.isSame ? sharer.volume : []));
  const already = [volume.metadata.name, ...having(volume).map(({ metadata }) => metadata.name)];
  return having(described).filter(({ metadata }) => !already.includes(metadata.name));
}
