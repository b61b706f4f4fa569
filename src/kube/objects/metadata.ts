import type { KubeObject, Metadata } from './types.ts';

/** The prefix of every label and annotation that we write. */
export const OUR_PREFIX = 'kubectl-storage.io/';

export interface Marks {
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export function filterMarks(marks: Marks, keep: (key: string, value: string) => boolean): Marks {
  const filtered = (['labels', 'annotations'] as const).flatMap((field) => {
    const kept = Object.entries(marks[field] ?? {}).filter(([key, value]) => keep(key, value));
    return kept.length > 0 ? [[field, Object.fromEntries(kept)] as const] : [];
  });
  return Object.fromEntries(filtered);
}

export const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';
const BOOKKEEPING = [
  OUR_PREFIX,
  'deployment.kubernetes.io/',
  'pv.kubernetes.io/',
  'volume.kubernetes.io/',
  'volume.beta.kubernetes.io/',
  'volume.alpha.kubernetes.io/',
];

/** The labels and annotations with which a deleted object is created again: all but controllers' notes and ours. */
export function restorableMarks(metadata: Metadata): Marks {
  return filterMarks(metadata, (key) => !BOOKKEEPING.some((prefix) => key.startsWith(prefix)));
}

/** The labels and annotations that can pass to another object. */
export function ownMarks(metadata: Metadata): Marks {
  return filterMarks(restorableMarks(metadata), (key) => key !== LAST_APPLIED);
}

/** For `--label`. A label that the object has of its own stays as it is. */
export function withLabels<T extends KubeObject>(object: T, labels: Marks['labels']): T {
  if (!labels || Object.keys(labels).length === 0) return object;
  return { ...object, metadata: { ...object.metadata, labels: { ...labels, ...object.metadata.labels } } };
}
