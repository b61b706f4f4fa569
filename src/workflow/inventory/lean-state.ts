import { hasStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { type ClusterState, ALL_NAMESPACES } from '../../kube/objects/cluster-state.ts';
import { type Kind, ADVISORY_KINDS } from '../../kube/objects/kinds.ts';
import { LAST_APPLIED } from '../../kube/objects/metadata.ts';
import { claimOfVolume, claimsOf } from '../../kube/objects/pods.ts';
import type { Container, KubeObject, ObjectsByKind, PodSpec, PodVolume } from '../../kube/objects/types.ts';

/** The workload kinds that may start a pod on a claim. */
export const USER_KINDS = [
  'Deployment',
  'StatefulSet',
  'DaemonSet',
  'Job',
  'CronJob',
] as const satisfies Kind[];

const INVENTORY_KINDS: Kind[] = [
  'Pod',
  'PersistentVolumeClaim',
  'PersistentVolume',
  ...USER_KINDS,
  'StorageClass',
  'VolumeSnapshotClass',
  'VolumeAttachment',
  'CSINode',
  'Node',
  'Namespace',
];

function leanPodSpec(
  { nodeName, nodeSelector, securityContext, schedulingGates, ...spec }: PodSpec,
  pod?: string,
): PodSpec {
  const volumes = (spec.volumes ?? []).flatMap((volume): PodVolume[] => {
    const { name, persistentVolumeClaim } = volume;
    if (persistentVolumeClaim) return [{ name, persistentVolumeClaim }];
    const claimName = pod && claimOfVolume(pod, volume);
    return claimName ? [{ name, persistentVolumeClaim: { claimName } }] : [];
  });
  const others = new Set(spec.volumes?.map(({ name }) => name));
  for (const { name } of volumes) others.delete(name);
  const lean = ({ name, securityContext, volumeMounts }: Container): Container => ({
    name,
    securityContext,
    volumeMounts: volumeMounts?.filter((mount) => !others.has(mount.name)),
  });
  const containers = spec.containers.map(lean);
  const initContainers = spec.initContainers?.map(lean);
  const affinity = spec.affinity?.nodeAffinity && { nodeAffinity: spec.affinity.nodeAffinity };
  return {
    nodeName,
    nodeSelector,
    affinity,
    securityContext,
    schedulingGates,
    volumes,
    containers,
    initContainers,
  };
}

function withLeanTemplate<Spec extends { template: { spec: PodSpec } }>(spec: Spec): Spec | undefined {
  const template = { spec: leanPodSpec(spec.template.spec) };
  return template.spec.volumes?.length || 'volumeClaimTemplates' in spec ? { ...spec, template } : undefined;
}

function leanWorkload<T extends ObjectsByKind['Deployment' | 'StatefulSet' | 'DaemonSet' | 'Job']>(
  workload: T,
): T | undefined {
  const spec = withLeanTemplate(workload.spec);
  return spec && { ...workload, spec };
}

/** Cuts an object down to the fields that `audit` reads. Undefined drops a pod or workload that has no claim. */
const TRIM: { [K in Kind]?: (object: ObjectsByKind[K]) => ObjectsByKind[K] | undefined } = {
  Pod: ({ apiVersion, kind, metadata, spec, status }) => {
    const { name, namespace, ownerReferences, deletionTimestamp } = metadata;
    const lean = leanPodSpec(spec, name);
    if (claimsOf(lean).length === 0) return undefined;
    const hash = metadata.labels?.['pod-template-hash'];
    const labels = hash ? { 'pod-template-hash': hash } : undefined;
    const conditions = status?.conditions?.filter(({ type }) => type === 'Ready');
    return {
      apiVersion,
      kind,
      metadata: { name, namespace, ownerReferences, deletionTimestamp, labels },
      spec: lean,
      status: { phase: status?.phase, conditions },
    };
  },
  Deployment: leanWorkload,
  StatefulSet: leanWorkload,
  DaemonSet: leanWorkload,
  Job: leanWorkload,
  CronJob: (cronJob) => {
    const spec = withLeanTemplate(cronJob.spec.jobTemplate.spec);
    return spec && { ...cronJob, spec: { ...cronJob.spec, jobTemplate: { spec } } };
  },
  Node: (node) => ({ ...node, status: { conditions: node.status?.conditions } }),
};

function dropBulk({ metadata }: KubeObject): void {
  metadata.managedFields = undefined;
  if (metadata.annotations?.[LAST_APPLIED]) metadata.annotations[LAST_APPLIED] = '';
}

async function readKind<K extends Kind>(cluster: Cluster, state: ClusterState, kind: K): Promise<void> {
  const trim = TRIM[kind] ?? ((object: ObjectsByKind[K]) => object);
  const kept: ObjectsByKind[K][] = [];
  const scope = { namespace: state.namespace || undefined, metadataOnly: kind === 'Namespace' };
  try {
    await cluster.eachPage(kind, scope, (page) => {
      page.forEach(dropBulk);
      kept.push(...page.flatMap((object) => trim(object) ?? []));
    });
    Object.assign(state.objects, { [kind]: kept });
  } catch (error) {
    if (!hasStatus(error, 403)) throw error;
    if (!ADVISORY_KINDS.includes(kind)) state.unreadable.push(kind);
  }
}

/**
 * The storage of one namespace or of all, with only the fields that `audit` and the selectors look at. Each page is
 * trimmed before the next is read, to limit memory. Volumes, classes and nodes are always the whole cluster's.
 */
export async function readLeanState(
  cluster: Cluster,
  namespace: string | undefined,
  kinds = INVENTORY_KINDS,
): Promise<ClusterState> {
  const state: ClusterState = { namespace: namespace ?? ALL_NAMESPACES, objects: {}, unreadable: [] };
  await Promise.all(kinds.map((kind) => readKind(cluster, state, kind)));
  return state;
}
