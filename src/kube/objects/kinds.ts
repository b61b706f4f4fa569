import type { KubeObject, ObjectsByKind } from './types.ts';

export type Kind = keyof ObjectsByKind;

interface KindInfo {
  apiVersion: string;
  plural: string;
  /** The name that we print, which kubectl accepts. */
  short: string;
  namespaced: boolean;
}

const scoped =
  (namespaced: boolean) =>
  (apiVersion: string, plural: string, short: string): KindInfo => ({
    apiVersion,
    plural,
    short,
    namespaced,
  });
const inNamespace = scoped(true);
const inCluster = scoped(false);

export const KINDS: Record<Kind, KindInfo> = {
  Alertmanager: inNamespace('monitoring.coreos.com/v1', 'alertmanagers', 'alertmanager'),
  Application: inNamespace('argoproj.io/v1alpha1', 'applications', 'application.argoproj.io'),
  ApplicationSet: inNamespace('argoproj.io/v1alpha1', 'applicationsets', 'applicationset.argoproj.io'),
  BackupConfiguration: inNamespace(
    'stash.appscode.com/v1beta1',
    'backupconfigurations',
    'backupconfiguration.stash.appscode.com',
  ),
  CSIDriver: inCluster('storage.k8s.io/v1', 'csidrivers', 'csidriver'),
  CSINode: inCluster('storage.k8s.io/v1', 'csinodes', 'csinode'),
  ConfigMap: inNamespace('v1', 'configmaps', 'configmap'),
  CronJob: inNamespace('batch/v1', 'cronjobs', 'cronjob'),
  DaemonSet: inNamespace('apps/v1', 'daemonsets', 'ds'),
  Deployment: inNamespace('apps/v1', 'deployments', 'deploy'),
  Elasticsearch: inNamespace('elasticsearch.k8s.elastic.co/v1', 'elasticsearches', 'elasticsearch'),
  Event: inNamespace('v1', 'events', 'event'),
  HelmRelease: inNamespace('helm.toolkit.fluxcd.io/v2', 'helmreleases', 'helmrelease'),
  HorizontalPodAutoscaler: inNamespace('autoscaling/v2', 'horizontalpodautoscalers', 'hpa'),
  Ingress: inNamespace('networking.k8s.io/v1', 'ingresses', 'ingress'),
  Job: inNamespace('batch/v1', 'jobs', 'job'),
  Kafka: inNamespace('kafka.strimzi.io/v1beta2', 'kafkas', 'kafka'),
  Kustomization: inNamespace('kustomize.toolkit.fluxcd.io/v1', 'kustomizations', 'kustomization'),
  LimitRange: inNamespace('v1', 'limitranges', 'limitrange'),
  Namespace: inCluster('v1', 'namespaces', 'namespace'),
  NetworkPolicy: inNamespace('networking.k8s.io/v1', 'networkpolicies', 'netpol'),
  Node: inCluster('v1', 'nodes', 'node'),
  PersistentVolume: inCluster('v1', 'persistentvolumes', 'pv'),
  PersistentVolumeClaim: inNamespace('v1', 'persistentvolumeclaims', 'pvc'),
  Pod: inNamespace('v1', 'pods', 'pod'),
  PodDisruptionBudget: inNamespace('policy/v1', 'poddisruptionbudgets', 'pdb'),
  PreBackupPod: inNamespace('k8up.io/v1', 'prebackuppods', 'prebackuppod'),
  Prometheus: inNamespace('monitoring.coreos.com/v1', 'prometheuses', 'prometheus'),
  PrometheusAgent: inNamespace('monitoring.coreos.com/v1alpha1', 'prometheusagents', 'prometheusagent'),
  ReplicaSet: inNamespace('apps/v1', 'replicasets', 'rs'),
  ReplicationDestination: inNamespace(
    'volsync.backube/v1alpha1',
    'replicationdestinations',
    'replicationdestination',
  ),
  ReplicationSource: inNamespace('volsync.backube/v1alpha1', 'replicationsources', 'replicationsource'),
  ResourceQuota: inNamespace('v1', 'resourcequotas', 'quota'),
  ResourceSet: inNamespace('fluxcd.controlplane.io/v1', 'resourcesets', 'resourceset'),
  ScaledObject: inNamespace('keda.sh/v1alpha1', 'scaledobjects', 'scaledobject'),
  Schedule: inNamespace('k8up.io/v1', 'schedules', 'schedule.k8up.io'),
  Secret: inNamespace('v1', 'secrets', 'secret'),
  Service: inNamespace('v1', 'services', 'svc'),
  ServiceAccount: inNamespace('v1', 'serviceaccounts', 'sa'),
  SnapshotGroup: inNamespace('gemini.fairwinds.com/v1', 'snapshotgroups', 'snapshotgroup'),
  StatefulSet: inNamespace('apps/v1', 'statefulsets', 'sts'),
  StorageClass: inCluster('storage.k8s.io/v1', 'storageclasses', 'storageclass'),
  ThanosRuler: inNamespace('monitoring.coreos.com/v1', 'thanosrulers', 'thanosruler'),
  VerticalPodAutoscaler: inNamespace('autoscaling.k8s.io/v1', 'verticalpodautoscalers', 'vpa'),
  VolumeAttachment: inCluster('storage.k8s.io/v1', 'volumeattachments', 'volumeattachment'),
  VolumeAttributesClass: inCluster('storage.k8s.io/v1', 'volumeattributesclasses', 'volumeattributesclass'),
  VolumeSnapshot: inNamespace('snapshot.storage.k8s.io/v1', 'volumesnapshots', 'volumesnapshot'),
  VolumeSnapshotClass: inCluster(
    'snapshot.storage.k8s.io/v1',
    'volumesnapshotclasses',
    'volumesnapshotclass',
  ),
  VolumeSnapshotContent: inCluster(
    'snapshot.storage.k8s.io/v1',
    'volumesnapshotcontents',
    'volumesnapshotcontent',
  ),
};

export interface Ref<K extends Kind = Kind> {
  kind: K;
  namespace?: string;
  name: string;
}

export function ref<K extends Kind>(kind: K, name: string, namespace?: string): Ref<K> {
  return KINDS[kind].namespaced ? { kind, namespace, name } : { kind, name };
}

export function isKind(kind: string): kind is Kind {
  return Object.hasOwn(KINDS, kind);
}

export function refOf<K extends Kind = Kind>({ kind, metadata }: KubeObject): Ref<K> {
  return ref(kind as K, metadata.name, metadata.namespace);
}

export function sameRef(a: Ref, b: Ref): boolean {
  return a.kind === b.kind && a.name === b.name && a.namespace === b.namespace;
}

/** A map key: equal for two references exactly if `sameRef` is true. */
export function refKey({ kind, namespace = '', name }: Ref): string {
  return `${kind}/${namespace}/${name}`;
}

/** The kind and name as kubectl takes them: `pvc/data`. */
export function kindName(object: { kind: string; name: string } | KubeObject): string {
  const name = 'metadata' in object ? object.metadata.name : object.name;
  return `${isKind(object.kind) ? KINDS[object.kind].short : object.kind.toLowerCase()}/${name}`;
}

/** The arguments that name an object in a kubectl command: `pvc/data -n web`. */
export function kubectlArgs(object: Ref | KubeObject): string[] {
  const { namespace } = 'metadata' in object ? object.metadata : object;
  return namespace ? [kindName(object), '-n', namespace] : [kindName(object)];
}

export function apiGroup(apiVersion: string): string {
  return apiVersion.includes('/') ? apiVersion.slice(0, apiVersion.indexOf('/')) : '';
}

/** An object that existed at planning time has a uid. A target without one is an object that the plan creates. */
export type Target<K extends Kind = Kind> = Ref<K> & { uid?: string };

export interface Write extends Ref {
  verb: 'create' | 'patch' | 'delete';
  /** The kubeconfig context, if the write goes to another cluster. */
  context?: string;
  subresource?: 'eviction';
}

export interface Permission {
  verb: Write['verb'] | 'get' | 'list' | 'watch';
  kind: Kind;
  subresource?: Write['subresource'] | 'log' | 'exec';
  namespace?: string;
  name?: string;
}

export function targetOf<K extends Kind = Kind>(object: KubeObject): Target<K> {
  return { ...refOf<K>(object), uid: object.metadata.uid };
}

/** Read mostly to offer a quicker way. A check that needs one of them says so itself if it is unreadable. */
export const ADVISORY_KINDS: Kind[] = ['VolumeSnapshotClass', 'VolumeAttributesClass'];
