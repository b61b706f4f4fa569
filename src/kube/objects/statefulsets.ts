import { sameJson } from '../../lib/json.ts';
import { withoutDefaults } from './defaults.ts';
import { filterMarks } from './metadata.ts';
import { ordinalClaimName } from './names.ts';
import type { ClaimTemplate, KubeObject, PodSpec, StatefulSet, Workload } from './types.ts';
import { podSpecOf } from './workloads.ts';

/**
 * The fields of a StatefulSet's spec that cannot be updated. `revisionHistoryLimit` is immutable only before Kubernetes
 * 1.31.
 */
export const IMMUTABLE_FIELDS = [
  'podManagementPolicy',
  'revisionHistoryLimit',
  'selector',
  'serviceName',
  'volumeClaimTemplates',
] as const;
export type ImmutableField = (typeof IMMUTABLE_FIELDS)[number];

export const RESTARTED_AT = 'kubectl.kubernetes.io/restartedAt';

/** The labels that a StatefulSet gives one of its pods, besides those of the template. */
export function replicaLabels(pod: string, ordinal: number): Record<string, string> {
  return { 'statefulset.kubernetes.io/pod-name': pod, 'apps.kubernetes.io/pod-index': String(ordinal) };
}

export function isStatefulSet(object: KubeObject): object is StatefulSet {
  return object.kind === 'StatefulSet';
}

export function claimTemplatesOf(workload: Workload): ClaimTemplate[] {
  return (isStatefulSet(workload) && workload.spec.volumeClaimTemplates) || [];
}

export function templateNamesOf(workload: Workload): string[] {
  return claimTemplatesOf(workload).map(({ metadata }) => metadata?.name ?? '');
}

export function claimTemplateNamed(workload: Workload, name: string | undefined): ClaimTemplate | undefined {
  return claimTemplatesOf(workload).find(({ metadata }) => metadata?.name === name);
}

/** The pod spec of one replica, with a volume for each claim template, as the controller adds them. */
export function podSpecOfReplica(workload: Workload, ordinal: number): PodSpec {
  const spec = podSpecOf(workload);
  const own = templateNamesOf(workload).map((name) => ({
    name,
    persistentVolumeClaim: { claimName: ordinalClaimName(name, workload.metadata.name, ordinal) },
  }));
  return { ...spec, volumes: [...own, ...(spec.volumes ?? [])] };
}

function comparable(workload: Workload): Partial<Record<ImmutableField, unknown>> {
  if (!isStatefulSet(workload)) return { selector: withoutDefaults(workload.spec.selector) };
  const { spec } = workload;
  return {
    podManagementPolicy: spec.podManagementPolicy || 'OrderedReady',
    revisionHistoryLimit: spec.revisionHistoryLimit ?? 10,
    selector: withoutDefaults(spec.selector),
    serviceName: spec.serviceName ?? '',
    volumeClaimTemplates: (spec.volumeClaimTemplates ?? []).map(({ metadata, spec }) =>
      withoutDefaults({ metadata, spec }),
    ),
  };
}

/** The fields for which Kubernetes would refuse to update one workload to another of its kind. Either may be a manifest. */
export function immutableChanges(a: Workload, b: Workload): ImmutableField[] {
  const ofA = comparable(a);
  const ofB = comparable(b);
  return IMMUTABLE_FIELDS.filter((field) => !sameJson(ofA[field], ofB[field]));
}

/**
 * Whether both StatefulSets would create the same pods. Ignores the annotation of `kubectl rollout restart`, which no
 * manifest has.
 */
export function haveSamePods(a: StatefulSet, b: StatefulSet): boolean {
  const podsOf = (statefulSet: StatefulSet): unknown => {
    const { metadata = {}, spec } = statefulSet.spec.template;
    const marks = filterMarks(metadata, (key) => key !== RESTARTED_AT);
    return [withoutDefaults({ metadata: marks, spec }), templateNamesOf(statefulSet).sort()];
  };
  return sameJson(podsOf(a), podsOf(b));
}
