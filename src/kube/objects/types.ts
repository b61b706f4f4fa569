import type * as k8s from '@kubernetes/client-node';

/** client-node's model of an object as JSON really carries it: times are strings. */
type Wire<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : T extends object
      ? { [Key in keyof T]: Wire<T[Key]> }
      : T;

export type Metadata = Wire<k8s.V1ObjectMeta> & { name: string };
export type OwnerReference = Wire<k8s.V1OwnerReference>;
export type LabelSelector = Wire<k8s.V1LabelSelector>;
export type PodSpec = Wire<k8s.V1PodSpec>;
export type Container = Wire<k8s.V1Container>;
export type ContainerState = Wire<k8s.V1ContainerState>;
export type PodVolume = Wire<k8s.V1Volume>;
export interface PodTemplate {
  metadata?: Wire<k8s.V1ObjectMeta>;
  spec: PodSpec;
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
}

type Resource<Model, Spec = never> = KubeObject &
  Omit<Wire<Model>, keyof KubeObject | 'spec'> &
  ([Spec] extends [never] ? unknown : { spec: Spec });
type WithTemplate<Spec> = Omit<Wire<Spec>, 'template'> & { template: PodTemplate };

export type Pod = Resource<k8s.V1Pod, PodSpec>;
export type Claim = Resource<k8s.V1PersistentVolumeClaim, Wire<k8s.V1PersistentVolumeClaimSpec>>;
export type Volume = Resource<k8s.V1PersistentVolume, Wire<k8s.V1PersistentVolumeSpec>>;
export type ConfigMap = Resource<k8s.V1ConfigMap>;
export type Service = Resource<k8s.V1Service, Wire<k8s.V1ServiceSpec>>;
export type Node = Resource<k8s.V1Node, Wire<k8s.V1NodeSpec>>;
export type Deployment = Resource<k8s.V1Deployment, WithTemplate<k8s.V1DeploymentSpec>>;
export type StatefulSet = Resource<k8s.V1StatefulSet, WithTemplate<k8s.V1StatefulSetSpec>>;
export type Job = Resource<k8s.V1Job, WithTemplate<k8s.V1JobSpec>>;
export type CronJob = Resource<k8s.V1CronJob, { suspend?: boolean; jobTemplate: { spec: Job['spec'] } }>;
export type StorageClass = Resource<k8s.V1StorageClass>;
export type Attachment = Resource<k8s.V1VolumeAttachment, Wire<k8s.V1VolumeAttachmentSpec>>;
export type ClaimTemplate = NonNullable<StatefulSet['spec']['volumeClaimTemplates']>[number];
export type Workload = Deployment | StatefulSet;

/** A custom resource, whose fields are read with `valueAt`. */
export type Custom = KubeObject & { spec?: unknown; status?: unknown };

export interface ObjectsByKind {
  Alertmanager: Custom;
  Application: Custom;
  ApplicationSet: Custom;
  BackupConfiguration: Custom;
  CSIDriver: Resource<k8s.V1CSIDriver, Wire<k8s.V1CSIDriverSpec>>;
  CSINode: Resource<k8s.V1CSINode, Wire<k8s.V1CSINodeSpec>>;
  ConfigMap: ConfigMap;
  CronJob: CronJob;
  DaemonSet: Resource<k8s.V1DaemonSet, WithTemplate<k8s.V1DaemonSetSpec>>;
  Deployment: Deployment;
  Elasticsearch: Custom;
  Event: Resource<k8s.CoreV1Event>;
  HelmRelease: Custom;
  HorizontalPodAutoscaler: Custom;
  Ingress: KubeObject;
  Job: Job;
  Kafka: Custom;
  Kustomization: Custom;
  LimitRange: Resource<k8s.V1LimitRange, Wire<k8s.V1LimitRangeSpec>>;
  Namespace: KubeObject;
  NetworkPolicy: KubeObject;
  Node: Node;
  PersistentVolume: Volume;
  PersistentVolumeClaim: Claim;
  Pod: Pod;
  PodDisruptionBudget: Resource<k8s.V1PodDisruptionBudget, Wire<k8s.V1PodDisruptionBudgetSpec>>;
  PreBackupPod: Custom;
  Prometheus: Custom;
  PrometheusAgent: Custom;
  ReplicaSet: Resource<k8s.V1ReplicaSet, WithTemplate<k8s.V1ReplicaSetSpec>>;
  ReplicationDestination: Custom;
  ReplicationSource: Custom;
  ResourceQuota: Resource<k8s.V1ResourceQuota, Wire<k8s.V1ResourceQuotaSpec>>;
  ResourceSet: Custom;
  ScaledObject: Custom;
  Schedule: Custom;
  Secret: Resource<k8s.V1Secret>;
  Service: Service;
  ServiceAccount: KubeObject;
  SnapshotGroup: Custom;
  StatefulSet: StatefulSet;
  StorageClass: StorageClass;
  ThanosRuler: Custom;
  VerticalPodAutoscaler: Custom;
  VolumeAttachment: Attachment;
  VolumeAttributesClass: Resource<k8s.V1VolumeAttributesClass>;
  VolumeSnapshot: Custom;
  VolumeSnapshotClass: Custom;
  VolumeSnapshotContent: Custom;
}
