import '../../../../src/commands/index.ts';
import { buildInventory } from '../../../../src/workflow/inventory/inventory.ts';
import { auditReport } from '../../../../src/commands/audit/report.ts';
import { groupBy } from '../../../../src/lib/lists.ts';
import { asText } from '../../as-text.ts';

export const NOW = Date.parse('2026-01-10T12:00:00Z');
export const minutesAgo = (minutes) => new Date(NOW - minutes * 60_000).toISOString();

const object = (kind, name, { metadata, ...rest }, namespace?) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, namespace, uid: `uid-${name}`, creationTimestamp: minutesAgo(60), ...metadata },
  ...rest,
});

export function claim(name, { size = '1Gi', phase = 'Pending', metadata, status, ...spec } = {}) {
  const usual = {
    accessModes: ['ReadWriteOnce'],
    storageClassName: 'fast',
    resources: { requests: { storage: size } },
  };
  return object(
    'PersistentVolumeClaim',
    name,
    { metadata, spec: { ...usual, ...spec }, status: { phase, ...status } },
    'shop',
  );
}

export function volume(
  name,
  { size = '1Gi', policy = 'Retain', phase = 'Available', holder, metadata, ...spec } = {},
) {
  const usual = {
    accessModes: ['ReadWriteOnce'],
    storageClassName: 'fast',
    capacity: { storage: size },
    persistentVolumeReclaimPolicy: policy,
    claimRef: holder && {
      namespace: 'shop',
      name: holder,
      uid: phase === 'Bound' ? `uid-${holder}` : 'uid-gone',
    },
    csi: spec.hostPath ? undefined : { driver: 'disk', volumeHandle: name },
  };
  return object('PersistentVolume', name, { metadata, spec: { ...usual, ...spec }, status: { phase } });
}

/** A claim and its volume, `pv-NAME`. */
export function bound(name, claimOptions = {}, volumeOptions = {}) {
  const status = { capacity: { storage: volumeOptions.size ?? '1Gi' } };
  return [
    claim(name, { phase: 'Bound', volumeName: `pv-${name}`, status, ...claimOptions }),
    volume(`pv-${name}`, { phase: 'Bound', holder: name, ...volumeOptions }),
  ];
}

function podSpec(claims, more = {}) {
  return {
    containers: [{ name: 'main', volumeMounts: [...claims, 'data'].map((name) => ({ name })) }],
    volumes: claims.map((name) => ({ name, persistentVolumeClaim: { claimName: name } })),
    ...more,
  };
}

export function workload(kind, name, claims, { pod, metadata, ...spec } = {}) {
  const inner = { template: { spec: podSpec(claims, pod) }, ...spec };
  return object(
    kind,
    name,
    { metadata, spec: kind === 'CronJob' ? { jobTemplate: { spec: inner } } : inner },
    'shop',
  );
}

/** Its claims are `data-NAME-ORDINAL`. */
export function statefulSet(name, options = {}) {
  const template = { metadata: { name: 'data' }, spec: { resources: { requests: { storage: '1Gi' } } } };
  return workload('StatefulSet', name, [], { replicas: 1, volumeClaimTemplates: [template], ...options });
}

export function pod(name, claims, { owner, ready = false, phase = 'Running', ...spec } = {}) {
  const metadata = owner && { ownerReferences: [{ ...owner, controller: true }] };
  const status = { phase, conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }] };
  return object(
    'Pod',
    name,
    { metadata, spec: podSpec(claims, { nodeName: 'one', ...spec }), status },
    'shop',
  );
}

export function storageClass(name, { isDefault = false, age = 60, ...rest } = {}) {
  const annotations = { 'storageclass.kubernetes.io/is-default-class': String(isDefault) };
  const metadata = { annotations, creationTimestamp: minutesAgo(age) };
  return object('StorageClass', name, { metadata, provisioner: 'disk', ...rest });
}

export const clusterObject = (kind, name, rest = {}) => object(kind, name, rest);

export const audit = (objects, options?) => asText(reportOf(objects, options));

export function reportOf(objects, { operations = [], unreadable = [], stats, ...scope } = {}) {
  const all = [clusterObject('Namespace', 'shop'), ...objects.flat()];
  const inventory = {
    namespace: 'shop',
    ...scope,
    unreadable,
    objects: Object.fromEntries(groupBy(all, ({ kind }) => [kind])),
  };
  return auditReport({ ...buildInventory(inventory, operations, NOW), stats });
}
