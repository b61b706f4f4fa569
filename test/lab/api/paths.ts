const KINDS_BY_VERSION = {
  v1: `ConfigMap Endpoints Event LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod
    ResourceQuota Secret Service ServiceAccount`,
  'admissionregistration.k8s.io/v1': 'ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding',
  'apiextensions.k8s.io/v1': 'CustomResourceDefinition',
  'apps/v1': 'ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet',
  'argoproj.io/v1alpha1': 'AppProject Application ApplicationSet',
  'autoscaling/v2': 'HorizontalPodAutoscaler',
  'autoscaling.k8s.io/v1': 'VerticalPodAutoscaler',
  'batch/v1': 'CronJob Job',
  'coordination.k8s.io/v1': 'Lease',
  'discovery.k8s.io/v1': 'EndpointSlice',
  'elasticsearch.k8s.elastic.co/v1': 'Elasticsearch',
  'fluxcd.controlplane.io/v1': 'ResourceSet',
  'helm.toolkit.fluxcd.io/v2': 'HelmRelease',
  'kafka.strimzi.io/v1beta2': 'Kafka',
  'keda.sh/v1alpha1': 'ScaledObject',
  'kustomize.toolkit.fluxcd.io/v1': 'Kustomization',
  'monitoring.coreos.com/v1': 'Prometheus',
  'networking.k8s.io/v1': 'Ingress NetworkPolicy',
  'operators.lab.test/v1': 'Database',
  'policy/v1': 'PodDisruptionBudget',
  'rbac.authorization.k8s.io/v1': 'ClusterRole ClusterRoleBinding Role RoleBinding',
  'scheduling.k8s.io/v1': 'PriorityClass',
  'snapshot.storage.k8s.io/v1': 'VolumeSnapshot VolumeSnapshotClass',
  'source.toolkit.fluxcd.io/v1': 'GitRepository',
  'storage.k8s.io/v1': 'CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass',
  'volsync.backube/v1alpha1': 'ReplicationSource',
};
const VERSIONS = new Map(
  Object.entries(KINDS_BY_VERSION).flatMap(([version, kinds]) =>
    kinds.split(/\s+/).map((kind) => [kind, version]),
  ),
);
const CLUSTER_SCOPED =
  /^(Namespace|Node|PersistentVolume|VolumeAttachment|CustomResourceDefinition|(CSI|Cluster|Validating).*|.*Class)$/;

export function apiVersionOf(kind: string): string {
  const version = VERSIONS.get(kind);
  if (!version) throw new Error(`Unknown kind ${kind}: add it to test/lab/api/paths.ts.`);
  return version;
}

export function isNamespaced(kind: string): boolean {
  return !CLUSTER_SCOPED.test(kind);
}

export function collectionPath(kind: string, namespace?: string, apiVersion = apiVersionOf(kind)): string {
  const plural = kind
    .toLowerCase()
    .replace(/y$/, 'ie')
    .replace(/(ss|us|ch)$/, '$1e')
    .replace(/s?$/, 's');
  const scope = namespace && isNamespaced(kind) ? `/namespaces/${namespace}` : '';
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${scope}/${plural}`;
}
