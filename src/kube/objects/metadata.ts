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
/** On a claim: the uids of the snapshots that were restored into it. It stays through a move and a rename. */
export const RESTORED = `${OUR_PREFIX}restored`;
const BOOKKEEPING = [
  OUR_PREFIX,
  'deployment.kubernetes.io/',
  'pv.kubernetes.io/',
  'volume.kubernetes.io/',
  'volume.beta.kubernetes.io/',
  'volume.alpha.kubernetes.io/',
];

/** The labels and annotations for recreating a deleted object: all except those that controllers or we maintain. */
export function restorableMarks(metadata: Metadata): Marks {
  return filterMarks(
    metadata,
    (key) => key === RESTORED || !BOOKKEEPING.some((prefix) => key.startsWith(prefix)),
  );
}

/** The labels and annotations that can be copied to a different object. */
export function copyableMarks(metadata: Metadata): Marks {
  return filterMarks(restorableMarks(metadata), (key) => key !== LAST_APPLIED && key !== RESTORED);
}

/** Adds the labels of `--label`, without overwriting any that the object already has. */
export function withLabels<T extends KubeObject>(object: T, labels: Marks['labels']): T {
  if (!labels || Object.keys(labels).length === 0) return object;
  return { ...object, metadata: { ...object.metadata, labels: { ...labels, ...object.metadata.labels } } };
}
