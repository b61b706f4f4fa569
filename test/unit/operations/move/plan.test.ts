import { describe, expect, test } from 'vitest';
import { planSchema } from '../../../../src/journal/format.ts';
import { progressOf } from '../../../../src/steps/shared/copy-protocol.ts';
import { object, planAfter, quota } from '../migrate/world.ts';

function planMove(change = (world) => world, options = {}) {
  return planAfter((world) => {
    const target = { kind: 'Deployment', namespace: 'ci', name: 'app' };
    world.request = { command: 'move', target, className: 'slow', ...options };
    world.slow = object('StorageClass', 'slow', { reclaimPolicy: 'Delete' });
    world.add(world.slow);
  }, change);
}

const onlyOn = (host) => (world) =>
  (world.slow.allowedTopologies = [{ matchLabelExpressions: [{ key: 'host', values: [host] }] }]);
const onHost = (host) => ({
  nodeSelectorTerms: [{ matchExpressions: [{ key: 'host', operator: 'In', values: [host] }] }],
});
const hostPath = ({ volume }) => Object.assign(volume.spec, { csi: undefined, hostPath: { path: '/srv' } });
const snapshotClass = (name, isDefault) =>
  object(
    'VolumeSnapshotClass',
    name,
    { driver: 'disks' },
    { annotations: { 'snapshot.storage.kubernetes.io/is-default-class': `${isDefault}` } },
  );
const passesOf = ({ steps }) => steps.flatMap(({ pass }) => pass ?? []);
const termsOf = (pod) =>
  pod.spec.affinity?.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms;
const pinnedTo = (name) => [{ matchFields: [{ key: 'metadata.name', operator: 'In', values: [name] }] }];

describe('findings', () => {
  test('a healthy move has none, and its plan is one that a journal can hold', () => {
    const plan = planMove();
    expect(plan.findings).toEqual([]);
    expect(planSchema.safeParse(plan).error).toBeUndefined();
  });

  test.for([
    ['error no-claims', ({ spec }) => (spec.volumes = [])],
    [
      'error claim-not-bound',
      ({ claim }) => Object.assign(claim, { status: {}, spec: { storageClassName: 'fast' } }),
    ],
    [
      'error no-common-node',
      (world) => (onlyOn('b')(world), (world.volume.spec.nodeAffinity = { required: onHost('a') })),
    ],
    ['error no-common-node', (world) => (onlyOn('b')(world), hostPath(world))],
    ['error host-path-unknown', (world) => (hostPath(world), world.remove(world.pod))],
    ['error access-mode', ({ claim }) => (claim.spec.accessModes = ['ReadOnlyMany'])],
    ['error name-taken', ({ add }) => add(object('PersistentVolumeClaim', 'home-new', { spec: {} }))],
    ['error name-taken', ({ add }) => add(object('Pod', 'home-copy', { spec: {} }))],
    ['error quota', ({ add }) => add(quota('pods', '1', '1'))],
    ['error quota', ({ add }) => add(quota('slow.storageclass.storage.k8s.io/requests.storage', '1Gi', '0'))],
    ['error finished-pods', ({ pod }) => (pod.status.phase = 'Succeeded')],
    ['error snapshot-api', undefined, { snapshot: '' }],
    ['error snapshot-class', ({ add }) => add(snapshotClass('one', false)), { snapshot: '' }],
    [
      'error snapshot-class',
      ({ add }) => add(snapshotClass('one', true), snapshotClass('two', true)),
      { snapshot: '' },
    ],
    ['error snapshot-class', ({ unreadable }) => unreadable.push('VolumeSnapshotClass'), { snapshot: 'one' }],
    ['warning no-first-pass', onlyOn('b')],
    ['warning no-first-pass', ({ nodes }) => (nodes[0].spec.unschedulable = true)],
    [
      'warning source-owned',
      ({ claim }) => (claim.metadata.annotations = { 'meta.helm.sh/release-name': 'wiki' }),
    ],
    [
      'warning template-unchanged',
      ({ add, claim, spec, volume }) => {
        claim.metadata.name =
          volume.spec.claimRef.name =
          spec.volumes[0].persistentVolumeClaim.claimName =
            'data-db-0';
        const template = { spec: { containers: [] } };
        add(
          object('StatefulSet', 'db', {
            spec: { template, volumeClaimTemplates: [{ metadata: { name: 'data' } }] },
          }),
        );
      },
    ],
    ['info smaller', undefined, { size: '500Mi' }],
    [
      'info could-resize',
      (world) => ((world.slow.allowVolumeExpansion = true), (world.volume.spec.storageClassName = 'slow')),
      { size: '2Gi' },
    ],
  ])('%s (%#)', ([expected, change, options]) => {
    expect(planMove(change, options).findings.map(({ severity, id }) => `${severity} ${id}`)).toContain(
      expected,
    );
  });
});

describe('the copy pods', () => {
  test('run beside the application at first, with its placement and secrets but not its fsGroup', () => {
    const inherited = {
      tolerations: [{ operator: 'Exists' }],
      imagePullSecrets: [{ name: 'pull' }],
      nodeSelector: { host: 'a' },
    };
    const { objects } = planMove(
      ({ spec }) => Object.assign(spec, inherited, { securityContext: { fsGroup: 7 } }),
      { image: 'mine:1' },
    );
    const first = objects['pod-home-copy-first'];
    expect(first.spec).toMatchObject({ ...inherited, containers: [{ image: 'mine:1' }] });
    expect(first.spec.securityContext.fsGroup).toBeUndefined();
    expect(first.metadata.labels['sidecar.istio.io/inject']).toBe('false');
    expect([termsOf(first), termsOf(objects['pod-home-copy-final'])]).toEqual([pinnedTo('a'), undefined]);
  });

  test('never leave the node whose folder the volume is', () => {
    expect(termsOf(planMove(hostPath).objects['pod-home-copy-final'])).toEqual(pinnedTo('a'));
  });

  test('have a new volume made where both the old one and the application can be', () => {
    const plan = planMove(({ spec, volume, pod, remove }) => {
      remove(pod);
      volume.spec.nodeAffinity = { required: onHost('a') };
      spec.affinity = { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: onHost('b') } };
    });
    expect(passesOf(plan)).toEqual(['trial', 'final']);
    expect(termsOf(plan.objects['pod-home-copy-trial'])).toMatchObject([
      { matchExpressions: [{ values: ['b'] }, { values: ['a'] }] },
    ]);
  });

  test('have limits only where a quota demands them', () => {
    const limitsOf = (plan) => plan.objects['pod-home-copy-final'].spec.containers[0].resources.limits;
    expect(limitsOf(planMove())).toBeUndefined();
    expect(
      limitsOf(
        planMove(({ add }) =>
          add(object('ResourceQuota', 'q', { spec: { hard: { 'limits.memory': '9Gi' } } })),
        ),
      ),
    ).toBeDefined();
  });
});

test.for([
  ['progress: 0 of 0 in 0', '[                    ] 0B of 0B'],
  ['progress: 268435456 of 1073741824 in 4', '[=====               ] 256Mi of 1Gi, 64Mi/s, 12s left'],
  ['progress: 2048 of 1024 in 2', '[====================] 2Ki of 2Ki, 1Ki/s, 0s left'],
  ['rsync: "progress: 1 of 2 in 3" failed', undefined],
])('the log line %s is shown as %s', ([line, bar]) => {
  expect(progressOf(line)).toBe(bar);
});
