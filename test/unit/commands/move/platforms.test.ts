import { describe, expect, test } from 'vitest';
import { explainEnding } from '../../../../src/steps/copying/ending.ts';
import { versionOf } from '../../../../src/storage/class-templates.ts';
import { node, object, quota } from '../migrate/world.ts';
import { hostPath, planMove } from './world.ts';

const all =
  (...changes) =>
  (world) =>
    changes.forEach((change) => change(world));
const idsOf = ({ findings }) => findings.map(({ severity, id }) => `${severity} ${id}`);
const toClass = (fields) => (world) => Object.assign(world.slow, fields);
const podOf = (plan, name) => plan.objects[`pod-home-${name}`];
const variable = ({ spec }, name) => spec.containers[0].env.find((one) => one.name === name)?.value;
const temporaryOf = ({ objects }) =>
  Object.values(objects).find(({ metadata }) => metadata.name.startsWith('home-new'));
const driver =
  (name, topologyKeys = []) =>
  ({ add, nodes, slow }) => {
    slow.provisioner = name;
    for (const { metadata } of nodes)
      add(object('CSINode', metadata.name, { spec: { drivers: [{ name, topologyKeys }] } }));
  };
const labelled =
  (...labels) =>
  ({ nodes }) =>
    labels.forEach((own, index) => Object.assign(nodes[index].metadata.labels, own));
const ZONE = 'topology.kubernetes.io/zone';

describe('a class that forces owners or modes', () => {
  test.for([
    ['efs.csi.aws.com', {}, 'owners'],
    ['file.csi.azure.com', {}, 'owners,modes,acls'],
    ['kubernetes.io/azure-file', {}, 'owners,modes,acls'],
    ['smb.csi.k8s.io', {}, 'owners,modes,acls'],
    ['file.csi.azure.com', { parameters: { protocol: 'nfs' } }, undefined],
    ['smb.csi.k8s.io', { mountOptions: ['idsfromsid', 'modefromsid'] }, undefined],
  ])('%s %j needs %s discarded', ([provisioner, fields, list]) => {
    const change = toClass({ provisioner, ...fields });
    const refusal = planMove(change).findings.find(({ id }) => id === 'metadata-lost');
    expect(/--discard-metadata (\S+)/.exec(refusal?.fix)?.[1]).toBe(list);
    if (!list) return;
    const accepted = planMove(change, { discardMetadata: list.split(',') });
    expect(idsOf(accepted)).toEqual(['warning metadata-discarded']);
    expect(variable(podOf(accepted, 'copy-final'), 'DISCARD')).toBe(list);
  });

  test('leaves its owner on a disk that the files go to', () => {
    const csi = { driver: 'efs.csi.aws.com', volumeHandle: 'fs-1::fsap-2' };
    expect(idsOf(planMove(({ volume }) => (volume.spec.csi = csi)))).toContain('warning owner-of-share');
  });
});

test.for([
  ['a hostPath to a disk', [hostPath, driver('slow')], true],
  ['a disk to a disk', [({ volume }) => (volume.spec.csi.fsType = 'ext4'), driver('slow')], false],
  ['a hostPath to a folder', [hostPath], false],
  [
    'a hostPath to a local volume',
    [hostPath, ({ slow }) => (slow.metadata.annotations = { defaultVolumeType: 'local' })],
    true,
  ],
  [
    'a hostPath to a driver that declines it',
    [
      hostPath,
      driver('slow'),
      ({ add }) => add(object('CSIDriver', 'slow', { spec: { fsGroupPolicy: 'None' } })),
    ],
    false,
  ],
])('fsGroup, from %s', ([, changes, warns]) => {
  const plan = planMove(all(...changes, ({ pod }) => (pod.spec.securityContext = { fsGroup: 7 })));
  expect(idsOf(plan).includes('warning fs-group-applies')).toBe(warns);
});

test.for([
  ['a disk', () => {}, ''],
  ['a folder', hostPath, '1048576'],
  ['a folder, for another folder', all(hostPath, toClass({ provisioner: 'rancher.io/local-path' })), ''],
])('the data of %s is measured against %s', ([, change, room]) => {
  expect(variable(podOf(planMove(change), 'copy-first'), 'ROOM_KB')).toBe(room);
});

test.for([
  [{ 'rke2.io/node-env': '{"RKE2_SELINUX":"true"}' }, {}, true],
  [{ 'k3s.io/node-args': '["server","--selinux","--disable","traefik"]' }, {}, true],
  [
    { 'rke2.io/node-args': '["agent","--selinux","false"]', 'rke2.io/node-env': '{"RKE2_SELINUX":"true"}' },
    {},
    false,
  ],
  [{ 'k3s.io/node-args': '["server"]' }, {}, false],
  [{}, { relabel: true }, true],
])('SELinux on a node with %j and %j', ([annotations, options, relabels]) => {
  const plan = planMove(({ nodes }) => (nodes[0].metadata.annotations = annotations), options);
  const source = podOf(plan, 'copy-final').spec.volumes.find(({ name }) => name === 'source');
  expect([source.persistentVolumeClaim.readOnly, !!podOf(plan, 'copy-first')]).toEqual([
    !relabels,
    !relabels,
  ]);
});

test('with --copy-as-owner, only the trial gets an fsGroup that the application lacks', () => {
  const plan = planMove(({ pod }) => (pod.spec.securityContext = { runAsUser: 70, runAsGroup: 71 }), {
    asOwner: true,
  });
  const groups = ['trial', 'first', 'final'].map(
    (pass) => podOf(plan, `copy-${pass}`).spec.securityContext.fsGroup,
  );
  expect(groups).toEqual([71, undefined, undefined]);
});

test('on Autopilot, a copy pod asks for scratch space, and for no node of its own', () => {
  const { metadata, spec } = podOf(
    planMove(({ add }) => add(node('gk3-shop-1'))),
    'copy-final',
  );
  expect(Object.keys(metadata.annotations).join()).not.toContain('safe-to-evict');
  expect(spec.containers[0].resources.requests['ephemeral-storage']).toBe('4096Mi');
});

describe('under Karpenter', () => {
  const pool = { 'karpenter.sh/nodepool': 'main', [ZONE]: 'one' };
  const zonal = all(labelled(pool, pool), driver('slow', [ZONE]));
  const affinityOf = (plan, name) => podOf(plan, name).spec.affinity.nodeAffinity;

  test('the trial of a zonal disk names no node', () => {
    const affinity = affinityOf(planMove(zonal), 'copy-trial');
    expect(JSON.stringify(affinity)).not.toContain('matchFields');
    expect(affinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms).toEqual([
      {
        matchExpressions: [
          { key: ZONE, operator: 'In', values: ['one'] },
          { key: 'karpenter.sh/nodepool', operator: 'In', values: ['main'] },
        ],
      },
    ]);
  });

  test('the trial of a disk that one node has names that node', () => {
    const plan = planMove(all(labelled(pool, pool), driver('slow', ['host'])));
    expect(
      JSON.stringify(affinityOf(plan, 'copy-trial').requiredDuringSchedulingIgnoredDuringExecution),
    ).toContain('matchFields');
  });

  test('a node that has no driver yet pins no final pass', () => {
    const fresh = node('c');
    Object.assign(fresh.metadata.labels, pool);
    const plan = planMove(all(zonal, ({ add }) => add(fresh)));
    expect(
      JSON.stringify(affinityOf(plan, 'copy-final').requiredDuringSchedulingIgnoredDuringExecution),
    ).not.toContain('matchFields');
  });

  test("a pod keeps the application's node, unless it would take the quota of the copy", () => {
    expect(podOf(planMove(zonal), 'hold').metadata.annotations).toMatchObject({
      'karpenter.sh/do-not-disrupt': 'true',
    });
    expect(podOf(planMove(all(zonal, ({ add }) => add(quota('pods', '2', '1')))), 'hold')).toBeUndefined();
    expect(podOf(planMove(), 'hold')).toBeUndefined();
  });
});

test('a move from PD to Hyperdisk goes over the network, to a machine that can attach it', () => {
  const machine = (type) => ({ 'node.kubernetes.io/instance-type': type, [ZONE]: 'one' });
  const plan = planMove(
    all(
      labelled(machine('e2-medium'), machine('n4-standard-4')),
      driver('pd.csi.storage.gke.io', [ZONE]),
      toClass({ parameters: { type: 'hyperdisk-balanced' } }),
      ({ objects }) =>
        Object.assign(
          objects.find(({ metadata }) => metadata.name === 'fast'),
          {
            provisioner: 'pd.csi.storage.gke.io',
            parameters: { type: 'pd-balanced' },
          },
        ),
    ),
  );
  const nodesOf = (name) =>
    podOf(
      plan,
      name,
    ).spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.map(
      ({ matchFields }) => matchFields[0].values[0],
    );
  expect([nodesOf('send-final'), nodesOf('copy-final')]).toEqual([['a'], ['b']]);
  expect(idsOf(plan)).toEqual(['warning disk-type-unfit', 'info network-copy']);
});

describe('a class that makes names from the claim', () => {
  const marked = ({ claim }) =>
    Object.assign(claim.metadata, { labels: { team: 'red', app: 'wiki' }, annotations: { path: 'wiki/' } });
  const own = (stem) => expect.stringMatching(new RegExp(`^${stem}-new-[0-9a-f]{8}$`));

  test.for([
    ['${.PVC.namespace}/${.PVC.annotations.path}', undefined, { path: own('wiki') }],
    ['${.PVC.namespace}/${.PVC.annotations.absent}', undefined, { path: 'wiki/', absent: own('home') }],
    ['${.PVC.labels.team}/${.PVC.labels.app}', { team: 'red', app: own('wiki') }, { path: 'wiki/' }],
    ['${.PVC.labels.team}/${.PVC.annotations.path}/${.PVC.name}', { team: 'red' }, { path: 'wiki/' }],
    ['{{ index .PVC.Labels "team" }}/{{ .PVName }}', { team: 'red' }, { path: 'wiki/' }],
  ])('gets a folder of its own from %s', ([pathPattern, labels, annotations]) => {
    const { metadata } = temporaryOf(planMove(all(marked, toClass({ parameters: { pathPattern } }))));
    expect([metadata.labels, metadata.annotations]).toEqual([labels, annotations]);
  });

  test.for([
    ['${pvc.name}', '${pvc.namespace}', ['error class-needs-name']],
    ['${pvc.name}', 'keys', ['warning class-needs-name']],
    ["${pvc.annotations['absent']}", 'keys', ['error class-needs-name']],
    ["${pvc.annotations['path']}", 'keys', []],
    ['shared', '${pvc.namespace}', []],
  ])('with the Secret %s in %s', ([name, namespace, ids]) => {
    const parameters = {
      'csi.storage.k8s.io/node-stage-secret-name': name,
      'csi.storage.k8s.io/node-stage-secret-namespace': namespace,
    };
    expect(idsOf(planMove(all(marked, toClass({ parameters }))))).toEqual(ids);
  });

  test.for([
    ['keeps its name for the sake of its Secret', {}, 1],
    [
      'gets another name at each attempt if its folder has that name too',
      { subDir: '${pvc.metadata.name}' },
      2,
    ],
  ])('%s', ([, more, count]) => {
    const parameters = { 'csi.storage.k8s.io/node-stage-secret-name': '${pvc.name}', ...more };
    const versions = ['1', '2'].map((resourceVersion) =>
      versionOf({ metadata: { uid: 'one', resourceVersion } }, { parameters }),
    );
    expect(new Set(versions).size).toBe(count);
  });
});

test.for([
  [
    { reason: 'Evicted', message: 'The node was low on resource: memory. ' },
    137,
    '',
    /low on resource: memory\|.*memory=2Gi/,
  ],
  [
    { reason: 'Evicted', message: 'Pod ephemeral local storage usage exceeds the total limit' },
    143,
    '',
    /ephemeral-storage=10Gi/,
  ],
  [
    { conditions: [{ type: 'DisruptionTarget', status: 'True', message: 'Preempted' }] },
    143,
    '',
    /ended its pod: Preempted\|$/,
  ],
  [{}, 23, 'failed xattrs owners', /keeps xattrs\..*--discard-metadata owners,xattrs$/],
  [{}, 23, 'failed unreadable', /--selinux-relabel.*--copy-as-owner/],
  [{}, 23, 'failed symlinks', /mfsymlinks/],
])('a pod that ends with %j, %i and %j is explained', ([status, exitCode, message, pattern]) => {
  const { cause, advice } = explainEnding({
    spec: { containers: [{ name: 'rsync', env: [{ name: 'DISCARD', value: 'owners' }] }] },
    status: {
      ...status,
      containerStatuses: [{ name: 'rsync', state: { terminated: { exitCode, message } } }],
    },
  });
  expect(`${cause}|${advice.join()}`).toMatch(pattern);
});
