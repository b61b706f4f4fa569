import { expect, test } from 'vitest';
import { fillManifest, fillText, lookUp, dryRunName } from '../../../src/storage/placeholders.ts';
import { filledIn, fillStep, renameInPlan, renameInStep } from '../../../src/engine/plan/references.ts';
import { mounting, object } from '../commands/migrate/world.ts';
import { planOperation } from '../commands/world.ts';

const NAMES = { 'NEW-VOLUME-1': 'fresh', 'SNAPSHOT-1': 'monday' };

test.each([
  ['NEW-VOLUME-1', 'fresh', 'kubectl-storage-new-volume-1'],
  ['NEW-VOLUME-10', 'NEW-VOLUME-10', 'kubectl-storage-new-volume-10'],
  ['app:SNAPSHOT-1', 'app:SNAPSHOT-1', 'app:SNAPSHOT-1'],
  ['constructor', 'constructor', 'constructor'],
])('%s stands for %s, and for %s in a dry run', (name, filled, trial) => {
  expect([lookUp(NAMES)(name), dryRunName(name)]).toEqual([filled, trial]);
});

test.for([
  ['Keep pv/NEW-VOLUME-1 and volumesnapshot/SNAPSHOT-1.', 'Keep pv/fresh and volumesnapshot/monday.'],
  ['{"name":"SNAPSHOT-1"}', '{"name":"monday"}'],
  ['pv/NEW-VOLUME-10'],
  ['app:SNAPSHOT-1 registry/SNAPSHOT-1 NEW-VOLUME-1'],
])('the text %s', ([text, expected = text]) => {
  expect(fillText(text, NAMES)).toBe(expected);
});

test("a manifest is filled in two fields, and in none of the user's text", () => {
  const marks = { labels: { version: 'SNAPSHOT-1' }, annotations: { note: 'pv/NEW-VOLUME-1' } };
  const container = { image: 'app:SNAPSHOT-1', env: [{ name: 'SNAPSHOT-1', value: 'NEW-VOLUME-1' }] };
  const manifests = (volumeName, snapshot) => [
    object('PersistentVolumeClaim', 'data', { spec: { volumeName } }, marks),
    object('PersistentVolumeClaim', 'unbound', { spec: {} }, marks),
    object('VolumeSnapshot', snapshot, {}, { ...marks, uid: 'one' }),
    object('Pod', 'app', { spec: { ...mounting(), containers: [container] } }, marks),
  ];
  const planned = manifests('NEW-VOLUME-1', 'SNAPSHOT-1');
  expect(planned.map((one) => fillManifest(one, lookUp(NAMES)))).toEqual(manifests('fresh', 'monday'));
  expect(planned).toEqual(manifests('NEW-VOLUME-1', 'SNAPSHOT-1'));
});

test("the values of an edit are the user's text", () => {
  const changes = [
    { path: ['spec'], from: 'NEW-VOLUME-1', to: { kind: 'PersistentVolume', name: 'NEW-VOLUME-1' } },
  ];
  const step = (name) => ({ action: 'edit', object: { kind: 'PersistentVolume', name }, changes });
  expect(fillStep(step('NEW-VOLUME-1'), NAMES)).toEqual(step('fresh'));
});

test('a move is filled in everywhere, but for its image', () => {
  const { objects, ...plan } = planOperation('move', undefined, { image: 'app:SNAPSHOT-1' });
  const text = JSON.stringify(plan);
  expect(JSON.stringify(objects)).toContain('app:SNAPSHOT-1');
  expect(text).toContain('NEW-VOLUME-1');
  expect(filledIn(plan, NAMES)).toEqual(JSON.parse(text.replaceAll('NEW-VOLUME-1', 'fresh')));
  expect(JSON.stringify(plan)).toBe(text);
});

test.for([
  [{ kind: 'PersistentVolumeClaim', namespace: 'ci', name: 'a' }, 'claim'],
  [{ kind: 'PersistentVolume', name: 'a' }, 'volume'],
  [{ kind: 'PersistentVolumeClaim', namespace: 'bank', name: 'a' }, 'a'],
  [{ kind: 'Deployment', namespace: 'ci', name: 'a' }, 'a'],
  [{ kind: 'PersistentVolume', name: 'constructor' }, 'constructor'],
])('after a rename, %j is named %s', ([target, name]) => {
  const step = { action: 'delete', object: target, remark: 'pv/a, pvc/a. Not pvc/a-b.' };
  expect(renameInStep(step, { claims: { a: 'claim' }, volumes: { a: 'volume' } }, 'ci')).toEqual({
    action: 'delete',
    object: { ...target, name },
    remark: 'pv/volume, pvc/claim. Not pvc/a-b.',
  });
});

test('a plan follows its claim and volume in mounts, disks and starts', () => {
  const { mounts, steps } = renameInPlan(planOperation('rename'), {
    claims: { wiki: 'docs' },
    volumes: { disk: 'other' },
  });
  expect(mounts).toMatchObject([
    { before: { claim: 'pvc/home' }, after: { claim: 'pvc/docs', volume: 'pv/other' } },
  ]);
  const { claims, disks } = steps.find(({ action }) => action === 'start');
  expect(claims).toEqual({ docs: 'other' });
  expect(disks).toMatchObject([{ volume: 'other', claims: ['home', 'docs'] }]);
});
