import { expect, test } from 'vitest';
import { mounting, object, planAfter } from './world.ts';

const HELM = { 'meta.helm.sh/release-name': 'shop', 'meta.helm.sh/release-namespace': 'ci' };

function workload(kind, name, { claim, image = 'db:1', labels = { app: name }, ...more } = {}) {
  const spec = mounting(claim);
  spec.containers[0].image = image;
  if (!claim) spec.volumes = kind === 'Deployment' ? [{ name: 'data', emptyDir: {} }] : [];
  const volumeClaimTemplates =
    kind === 'StatefulSet' && !claim ? [{ metadata: { name: 'data' }, spec: {} }] : undefined;
  return object(kind, name, {
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec },
      volumeClaimTemplates,
      ...more,
    },
  });
}

const claim = (name) =>
  object('PersistentVolumeClaim', name, { spec: { volumeName: 'db-disk' }, status: { phase: 'Bound' } });

/** The release also has `deploy/db` on `pvc/db`. The new version has `sts/app`, and `rest`. */
function adviceFor(rest, change = () => undefined, wanted = 'upgrade-loses-claim') {
  const { findings } = planAfter((world) => {
    const [db, dbClaim] = [workload('Deployment', 'db', { claim: 'db' }), claim('db')];
    const spec = {
      persistentVolumeReclaimPolicy: 'Delete',
      claimRef: { namespace: 'ci', name: 'db', uid: 'uid-db' },
    };
    const dbVolume = object('PersistentVolume', 'db-disk', { spec, status: { phase: 'Bound' } });
    for (const { metadata } of [world.deployment, world.claim, db, dbClaim])
      metadata.annotations = { ...HELM };
    world.add(db, dbClaim, dbVolume);
    world.request.fromManifests = true;
    world.inputs = {
      manifests: [workload('StatefulSet', 'app', { image: 'app:2.0.0' }), ...rest],
      manifestsFrom: 'new',
    };
    change({ ...world, db, dbClaim, dbVolume });
  });
  return findings.filter(({ id }) => id === wanted).map(({ fix }) => fix);
}

const BOTH = 'kubectl storage migrate deploy/app deploy/db --to new -n ci';
const RETAIN = 'kubectl storage retain pvc/db -n ci';
const retained = ({ dbVolume }) => (dbVolume.spec.persistentVolumeReclaimPolicy = 'Retain');
const subject = (name) => ({ kind: 'Deployment', name, namespace: 'ci' });

test.for([
  ['becomes a StatefulSet', [workload('StatefulSet', 'db')], undefined, BOTH],
  [
    'becomes one of another name and labels',
    [workload('StatefulSet', 'postgres', { image: 'x.test/db:2' })],
    undefined,
    BOTH,
  ],
  ['becomes one, though its disk is retained', [workload('StatefulSet', 'db')], retained, BOTH],
  [
    'gets a claim of another name',
    [workload('Deployment', 'db', { claim: 'files' }), claim('files')],
    undefined,
    BOTH,
  ],
  [
    'is replaced by one that has nothing in common with it',
    [workload('StatefulSet', 'postgres', { image: 'other:1' })],
    retained,
    '--becomes deploy/db=postgres',
  ],
  [
    'shares the claim, and becomes a StatefulSet',
    [workload('StatefulSet', 'db')],
    (world) => (retained(world), (world.db.spec.template.spec.volumes = mounting().volumes)),
    BOTH,
  ],
  ['gets an emptyDir', [workload('Deployment', 'db')], undefined, 'values that keep it'],
  ['is dropped', [], undefined, RETAIN],
  ['names a claim that the chart drops', [workload('Deployment', 'db', { claim: 'db' })], retained, RETAIN],
  [
    'is left by --leave, and not retained',
    [workload('StatefulSet', 'db')],
    ({ request }) => (request.leave = ['pvc/db']),
    RETAIN,
  ],
])('a migration is refused if another Deployment %s', ([, rest, change, advice]) => {
  expect(adviceFor(rest, change)).toEqual([expect.stringContaining(advice)]);
});

test.for([
  ['stays as it is', [workload('Deployment', 'db', { claim: 'db' }), claim('db')]],
  ['is dropped, and its disk is retained', [], retained],
  [
    'is dropped, and Helm keeps its claim',
    [],
    ({ dbClaim }) => (dbClaim.metadata.annotations['helm.sh/resource-policy'] = 'keep'),
  ],
  [
    'is of another release',
    [],
    ({ db, dbClaim }) => (db.metadata.annotations = dbClaim.metadata.annotations = {}),
  ],
  [
    'is migrated too',
    [workload('StatefulSet', 'db')],
    ({ inputs }) => (inputs.together = ['app', 'db'].map(subject)),
  ],
  [
    'is left by --leave',
    [workload('StatefulSet', 'db')],
    (world) => (retained(world), (world.request.leave = ['pvc/db'])),
  ],
])('it is not if that Deployment %s', ([, rest, change]) => {
  expect(adviceFor(rest, change)).toEqual([]);
});

test('it is refused if a CronJob gets a claim of another name', () => {
  const cronJob = (name) =>
    object('CronJob', 'backup', { spec: { jobTemplate: { spec: { template: { spec: mounting(name) } } } } });
  const instead = ({ db, add, remove }) => {
    const live = cronJob('db');
    live.metadata.annotations = HELM;
    remove(db);
    add(live);
  };
  expect(adviceFor([cronJob('files'), claim('files')], instead)).toEqual([
    expect.stringContaining('rename pvc/db files'),
  ]);
});

test.for([
  ['Delete', ['kubectl storage retain pvc/data-db-1 -n ci']],
  ['Retain', []],
])('a StatefulSet that loses a replica, with whenScaled: %s, needs %j', ([whenScaled, advice]) => {
  const set = (replicas) =>
    workload('StatefulSet', 'db', { replicas, persistentVolumeClaimRetentionPolicy: { whenScaled } });
  const instead = ({ db, dbClaim, dbVolume, add, remove }) => {
    const live = set(2);
    dbVolume.spec.claimRef.name = 'data-db-1';
    live.metadata.annotations = HELM;
    Object.assign(dbClaim.metadata, { name: 'data-db-1', annotations: {} });
    remove(db);
    add(live);
  };
  expect(adviceFor([set(1)], instead).map((fix) => fix.split('\n').at(-1))).toEqual(advice);
});

test('another workload that will mount a subPath of its claim is refused', () => {
  const db = workload('Deployment', 'db', { claim: 'db' });
  db.spec.template.spec.containers[0].volumeMounts[0].subPath = 'pgdata';
  expect(adviceFor([db, claim('db')], undefined, 'upgrade-hides-data')).toHaveLength(1);
});
