import { describe, expect, test } from 'vitest';
import { oldStorageInSource } from '../../../src/commands/finish/old-storage.ts';
import { objectsWritten } from '../../../src/engine/plan/objects.ts';
import { operationOf } from '../../../src/workflow/operation.ts';
import { object, planAfter } from './migrate/world.ts';
import { addSet, planOperation, targeting } from './world.ts';

const RIO = 'objectset.rio.cattle.io';
const MARKS = {
  k3s: {
    labels: { [`${RIO}/hash`]: 'abc' },
    annotations: {
      [`${RIO}/applied`]: 'H4sI',
      [`${RIO}/id`]: '',
      [`${RIO}/owner-gvk`]: 'k3s.cattle.io/v1, Kind=Addon',
      [`${RIO}/owner-name`]: 'wiki',
      [`${RIO}/owner-namespace`]: 'kube-system',
    },
  },
  Fleet: {
    labels: { [`${RIO}/hash`]: 'abc' },
    annotations: { [`${RIO}/id`]: 'default-wiki', 'meta.helm.sh/release-name': 'wiki' },
  },
  ResourceSet: {
    labels: {
      'resourceset.fluxcd.controlplane.io/name': 'wiki',
      'resourceset.fluxcd.controlplane.io/namespace': 'ops',
    },
  },
};

const marked = (marks) => (world) => {
  for (const { metadata } of [world.deployment, world.claim]) Object.assign(metadata, structuredClone(marks));
};
const planOf = (command, change, options = {}) =>
  command === 'migrate'
    ? planAfter(change, (world) => Object.assign(world.request, options))
    : planOperation(command, change, options);
const withId = ({ findings }, id) => findings.filter((finding) => finding.id === id);

describe.for([
  ['k3s', 'k3s manifest wiki', 'kubectl get addon.k3s.cattle.io wiki -n kube-system'],
  ['Fleet', 'Fleet bundle wiki', 'spec.paused'],
  ['ResourceSet', 'Flux ResourceSet wiki', 'fluxcd.controlplane.io/reconcile=disabled'],
])('under %s', ([owner, name, advice]) => {
  test.for(['migrate', 'rename', 'resize', 'move'])('%s asks for --source-paused', (command) => {
    expect(withId(planOf(command, marked(MARKS[owner])), 'cannot-pause')).toMatchObject([
      { message: expect.stringContaining(name), fix: expect.stringContaining(advice) },
    ]);
  });

  test('the Deployment is parked, and nothing new has a mark for which it would be pruned', () => {
    const { findings, steps, objects } = planOf('migrate', marked(MARKS[owner]), { sourcePaused: true });
    expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
    const deletions = steps.filter(({ action }) => action === 'delete');
    expect(deletions.map(({ stage }) => stage)).toEqual(['finish', 'finish']);
    const created = steps.flatMap(({ manifest }) => objects[manifest] ?? []);
    expect(created).toHaveLength(3);
    expect(JSON.stringify(created)).not.toMatch(/rio\.cattle|controlplane/);
  });
});

test('a ResourceSet is paused until finish, which waits for it', () => {
  const { steps } = planOf('migrate', (world) => {
    marked(MARKS.ResourceSet)(world);
    world.add(object('ResourceSet', 'wiki', {}, { namespace: 'ops' }));
  });
  expect(steps[0]).toMatchObject({ action: 'pause', object: { kind: 'ResourceSet' } });
  expect(steps.filter(({ stage }) => stage === 'finish').map(({ action }) => action)).toEqual([
    'unpause',
    'await-source',
    'delete',
    'delete',
  ]);
});

describe('another applier', () => {
  const WHOLE = { 'f:spec': { 'f:selector': {} } };
  const REPLICAS = { 'f:spec': { 'f:replicas': {} } };
  test.for([
    ['HashiCorp', 'Update', WHOLE, {}, ['Terraform']],
    ['Terraform', 'Apply', WHOLE, {}, ['Terraform']],
    ['pulumi-kubernetes-31df3088', 'Apply', WHOLE, {}, ['Pulumi']],
    ['deployer', 'Apply', WHOLE, {}, ['The field manager deployer']],
    ['deployer', 'Update', WHOLE, {}, []],
    ['Terraform', 'Apply', REPLICAS, {}, []],
    ['kubectl', 'Apply', WHOLE, {}, []],
    ['terraform-provider-helm', 'Update', WHOLE, { 'meta.helm.sh/release-name': 'wiki' }, []],
  ])('%s by %s of %j with %j: %j', ([manager, operation, fieldsV1, annotations, expected]) => {
    const plan = planOf(
      'migrate',
      marked({ annotations, managedFields: [{ manager, operation, fieldsV1 }] }),
    );
    expect(withId(plan, 'other-applier').map(({ message }) => message.split('.')[0])).toEqual(
      expected.map((applier) => `${applier} applies deploy/app, pvc/home`),
    );
  });
});

describe('a backup object', () => {
  const backup = (kind, spec) => (world) => world.add(object(kind, 'nightly', { spec }));
  const volumes = [{ name: 'home' }, { persistentVolumeClaim: { claimName: 'home' } }];
  test.for([
    ['ReplicationSource', { sourcePVC: 'home' }, '/spec/sourcePVC'],
    ['ReplicationDestination', { restic: { destinationPVC: 'home' } }, '/spec/restic/destinationPVC'],
    [
      'Schedule',
      { restore: { restoreMethod: { folder: { claimName: 'home' } } } },
      '/spec/restore/restoreMethod/folder/claimName',
    ],
    [
      'PreBackupPod',
      { pod: { spec: { volumes } } },
      '/spec/pod/spec/volumes/1/persistentVolumeClaim/claimName',
    ],
    [
      'SnapshotGroup',
      { persistentVolumeClaim: { claimName: 'home' } },
      '/spec/persistentVolumeClaim/claimName',
    ],
    [
      'BackupConfiguration',
      { target: { ref: { kind: 'PersistentVolumeClaim', name: 'home' } } },
      '/spec/target/ref/name',
    ],
  ])('%s is warned of, with its patch', ([kind, spec, path]) => {
    for (const [command, value] of [
      ['migrate', 'data-app-0'],
      ['rename', 'wiki'],
    ])
      expect(withId(planOf(command, backup(kind, spec)), 'backup-names-claim')).toMatchObject([
        {
          severity: 'warning',
          fix: expect.stringContaining(JSON.stringify([{ op: 'replace', path, value }])),
        },
      ]);
  });

  test.for([
    ['migrate', { sourcePVC: 'other', restic: { repository: 'home' } }, {}],
    ['migrate', { sourcePVC: 'home' }, { claims: 'keep' }],
    ['move', { sourcePVC: 'home' }, {}],
  ])('is not in the way of %s with %j and %j', ([command, spec, options]) => {
    expect(withId(planOf(command, backup('ReplicationSource', spec), options), 'backup-names-claim')).toEqual(
      [],
    );
  });

  test('cannot follow to another namespace', () => {
    const plan = planOf('rename', backup('ReplicationSource', { sourcePVC: 'home' }), {
      toNamespace: 'prod',
    });
    expect(withId(plan, 'backup-names-claim')).toMatchObject([
      { fix: expect.stringContaining('again in prod') },
    ]);
  });
});

describe('finish', () => {
  test.for([
    ['migrate', {}, []],
    ['rename', {}, ['app']],
    ['resize', {}, ['home']],
    ['resize', targeting('StatefulSet', 'db'), ['data-db-0', 'db']],
    ['move', {}, ['home']],
  ])('after %s %j looks at %j', ([command, options, names]) => {
    const plan = planOf(command, (world) => addSet(world), options);
    const changes = plan.steps.filter(operationOf({ plan }).needsChangeInSource);
    expect(objectsWritten(changes).map(({ name }) => name)).toEqual(names);
  });

  const claim = { kind: 'PersistentVolumeClaim', namespace: 'ci', name: 'home' };
  const ARGO = { labels: { 'argocd.argoproj.io/instance': 'wiki' } };
  test.for([
    ['differs', ARGO, { status: 'OutOfSync' }, ['source-unchanged'], []],
    ['is in sync', ARGO, { status: 'Synced' }, [], []],
    ['has left Git', ARGO, { status: 'OutOfSync', requiresPruning: true }, [], []],
    ['is in an unseen Application', ARGO, undefined, [], ['Argo CD Application wiki']],
    ['Argo CD cannot compare', ARGO, { status: 'Unknown' }, [], ['Argo CD Application wiki']],
    ['is under Flux', MARKS.ResourceSet, undefined, [], ['Flux ResourceSet wiki']],
  ])('for a claim that %s', ([, marks, entry, errors, unseen]) => {
    const Application = entry
      ? [object('Application', 'wiki', { status: { resources: [{ ...claim, ...entry }] } })]
      : [];
    const objects = { Application, PersistentVolumeClaim: [object(claim.kind, 'home', {}, marks)] };
    expect(oldStorageInSource({ objects }, [claim])).toMatchObject({
      errors: errors.map((id) => ({ id })),
      unseen,
    });
  });
});
