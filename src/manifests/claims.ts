import { filterMarks, isGitOpsMark, isHelmMark, ownMarks, type Marks } from '../model/marks.ts';
import type { Claim, ClaimTemplate, Volume } from '../model/objects.ts';
import { capacityOf, requestOf } from '../model/volumes.ts';

/** What a claim passes on to one of another name, which no chart or repository renders. */
export function inheritedMarks(claim: Claim): Marks {
  return filterMarks(ownMarks(claim.metadata), (key, value) => !isGitOpsMark(key) && !isHelmMark(key, value));
}

/** A template never holds `volumeName`, `selector` or `dataSource`: every ordinal would get them. */
export function toClaimTemplate(claim: Claim, name: string): ClaimTemplate {
  const { accessModes, volumeMode, volumeAttributesClassName } = claim.spec;
  const storageClassName =
    claim.spec.storageClassName ?? claim.metadata.annotations?.['volume.beta.kubernetes.io/storage-class'];
  return {
    metadata: { name, ...inheritedMarks(claim) },
    spec: {
      accessModes,
      ...(typeof storageClassName === 'string' && { storageClassName }),
      ...(volumeMode && { volumeMode }),
      ...(volumeAttributesClassName && { volumeAttributesClassName }),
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
      // Left out, it would be filled with the default class.
      storageClassName: volume.spec.storageClassName ?? '',
      volumeMode,
      ...(volumeAttributesClassName && { volumeAttributesClassName }),
      resources: { requests: { storage: size ?? capacityOf(volume) } },
      volumeName: volume.metadata.name,
    },
  };
}

/** A claim that its driver fills with a copy of `source`. */
export function cloneOf(source: Claim, name: string): Claim {
  const { accessModes, storageClassName, volumeMode } = source.spec;
  return {
    ...source,
    metadata: { ...source.metadata, name },
    spec: {
      accessModes,
      storageClassName,
      volumeMode,
      resources: { requests: { storage: requestOf(source) } },
      dataSource: { kind: 'PersistentVolumeClaim', name: source.metadata.name },
    },
  };
}
