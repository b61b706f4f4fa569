import { expect, test } from 'vitest';
import { forecastOf, isAtRisk } from '../../../../src/commands/diff/forecast.ts';
import { Release } from '../../../../src/commands/migrate/release.ts';
import { KINDS } from '../../../../src/kube/objects/kinds.ts';

const HELM = { 'meta.helm.sh/release-name': 'shop', 'meta.helm.sh/release-namespace': 'ci' };
const object = (kind, name, spec, metadata = {}) => ({
  apiVersion: KINDS[kind].apiVersion,
  kind,
  metadata: {
    name,
    uid: `${kind}-${name}`,
    namespace: KINDS[kind].namespaced ? 'ci' : undefined,
    ...metadata,
  },
  spec,
});
const storage = (size = '1Gi', storageClassName = 'fast') => ({
  accessModes: ['ReadWriteOnce'],
  storageClassName,
  resources: { requests: { storage: size } },
});
const claim = (name, ...spec) => object('PersistentVolumeClaim', name, storage(...spec));
const at = (mountPath, subPath, name = 'data') => ({ name, mountPath, subPath });

function workload(
  kind,
  name,
  { claimName, mounts = [at('/data')], volumes = [], app = name, image = 'db:1', ...more } = {},
) {
  const own = claimName ? [{ name: 'data', persistentVolumeClaim: { claimName } }] : [];
  const spec = { containers: [{ name: 'main', image, volumeMounts: mounts }], volumes: [...own, ...volumes] };
  const templates =
    kind === 'StatefulSet' && !claimName ? [{ metadata: { name: 'data' }, spec: storage() }] : undefined;
  const template = { metadata: { labels: { app } }, spec };
  return object(kind, name, {
    selector: { matchLabels: { app } },
    template,
    volumeClaimTemplates: templates,
    ...more,
  });
}
const deploy = (options, name = 'db') => workload('Deployment', name, { claimName: 'db', ...options });
const sts = (options, name = 'db') => workload('StatefulSet', name, options);

/** What becomes of the first claim of `before`, as "now", "now, then eventually", and with "!" if it is at risk. */
function fateOf(
  before,
  after,
  { policy = 'Delete', previous, sources = [{ kind: 'Helm', name: 'shop', namespace: 'ci' }] } = {},
) {
  const objects = {
    StorageClass: [
      { ...object('StorageClass', 'fast'), allowVolumeExpansion: true },
      object('StorageClass', 'fixed'),
    ],
    PersistentVolume: [object('PersistentVolume', 'disk', { persistentVolumeReclaimPolicy: policy })],
  };
  for (const one of structuredClone(before)) {
    if (sources.length > 0 && !/-\d$/.test(one.metadata.name))
      one.metadata.annotations = { ...HELM, ...one.metadata.annotations };
    if (one.kind === 'PersistentVolumeClaim')
      Object.assign(one, { spec: { ...one.spec, volumeName: 'disk' }, status: { phase: 'Bound' } });
    (objects[one.kind] ??= []).push(one);
  }
  const release = new Release(
    {
      namespace: 'ci',
      objects,
      unreadable: [],
      ownersByUid: new Map(
        Object.values(objects)
          .flat()
          .map((one) => [one.metadata.uid, one]),
      ),
    },
    sources,
    {
      manifests: after,
      home: 'ci',
      isWhole: true,
      previous,
    },
  );
  const [first] = forecastOf([release])[0].claims;
  if (!first) return 'not concerned';
  return `${first.fate}${first.fate === first.eventual ? '' : `, then ${first.eventual}`}${isAtRisk(first) ? '!' : ''}`;
}

const scratch = [{ name: 'tmp', emptyDir: {} }];
const headless = (clusterIP) => object('Service', 'db', { clusterIP, selector: { app: 'db' } });
const retained = { policy: 'Retain' };
const hook = {
  ...claim('db'),
  metadata: { name: 'db', annotations: { 'helm.sh/hook': 'pre-install, pre-upgrade' } },
};
const cluster = {
  apiVersion: 'postgresql.cnpg.io/v1',
  kind: 'Cluster',
  metadata: { name: 'pg' },
  spec: { storage: {} },
};

// prettier-ignore
test.for([
  ['a new image', [claim('db'), deploy({ image: 'db:2' })], 'kept'],
  ['a larger claim', [claim('db', '2Gi'), deploy()], 'grown'],
  ['a smaller claim', [claim('db', '500Mi'), deploy()], 'rejected, then destroyed!'],
  ['the same size in other words', [claim('db', '1024Mi'), deploy()], 'kept'],
  ['another class', [claim('db', '1Gi', 'fixed'), deploy()], 'rejected, then destroyed!'],
  ['another selector', [claim('db'), deploy({ app: 'other' })], 'rejected, then kept'],
  ['a StatefulSet', [sts()], 'destroyed!'],
  ['a StatefulSet, with the disk retained', [sts()], 'idle!', retained],
  ['a StatefulSet, applied by hand', [sts()], 'idle!', { sources: [] }],
  ['a StatefulSet on the same claim', [claim('db'), sts({ claimName: 'db' })], 'kept'],
  ['another name, and the same image', [sts({}, 'postgres')], 'idle!', retained],
  ['something else with storage', [sts({ image: 'other:1' }, 'postgres')], 'idle!', retained],
  ["an operator's resource with storage", [cluster], 'idle!', retained],
  ['another application, applied by hand', [sts({}, 'postgres')], 'not concerned', { sources: [] }],
  ['another claim', [claim('files'), deploy({ claimName: 'files' })], 'destroyed!'],
  ['an emptyDir', [claim('db'), deploy({ claimName: undefined, volumes: [{ name: 'data', emptyDir: {} }] })], 'idle!'],
  ['no workload and no claim', [], 'destroyed!'],
  ['no workload and no claim, with the disk retained', [], 'unused', retained],
  ['no workload', [claim('db')], 'unused'],
  ['no claim, which the workload still mounts', [deploy()], 'idle!', retained],
  ['the claim as a hook', [hook, deploy()], 'destroyed!'],
  ['a subPath', [claim('db'), deploy({ mounts: [at('/data', 'pgdata')] })], 'hidden!'],
  ['another path', [claim('db'), deploy({ mounts: [at('/var/lib/db/')] })], 'kept'],
  ['another volume at its path', [claim('db'), deploy({ mounts: [at('/old'), at('/data', undefined, 'tmp')], volumes: scratch })], 'hidden!'],
  ['a volume within it', [claim('db'), deploy({ mounts: [at('/data'), at('/data/wal', undefined, 'tmp')], volumes: scratch })], 'hidden!'],
  ['a volume beside it', [claim('db'), deploy({ mounts: [at('/data'), at('/data-2', undefined, 'tmp')], volumes: scratch })], 'kept'],
  ['a volume around it', [claim('db'), deploy({ mounts: [at('/data'), at('/', undefined, 'tmp')], volumes: scratch })], 'kept'],
  ['settings within it', [claim('db'), deploy({ mounts: [at('/data'), at('/data/conf', undefined, 'c')], volumes: [{ name: 'c', configMap: {} }] })], 'kept'],
  ['one of its folders where it was', [claim('db'), deploy({ mounts: [at('/data'), at('/data/wal', 'wal')] })], 'kept'],
  ['no mount', [claim('db'), deploy({ mounts: [] })], 'hidden!'],
])('a Deployment whose new version has %s', ([, after, fate, options]) => {
  expect(fateOf([claim('db'), deploy()], after, options)).toBe(fate);
});

const labelled = [{ metadata: { name: 'data', labels: { chart: '2' } }, spec: storage() }];
const renamed = {
  volumeClaimTemplates: [{ metadata: { name: 'files' }, spec: storage() }],
  mounts: [at('/data', undefined, 'files')],
};

// prettier-ignore
test.for([
  ['a new image', [sts({ image: 'db:2' })], 'kept'],
  ['a label on its template', [sts({ volumeClaimTemplates: labelled })], 'rejected, then kept'],
  ['another template', [sts(renamed)], 'rejected, then idle!'],
  ['another name', [sts({}, 'postgres')], 'idle!'],
  ['a Deployment', [claim('db'), deploy()], 'idle!'],
  ['no replica', [sts({ replicas: 0 })], 'kept'],
  ['no replica, and deletes their claims', [sts({ replicas: 0, persistentVolumeClaimRetentionPolicy: { whenScaled: 'Delete' } })], 'destroyed!'],
  ['nothing', [], 'unused'],
  ['another first ordinal', [sts({ ordinals: { start: 1 } })], 'idle!'],
])('a StatefulSet whose new version has %s', ([, after, fate]) => {
  expect(fateOf([claim('data-db-0'), sts()], after)).toBe(fate);
});

test('a claim goes with the StatefulSet that owns it', () => {
  const owned = object('PersistentVolumeClaim', 'data-db-0', storage(), {
    ownerReferences: [{ uid: 'StatefulSet-db' }],
  });
  expect(fateOf([owned, sts()], [])).toBe('destroyed!');
  expect(fateOf([owned, sts()], [sts({ volumeClaimTemplates: labelled })])).toBe('rejected, then destroyed!');
});

test('Helm prunes nothing while another object is rejected', () => {
  const before = [claim('db'), deploy(), headless('10.0.0.1')];
  expect(fateOf(before, [sts(), headless('None')])).toBe('rejected, then destroyed!');
  expect(fateOf(before, [claim('files'), deploy({ claimName: 'files' }), headless('None')])).toBe(
    'idle, then destroyed!',
  );
});

test('a successor that a failed upgrade has created already is still known as one', () => {
  expect(fateOf([claim('db'), deploy(), sts()], [sts()], retained)).toBe('idle!');
});

test('a claim cannot grow in a class that does not allow it', () => {
  expect(fateOf([claim('db', '1Gi', 'fixed'), deploy()], [claim('db', '2Gi', 'fixed'), deploy()])).toMatch(
    /^rejected/,
  );
});

test.for([
  [
    'the last manifest',
    { 'kubectl.kubernetes.io/last-applied-configuration': '{"spec":{"replicas":2}}' },
    'destroyed!',
  ],
  ['an autoscaler', {}, 'kept'],
])('a replica count that the new version leaves out, and that came from %s', ([, annotations, fate]) => {
  const persistentVolumeClaimRetentionPolicy = { whenScaled: 'Delete' };
  const live = sts({ replicas: 2, persistentVolumeClaimRetentionPolicy });
  live.metadata.annotations = annotations;
  expect(fateOf([claim('data-db-1'), live], [sts({ persistentVolumeClaimRetentionPolicy })])).toBe(fate);
});

test('a claim goes with an owner of any kind', () => {
  const owned = object('PersistentVolumeClaim', 'pg-1', storage(), {
    ownerReferences: [{ uid: 'ConfigMap-pg' }],
  });
  expect(fateOf([owned, object('ConfigMap', 'pg')], [])).toBe('destroyed!');
});

test('a claim is at risk if a failed upgrade has already taken its workload off it', () => {
  const [previous, after] = [
    [claim('db'), deploy()],
    [claim('files'), deploy({ claimName: 'files' })],
  ];
  expect(fateOf([claim('db'), ...after], after, { ...retained, previous })).toBe('idle!');
});

test('a CronJob that is renamed with its claim starts blank', () => {
  const cronJob = (name) =>
    object('CronJob', name, {
      jobTemplate: { spec: { template: deploy({ claimName: name }).spec.template } },
    });
  expect(fateOf([claim('db'), cronJob('db')], [claim('files'), cronJob('files')], retained)).toBe('idle!');
});

test('a workload that is only kept from being pruned still has a successor', () => {
  const kept = deploy();
  kept.metadata.annotations = { 'helm.sh/resource-policy': 'keep' };
  expect(fateOf([claim('db'), kept], [claim('db'), sts({}, 'postgres')])).toBe('idle!');
});
