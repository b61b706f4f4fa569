import { expect, test } from 'vitest';
import { intentOf } from '../../../src/engine/plan/intent.ts';
import { mayHaveServed } from '../../../src/recovery/newer-writes.ts';
import { groupBy } from '../../../src/lib/lists.ts';
import { bound, minutesAgo, pod, workload } from '../commands/audit/objects.ts';

const WATCHED_UNTIL = Date.parse(minutesAgo(30));
const mount = (volume) => ({ claim: 'pvc/data', volume: `pv/${volume}`, workload: 'deploy/app' });
const plan = {
  namespace: 'shop',
  request: { command: 'move' },
  locks: [{ kind: 'Deployment', name: 'app', namespace: 'shop' }],
  mounts: [{ before: mount('old'), after: mount('pv-data') }],
  steps: [{ action: 'await-release', stage: 'stop', disks: [] }],
  undo: [],
};

/** A pod that began `age` minutes ago, and whose Ready condition last changed `changed` minutes ago. */
function appPod({ age = 31, changed = age, ready = false } = {}) {
  const one = pod('app-5d-x', ['data'], { ready, owner: { kind: 'ReplicaSet', name: 'app-5d' } });
  Object.assign(one.metadata, { creationTimestamp: minutesAgo(age), labels: { 'pod-template-hash': '5d' } });
  one.status.startTime = minutesAgo(age);
  one.status.conditions[0].lastTransitionTime = minutesAgo(changed);
  return one;
}

function app(replicas, manager = 'storage-plugin') {
  const managedFields = [{ manager, time: minutesAgo(10), fieldsV1: { 'f:spec': { 'f:replicas': {} } } }];
  return workload('Deployment', 'app', ['data'], { replicas, metadata: { generation: 3, managedFields } });
}

test.for([
  ['the run died before the swap', false, [app(1), appPod({ ready: true })], 'stop'],
  ['it has stayed at 0 replicas', false, [app(0)]],
  ['it has stayed at 0 replicas since the operation finished', true, [app(0)], 'cleanup'],
  ['its first pod has never been Ready', false, [app(1), appPod()]],
  ['its pod is Ready', true, [app(1), appPod({ ready: true })]],
  ['its pod has been Ready', true, [app(1), appPod({ changed: 5 })]],
  ['its pod may have replaced one that served', true, [app(1), appPod({ age: 5 })]],
  ['it has been started, and has no pod', true, [app(1)]],
  ['someone else has scaled it to 0 since', true, [app(0, 'kubectl')]],
  ['it has been deleted', true, []],
])('if %s, the application may have served: %s', ([, expected, objects, reached = 'start']) => {
  const all = Object.fromEntries(groupBy([...bound('data'), ...objects], ({ kind }) => [kind]));
  const state = { namespace: 'shop', objects: all, unreadable: [] };
  expect(
    mayHaveServed({ intent: intentOf(plan), plan, state, reached, rollingBack: true }, WATCHED_UNTIL),
  ).toBe(expected);
});
