import { textAt, valueAt, type Path } from '../../lib/json.ts';
import type { KubeObject } from './types.ts';

export const AUTOSCALER_KINDS = ['HorizontalPodAutoscaler', 'VerticalPodAutoscaler', 'ScaledObject'] as const;
const KEDA_DEFAULT_MAX_REPLICAS = 100;

/** Where an autoscaler names its workload. */
export function targetPath(autoscaler: KubeObject): Path {
  return ['spec', autoscaler.kind === 'VerticalPodAutoscaler' ? 'targetRef' : 'scaleTargetRef'];
}

export function scales(object: KubeObject, workload: { kind: string; name: string }): boolean {
  if (!AUTOSCALER_KINDS.some((kind) => kind === object.kind)) return false;
  const target = valueAt(object, targetPath(object));
  return (
    textAt(target, ['name']) === workload.name && (textAt(target, ['kind']) ?? 'Deployment') === workload.kind
  );
}

export function maxReplicas(autoscaler: KubeObject): number {
  if (autoscaler.kind === 'ScaledObject') {
    return Number(valueAt(autoscaler, ['spec', 'maxReplicaCount']) ?? KEDA_DEFAULT_MAX_REPLICAS);
  }
  return Number(valueAt(autoscaler, ['spec', 'maxReplicas']) ?? 0);
}
