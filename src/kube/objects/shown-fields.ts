import { OUR_PREFIX } from './metadata.ts';

// The fields that may be printed or saved. This is an allow list, because any other field may hold a password,
// including one that Kubernetes adds later.

/**
 * Which parts of a value may be shown:
 * - `true`: all of it.
 * - A table: the listed fields, each by its own rule.
 * - A function: the keys for which it returns true.
 * The rule for a list applies to each of its items.
 */
export type Shown = true | { [field: string]: Shown } | ((key: string) => boolean);

function whole(names: string): Record<string, true> {
  return Object.fromEntries(names.split(/\s+/).map((name) => [name, true]));
}

/**
 * The annotations that we write, or that decide what happens to a disk. Others may hold a whole manifest or a token.
 */
const ANNOTATION_PREFIXES = [
  OUR_PREFIX,
  'meta.helm.sh/',
  'helm.sh/resource-policy',
  'argocd.argoproj.io/tracking-id',
  'argocd.argoproj.io/sync-options',
  'kustomize.toolkit.fluxcd.io/prune',
  'fluxcd.controlplane.io/prune',
  'pv.kubernetes.io/',
  'volume.kubernetes.io/',
  'volume.beta.kubernetes.io/storage-class',
];

const metadata: Shown = {
  ...whole('name namespace labels finalizers creationTimestamp'),
  annotations: (key) => ANNOTATION_PREFIXES.some((prefix) => key.startsWith(prefix)),
  ownerReferences: whole('apiVersion kind name'),
};

const handler = {
  httpGet: { ...whole('port scheme'), httpHeaders: whole('name') },
  tcpSocket: whole('port'),
  grpc: whole('port'),
  sleep: true,
} as const;

const probe: Shown = {
  ...handler,
  ...whole(`initialDelaySeconds periodSeconds timeoutSeconds successThreshold failureThreshold
    terminationGracePeriodSeconds`),
};

const securityContext = whole(`runAsUser runAsGroup fsGroup fsGroupChangePolicy supplementalGroups
  supplementalGroupsPolicy seLinuxOptions seLinuxChangePolicy seccompProfile appArmorProfile capabilities procMount
  sysctls`);

const container: Shown = {
  ...whole(`name image imagePullPolicy workingDir ports envFrom resources resizePolicy restartPolicy volumeMounts
    volumeDevices terminationMessagePath terminationMessagePolicy`),
  env: whole('name valueFrom'),
  startupProbe: probe,
  readinessProbe: probe,
  livenessProbe: probe,
  lifecycle: { postStart: handler, preStop: handler, stopSignal: true },
  securityContext,
};

const claimSpec = whole(`accessModes resources selector storageClassName volumeAttributesClassName volumeMode
  volumeName dataSource dataSourceRef`);

const podSpec: Shown = {
  ...whole(`affinity nodeName nodeSelector tolerations topologySpreadConstraints schedulerName schedulingGates
    priority priorityClassName preemptionPolicy runtimeClassName os overhead resources restartPolicy readinessGates
    activeDeadlineSeconds terminationGracePeriodSeconds serviceAccount serviceAccountName imagePullSecrets hostname
    subdomain hostAliases dnsPolicy dnsConfig`),
  securityContext,
  initContainers: container,
  containers: container,
  volumes: {
    ...whole('name persistentVolumeClaim configMap secret projected downwardAPI emptyDir hostPath nfs image'),
    csi: whole('driver fsType nodePublishSecretRef'),
    ephemeral: { volumeClaimTemplate: { metadata, spec: claimSpec } },
  },
};

const workloadSpec: Shown = {
  ...whole(`replicas selector strategy updateStrategy minReadySeconds revisionHistoryLimit progressDeadlineSeconds
    serviceName podManagementPolicy ordinals persistentVolumeClaimRetentionPolicy`),
  template: { metadata, spec: podSpec },
  volumeClaimTemplates: { ...whole('apiVersion kind status'), metadata, spec: claimSpec },
};

const serviceSpec = whole(`type clusterIP clusterIPs ports selector sessionAffinity ipFamilies ipFamilyPolicy
  internalTrafficPolicy externalTrafficPolicy`);
const volumeSpec = whole('capacity claimRef nodeAffinity persistentVolumeReclaimPolicy');
const autoscalerSpec = whole('scaleTargetRef targetRef');
const snapshotSpec = {
  volumeSnapshotClassName: true,
  source: whole('persistentVolumeClaimName volumeSnapshotContentName'),
} as const;

/** One table covers all kinds, so that it also works for a patch, which does not say what kind it is for. */
export const SHOWN_FIELDS: Shown = {
  ...whole('apiVersion kind type secrets imagePullSecrets'),
  metadata,
  spec: {
    ...podSpec,
    ...workloadSpec,
    ...claimSpec,
    ...volumeSpec,
    ...serviceSpec,
    ...autoscalerSpec,
    ...snapshotSpec,
  },
};
