import { describe, expect, test, vi } from 'vitest';
import { putStamp, stampsOn } from '../../../src/storage/stamp.ts';
import { Writer } from '../../../src/engine/writer.ts';
import { Fenced, JournalLock } from '../../../src/engine/journal/lock.ts';
import { refOf } from '../../../src/kube/objects/kinds.ts';
import { RETAIN_CLAIMS } from '../../../src/kube/objects/volumes.ts';
import { Failure, RollbackRequired } from '../../../src/lib/errors.ts';
import { object, planAfter } from '../commands/migrate/world.ts';
import { MemoryApi } from './memory-api.ts';

const OURS = { journal: 'ci/ours.1', id: 'ours', command: 'move', epoch: 1 };

function stamped(target, ...stamps) {
  for (const stamp of stamps) putStamp(target, stamp);
  return target;
}

const web = () => object('Deployment', 'web', { spec: { replicas: 2 } });
const disk = (namespace = 'ci') => object('PersistentVolume', 'disk', { spec: { claimRef: { namespace } } });
const claimIn = (namespace, volumeName = 'disk') =>
  object('PersistentVolumeClaim', 'data', { spec: { volumeName } }, { namespace });
const touch = (draft) => void (draft.spec.touched = true);
const scaleTo = (replicas) => (draft) => void (draft.spec.replicas = replicas);
const statuses = ({ writes }) => writes.map(({ method, status }) => `${method} ${status}`);

/** The target is the first of the objects. */
function writing(objects, { epoch = 1, steps = [], ...progress } = {}) {
  const api = new MemoryApi(objects);
  const protect = vi.fn(async ({ spec }) => void (spec.persistentVolumeClaimRetentionPolicy = RETAIN_CLAIMS));
  const lock = { planned: { namespace: 'ci', steps, undo: [] }, progress };
  const writer = new Writer(api.cluster, lock, { ...OURS, epoch }, protect);
  return { api, writer, protect, target: objects[0] && refOf(objects[0]) };
}

describe('preconditions', () => {
  test('a patch holds the change, the stamp, and the uid and version that were read', async () => {
    const { api, writer, target } = writing([web()]);
    await writer.change(target, scaleTo(0));
    expect(api.writes.map(({ body }) => body)).toEqual([
      {
        spec: { replicas: 0 },
        metadata: { ...stamped({ metadata: {} }, OURS).metadata, uid: 'uid-web', resourceVersion: '1' },
      },
    ]);
  });

  test('after a conflict the edit is made anew, on what is there now', async () => {
    const { api, writer, target } = writing([web()]);
    const known = api.get(target);
    api.edit(target, { spec: { replicas: 5 } });
    await writer.change(target, (draft) => void draft.spec.replicas++, { known });
    expect(statuses(api)).toEqual(['PATCH 409', 'PATCH 200']);
    expect(api.get(target).spec.replicas).toBe(6);
  });

  test.each([
    [409, 101],
    [403, 1],
    [422, 1],
  ])('a patch that always gets %i is given up after %i tries', async (status, tries) => {
    const { api, writer, target } = writing([web()]);
    api.intercept = ({ method }) => (method === 'PATCH' ? status : undefined);
    await expect(writer.change(target, touch)).rejects.toMatchObject({ status });
    expect(api.writes).toHaveLength(tries);
  });

  test('an object that goes meanwhile is reported as absent', async () => {
    const { api, writer, target } = writing([web()]);
    api.beforeNext('PATCH', () => api.remove(target));
    expect(await writer.change(target, touch)).toBeUndefined();
  });

  test('a deletion is confirmed again for an object that has been replaced', async () => {
    const { api, writer, target } = writing([web()]);
    api.beforeNext('DELETE', () => api.edit(target, { metadata: { uid: 'other' } }));
    expect(await writer.remove(target, ({ metadata }) => metadata.uid === 'uid-web')).toBeUndefined();
    expect(statuses(api)).toEqual(['DELETE 409']);
  });
});

describe('stamps', () => {
  test.for([
    ['a workload that is changed', web(), touch, {}, [OURS]],
    ['a workload that is not', web(), () => undefined, {}, []],
    ['a workload that is adopted', web(), () => undefined, { stamp: true }, [OURS]],
    ['a claim at home', claimIn('ci'), touch, { stamp: true }, []],
  ])('%s', async ([, live, edit, options, expected]) => {
    const { api, writer, target } = writing([live]);
    await writer.change(target, edit, options);
    expect(stampsOn(api.get(target))).toEqual(expected);
  });

  test("a later run's first touch defeats a write that the earlier run has in flight", async () => {
    const { api, writer, target } = writing([stamped(web(), OURS)]);
    const later = new Writer(api.cluster, { planned: { namespace: 'ci' } }, { ...OURS, epoch: 2 }, vi.fn());
    api.beforeNext('PATCH', () => later.change(target, () => undefined));
    await expect(writer.change(target, scaleTo(0))).rejects.toThrow(Fenced);
    await expect(writer.remove(target, () => true)).rejects.toThrow(Fenced);
    expect(statuses(api)).toEqual(['PATCH 200', 'PATCH 409']);
    expect(api.get(target).spec.replicas).toBe(2);
  });
});

describe('conflicts', () => {
  const THEIRS = { journal: 'ci/theirs.1', command: 'migrate', epoch: 9 };

  async function contested(state, options, order = (theirs) => [theirs]) {
    const context = writing([web()], options);
    const { api } = context;
    const holder = { token: '', user: 'bob', host: 'laptop', pid: 7, processTable: '' };
    const conflict = await JournalLock.open(api.cluster, 'theirs.1', planAfter(), holder, { runs: [] });
    conflict.progress.state = state;
    await conflict.release();
    api.put(stamped(web(), ...order({ ...THEIRS, id: conflict.progress.id })));
    api.writes = [];
    return context;
  }

  test.for([
    ['a first run that has stopped nothing goes back', { reached: 'prepare' }, RollbackRequired],
    ['one that has got further fails', { reached: 'stop' }, Failure],
    ['a resumed one fails', { reached: 'prepare', epoch: 2 }, Failure],
    ['a later stamp holds against an earlier one', { epoch: 2 }, Failure, (theirs) => [OURS, theirs]],
  ])('against an open operation, %s', async ([, options, type, order]) => {
    const { api, writer, target } = await contested('open', options, order);
    const error = await writer.change(target, touch).catch((thrown) => thrown);
    expect(error.constructor).toBe(type);
    expect(error.message).toContain('deploy/web is held by the migrate of deploy/app');
    expect(api.writes).toEqual([]);
  });

  test.for([
    ['is completed', 'completed'],
    ['is parked', 'parked'],
    ['is abandoned', 'abandoned'],
    ['has left its name to another', 'open', (theirs) => [{ ...theirs, id: 'earlier' }]],
    ['has no journal', 'open', (theirs) => [{ ...theirs, journal: 'ci/gone.1' }]],
    ['stamped it before we did', 'open', (theirs) => [theirs, OURS]],
  ])('an operation that %s is none', async ([, state, order]) => {
    const { writer, target } = await contested(state, { epoch: 2 }, order);
    expect(stampsOn(await writer.change(target, touch)).at(-1)).toEqual({ ...OURS, epoch: 2 });
  });

  test('one whose journal cannot be read counts as open', async () => {
    const { api, writer, target } = await contested('completed');
    api.intercept = ({ kind }) => (kind === 'ConfigMap' ? 403 : undefined);
    await expect(writer.change(target, touch)).rejects.toThrow('whose journal you cannot read');
  });
});

describe('namespace scope', () => {
  const application = (name, rest) =>
    object('Application', name, { spec: {}, ...rest }, { namespace: 'ops' });
  const serving = (namespace) => application('shop', { spec: { destination: { namespace } } });
  const step = (action) => ({ action, object: refOf(serving('ci')) });
  const parent = application('root', { status: { resources: [refOf(serving('ci'))] } });

  test.for([
    ['a volume of our namespace', [disk()]],
    ['a volume that we have stamped', [stamped(disk('bank'), OURS)]],
    ['a claim elsewhere on our volume', [claimIn('bank'), stamped(disk('bank'), OURS)]],
    ['an Application that deploys here', [serving('ci')], [step('pause')]],
    ['the parent of one', [parent, serving('ci')], [step('pause')]],
  ])('a resumed run may change %s', async ([, objects, steps]) => {
    const { writer, target } = writing(objects, { epoch: 2, steps });
    expect((await writer.change(target, touch)).spec.touched).toBe(true);
  });

  test.for([
    ["another namespace's volume", [disk('bank')]],
    ["another namespace's claim", [claimIn('bank'), disk('bank')]],
    ["another namespace's workload", [object('Deployment', 'web', { spec: {} }, { namespace: 'bank' })]],
    ['an Application that deploys elsewhere', [serving('bank')], [step('pause')]],
    ['the parent of one', [parent, serving('bank')], [step('pause')]],
    ['an Application that the plan edits', [serving('ci')], [step('edit')], 'paused but not changed'],
  ])('it may neither change nor delete %s', async ([, objects, steps, message = 'is not touched']) => {
    const { api, writer, target } = writing(objects, { epoch: 2, steps });
    writer.stampsOnFirstTouch = true;
    await expect(writer.change(target, touch)).rejects.toThrow(message);
    await expect(writer.remove(target, () => true)).rejects.toThrow(message);
    expect(api.writes).toEqual([]);
  });

  test('the run that made the plan may claim a volume from elsewhere', async () => {
    const { writer, target } = writing([disk('bank')]);
    await expect(writer.change(target, touch)).rejects.toThrow('is not touched');
    writer.stampsOnFirstTouch = true;
    expect(stampsOn(await writer.change(target, touch))).toEqual([OURS]);
  });

  test('nothing is created elsewhere but a claim for our volume', async () => {
    const { api, writer } = writing([stamped(disk(), OURS)]);
    const pod = object('Pod', 'copy', { spec: { volumeName: 'disk' } }, { namespace: 'bank' });
    for (const manifest of [pod, claimIn('bank', 'other')])
      await expect(writer.create('key', manifest)).rejects.toThrow('would be created in another namespace');
    await writer.create('key', claimIn('bank'));
    expect(statuses(api)).toEqual(['POST 201']);
  });
});

test('what is created has its volume filled in, our stamp, and the labels that it lacks', async () => {
  const { writer } = writing([], { names: { 'NEW-VOLUME-1': 'fresh' }, labels: { team: 'a', app: 'flag' } });
  const manifest = claimIn('ci', 'NEW-VOLUME-1');
  manifest.metadata.labels = { app: 'own' };
  const original = structuredClone(manifest);
  const created = await writer.create('pvc-data', manifest);
  expect(created).toMatchObject({
    spec: { volumeName: 'fresh' },
    metadata: { labels: { team: 'a', app: 'own' } },
  });
  expect(stampsOn(created)).toEqual([{ ...OURS, made: 'pvc-data' }]);
  expect(manifest).toEqual(original);
});

describe('protection', () => {
  const DELETING = { whenScaled: 'Delete', whenDeleted: 'Delete' };
  const db = (replicas, persistentVolumeClaimRetentionPolicy = DELETING, kind = 'StatefulSet') =>
    object(kind, 'db', { spec: { replicas, persistentVolumeClaimRetentionPolicy } });
  const scaleDown = (writer, target) => writer.change(target, scaleTo(0));
  const remove = (writer, target) => writer.remove(target, () => true);

  test.each([
    ['StatefulSet', 3, 0, RETAIN_CLAIMS],
    ['StatefulSet', 3, 2, RETAIN_CLAIMS],
    ['StatefulSet', undefined, 0, RETAIN_CLAIMS],
    ['StatefulSet', 0, 3, undefined],
    ['Deployment', 3, 0, undefined],
  ])('a %s going from %s to %i gets the policy %j in the same patch', async (kind, from, to, policy) => {
    const { api, writer, target } = writing([db(from, DELETING, kind)]);
    await writer.change(target, scaleTo(to));
    expect(api.writes.map(({ body }) => body.spec)).toEqual([
      { replicas: to, persistentVolumeClaimRetentionPolicy: policy },
    ]);
  });

  test('a policy that is put back just before the scale-down is seen', async () => {
    const { api, writer, target } = writing([db(3, RETAIN_CLAIMS)]);
    api.beforeNext('PATCH', () => api.put(db(3)));
    await scaleDown(writer, target);
    expect(api.get(target).spec).toEqual(db(0, RETAIN_CLAIMS).spec);
  });

  test.each([undefined, 'Orphan'])('so is one put back just before a deletion (%s)', async (propagation) => {
    const { api, writer, target, protect } = writing([db(3)]);
    api.beforeNext('DELETE', () => api.put(db(3)));
    await writer.remove(target, () => true, propagation);
    expect(statuses(api)).toEqual(['PATCH 200', 'DELETE 409', 'PATCH 200', 'DELETE 200']);
    expect(api.writes.at(-1).body.propagationPolicy).toBe(propagation ?? 'Background');
    expect(protect).toHaveBeenCalledTimes(2);
  });

  test.each([scaleDown, remove])(
    'nothing is written if protecting fails, whatever the policy (%#)',
    async (act) => {
      const { api, writer, target, protect } = writing([db(3, RETAIN_CLAIMS)]);
      protect.mockRejectedValue(new Failure('denied'));
      await expect(act(writer, target)).rejects.toThrow('denied');
      expect(api.writes).toEqual([]);
    },
  );
});
