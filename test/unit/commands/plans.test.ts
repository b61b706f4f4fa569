import { describe, expect, test } from 'vitest';
import { checkSharedStorage } from '../../../src/planning/checks/shared-storage.ts';
import { planSchema } from '../../../src/engine/journal/format.ts';
import { mounting, object, quota } from './migrate/world.ts';
import { addClaim, addSet, planOperation, targeting } from './world.ts';

const adding = (one) => (world) => world.add(one);
const both =
  (...changes) =>
  (world) =>
    changes.map((change) => change(world));
const range = (limit) =>
  adding(object('LimitRange', 'sizes', { spec: { limits: [{ type: 'PersistentVolumeClaim', ...limit }] } }));
const barePod = (claim, phase = 'Running') =>
  adding(object('Pod', 'bare', { spec: { ...mounting(claim), nodeName: 'a' }, status: { phase } }));
const cronJob = (suspend) =>
  adding(
    object('CronJob', 'backup', {
      spec: { suspend, jobTemplate: { spec: { template: { spec: mounting() } } } },
    }),
  );
const inHelm = (name) => (world) =>
  (world[name].metadata.annotations = { 'meta.helm.sh/release-name': 'wiki' });
const deleting = (name) => (world) => (world[name].metadata.deletionTimestamp = '2025-01-01T00:00:00Z');
const operated = (name) => (world) =>
  (world[name].metadata.ownerReferences = [{ apiVersion: 'v1', kind: 'App', name: 'app', controller: true }]);
const claimRefInSource = (name) => (world) => {
  inHelm(name)(world);
  world[name].spec.persistentVolumeReclaimPolicy = 'Retain';
  world[name].metadata.managedFields = [{ manager: 'helm', fieldsV1: { 'f:spec': { 'f:claimRef': {} } } }];
};
const unbind = (claim) =>
  Object.assign(claim, { status: {}, spec: { ...claim.spec, volumeName: undefined } });
const occupy = (world) => addClaim(world, 'wiki');
const noMoreClaims = adding(quota('persistentvolumeclaims', '1', '1'));
const withSet = (world) => addSet(world);
const halfRolledOut = ({ set }) => (set.status.updatedReplicas = 0);

const REPLACE = { replace: true };
const ELSEWHERE = { toNamespace: 'prod' };
const DISPLACED = 'warning volume-displaced';

/** Each row has all the errors and warnings of its plan, and any info that it is about. */
function findingsOf(command, rows) {
  test.for(rows)('%s (%#)', ([expected, change, options]) => {
    const plan = planOperation(command, change, options);
    const found = plan.findings
      .filter(({ severity }) => severity !== 'info' || expected.includes('info'))
      .map(({ severity, id }) => `${severity} ${id}`);
    expect(found.toSorted().join(', ') || 'none').toBe(expected);
    if (!expected.includes('error')) expect(planSchema.safeParse(plan).error).toBeUndefined();
  });
}

describe('rename', () => {
  findingsOf('rename', [
    ['none'],
    ['error not-found', undefined, { claim: 'hom' }],
    ['error name-taken', occupy],
    [DISPLACED, occupy, REPLACE],
    [`error volume-unfit, ${DISPLACED}`, (world) => (occupy(world).claim.spec.volumeMode = 'Block'), REPLACE],
    ['error claim-not-bound', (world) => unbind(occupy(world).claim), REPLACE],
    ['error claim-not-bound', ({ claim }) => unbind(claim)],
    ['error being-deleted', deleting('claim')],
    ['error being-deleted', deleting('deployment')],
    ['warning resize-in-progress', ({ claim }) => (claim.spec.resources.requests.storage = '2Gi')],
    [
      'error resize-in-progress',
      ({ claim }) => {
        claim.spec.resources.requests.storage = '2Gi';
        claim.status.conditions = [{ type: 'Resizing', status: 'True' }];
      },
    ],
    [
      'none',
      ({ claim }) => (claim.status.conditions = [{ type: 'FileSystemResizePending', status: 'True' }]),
    ],
    ['error claim-in-use', barePod('home')],
    ['error claim-in-use', barePod('wiki')],
    ['error claim-in-use', undefined, ELSEWHERE],
    ['warning user-left-behind', ({ deployment }) => (deployment.spec.replicas = 0), ELSEWHERE],
    ['warning pods-deleted', cronJob(false)],
    ['warning cronjob-uses-claim', cronJob(true)],
    ['error claim-of-template', withSet, { claim: 'data-db-0' }],
    ['warning claim-of-template', (world) => addSet(world, ['data'], 0), { claim: 'data-db-0' }],
    ['error rollout-paused', ({ deployment }) => (deployment.spec.paused = true)],
    [
      `warning rollout-unfinished, ${DISPLACED}`,
      both(withSet, halfRolledOut),
      { to: 'data-db-0', ...REPLACE },
    ],
    ['error controller-owned', operated('deployment')],
    ['error parked', ({ spec }) => (spec.schedulingGates = [{ name: 'kubectl-storage.io/parked' }])],
    [
      'error no-grace-period',
      ({ spec, volume }) => {
        spec.terminationGracePeriodSeconds = 0;
        Object.assign(volume.spec, { csi: undefined, nfs: { server: 'files', path: '/' } });
      },
    ],
    ['error reference-missing', ({ container }) => (container.envFrom = [{ secretRef: { name: 'key' } }])],
    [
      'error node-unavailable',
      ({ spec, nodes }) => ((spec.nodeSelector = { host: 'a' }), (nodes[0].spec.unschedulable = true)),
    ],
    ['warning node-not-ready', ({ nodes }) => (nodes[0].status.conditions[0].status = 'Unknown')],
    [
      'warning host-path',
      ({ volume }) => Object.assign(volume.spec, { csi: undefined, hostPath: { path: '/srv' } }),
    ],
    ['warning scratch-volumes', ({ spec }) => spec.volumes.push({ name: 'cache', emptyDir: {} })],
    [
      'warning fs-group-slow',
      ({ spec, volume }) => ((spec.securityContext = { fsGroup: 7 }), (volume.spec.capacity.storage = '1Ti')),
    ],
    ['error volume-in-source', claimRefInSource('volume')],
    ['warning volume-in-source', inHelm('volume')],
    ['warning source-owned', inHelm('claim')],
    ['warning source-owned', inHelm('deployment')],
    ['warning pods-deleted', barePod('home', 'Succeeded')],
    ['error snapshot-api', undefined, { snapshot: '' }],
    ['none', adding(quota('persistentvolumeclaims', '2', '1'))],
    ['warning no-quota-headroom', noMoreClaims],
    [
      'warning no-quota-headroom',
      adding(quota('fast.storageclass.storage.k8s.io/requests.storage', '1Gi', '1Gi')),
    ],
    ['warning no-quota-headroom, warning pods-deleted', both(noMoreClaims, barePod('home', 'Succeeded'))],
    ['error quota, warning no-quota-headroom', adding(quota('requests.storage', '500Mi', '1Gi'))],
    ['error quota, warning source-owned', both(noMoreClaims, inHelm('claim'))],
    [DISPLACED, both(occupy, adding(quota('persistentvolumeclaims', '2', '2'))), REPLACE],
    ['error limit-range', range({ min: { storage: '2Gi' } })],
    [
      'none',
      both(range({ max: { storage: '1Gi' } }), ({ volume }) => (volume.spec.capacity.storage = '5Gi')),
    ],
  ]);
});

describe('rebind', () => {
  const claimRef = (fields) => (world) => Object.assign(world.released.spec.claimRef, fields);
  const onto = { claim: 'home', ...REPLACE };
  findingsOf('rebind', [
    ['none'],
    ['error not-found', undefined, { volume: 'dsk' }],
    ['error volume-bound', undefined, { volume: 'disk' }],
    ['error being-deleted', deleting('released')],
    ['warning reclaim-begun', ({ released }) => (released.spec.persistentVolumeReclaimPolicy = 'Delete')],
    ['warning volume-reserved', claimRef({ uid: undefined })],
    ['none', claimRef({ uid: undefined, name: 'wiki' })],
    ['warning other-namespace', claimRef({ namespace: 'prod' })],
    ['error name-taken', occupy],
    ['info claim-pending', (world) => unbind(occupy(world).claim)],
    ['error claim-not-bound', (world) => (occupy(world).claim.status.phase = 'Lost')],
    ['error claim-in-use', barePod('wiki')],
    ['error volume-in-source', claimRefInSource('released')],
    [DISPLACED, undefined, onto],
    [`error volume-unfit, ${DISPLACED}`, ({ released }) => (released.spec.volumeMode = 'Block'), onto],
    [`error volume-unfit, ${DISPLACED}`, ({ claim }) => (claim.spec.accessModes = ['ReadWriteMany']), onto],
    [
      `${DISPLACED}, warning volume-smaller`,
      ({ released }) => (released.spec.capacity.storage = '500Mi'),
      onto,
    ],
    [`warning pods-deleted, ${DISPLACED}`, barePod('home', 'Succeeded'), onto],
    [`error claim-in-use, ${DISPLACED}`, barePod('home'), onto],
    [`warning source-owned, ${DISPLACED}`, inHelm('claim'), onto],
    ['error quota', noMoreClaims],
    [DISPLACED, noMoreClaims, onto],
    [`error quota, ${DISPLACED}`, adding(quota('requests.storage', '500Mi', '1Gi')), onto],
    ['error limit-range', range({ max: { storage: '500Mi' } })],
  ]);
});

test.for([
  ['/export/home', ['storage-parted']],
  ['/export', []],
])('a move beside a pod with %s as an inline volume has the errors %j', ([path, errors]) => {
  let state;
  const { steps } = planOperation('move', (world) => {
    Object.assign(world.volume.spec, { csi: undefined, nfs: { server: 'files', path: '/export/home' } });
    const volumes = [{ name: 'files', nfs: { server: 'files', path } }];
    const pod = object('Pod', 'uploader', { spec: { volumes, nodeName: 'a' }, status: { phase: 'Running' } });
    state = { namespace: 'ci', objects: { Pod: [pod], PersistentVolume: [world.volume] }, unreadable: [] };
  });
  expect(checkSharedStorage(state, steps).map(({ id }) => id)).toEqual(errors);
});

describe('resize', () => {
  const [SET, APP] = [targeting('StatefulSet', 'db'), targeting('Deployment', 'app')];
  const FOR_GOOD = 'warning cannot-shrink';
  const twoTemplates = (world) => addSet(world, ['data', 'logs']);
  const twoReplicas = both(withSet, (world) => addClaim(world, 'data-db-1'));
  const secondClaim = both(occupy, ({ spec }) =>
    spec.volumes.push({ name: 'more', persistentVolumeClaim: { claimName: 'wiki' } }),
  );
  const grown = ({ setClaim }) =>
    (setClaim.spec.resources.requests.storage = setClaim.status.capacity.storage = '5Gi');
  findingsOf('resize', [
    [FOR_GOOD],
    ['none', undefined, { size: '1024Mi' }],
    ['error not-found', undefined, SET],
    ['error no-claims', ({ spec }) => (spec.volumes = []), APP],
    ['error which-claim', secondClaim, APP],
    ['error which-template', twoTemplates, SET],
    ['error which-template', withSet, { ...SET, template: 'dat' }],
    [FOR_GOOD, twoTemplates, { ...SET, template: 'logs' }],
    ['error smaller-size', undefined, { size: '500Mi' }],
    ['error smaller-size', undefined, { size: '1G' }],
    [`${FOR_GOOD}, warning decimal-size`, undefined, { size: '2G' }],
    [`info larger-already, ${FOR_GOOD}`, both(twoReplicas, grown), SET],
    [`info template-stays, ${FOR_GOOD}`, withSet, targeting('PersistentVolumeClaim', 'data-db-0')],
    [`error cannot-expand, ${FOR_GOOD}`, (world) => (world.class.allowVolumeExpansion = false)],
    [`error cannot-expand, ${FOR_GOOD}`, (world) => world.remove(world.class)],
    [`error cannot-expand, ${FOR_GOOD}`, ({ claim }) => (claim.spec.storageClassName = '')],
    [FOR_GOOD, (world) => (world.remove(world.class), world.unreadable.push('StorageClass'))],
    [`error claim-not-bound, ${FOR_GOOD}`, ({ claim }) => unbind(claim)],
    [`error being-deleted, ${FOR_GOOD}`, deleting('claim')],
    [`error controller-owned, ${FOR_GOOD}`, both(withSet, operated('set')), SET],
    [`${FOR_GOOD}, warning rollout-unfinished`, both(withSet, halfRolledOut), SET],
    [`${FOR_GOOD}, warning source-owned`, inHelm('claim')],
    [FOR_GOOD, adding(quota('requests.storage', '2Gi', '1Gi'))],
    [`error quota, ${FOR_GOOD}`, adding(quota('requests.storage', '2047Mi', '1Gi'))],
    [`error quota, ${FOR_GOOD}`, both(twoReplicas, adding(quota('requests.storage', '4Gi', '3Gi'))), SET],
    [FOR_GOOD, adding(quota('persistentvolumeclaims', '1', '2'))],
    [FOR_GOOD, range({ max: { storage: '2Gi' } })],
    [`error limit-range, ${FOR_GOOD}`, range({ max: { storage: '1Gi' } })],
  ]);
});
