import { filterMarks, copyableMarks, restorableMarks, type Marks } from '../kube/objects/metadata.ts';
import type { Claim, ClaimTemplate, Volume } from '../kube/objects/types.ts';
import { capacityOf, classOfClaim } from '../kube/objects/volumes.ts';
import { isGitOpsMark, isHelmMark } from '../owners/marks.ts';

/**
 * The labels and annotations for a copy under another name. No chart or repository renders it, so theirs are
 * dropped.
 */
export function inheritedMarks(claim: Claim): Marks {
  return filterMarks(
    copyableMarks(claim.metadata),
    (key, value) => !isGitOpsMark(key) && !isHelmMark(key, value),
  );
}

/**
 * The source that fills a new volume, as VolSync restores one. A live claim that was cloned or made from a snapshot
 * has a `dataSourceRef` too, but only because the API server copies its `dataSource` there.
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
    metadata: { name, ...inheritedMarks(claim) },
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
      storageClassName: volume.spec.storageClassName ?? '',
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
  const spec = {
    ...claim.spec,
    storageClassName: claim.spec.storageClassName ?? volume.spec.storageClassName ?? '',
  };
  delete spec.dataSource;
  delete spec.dataSourceRef;
  return {
    apiVersion: 'v1',
    kind: claim.kind,
    metadata: { name, namespace, ...restorableMarks(claim.metadata) },
    spec,
  };
}

/** A CSI clone of `source`. `node` lets a WaitForFirstConsumer class provision it without a pod. */
export function cloneOf(source: Claim, volume: Volume, name: string, node?: string): Claim {
  const marks = inheritedMarks(source);
  if (node) marks.annotations = { ...marks.annotations, 'volume.kubernetes.io/selected-node': node };
  const { namespace } = source.metadata;
  const clone = claimFor(volume, { name, namespace, marks, accessModes: source.spec.accessModes });
  const dataSource = { kind: 'PersistentVolumeClaim', name: source.metadata.name };
  return { ...clone, spec: { ...clone.spec, volumeName: undefined, dataSource } };
}
