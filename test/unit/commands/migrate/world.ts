import { KINDS } from '../../../../src/kube/objects/kinds.ts';
import '../../../../src/commands/index.ts';
import { operationOf } from '../../../../src/workflow/operation.ts';
import { asText } from '../../as-text.ts';

export const object = (kind, name, rest = {}, metadata = {}) => ({
  apiVersion: KINDS[kind]?.apiVersion ?? 'v1',
  kind,
  metadata: {
    name,
    uid: `uid-${name}`,
    ...(/^(Node|Namespace|PersistentVolume)$/.test(kind) ? {} : { namespace: 'ci' }),
    ...metadata,
  },
  ...rest,
});

export const mounting = (claimName = 'home') => ({
  containers: [
    {
      name: 'main',
      image: 'app:1.2.3',
      readinessProbe: {},
      volumeMounts: [{ name: 'data', mountPath: '/data' }],
    },
  ],
  volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
});

export const node = (name) =>
  object(
    'Node',
    name,
    { spec: {}, status: { conditions: [{ type: 'Ready', status: 'True' }] } },
    { labels: { host: name } },
  );

export const quota = (resource, hard, used) =>
  object('ResourceQuota', 'limits', {
    spec: {},
    status: { hard: { [resource]: hard }, used: { [resource]: used } },
  });

/** A healthy Deployment `app` on the claim `home`, for a case to spoil. `spec` is its template's and its pod's. */
function healthy() {
  const spec = mounting();
  const labels = { app: 'app' };
  const storage = { accessModes: ['ReadWriteOnce'], storageClassName: 'fast' };
  const deployment = object('Deployment', 'app', {
    spec: { replicas: 1, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
    status: { replicas: 1, updatedReplicas: 1, readyReplicas: 1 },
  });
  const claim = object('PersistentVolumeClaim', 'home', {
    spec: { ...storage, volumeName: 'disk', resources: { requests: { storage: '1Gi' } } },
    status: { phase: 'Bound', capacity: { storage: '1Gi' } },
  });
  const volume = object(
    'PersistentVolume',
    'disk',
    {
      spec: {
        ...storage,
        capacity: { storage: '1Gi' },
        csi: { driver: 'disks', volumeHandle: 'disk' },
        claimRef: { namespace: 'ci', name: 'home', uid: 'uid-home' },
        persistentVolumeReclaimPolicy: 'Delete',
      },
      status: { phase: 'Bound' },
    },
    { annotations: { 'pv.kubernetes.io/provisioned-by': 'disks' } },
  );
  const pod = object(
    'Pod',
    'app-5d-x',
    { spec: { ...structuredClone(spec), nodeName: 'a' }, status: { phase: 'Running' } },
    {
      labels: { ...labels, 'pod-template-hash': '5d' },
      ownerReferences: [{ kind: 'ReplicaSet', name: 'app-5d', controller: true }],
    },
  );
  const service = object('Service', 'app', { spec: { selector: { ...labels } } });
  const nodes = [node('a'), node('b')];
  const objects = [deployment, claim, volume, pod, service, ...nodes, object('StorageClass', 'fast')];
  return {
    ...{ deployment, spec, container: spec.containers[0], claim, volume, pod, service, nodes, objects },
    ...{ request: { command: 'migrate', deployment: 'app' }, inputs: {}, unreadable: [] },
    add: (...more) => objects.push(...more),
    remove: (gone) => objects.splice(objects.indexOf(gone), 1),
  };
}

export function planAfter(...changes) {
  const world = healthy();
  for (const change of changes) change(world);
  const objects = {};
  for (const one of world.objects) (objects[one.kind] ??= []).push(one);
  const whole = new Map(
    world.objects.map((one) => [`${one.kind}/${one.metadata.namespace ?? ''}/${one.metadata.name}`, one]),
  );
  const state = { namespace: 'ci', objects, whole, unreadable: world.unreadable, missingOwners: [] };
  const plan = operationOf({ plan: world }).plan(state, world.request, world.inputs);
  return { ...plan, ...asText({ findings: plan.findings, notes: plan.notes }) };
}
