import { copyableMarks, filterMarks, restorableMarks, type Marks } from '../../kube/objects/metadata.ts';
import type { Claim, ClaimTemplate, StorageClass, Volume } from '../../kube/objects/types.ts';
import { BETA_CLASS, capacityOf, classOfClaim, SELECTED_NODE } from '../../kube/objects/volumes.ts';
import { folderMarks, temporaryMarks } from '../class-templates.ts';
import { isGitOpsMark, isHelmMark } from '../owners/marks.ts';

/**
 * The labels and annotations for a copy of the claim under another name. Helm and GitOps marks are dropped, because no
 * chart or repository contains the copy.
 */
export function inheritedMarks(claim: Claim): Marks {
  return filterMarks(
    copyableMarks(claim.metadata),
    (key, value) => !isGitOpsMark(key) && !isHelmMark(key, value),
  );
}

/**
 * Annotations that make a provisioner pick a folder, clone a volume or import one. A second claim with them would not
 * get a blank volume.
 */
const ACTS_AT_PROVISIONING =
  /^(nfs\.io\/storage-path$|trident\.netapp\.io\/(cloneFrom|splitOnClone|import|notManaged))/;
/** The keys of the claim's annotations that a provisioner would act on. */
export function provisioningAnnotations({ metadata }: Claim, storageClass?: StorageClass): string[] {
  const words = folderMarks(storageClass).flatMap(({ field, key }) => (field === 'annotations' ? key : []));
  return Object.keys(metadata.annotations ?? {}).filter(
    (key) => ACTS_AT_PROVISIONING.test(key) || words.includes(key),
  );
}

/** The labels and annotations for a claim that is to get a volume of its own. */
export function marksForNewVolume(claim: Claim, storageClass?: StorageClass): Marks {
  const leftOut = provisioningAnnotations(claim, storageClass);
  const { labels, annotations } = inheritedMarks(claim);
  return { ...(labels && { labels }), ...filterMarks({ annotations }, (key) => !leftOut.includes(key)) };
}

/** The claim under another name, with the labels and annotations that its class makes names from. */
export function asTemporary(
  manifest: Claim,
  name: string,
  standsFor: Claim | undefined,
  storageClass: StorageClass | undefined,
): Claim {
  const { labels, annotations } = temporaryMarks(standsFor, storageClass, name);
  const metadata = {
    ...manifest.metadata,
    name,
    ...(labels && { labels }),
    ...(annotations && { annotations: { ...manifest.metadata.annotations, ...annotations } }),
  };
  return { ...manifest, metadata };
}

/** The fields that say what first filled a claim. They are immutable, and have no effect once it names a volume. */
function dataSourceOf({ spec }: Claim | ClaimTemplate): Claim['spec'] {
  const { dataSource, dataSourceRef } = spec ?? {};
  return { ...(dataSource && { dataSource }), ...(dataSourceRef && { dataSourceRef }) };
}

/**
 * `successor`, with the data source of the claim that it replaces, and the beta class annotation if that claim had one.
 * They are immutable, so applying the user's manifest would fail if they were missing.
 */
export function standingInFor<T extends Claim | ClaimTemplate>(
  claim: Claim | ClaimTemplate,
  successor: T,
): T {
  const spec = { ...successor.spec, ...dataSourceOf(claim) };
  if (claim.metadata?.annotations?.[BETA_CLASS] === undefined) return { ...successor, spec };
  const annotations = { ...successor.metadata?.annotations, [BETA_CLASS]: spec.storageClassName };
  return { ...successor, metadata: { ...successor.metadata, annotations }, spec };
}

/**
 * The claim's volume populator, such as a VolSync restore. A claim that was cloned or restored from a snapshot has a
 * `dataSourceRef` too, but that is no populator: the API server only copied `dataSource` there.
 */
export function populatorOf({ spec: { dataSource, dataSourceRef } }: Claim): Claim['spec']['dataSourceRef'] {
  const isCopy = dataSource && ['PersistentVolumeClaim', 'VolumeSnapshot'].includes(dataSource.kind);
  return isCopy ? undefined : dataSourceRef;
}

/** A template never holds `volumeName`, `selector` or `dataSource`: every ordinal would get them. */
export function toClaimTemplate(claim: Claim, name: string): ClaimTemplate {
  const { accessModes, volumeMode, volumeAttributesClassName } = claim.spec;
  const storageClassName = classOfClaim(claim);
  const dataSourceRef = populatorOf(claim);
  return {
    // The API server adds these two, and under server-side apply Argo CD reports a template without them as changed.
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name, ...marksForNewVolume(claim) },
    spec: {
      accessModes,
      ...(typeof storageClassName === 'string' && { storageClassName }),
      ...(volumeMode && { volumeMode }),
      ...(volumeAttributesClassName && { volumeAttributesClassName }),
      ...(dataSourceRef && { dataSourceRef }),
      resources: claim.spec.resources,
    },
  };
}

export interface ClaimOptions {
  name: string;
  namespace: string | undefined;
  marks: Marks;
  /** The volume's capacity unless given. */
  size?: string;
  accessModes?: string[];
}

/** A claim that can bind only to this volume. */
export function claimFor(volume: Volume, { name, namespace, marks, size, accessModes }: ClaimOptions): Claim {
  const { volumeMode, volumeAttributesClassName } = volume.spec;
  return {
    apiVersion: 'v1',
    kind: 'PersistentVolumeClaim',
    metadata: { name, namespace, ...marks },
    spec: {
      accessModes: accessModes ?? volume.spec.accessModes,
      // If absent, the API server would fill in the default class.
      storageClassName: volume.metadata.annotations?.[BETA_CLASS] ?? volume.spec.storageClassName ?? '',
      volumeMode,
      ...(volumeAttributesClassName && { volumeAttributesClassName }),
      resources: { requests: { storage: size ?? capacityOf(volume) } },
      volumeName: volume.metadata.name,
    },
  };
}

/** The manifest that recreates a deleted claim on the same volume. */
export function claimToRecreate(claim: Claim, volume: Volume): Claim {
  const { name, namespace } = claim.metadata;
  const storageClassName = classOfClaim(claim) ?? volume.spec.storageClassName ?? '';
  return standingInFor(claim, {
    apiVersion: 'v1',
    kind: claim.kind,
    metadata: { name, namespace, ...restorableMarks(claim.metadata) },
    spec: { ...claim.spec, storageClassName },
  });
}

/** A CSI clone of `source`. `node` lets a WaitForFirstConsumer class provision it without a pod. */
export function cloneOf(source: Claim, volume: Volume, name: string, node?: string): Claim {
  const marks = marksForNewVolume(source);
  if (node) marks.annotations = { ...marks.annotations, [SELECTED_NODE]: node };
  const { namespace } = source.metadata;
  const clone = claimFor(volume, { name, namespace, marks, accessModes: source.spec.accessModes });
  const dataSource = { kind: 'PersistentVolumeClaim', name: source.metadata.name };
  return { ...clone, spec: { ...clone.spec, volumeName: undefined, dataSource } };
}
