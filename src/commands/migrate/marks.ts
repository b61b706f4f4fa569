import { ORIGINAL_FIELDS } from '../../storage/protection.ts';
import { STAMPS } from '../../storage/stamp.ts';
import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { filterMarks } from '../../kube/objects/metadata.ts';
import type { KubeObject, Workload } from '../../kube/objects/types.ts';
import {
  HELM_NAMESPACE,
  HELM_RELEASE,
  INSTANCE,
  isGitOpsMark,
  MANAGED_BY,
} from '../../storage/owners/marks.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';

/** Marks the object so that Helm adopts it, and Argo CD and Flux do not prune it before it is in Git. */
export function markedForSource<T extends KubeObject>(
  object: T,
  original: Workload,
  state: ClusterState,
  generated: boolean,
): T {
  const sources = allSourcesOf(state, original);
  const isArgoTracked = sources.some(({ kind }) => kind === 'Application');
  const marks = filterMarks(
    object.metadata,
    (key) => !generated || !(isGitOpsMark(key) || (isArgoTracked && key === INSTANCE)),
  );
  const release = sources.find(({ kind }) => kind === 'Helm');
  if (release) {
    marks.labels = { ...marks.labels, [MANAGED_BY]: 'Helm' };
    marks.annotations = {
      ...marks.annotations,
      [HELM_RELEASE]: release.name,
      [HELM_NAMESPACE]: release.namespace ?? state.namespace,
    };
  }
  return { ...object, metadata: { name: object.metadata.name, namespace: state.namespace, ...marks } };
}

/** Whether a label or annotation says which repository has the object. One that is created again must keep it. */
export function isOwnerMark(key: string): boolean {
  return isGitOpsMark(key) || key === INSTANCE;
}

/** `object`, with the original's labels and annotations that pass the test. */
export function withMarksOf<T extends KubeObject>(
  object: T,
  original: KubeObject,
  test: (key: string) => boolean,
): T {
  const { metadata } = object;
  const marks = filterMarks(original.metadata, test);
  const merged = {
    labels: { ...marks.labels, ...metadata.labels },
    annotations: { ...marks.annotations, ...metadata.annotations },
  };
  return { ...object, metadata: { ...metadata, ...filterMarks(merged, () => true) } };
}

/** Whether the annotation records earlier operations. These are needed to roll operations back in order. */
export function isRecordOfOurs(key: string): boolean {
  return key === STAMPS || key === ORIGINAL_FIELDS;
}
