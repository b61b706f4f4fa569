import { describe, expect, test } from 'vitest';
import { planSchema } from '../../../../src/engine/journal/format.ts';
import { BETA_CLASS, requestOf } from '../../../../src/kube/objects/volumes.ts';
import { progressOf } from '../../../../src/steps/copying/protocol.ts';
import { object, quota } from '../migrate/world.ts';
import { addSet, targeting } from '../world.ts';
import { hostPath, localTo, onlyOn, planMove } from './world.ts';

const snapshotClass = (name, isDefault) =>
  object(
    'VolumeSnapshotClass',
    name,
    { driver: 'disks' },
    { annotations: { 'snapshot.storage.kubernetes.io/is-default-class': `${isDefault}` } },
  );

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
      ({ claim }) =>
        Object.assign(claim, {
          status: { phase: 'Lost' },
          spec: { storageClassName: 'fast', volumeName: 'gone' },
        }),
    ],
    ['error no-common-node', onlyOn('c')],
    ['error no-common-node', undefined, { zone: 'nowhere', size: '2Gi' }],
    ['error node-unavailable', (world) => (localTo('a')(world), (world.nodes[0].status.conditions = []))],
    [
      'error no-class',
      ({ claim }) => (claim.spec.storageClassName = 'gone'),
      { className: undefined, size: '2Gi' },
    ],
    ['error owner-unknown', undefined, { asOwner: true }],
    [
      'error no-common-node',
      (world) => {
        addSet(world);
        [world.deployment, world.pod].forEach(world.remove);
        world.set.spec.template.spec.volumes = [
          { name: 'home', persistentVolumeClaim: { claimName: 'home' } },
        ];
        for (const volume of world.objects.filter(({ kind }) => kind === 'PersistentVolume'))
          localTo('a', volume)(world);
      },
      { ...targeting('PersistentVolumeClaim', 'home'), node: 'b' },
    ],
    ['error cannot-roll', undefined, { rolling: true }],
    ['info network-copy', (world) => (onlyOn('b')(world), localTo('a')(world))],
    ['info network-copy', (world) => (onlyOn('b')(world), hostPath(world))],
    [
      'warning rollback-needs-node',
      (world) => (localTo('a')(world), (world.nodes[0].spec.unschedulable = true)),
    ],
    ['warning owner-changes', ({ pod }) => (pod.spec.securityContext = { runAsUser: 70 }), { asOwner: true }],
    [
      'warning provisioning-annotations',
      ({ claim }) => (claim.metadata.annotations = { 'nfs.io/storage-path': 'home' }),
    ],
    [
      'warning resize-in-progress',
      ({ claim }) => {
        claim.spec.resources.requests.storage = '2Gi';
        claim.status.conditions = [{ type: 'Resizing', status: 'True' }];
      },
    ],
    [
      'warning all-replicas-stop',
      ({ add }) => add(object('PodDisruptionBudget', 'one', { spec: { minAvailable: 1, selector: {} } })),
    ],
    [
      'warning no-first-pass',
      ({ nodes }) => (nodes[0].status.nodeInfo = { osImage: 'Bottlerocket OS 1.40.0' }),
    ],
    ['error host-path-unknown', (world) => (hostPath(world), world.remove(world.pod))],
    ['error access-mode', ({ claim }) => (claim.spec.accessModes = ['ReadOnlyMany'])],
    ['error name-taken', ({ add }) => add(object('Pod', 'home-copy', { spec: {} }))],
    ['error quota', ({ add }) => add(quota('pods', '1', '1'))],
    ['error quota', ({ add }) => add(quota('slow.storageclass.storage.k8s.io/requests.storage', '1Gi', '0'))],
    ['warning pods-deleted', ({ pod }) => (pod.status.phase = 'Succeeded')],
    ['error snapshot-api', undefined, { snapshot: '' }],
    ['error snapshot-class', ({ add }) => add(snapshotClass('one', false)), { snapshot: '' }],
    [
      'error snapshot-class',
      ({ add }) => add(snapshotClass('one', true), snapshotClass('two', true)),
      { snapshot: '' },
    ],
    ['error snapshot-class', ({ unreadable }) => unreadable.push('VolumeSnapshotClass'), { snapshot: 'one' }],
    ['warning no-first-pass', onlyOn('b')],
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
    ['info downtime-limit', undefined, { maxDowntime: '2m' }],
    ['error no-estimate', undefined, { maxDowntime: '2m', cold: true }],
    ['error no-estimate', onlyOn('b'), { maxDowntime: '2m' }],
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

describe('the claims', () => {
  const claimsOf = ({ objects }) => {
    const temporary = Object.keys(objects).find((key) => key.startsWith('pvc-home-new-'));
    return {
      temporary: objects[temporary],
      successor: objects['pvc-home'],
      original: objects['pvc-home-original'],
    };
  };

  test('of two moves of one claim have different temporary names', () => {
    const nameAt = (version) =>
      claimsOf(planMove(({ volume }) => (volume.metadata.resourceVersion = version))).temporary.metadata.name;
    expect(nameAt('1')).toBe(nameAt('1'));
    expect(nameAt('1')).not.toBe(nameAt('2'));
  });

  test('that are created again keep their immutable fields, and the temporary one has none that provisions', () => {
    const dataSource = { apiGroup: 'volsync.backube', kind: 'ReplicationDestination', name: 'backup' };
    const annotations = {
      'trident.netapp.io/importOriginalName': 'old',
      'team/folder': 'home',
      'team/key': 'one',
    };
    const { temporary, successor, original } = claimsOf(
      planMove(({ claim, slow }) => {
        slow.parameters = { pathPattern: '${.PVC.namespace}/${.PVC.annotations.team/folder}' };
        claim.metadata.annotations = { ...annotations, [BETA_CLASS]: 'fast' };
        Object.assign(claim.spec, { dataSource, dataSourceRef: dataSource });
      }),
    );
    expect(temporary.metadata.annotations).toEqual({
      'team/key': 'one',
      'team/folder': temporary.metadata.name,
    });
    expect(temporary.spec).not.toHaveProperty('dataSource');
    for (const [claim, className] of [
      [successor, 'slow'],
      [original, 'fast'],
    ]) {
      expect(claim.metadata.annotations).toEqual({ ...annotations, [BETA_CLASS]: className });
      expect(claim.spec).toMatchObject({
        storageClassName: className,
        dataSource,
        dataSourceRef: dataSource,
      });
    }
  });

  test('are judged by the old class annotation, which changes in a template too', () => {
    const { objects } = planMove(
      (world) => {
        addSet(world);
        for (const one of [world.setClaim, world.set.spec.volumeClaimTemplates[0]]) {
          one.metadata.annotations = { [BETA_CLASS]: 'fast' };
          one.spec.storageClassName = 'slow';
        }
      },
      targeting('StatefulSet', 'db'),
    );
    for (const one of [objects['pvc-data-db-0'], objects['sts-db'].spec.volumeClaimTemplates[0]])
      expect(one.metadata.annotations[BETA_CLASS]).toBe('slow');
  });

  test('ask for what they did, on a volume as large as the old one', () => {
    const { temporary, successor } = claimsOf(
      planMove(({ volume }) => (volume.spec.capacity.storage = '5Gi')),
    );
    expect([temporary, successor].map(requestOf)).toEqual(['5Gi', '1Gi']);
  });

  test('keep their attributes class only within their class', () => {
    const attributesIn = (className) =>
      claimsOf(
        planMove(({ claim }) => (claim.spec.volumeAttributesClassName = 'gold'), { className, size: '2Gi' }),
      ).temporary.spec.volumeAttributesClassName;
    expect(['fast', 'slow'].map(attributesIn)).toEqual(['gold', undefined]);
  });

  test('keep their class without --class, and move though they ask for the size that they never got', () => {
    const plan = planMove(({ claim }) => (claim.spec.resources.requests.storage = '2Gi'), {
      className: undefined,
      size: '2Gi',
    });
    expect(claimsOf(plan).successor.spec).toMatchObject({
      storageClassName: 'fast',
      resources: { requests: { storage: '2Gi' } },
    });
  });
});

test.for([
  ['progress: 0 of 0 in 0', 'starting to copy'],
  ['progress: 0 of 2560 in 0', 'starting to copy'],
  ['progress: 268435456 of 1073741824 in 4', 'copying [=====               ] 256Mi of 1Gi, 64Mi/s, 12s left'],
  ['progress: 2048 of 1024 in 2', 'copying [====================] 2Ki of 2Ki'],
  ['progress: compared 5 of 20', 'comparing checksums: 5 of 20 files'],
  ['rsync: "progress: 1 of 2 in 3" failed', undefined],
])('the log line %s is shown as %s', ([line, bar]) => {
  expect(progressOf(line)).toBe(bar);
});
