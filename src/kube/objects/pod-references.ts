import { containersOf } from './pods.ts';
import type { PodSpec } from './types.ts';

type ReferencedKind = 'ConfigMap' | 'Secret' | 'ServiceAccount' | 'PersistentVolumeClaim';

/** An object that a pod names. */
interface PodReference {
  kind: ReferencedKind;
  name: string;
  /** The pod starts without it. */
  optional: boolean;
  /** The keys that the pod asks for by name. */
  keys: string[];
}

type Selector = { name?: string; optional?: boolean; key?: string; items?: { key: string }[] };

function referenceTo(kind: ReferencedKind, selector: Selector | undefined): PodReference[] {
  if (!selector?.name) return [];
  const { name, optional, key, items } = selector;
  const keys = key === undefined ? (items ?? []).map((item) => item.key) : [key];
  return [{ kind, name, optional: optional === true, keys }];
}

export function referencesOf(pod: PodSpec): PodReference[] {
  const volumes = (pod.volumes ?? []).flatMap(({ configMap, secret, projected, persistentVolumeClaim }) => [
    ...referenceTo('ConfigMap', configMap),
    ...referenceTo('Secret', secret && { ...secret, name: secret.secretName }),
    ...referenceTo('PersistentVolumeClaim', { name: persistentVolumeClaim?.claimName }),
    ...(projected?.sources ?? []).flatMap((source) => [
      ...referenceTo('ConfigMap', source.configMap),
      ...referenceTo('Secret', source.secret),
    ]),
  ]);
  const variables = containersOf(pod).flatMap(({ env, envFrom }) => [
    ...(env ?? []).flatMap(({ valueFrom }) => [
      ...referenceTo('ConfigMap', valueFrom?.configMapKeyRef),
      ...referenceTo('Secret', valueFrom?.secretKeyRef),
    ]),
    ...(envFrom ?? []).flatMap((source) => [
      ...referenceTo('ConfigMap', source.configMapRef),
      ...referenceTo('Secret', source.secretRef),
    ]),
  ]);
  return [
    ...volumes,
    ...variables,
    // The kubelet tries the pull without a Secret that is missing.
    ...(pod.imagePullSecrets ?? []).flatMap(({ name }) => referenceTo('Secret', { name, optional: true })),
    ...referenceTo('ServiceAccount', { name: pod.serviceAccountName }),
  ];
}

export function refersTo(pod: PodSpec, object: { kind: string; name: string }): boolean {
  return referencesOf(pod).some(({ kind, name }) => kind === object.kind && name === object.name);
}
