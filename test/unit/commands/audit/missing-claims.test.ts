import { expect, test } from 'vitest';
import { PARKING_GATE } from '../../../../src/kube/objects/pods.ts';
import { audit, bound, minutesAgo, pod, statefulSet, volume, workload } from './objects.ts';

const web = (options?) => workload('Deployment', 'web', ['data'], options);
const released = (name, age, more?) =>
  volume(name, {
    phase: 'Released',
    holder: 'data',
    metadata: { creationTimestamp: minutesAgo(age) },
    ...more,
  });
const missing = (objects, options?) =>
  audit(objects, options).findings.filter(({ id }) => id === 'claim-missing');
const LOOK = 'kubectl get pvc -n shop';
const rebind = (name) => `kubectl storage rebind pv/${name} data -n shop`;

test.for([
  ['a Deployment', [web()], 'deploy/web', LOOK],
  [
    'a Deployment and its pod',
    [web(), pod('web-1', ['data'], { owner: { kind: 'Deployment', name: 'web' } })],
    'deploy/web',
    LOOK,
  ],
  ['two users', [workload('StatefulSet', 'db', ['data']), pod('a', ['data'])], 'sts/db, pod/a', LOOK],
  ['its volume is Released', [web(), released('old', 1)], 'deploy/web', rebind('old')],
  ['it has had two volumes', [web(), released('old', 9), released('new', 1)], 'deploy/web', rebind('new')],
  [
    "another namespace's volume",
    [web(), released('old', 1, { claimRef: { namespace: 'bank', name: 'data' } })],
    'deploy/web',
    LOOK,
  ],
])('one error for %s', ([, objects, users, command]) => {
  const findings = missing(objects);
  expect(findings).toMatchObject([
    {
      severity: 'error',
      namespace: 'shop',
      object: 'pvc/data',
      message: `It does not exist, so ${users} cannot start.`,
    },
  ]);
  expect(findings[0].fix.split('\n').at(-1)).toBe(command);
});

const ephemeral = { volumes: [{ name: 'tmp', persistentVolumeClaim: { claimName: 'a-tmp' } }] };

test.for([
  ['a claim that exists', [web(), bound('data')]],
  ['no replicas', [web({ replicas: 0 })]],
  ['a parked Deployment', [web({ pod: { schedulingGates: [{ name: PARKING_GATE }] } })]],
  ['a finished pod', [pod('a', ['data'], { phase: 'Succeeded' })]],
  ['an ephemeral volume', [pod('a', [], ephemeral)]],
  ["a template's claim that is yet to be made", [statefulSet('db')]],
  ['claims that cannot be read', [web()], { unreadable: ['PersistentVolumeClaim'] }],
])('none for %s', ([, objects, options]) => {
  expect(missing(objects, options)).toEqual([]);
});
