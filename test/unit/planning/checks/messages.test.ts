// A message must be true of every state that produces it.
import { expect, test } from 'vitest';
import { restartEffects } from '../../../../src/planning/checks/workload.ts';
import { audit, bound, claim, storageClass, volume, workload } from '../../commands/audit/objects.ts';
import { mounting, planAfter } from '../../commands/migrate/world.ts';
import { hostPath, localTo } from '../../commands/move/world.ts';
import { addSet, planOperation, targeting } from '../../commands/world.ts';

const textOf = ({ findings }, id) => findings.find((finding) => finding.id === id)?.message;
const selecting = (host) => (world) => (world.spec.nodeSelector = { host });
const cordoned = ({ nodes }) => (nodes[0].spec.unschedulable = true);
const notReady = ({ nodes }) => (nodes[0].status.conditions = []);
const sized = (request, storage) => (world) => {
  world.claim.spec.resources.requests.storage = request;
  world.claim.status.capacity = world.volume.spec.capacity = { storage };
};

test.for([
  ['Its node affinity matches no node of the cluster', [localTo('gone')]],
  ["Its pod's node selection matches no node of the cluster", [localTo('a'), selecting('gone')]],
  ['It can be mounted only on node/a, where its pod may not run', [localTo('a'), selecting('b')]],
  ['It is tied to node/a, which is cordoned', [localTo('a'), cordoned]],
  ['It is tied to node/a, which is not Ready', [localTo('a'), notReady]],
  ['Its pod is tied to node/a, which is cordoned', [selecting('a'), cordoned]],
])('node-unavailable: %s', ([why, changes]) => {
  expect(textOf(planAfter(...changes), 'node-unavailable')).toBe(`${why}, so a new pod could not start.`);
});

test('a volume in use that has no attachment is not called "never attached"', () => {
  expect(textOf(planAfter(hostPath), 'never-attached')).toMatch(/^Kubernetes records no attachment for it, /);
});

test('a volume without a class has not lost one', () => {
  const plan = planAfter(
    ({ claim, volume }) => (claim.spec.storageClassName = volume.spec.storageClassName = ''),
  );
  expect(textOf(plan, 'class-gone')).toMatch(/^It has no storage class\. /);
});

test('an emptyDir that a claim template hides drops nothing', () => {
  const withScratch = (world) => {
    addSet(world, ['storage']);
    world.set.spec.template.spec.volumes = ['storage', 'tmp'].map((name) => ({ name, emptyDir: {} }));
  };
  expect(textOf(planOperation('move', withScratch, targeting('StatefulSet', 'db')), 'scratch-volumes')).toBe(
    'The restart drops what is in tmp (emptyDir or ephemeral).',
  );
});

test('only the pod that stops has something to drop', () => {
  const scratch = { ...mounting(), volumes: [{ name: 'data', emptyDir: {} }] };
  expect(restartEffects('deploy/app', scratch, [], mounting())).toEqual([]);
  expect(restartEffects('deploy/app', mounting(), [], scratch)).toMatchObject([{ id: 'scratch-volumes' }]);
});

test.for([
  ['1Gi', 'Grow pvc/home from 1Gi to 2Gi'],
  ['10Ti', 'Grow pvc/home from 1Gi to 2Gi, in place of the 10Ti that it asks for'],
])('a claim of 1Gi that asks for %s', ([request, purpose]) => {
  expect(JSON.stringify(planOperation('resize', sized(request, '1Gi')).steps)).toContain(`"${purpose}"`);
});

test('a claim that cannot shrink is said to have its size, not its request', () => {
  expect(planOperation('resize', sized('10Ti', '5Gi')).findings).toContainEqual(
    expect.objectContaining({ message: 'It has 5Gi, and a claim cannot shrink.' }),
  );
});

const FOR_ONE_POD = { accessModes: ['ReadWriteOncePod'] };
const web = (options) => workload('Deployment', 'web', ['data'], options);
const owners = ['a', 'b'].map((name) => ({ kind: 'ConfigMap', name }));

test.for([
  ['only one pod can mount: the others hang', [web({ replicas: 2 }), bound('data', FOR_ONE_POD)]],
  [
    'the next pod is Pending until the old one has let go',
    [web({ strategy: { type: 'Recreate' } }), bound('data', FOR_ONE_POD)],
  ],
  [
    'Deleting all its owners',
    [bound('data', { metadata: { ownerReferences: owners } }, { policy: 'Delete' })],
  ],
  [
    'the volume that it names, pv/small, has 1Gi',
    [claim('data', { size: '2Gi', volumeName: 'small' }), volume('small')],
  ],
  [
    'has not been given the default one',
    [claim('data', { storageClassName: undefined }), storageClass('fast', { isDefault: true })],
  ],
])('audit says "%s"', ([words, objects]) => {
  expect(audit(objects).findings.map(({ message }) => message)).toContainEqual(
    expect.stringContaining(words),
  );
});
