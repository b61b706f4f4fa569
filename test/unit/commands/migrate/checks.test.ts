import { describe, expect, test } from 'vitest';
import { PARKING_GATE } from '../../../../src/kube/objects/pods.ts';
import { mounting, object, planAfter, quota } from './world.ts';

const ALWAYS = ['not-a-backup', 'no-failover'];
const NOW = '2026-01-01T00:00:00Z';
const PVC = 'PersistentVolumeClaim';

const flags = (options) => (w) => Object.assign(w.request, options);
const inPod = (fields) => (w) => Object.assign(w.spec, fields);
const inContainer = (fields) => (w) => Object.assign(w.container, fields);
const inVolume = (fields) => (w) => Object.assign(w.volume.spec, fields);
const inClaim = (fields) => (w) => Object.assign(w.claim.spec, fields);
const inSpec = (fields) => (w) => Object.assign(w.deployment.spec, fields);
const marked = (which, fields) => (w) => Object.assign(w[which].metadata, fields);
const plus =
  (...objects) =>
  (w) =>
    w.add(...objects);
const without = (which) => (w) => w.remove(w[which]);
const unreadable = (kind) => (w) => {
  w.unreadable.push(kind);
  w.objects.filter((one) => one.kind === kind).forEach(w.remove);
};

const keep = flags({ claims: 'keep' });
const shared = inClaim({ accessModes: ['ReadWriteMany'] });
const snapshotted = marked('claim', {
  finalizers: ['snapshot.storage.kubernetes.io/pvc-as-source-protection'],
});
const byHand = marked('volume', { annotations: {} });
const nfs = inVolume({ csi: undefined, nfs: { server: 'nas', path: '/' } });
const hostPath = inVolume({ csi: undefined, hostPath: { path: '/srv' } });
const onA = { nodeSelectorTerms: [{ matchExpressions: [{ key: 'host', operator: 'In', values: ['a'] }] }] };
const tiedToA = inVolume({ nodeAffinity: { required: onA } });
const cordonA = (w) => (w.nodes[0].spec.unschedulable = true);
const silenceA = (w) => (w.nodes[0].status.conditions[0].status = 'Unknown');
const large = (w) => {
  w.volume.spec.capacity.storage =
    w.claim.status.capacity.storage =
    w.claim.spec.resources.requests.storage =
      '500Gi';
};
const cpu = (amount) => (w) => (w.container.resources = { requests: { cpu: amount } });
const oldCpu = (amount) => (w) => (w.pod.spec.containers[0].resources = { requests: { cpu: amount } });
const readOnly = (w) => (w.spec.volumes[0].persistentVolumeClaim.readOnly = true);
const block = (w) => {
  w.claim.spec.volumeMode = w.volume.spec.volumeMode = 'Block';
  Object.assign(w.container, {
    volumeMounts: [],
    volumeDevices: [{ name: 'data', devicePath: '/dev/data' }],
  });
};
const mount = (fields) => (w) => Object.assign(w.container.volumeMounts[0], fields);
const variable = (fieldPath) => inContainer({ env: [{ name: 'V', valueFrom: { fieldRef: { fieldPath } } }] });
const extraVolume = (source) => (w) => w.spec.volumes.push({ name: 'extra', ...source });
const selecting = (selector) => (w) => (w.service.spec.selector = selector);
const helm = {
  labels: { 'app.kubernetes.io/managed-by': 'Helm' },
  annotations: { 'meta.helm.sh/release-name': 'app', 'meta.helm.sh/release-namespace': 'ci' },
};

const template = { spec: mounting() };
const pod = (phase) => object('Pod', 'other', { spec: { ...mounting(), nodeName: 'b' }, status: { phase } });
const user = (kind, status = {}) => object(kind, 'other', { spec: { template }, status });
const cronJob = (suspend) =>
  object('CronJob', 'backup', { spec: { suspend, jobTemplate: { spec: { template } } } });
const idleClaim = (name) => object(PVC, name, { spec: {}, status: { phase: 'Bound' } });
const statefulSet = (name) =>
  object('StatefulSet', name, {
    spec: { template: { spec: { containers: [] } }, volumeClaimTemplates: [{ metadata: { name: 'data' } }] },
  });
const range = (limit) => object('LimitRange', 'sizes', { spec: { limits: [{ type: PVC, ...limit }] } });
const autoscaler = object('HorizontalPodAutoscaler', 'app', {
  spec: { maxReplicas: 3, scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'app' } },
});
const noRoomForClaim = plus(quota('persistentvolumeclaims', '1', '1'));

const pinned = (host) => ({ nodeSelector: { host } });
const following = (app) => ({
  affinity: {
    podAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app } } },
      ],
    },
  },
});
const sharer = (placement, name = 'other') =>
  plus(
    object('Deployment', name, {
      spec: { template: { metadata: { labels: { app: name } }, spec: { ...mounting(), ...placement } } },
    }),
  );
const bothOnA = [inPod(pinned('a')), sharer(pinned('a'))];
const parked = { schedulingGates: [{ name: PARKING_GATE }] };
const strayOnB = object(
  'Pod',
  'stray',
  { spec: { containers: [], nodeName: 'b' }, status: {} },
  { labels: { app: 'other' } },
);
const keptIn = (placement) => (spec) => {
  spec.volumeClaimTemplates = [];
  Object.assign(spec.template.spec, { volumes: mounting().volumes }, placement);
};
const claimRefInChart = marked('volume', {
  ...helm,
  managedFields: [{ manager: 'helm', fieldsV1: { 'f:spec': { 'f:claimRef': {} } } }],
});
const retained = inVolume({ persistentVolumeReclaimPolicy: 'Retain' });

/** Migrates to the StatefulSet that would be generated, after this change to it. */
const to = (change) => (w) => {
  const { objects } = planAfter();
  const manifests = structuredClone(Object.values(objects).filter(({ kind }) => kind !== PVC));
  const { spec } = manifests.find(({ kind }) => kind === 'StatefulSet');
  change(Object.assign(spec, { replicas: 1 }));
  w.inputs.manifests = manifests;
  w.request.fromManifests = true;
};

// Each row: the case, its findings (`!` error, `?` warning, else info), words that they hold, and how it comes about.
const resizing =
  (...conditions) =>
  ({ claim }) => {
    claim.spec.resources.requests.storage = '2Gi';
    claim.status.conditions = conditions.map((one) => ({ ...one, status: 'True' }));
  };

// prettier-ignore
const CASES = [
  ['a healthy Deployment', '', ''],
  ['a typing error', '!not-found', 'Did you mean app?', flags({ deployment: 'apq' })],
  ['a typing error beside a StatefulSet and an idle claim', '!not-found', 'Did you mean app?', flags({ deployment: 'apq' }), plus(statefulSet('apx'), idleClaim('old'))],
  ['no such Deployment', '!not-found', 'kubectl get deploy -A', flags({ deployment: 'jenkins' })],
  ['a StatefulSet', '!not-found', 'name it as sts/database', flags({ deployment: 'database' }), plus(statefulSet('database'))],
  ['an upgrade that came first', '!upgrade-came-first', 'rename pvc/home data-app-0 --replace', without('deployment'), plus(statefulSet('app'))],
  ['no claims', '!no-claims', '', inPod({ volumes: [] })],
  ['a missing claim', '!claim-missing', 'pvc/home', without('claim')],
  ['a missing claim that is kept', '!reference-missing', 'pvc/home', without('claim'), keep],
  ['a Pending claim', '!claim-not-bound', 'Pending', inClaim({ volumeName: undefined }), (w) => (w.claim.status = { phase: 'Pending' })],
  ['a Lost claim', '!claim-not-bound', 'Lost', (w) => (w.claim.status.phase = 'Lost')],
  ['a volume that went to another claim', '!claim-not-bound', 'no longer bound', inVolume({ claimRef: { uid: 'other' } })],
  ['a claim being deleted', '!being-deleted', 'retain pvc/home -n ci', marked('claim', { deletionTimestamp: NOW })],
  ['a volume being deleted', '!being-deleted', 'pv/disk', marked('volume', { deletionTimestamp: NOW })],
  ['a Deployment being deleted', '!being-deleted', 'retain deploy/app', marked('deployment', { deletionTimestamp: NOW })],
  ['a resize that no driver has taken up', '?resize-in-progress', '', inClaim({ resources: { requests: { storage: '2Gi' } } })],
  ['a resize that is under way', '!resize-in-progress', '', resizing({ type: 'Resizing', lastTransitionTime: new Date().toISOString() })],
  ['a resize that has gone on for days', '?resize-in-progress', '', resizing({ type: 'Resizing', lastTransitionTime: '2020-01-01T00:00:00Z' })],
  ['a resize that the driver refuses', '?resize-in-progress', '', resizing({ type: 'Resizing' }, { type: 'ControllerResizeError' })],
  ['an annotation that clones', '?provisioning-annotations', 'cloneFromPVC', marked('claim', { annotations: { 'trident.netapp.io/cloneFromPVC': 'seed' } })],
  ['a file system yet to grow', 'resize-in-progress', 'next mounts', (w) => (w.claim.status.conditions = [{ type: 'FileSystemResizePending', status: 'True' }])],
  ['an operator', '!controller-owned', 'Jenkins', marked('deployment', { ownerReferences: [{ apiVersion: 'x/v1', kind: 'Jenkins', name: 'j', controller: true }] })],
  ['a parked Deployment', '!parked', '', inPod({ schedulingGates: [{ name: 'kubectl-storage.io/parked' }] })],

  ["the StatefulSet's name taken", '!name-taken', '--name', plus(statefulSet('app'))],
  ["the claim's name taken", '!name-taken', '--template', plus(idleClaim('data-app-0'))],
  ['a name of 52 characters', '', '', flags({ name: 'a'.repeat(52) })],
  ['a name of 53 characters', '!name-invalid', '53 characters', flags({ name: 'a'.repeat(53) })],
  ['a name with a dot', '!name-invalid', '--name', flags({ name: 'a.b' })],
  ['a Service name that starts with a digit', '!name-invalid', '--service', flags({ name: '1app' })],
  ['an invalid template name', '!name-invalid', '--template', flags({ templates: { data: 'Data' } })],
  ['--keep-claim of no claim', '!option-unmatched', 'Did you mean home?', flags({ keepClaims: ['hone'] })],
  ['--template of no volume', '!option-unmatched', 'Did you mean data?', flags({ templates: { date: 'x' } })],
  ['a claim that a later replica would get', '?ordinal-claim-exists', 'Replica 1', plus(idleClaim('data-app-1'))],

  ['another pod', '!claim-in-use', 'kubectl delete pod/other -n ci', plus(pod('Running'))],
  ['another pod on a kept single-node claim', '!claim-in-use', '', plus(pod('Pending')), keep],
  ...['Deployment', 'StatefulSet', 'DaemonSet', 'ReplicaSet', 'Job'].map((kind) => [`another ${kind}`, '!claim-in-use', '/other', plus(user(kind))]),
  ['a finished Job', '', '', plus(user('Job', { conditions: [{ type: 'Complete', status: 'True' }] }))],
  ['a sharer pinned to the same node', 'claim-shared', 'on the same node', keep, ...bothOnA],
  ['a sharer of a volume that is tied to a node', 'claim-shared', '', keep, tiedToA, sharer()],
  ['a sharer in a cluster of one node', 'claim-shared', '', keep, sharer(), (w) => w.remove(w.nodes[1])],
  ['a sharer that follows the pod', 'claim-shared', '', keep, inPod(pinned('a')), sharer(following('app'))],
  ['a sharer that the pod follows', 'claim-shared', '', keep, inPod(following('other')), sharer(pinned('a'))],
  ['a sharer that the pod follows to a cordoned node', '!claim-in-use', 'uncordon', keep, inPod(following('other')), sharer(pinned('a')), cordonA],
  ['an affinity that also leads to another node', '!claim-in-use', 'different nodes', keep, inPod(following('other')), sharer(pinned('a')), plus(strayOnB)],
  ['a sharer and its parked original', 'claim-shared', '', keep, ...bothOnA, sharer(parked, 'old')],
  ['a parked user alone', '!claim-in-use', '', keep, inPod(pinned('a')), sharer(parked)],
  ['a sharer of a pod that may start anywhere', '!claim-in-use', 'kubernetes.io/hostname: a', keep, sharer(pinned('a'))],
  ['a sharer that may start anywhere', '!claim-in-use', 'nothing keeps deploy/other', keep, inPod(pinned('a')), sharer()],
  ['a sharer pinned to another node', '!claim-in-use', 'different nodes', keep, inPod(pinned('a')), sharer(pinned('b'))],
  ['a sharer of a claim that is renamed', '!claim-in-use', '', ...bothOnA],
  ['a sharer of a claim for one pod', '!claim-in-use', '', keep, ...bothOnA, inClaim({ accessModes: ['ReadWriteOncePod'] })],
  ['a sharer and a Job', '!claim-in-use claim-shared', 'job/other', keep, ...bothOnA, plus(user('Job'))],
  ['a sharer, and --to without the pin', '!claim-in-use', 'nothing keeps sts/app', ...bothOnA, to(keptIn({}))],
  ['a sharer, and --to with more replicas', '!claim-in-use ?replicas-share-claim', 'more pods', ...bothOnA, to((spec) => keptIn(pinned('a'))(Object.assign(spec, { replicas: 2 })))],
  ['a sharer, and --to that starts to write', '!claim-in-use', 'only reads', ...bothOnA, readOnly, to(keptIn(pinned('a')))],
  ['a chart that sets claimRef', '!volume-in-source static-volume', 'pass --claims keep', claimRefInChart, retained],
  ['a chart that sets claimRef, with --to', '!volume-in-source static-volume', 'mount pvc/home by name', claimRefInChart, retained, to(() => undefined)],
  ['a chart that sets claimRef, with --to that mounts the claim by name', '', '', claimRefInChart, retained, to(keptIn({}))],
  ['another user of a shared claim', 'claim-shared', '', shared, plus(user('Deployment'))],
  ['another user of a shared claim that is renamed', '!claim-in-use', 'would lose it', shared, plus(user('Deployment')), flags({ claims: 'rename' })],
  ['a CronJob', '?pods-deleted cronjob-uses-claim', 'suspended meanwhile', plus(cronJob(false))],
  ['a suspended CronJob', '?cronjob-uses-claim', 'given the new name', plus(cronJob(true))],
  ['a finished pod', '?pods-deleted', 'logs with them: other', plus(pod('Succeeded'))],
  ['a snapshot under way', '?claim-is-source', 'kubectl get volumesnapshot -n ci', snapshotted],
  ['a snapshot under way with no quota to spare', '!claim-is-source ?no-quota-headroom', '', snapshotted, noRoomForClaim],
  ['a snapshot under way of a kept claim', '', '', snapshotted, keep],
  ['a clone under way', '?claim-is-source', 'is not Bound', marked('claim', { finalizers: ['provisioner.storage.kubernetes.io/cloning-protection'] })],
  ['a finished pod on a kept claim', '', '', plus(pod('Failed')), keep],
  ['a finished pod with no quota to spare', '?no-quota-headroom ?pods-deleted', '', plus(pod('Succeeded')), noRoomForClaim],

  ['several replicas', '!several-replicas', '--keep-claim home', inSpec({ replicas: 2 })],
  ['an autoscaler', '!several-replicas', 'hpa/app', plus(autoscaler)],
  ['several replicas on a shared claim', '', '', inSpec({ replicas: 2 }), shared],
  ['several replicas on a kept claim', '?replicas-share-claim', '', inSpec({ replicas: 2 }), keep],
  ['--other-replicas empty', '?other-replicas', 'empty volume', inSpec({ replicas: 2 }), flags({ otherReplicas: 'empty' })],
  ['a clone of an NFS volume', '!cannot-clone ?other-replicas never-attached', '', inSpec({ replicas: 2 }), flags({ otherReplicas: 'clone' }), nfs],

  ['quota for a second claim', '', '', plus(quota('requests.storage', '2Gi', '1Gi'))],
  ['no quota for a second claim', '?no-quota-headroom', 'persistentvolumeclaims', noRoomForClaim],
  ['no quota in its class', '?no-quota-headroom', '', plus(quota('fast.storageclass.storage.k8s.io/requests.storage', '1Gi', '1Gi'))],
  ['no quota in another class', '', '', plus(quota('slow.storageclass.storage.k8s.io/requests.storage', '0', '0'))],
  ['a claim quota that is overdrawn', '!quota', '--claims keep', plus(quota('persistentvolumeclaims', '1', '2'))],
  ['no quota for the other replicas', '!quota ?other-replicas', '', inSpec({ replicas: 3 }), flags({ otherReplicas: 'empty' }), plus(quota('persistentvolumeclaims', '2', '1'))],
  ["no quota, and Helm's claim", '!quota', 'Helm would put this one back', marked('claim', helm), noRoomForClaim],
  ['a pod quota that the old pod fills', '', '', plus(quota('pods', '1', '1'))],
  ['a pod quota that is overdrawn', '!quota', 'kubectl edit quota/limits -n ci', plus(quota('pods', '1', '2'))],
  ['a new pod that just fits', '', '', oldCpu('100m'), cpu('200m'), plus(quota('requests.cpu', '300m', '200m'))],
  ['a new pod that is too large', '!quota', 'requests.cpu', oldCpu('100m'), cpu('201m'), plus(quota('requests.cpu', '300m', '200m'))],
  ['a sidecar that is too large', '!quota', '', cpu('1'), inPod({ initContainers: [{ image: 'a@b', restartPolicy: 'Always', resources: { limits: { cpu: '1' } } }] }), plus(quota('cpu', '1', '0'))],
  ['a LimitRange that allows it', '', '', plus(range({ min: { storage: '1Gi' }, max: { storage: '1Gi' } }))],
  ["a LimitRange's minimum", '!limit-range', '2Gi', plus(range({ min: { storage: '2Gi' } }))],
  ["a LimitRange's maximum", '!limit-range', '1G', plus(range({ max: { storage: '1G' } }))],

  ['a half-finished rollout', '?rollout-unfinished', 'rollout undo deploy/app', (w) => (w.deployment.status.replicas = 2)],
  ['a paused Deployment', '?rollout-paused', '', inSpec({ paused: true })],
  ['a cordoned node that it can leave', '', '', cordonA],
  ['a volume on a cordoned node', '!node-unavailable', 'kubectl uncordon a', tiedToA, cordonA],
  ['a pod selected onto a cordoned node', '!node-unavailable', 'Its pod is tied', inPod({ nodeSelector: { host: 'a' } }), cordonA],
  ['a pod with affinity to a cordoned node', '!node-unavailable', '', inPod({ affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: onA } } }), cordonA],
  ['a pod that tolerates the cordon', '', '', tiedToA, cordonA, inPod({ tolerations: [{ operator: 'Exists' }] })],
  ['a cordoned node at 0 replicas', '?node-unavailable', '', tiedToA, cordonA, inSpec({ replicas: 0 })],
  ['a volume on an unready node', '!node-unavailable ?node-not-ready', 'not Ready', tiedToA, silenceA],
  ['a volume on a node that is gone', '!node-unavailable', 'no node', tiedToA, (w) => w.remove(w.nodes[0])],
  ['a pod on an unready node', '?node-not-ready', '--confirm-stopped a', silenceA],
  ['nodes that cannot be read', '', '', tiedToA, unreadable('Node')],

  ['a hostname', '?hostname', 'becomes app-0', inPod({ hostname: 'db' })],
  ['a readOnly volume', 'read-only-volume', '', readOnly],
  ['one claim under two names', 'claim-mounted-twice', 'data and extra', extraVolume({ persistentVolumeClaim: { claimName: 'home' } })],
  ['a fixed subPath', '', '', mount({ subPath: 'db' })],
  ["a subPath from the pod's name", '?sub-path', 'logs/$(V)', mount({ subPathExpr: 'logs/$(V)' }), variable('metadata.name')],
  ['a subPath from the namespace', '', '', mount({ subPathExpr: '$(V)' }), variable('metadata.namespace')],
  ['block mode', 'block-volume', '', block],
  ['a read-only block device', '!read-only-volume block-volume', '--keep-claim home', block, readOnly],
  ['a claim smaller than its volume', 'claim-smaller', '5Gi', inVolume({ capacity: { storage: '5Gi' } })],
  ['a class that is gone', '?class-gone', 'old', inVolume({ storageClassName: 'old' })],
  ['classes that cannot be read', '', '', unreadable('StorageClass')],
  ['a static volume', 'static-volume', '', byHand],
  ['a selector-bound volume', 'static-volume', 'selector', byHand, inClaim({ selector: { matchLabels: { a: 'b' } } })],
  ['NFS', 'never-attached static-volume', '', byHand, nfs],
  ['a local volume', 'never-attached', '', inVolume({ csi: undefined, local: { path: '/srv' } }), tiedToA],
  ['a driver that never attaches', '?unmount-unseen', '', plus(object('CSIDriver', 'disks', { spec: { attachRequired: false } }))],
  ['hostPath', '?host-path never-attached', 'Pin the pod to a ', hostPath],
  ['hostPath with the pod pinned', 'never-attached', '', hostPath, inPod({ nodeSelector: { host: 'a' } })],
  ['no grace period on an attached volume', '', '', inPod({ terminationGracePeriodSeconds: 0 })],
  ['no grace period on NFS', '!no-grace-period never-attached', '', inPod({ terminationGracePeriodSeconds: 0 }), nfs],

  ['a Service on the hash and labels', '!service-selects-hash', '{"pod-template-hash":null}', selecting({ app: 'app', 'pod-template-hash': '5d' })],
  ['a Service on the hash alone', '!service-selects-hash', '{"app":"app","pod-template-hash":null}', selecting({ 'pod-template-hash': '5d' })],
  ["a Service on another's hash", '', '', selecting({ 'pod-template-hash': '77' })],
  ['--service that is not headless', 'service-not-headless', '', flags({ service: 'app' })],
  ['emptyDir', '?scratch-volumes', 'extra', extraVolume({ emptyDir: {} })],
  ['an ephemeral volume', '?scratch-volumes', 'extra', extraVolume({ ephemeral: {} })],
  ['emptyDir at 0 replicas', '', '', extraVolume({ emptyDir: {} }), inSpec({ replicas: 0 })],
  ['fsGroup on a small volume', '', '', inPod({ securityContext: { fsGroup: 0 } })],
  ['fsGroup on a large volume', '?fs-group-slow', '500Gi', inPod({ securityContext: { fsGroup: 0 } }), large],
  ['fsGroup with OnRootMismatch', '', '', inPod({ securityContext: { fsGroup: 1, fsGroupChangePolicy: 'OnRootMismatch' } }), large],
  ...['app', 'app:latest', 'app:1.27', '10.0.0.1:5000/app'].map((image) => [image, 'mutable-image', image, inContainer({ image })]),
  ...['app@sha256:00', 'app:v1.2.3-alpine', 'app:20260101'].map((image) => [image, '', '', inContainer({ image })]),
  ['no probe', 'no-probe', '', inContainer({ readinessProbe: undefined })],
  ['a missing Secret', '!reference-missing', 'secret/key', extraVolume({ secret: { secretName: 'key' } })],
  ['a missing ConfigMap', '!reference-missing', 'configmap/env', inContainer({ envFrom: [{ configMapRef: { name: 'env' } }] })],
  ['a missing ServiceAccount', '!reference-missing', 'sa/robot', inPod({ serviceAccountName: 'robot' })],
  ['a missing Secret that is optional', '', '', extraVolume({ secret: { secretName: 'key', optional: true } })],
  ['a missing Secret at 0 replicas', '?reference-missing', '', extraVolume({ secret: { secretName: 'key' } }), inSpec({ replicas: 0 })],
  ['Secrets that cannot be read', '', '', extraVolume({ secret: { secretName: 'key' } }), unreadable('Secret')],

  ['a Helm release', '?source-owned', '--to -', marked('deployment', helm)],
  ["a chart's volume", '?volume-in-source static-volume', '', marked('volume', helm)],
  ['--to with other labels', '?service-loses-pod application-changes', '', to((spec) => (spec.selector.matchLabels = spec.template.metadata.labels = { app: 'new' }))],
  ['--to that deletes claims', '?retention-deletes', '', to((spec) => (spec.persistentVolumeClaimRetentionPolicy.whenScaled = 'Delete'))],
  ['--to with another mount path', '?mount-changes application-changes', '/new', to((spec) => (spec.template.spec.containers[0].volumeMounts[0].mountPath = '/new'))],
  ['--to with a further template', '?template-empty', 'logs', to((spec) => spec.volumeClaimTemplates.push({ ...spec.volumeClaimTemplates[0], metadata: { name: 'logs' } }))],
  ['--to with another volume mode', '!volume-mode', '', to((spec) => (spec.volumeClaimTemplates[0].spec.volumeMode = 'Block'))],
  ['--to with no place for the claim', '!claim-unmatched application-changes', '', to((spec) => (spec.volumeClaimTemplates = spec.template.spec.containers[0].volumeMounts = []))],
];

const SIGNS = { error: '!', warning: '?', info: '' };
const particular = ({ findings }) => findings.filter(({ id }) => !ALWAYS.includes(id));
const signed = (findings) => findings.map(({ severity, id }) => SIGNS[severity] + id).join(' ');

describe('the checks of migrate', () => {
  test.each(CASES)('%s: %s', (_, expected, words, ...changes) => {
    const findings = particular(planAfter(...changes));
    expect(signed(findings)).toBe(expected);
    expect(findings.flatMap(Object.values).join('\n')).toContain(words);
    expect(findings.filter(({ severity, fix }) => severity !== 'info' && !fix)).toEqual([]);
  });

  test('the usual plan has two notes', () => expect(signed(planAfter().findings)).toBe(ALWAYS.join(' ')));

  test('all causes are named at once, errors first', () => {
    const causes = [
      inPod({ hostname: 'db' }),
      inSpec({ replicas: 2 }),
      plus(statefulSet('app'), pod('Running')),
    ];
    expect(signed(particular(planAfter(...causes, marked('claim', { deletionTimestamp: NOW }))))).toBe(
      '!several-replicas !being-deleted !claim-in-use !name-taken ?hostname',
    );
  });
});
