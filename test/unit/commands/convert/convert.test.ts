import { describe, expect, test } from 'vitest';
import { claim, convert, deployment, object, pod, stream, withMetadata } from './samples.ts';
import { asText } from '../../as-text.ts';

const inShop = (base) => withMetadata(base, { namespace: 'shop' });
const volume = (spec) =>
  object('v1', 'PersistentVolume', 'pv', { persistentVolumeReclaimPolicy: 'Delete', ...spec });
const kinds = ({ objects }) => objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`);

describe('the text', () => {
  const head = `${stream(claim())}---\napiVersion: apps/v1\nkind: Deployment\n`;

  test('writes out an alias whose anchor goes or changes, and keeps the others', () => {
    const { text, ids, find } = convert(
      `${head}metadata: {name: &name app}
spec:
  selector: {matchLabels: &labels {app: *name}}
  template:
    metadata: {labels: *labels}
    spec:
      volumes:
      - name: &volume data
        persistentVolumeClaim: {claimName: disk, readOnly: &flag true}
      containers:
      - &base
        name: one # first
        image: &image app
        tty: *flag
        volumeMounts: &mounts
        - name: *volume
          mountPath: /data
      - <<: *base
        name: two
      - name: three
        image: *image
        volumeMounts: *mounts
`,
      { name: 'db' },
    );
    const volumeMounts = [{ name: 'data', mountPath: '/data', readOnly: true }];
    expect(ids).toEqual(['read-only-volume']);
    expect(find('StatefulSet').spec.template).toEqual({
      metadata: { labels: { app: 'app' } },
      spec: {
        containers: [
          { name: 'one', image: 'app', tty: true, volumeMounts },
          { name: 'two', image: 'app', tty: true, volumeMounts },
          { name: 'three', image: 'app', volumeMounts },
        ],
      },
    });
    for (const kept of ['one # first', 'image: *image', 'labels: *labels']) expect(text).toContain(kept);
  });

  test("keeps a List's other items, though they use an anchor of the claim", () => {
    const { text, ids, ...result } = convert(`apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: disk, labels: &labels {team: a}}
  spec: ${JSON.stringify(claim().spec)}
- ${JSON.stringify(deployment())}
-   apiVersion: v1  # as it was
    kind: Secret
    metadata: {name: s, labels: *labels}
`);
    expect(ids).toEqual([]);
    expect(kinds(result)).toEqual(['StatefulSet app', 'Service app-headless', 'Secret s']);
    expect(text).toContain('-   apiVersion: v1  # as it was\n');
    expect(result.find('Secret').metadata.labels).toEqual({ team: 'a' });
  });

  test('keeps JSON one valid document, indented as it was', () => {
    const list = { apiVersion: 'v1', kind: 'List', items: [claim(), deployment(), claim('other')] };
    const { text } = convert(JSON.stringify(list, null, '\t'));
    expect(text).toBe(JSON.stringify(JSON.parse(text), null, '\t'));
    const single = convert(JSON.stringify(deployment(), null, 4), { claims: 'keep' });
    expect(JSON.parse(single.text).items.map(({ kind }) => kind)).toEqual(['StatefulSet', 'Service']);
  });

  test('drops what the server wrote in a dump, whose pods are no obstacle', () => {
    const live = {
      ...withMetadata(deployment(), { uid: 'u', resourceVersion: '7' }),
      status: { replicas: 1 },
    };
    const owner = (kind, name) => ({ ownerReferences: [{ kind, name, controller: true }] });
    const replicaSet = object('apps/v1', 'ReplicaSet', 'app-5d', { template: { spec: pod() } });
    const items = [
      live,
      claim(),
      withMetadata(replicaSet, owner('Deployment', 'app')),
      withMetadata(object('v1', 'Pod', 'app-5d-x', pod()), {
        ...owner('ReplicaSet', 'app-5d'),
        labels: { 'pod-template-hash': '5d' },
      }),
    ];
    const { ids, find } = convert(stream({ apiVersion: 'v1', items, kind: 'List' }));
    expect(ids).toEqual([]);
    expect(find('StatefulSet').metadata).toEqual({ name: 'app' });
    expect(find('StatefulSet')).not.toHaveProperty('status');
  });

  test('writes a document anew, and says so, where an edit would change its meaning', () => {
    const aliasAsKey = `${head}metadata: {name: &n app, labels: {*n : x}}\nspec: ${JSON.stringify(deployment().spec)}`;
    const { ids, find } = convert(aliasAsKey, { name: 'db' });
    expect(ids).toContain('file-reformatted');
    expect(find('StatefulSet').metadata).toEqual({ name: 'db', labels: { app: 'x' } });
  });
});

describe('neighbours', () => {
  test('autoscalers of this Deployment follow it', () => {
    const target = { apiVersion: 'apps/v1', kind: 'Deployment', name: 'app' };
    const scalers = [
      object('autoscaling/v2', 'HorizontalPodAutoscaler', 'h', { scaleTargetRef: target, maxReplicas: 1 }),
      object('autoscaling.k8s.io/v1', 'VerticalPodAutoscaler', 'v', { targetRef: target }),
      object('keda.sh/v1alpha1', 'ScaledObject', 'k', {
        scaleTargetRef: { name: 'app' },
        maxReplicaCount: 1,
      }),
      object('keda.sh/v1alpha1', 'ScaledObject', 'other', { scaleTargetRef: { name: 'other' } }),
    ];
    const { objects, ids } = convert(stream(...scalers, claim(), deployment()), { name: 'db' });
    const moved = { ...target, kind: 'StatefulSet', name: 'db' };
    const targets = objects.slice(0, 4).map(({ spec }) => spec.scaleTargetRef ?? spec.targetRef);
    expect(targets).toEqual([moved, moved, moved, { name: 'other' }]);
    expect(ids).toEqual([]);
  });

  test.each([
    ['claimRef', {}, volume({ claimRef: { namespace: 'shop', name: 'disk', uid: 'old' } })],
    ['volumeName', { volumeName: 'pv' }, volume({})],
    ['selector', { selector: { matchLabels: { a: 'b' } } }, withMetadata(volume({}), { labels: { a: 'b' } })],
  ])('a volume tied by %s is retained and reserved for the new claim', (_, spec, pv) => {
    const { find } = convert(stream(pv, inShop(claim('disk', spec)), inShop(deployment())));
    expect(find('PersistentVolume').spec).toEqual({
      persistentVolumeReclaimPolicy: 'Retain',
      claimRef: { namespace: 'shop', name: 'data-app-0' },
    });
  });

  test('no claimRef is written with a guessed namespace', () => {
    const { find, ids } = convert(stream(volume({}), claim('disk', { volumeName: 'pv' }), deployment()));
    expect(find('PersistentVolume').spec).toEqual({ persistentVolumeReclaimPolicy: 'Retain' });
    expect(ids).toEqual(['binding-not-in-files', 'volume-rewritten']);
  });

  test("another claim's volume is left alone", () => {
    const pv = volume({ claimRef: { namespace: 'other', name: 'disk' } });
    expect(convert(stream(pv, inShop(claim()), inShop(deployment()))).find('PersistentVolume')).toEqual(pv);
  });

  test('each namespace has its own claims', () => {
    const inBank = (base) => withMetadata(base, { namespace: 'bank' });
    const { objects } = convert(stream(inBank(claim()), inShop(claim()), inShop(deployment())));
    expect(objects.filter(({ kind }) => kind === 'PersistentVolumeClaim')).toEqual([inBank(claim())]);
  });

  test('a headless Service that fits is used, and a name that is taken is not', () => {
    const service = (name, spec) => object('v1', 'Service', name, spec);
    const serviceName = (other) =>
      convert(stream(other, claim(), deployment())).find('StatefulSet').spec.serviceName;
    expect(serviceName(service('peers', { clusterIP: 'None', selector: { app: 'app' } }))).toBe('peers');
    expect(serviceName(service('app-headless', { selector: { app: 'else' } }))).toBe('app-headless2');
  });

  test('what still names the Deployment or its claim is reported', () => {
    const canary = object('flagger.app/v1beta1', 'Canary', 'c', {
      targetRef: { kind: 'Deployment', name: 'app' },
    });
    const backup = object('volsync.backube/v1alpha1', 'ReplicationSource', 'b', { sourcePVC: 'disk' });
    const { findings } = convert(stream(canary, backup, claim(), deployment()));
    expect(asText(findings).map(({ id, fix }) => [id, fix])).toEqual([
      ['reference-left', 'Point it at pvc/data-app-0.'],
      ['reference-left', 'Point it at sts/app.'],
    ]);
  });
});

test.each([
  ['claim-missing', [deployment()]],
  ['api-version-removed', [claim(), { ...deployment(), apiVersion: 'app/v1' }]],
  ['api-version-removed', [claim(), { ...deployment(), apiVersion: 'extensions/v1beta1' }]],
  [
    'controller-owned',
    [claim(), withMetadata(deployment(), { ownerReferences: [{ kind: 'Db', name: 'x', controller: true }] })],
  ],
  ['defined-twice', [claim(), claim(), deployment()]],
  ['name-in-files', [claim(), claim('data-app-0'), deployment()]],
  ['name-in-files', [claim(), deployment(), { ...deployment('app', pod('else')), kind: 'StatefulSet' }]],
  [
    'name-in-files',
    [claim('x'), claim('z'), deployment('b', pod('x', 'd-a')), deployment('a-b', pod('z', 'd'))],
  ],
  [
    'claim-shared-in-files',
    [claim(), deployment(), object('batch/v1', 'Job', 'j', { template: { spec: pod() } })],
  ],
])('refuses with %s', (id, objects) => {
  const { ids, rewrites, refused } = convert(stream(...objects));
  expect([ids, rewrites, refused.length]).toEqual([[id], [], 1]);
});

describe('the claim template', () => {
  const templateOf = ({ find }) => find('StatefulSet').spec.volumeClaimTemplates[0];
  const restore = { apiGroup: 'volsync.backube', kind: 'ReplicationDestination', name: 'restore' };
  const snapshot = { apiGroup: 'snapshot.storage.k8s.io', kind: 'VolumeSnapshot', name: 'once' };

  test('has the apiVersion and kind that the API server would add', () => {
    expect(templateOf(convert(stream(claim(), deployment())))).toEqual(claim('data'));
  });

  test.each([
    ['a populator', { dataSourceRef: restore }, restore, []],
    ['a populator in a dump', { dataSource: restore, dataSourceRef: restore }, restore, []],
    ['a snapshot by dataSourceRef', { dataSourceRef: snapshot }, snapshot, []],
    ['a snapshot by dataSource', { dataSource: snapshot }, undefined, ['binding-not-in-files']],
    [
      'that in a dump',
      { dataSource: snapshot, dataSourceRef: snapshot },
      undefined,
      ['binding-not-in-files'],
    ],
  ])('of a claim filled from %s', (_, spec, dataSourceRef, ids) => {
    const result = convert(stream(claim('disk', spec), deployment()));
    expect([templateOf(result).spec, result.ids]).toEqual([{ ...claim().spec, dataSourceRef }, ids]);
  });

  test('with a populator does not promise the other replicas an empty volume', () => {
    const two = { ...deployment(), spec: { ...deployment().spec, replicas: 2 } };
    const source = stream(claim('disk', { dataSourceRef: restore }), two);
    const [{ message }] = convert(source, { otherReplicas: 'empty' }).findings;
    expect(message).toContain('filled from replicationdestination/restore');
  });

  test('adopts a claim that has its name, which stays in the files for all that name it', () => {
    const named = claim('data-app-0', { volumeName: 'pv' });
    const backup = object('volsync.backube/v1alpha1', 'ReplicationSource', 'b', { sourcePVC: 'data-app-0' });
    const result = convert(stream(named, backup, deployment('app', pod('data-app-0'))));
    expect(result.ids).toEqual(['claim-adopted']);
    expect(result.find('PersistentVolumeClaim')).toEqual(named);
    expect(templateOf(result).metadata.name).toBe('data');
    expect(convert(result.text).text).toBe(result.text);
  });
});

test('names the namespace that lacks a claim, when the files have it in another', () => {
  const { findings } = convert(stream(withMetadata(claim(), { namespace: 'shops' }), inShop(deployment())));
  expect(findings.map(({ message }) => message)).toEqual([
    'deploy/app mounts this claim, and it was not found in the namespace shop.',
  ]);
});

describe('with several Deployments', () => {
  const stateless = deployment('web', { containers: [] });
  const source = stream(
    claim('x'),
    claim('z'),
    deployment('a', pod('x')),
    deployment('b', pod('z')),
    stateless,
  );

  test('converts those that mount a claim, each with the flags that are its own', () => {
    expect(kinds(convert(source, { keepClaims: ['z'] }))).toEqual([
      'PersistentVolumeClaim z',
      'StatefulSet a',
      'Service a-headless',
      'StatefulSet b',
      'Service b-headless',
      'Deployment web',
    ]);
    expect(convert(source, { keepClaims: ['nobody'] }).ids).toContain('option-unmatched');
  });

  test('--deployment picks one, and a second time does nothing', () => {
    const once = convert(source, { deployment: 'deploy/b' });
    expect(kinds(once)).toEqual(expect.arrayContaining(['Deployment a', 'StatefulSet b']));
    expect(convert(once.text, { deployment: 'b' }).text).toBe(once.text);
    expect(convert(source, { deployment: 'web' }).ids).toEqual(['no-claims']);
    expect(() => convert(source, { deployment: 'wev' })).toThrow('no Deployment named wev');
    expect(() => convert(source, { name: 'db' })).toThrow('--name is for one Deployment');
  });
});
