import { expect, test } from 'vitest';
import { willComeBack } from '../../../../src/planning/checks/comeback/index.ts';
import { groupBy } from '../../../../src/lib/lists.ts';
import { mounting, object } from '../../commands/migrate/world.ts';

const [HOST, ZONE] = ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'];
const READY = { conditions: [{ type: 'Ready', status: 'True' }] };
const CRASHING = {
  containerStatuses: [{ name: 'main', state: { waiting: { reason: 'CrashLoopBackOff' } } }],
};
const UNSCHEDULABLE = { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }] };
const MOUNTING = {
  containerStatuses: [{ name: 'main', state: { waiting: { reason: 'ContainerCreating' } } }],
};

const node = (name, zone, spec = {}) =>
  object(
    'Node',
    name,
    { spec, status: { ...READY, allocatable: { cpu: '2' } } },
    { labels: { [HOST]: name, [ZONE]: zone } },
  );
const asking = (cpu) => ({ containers: [{ name: 'main', resources: { requests: { cpu } } }] });
const bystander = (nodeName, spec = {}, metadata = {}) =>
  object(
    'Pod',
    'cache',
    { spec: { containers: [], nodeName, ...spec }, status: READY },
    { labels: { app: 'cache' }, ...metadata },
  );
const required = (app, more = {}) => ({
  requiredDuringSchedulingIgnoredDuringExecution: [
    { topologyKey: HOST, labelSelector: { matchLabels: { app } }, ...more },
  ],
});
const spread = (whenUnsatisfiable) => ({
  topologySpreadConstraints: [
    { topologyKey: ZONE, maxSkew: 1, whenUnsatisfiable, labelSelector: { matchLabels: { app: 'db' } } },
  ],
});

/** `sts/db` has a pod on each node of `on`, and starts again on volumes that are tied to the nodes of `to`. */
function check({
  on,
  to = on,
  pod = {},
  admitted = {},
  set = {},
  statuses = [],
  revisions = [],
  shared,
  others = [],
  otherPods,
  nodes,
  command = 'move',
}) {
  const claimOf = (ordinal) => (shared ? 'home' : `data-db-${ordinal}`);
  const podSpec = { ...(shared ? mounting() : { containers: [{ name: 'main' }] }), ...pod };
  const statefulSet = object('StatefulSet', 'db', {
    spec: {
      replicas: on.length,
      selector: { matchLabels: { app: 'db' } },
      template: { metadata: { labels: { app: 'db' } }, spec: podSpec },
      volumeClaimTemplates: shared ? [] : [{ metadata: { name: 'data' } }],
      ...set,
    },
    status: { updateRevision: 'new' },
  });
  const objects = on.flatMap((nodeName, ordinal) => {
    const labels = { app: 'db', 'controller-revision-hash': revisions[ordinal] ?? 'new' };
    const ownerReferences = [{ kind: 'StatefulSet', name: 'db', controller: true }];
    const matchExpressions = [{ key: HOST, operator: 'In', values: [to[ordinal]].flat() }];
    const nodeAffinity = { required: { nodeSelectorTerms: [{ matchExpressions }] } };
    return [
      object(
        'Pod',
        `db-${ordinal}`,
        { spec: { ...podSpec, ...admitted, nodeName }, status: statuses[ordinal] ?? READY },
        { labels, ownerReferences },
      ),
      object('PersistentVolumeClaim', claimOf(ordinal), {
        spec: { accessModes: [shared ?? 'ReadWriteOnce'], volumeName: 'old' },
        status: { phase: 'Bound' },
      }),
      object('PersistentVolume', `for-${claimOf(ordinal)}`, {
        spec: { nodeAffinity, csi: { driver: 'disk' } },
      }),
    ];
  });
  const all = [
    statefulSet,
    ...objects,
    ...others,
    ...(nodes ?? [node('a', 'x'), node('b', 'x'), node('c', 'y')]),
  ];
  const state = {
    namespace: 'ci',
    objects: Object.fromEntries(groupBy(all, ({ kind }) => [kind])),
    unreadable: [],
    otherPods,
  };
  const workload = { kind: 'StatefulSet', name: 'db', namespace: 'ci' };
  const claims = Object.fromEntries(on.map((_, ordinal) => [claimOf(ordinal), `for-${claimOf(ordinal)}`]));
  const steps = [
    { action: 'stop', workload },
    { action: 'start', workload, replicas: on.length, claims },
  ];
  return willComeBack(state, { plan: { request: { command }, objects: {} }, steps, rollingBack: false });
}

const PARALLEL = { podManagementPolicy: 'Parallel' };
const TAINTED = [node('a', 'x', { taints: [{ key: 'gpu', effect: 'NoSchedule' }] })];
const waitingFor = (name) => [
  {
    ...bystander(undefined, { ...asking('1'), nodeSelector: { [HOST]: name } }, { namespace: 'other' }),
    status: UNSCHEDULABLE,
  },
];
const elsewhere = (spec) => [bystander('b', spec, { namespace: 'other' })];

test.for([
  ['all is well', { on: ['a', 'b'] }],
  [
    'the latest template crashes',
    { on: ['a', 'b'], statuses: [READY, CRASHING], revisions: ['old'] },
    'rollout-stuck',
  ],
  ['the latest template is Ready on one pod', { on: ['a', 'b'], revisions: ['old'] }],
  [
    'the latest pod waits for the volume of an older one',
    { on: ['a', 'a'], statuses: [READY, MOUNTING], revisions: ['old'], shared: 'ReadWriteOnce' },
  ],
  [
    'the latest pod cannot mount a volume that no pod holds',
    { on: ['a', 'a'], statuses: [READY, MOUNTING], revisions: ['old'], shared: 'ReadWriteMany' },
    'rollout-stuck',
  ],
  [
    'no scheduler looks at the latest pod',
    { on: ['a', undefined], to: ['a', 'b'], statuses: [READY, {}], revisions: ['old'] },
    'rollout-stuck',
  ],
  [
    'the latest pod finds no node beside the older ones',
    { on: ['a', undefined], to: ['a', 'b'], statuses: [READY, UNSCHEDULABLE], revisions: ['old'] },
  ],
  [
    'the latest pod has a claim that is not Bound',
    {
      on: ['a', undefined],
      to: ['a', 'b'],
      statuses: [READY, UNSCHEDULABLE],
      revisions: ['old'],
      pod: mounting('typo'),
    },
    'rollout-stuck',
  ],
  [
    'only a canary has the broken template',
    {
      on: ['a', 'b'],
      statuses: [READY, CRASHING],
      revisions: ['old'],
      set: { updateStrategy: { rollingUpdate: { partition: 1 } } },
    },
    'rollout-stuck',
  ],
  ['the first replica is ill', { on: ['a', 'b'], statuses: [CRASHING] }, 'replica-down'],
  ['the last replica is ill', { on: ['a', 'b'], statuses: [READY, CRASHING] }],
  [
    'the first replica is ill, and they start at once',
    { on: ['a', 'b'], statuses: [CRASHING], set: PARALLEL },
  ],
  [
    'the first replica is ill, and gets other data',
    { on: ['a', 'b'], statuses: [CRASHING], command: 'restore' },
  ],
  ['the first replica cannot mount its volume', { on: ['a', 'b'], statuses: [MOUNTING] }, 'replica-down'],
  [
    'the first replica only lacked a node',
    { on: [undefined, 'b'], to: ['a', 'b'], statuses: [UNSCHEDULABLE] },
  ],
  [
    'a Pending pod would take its room',
    { on: ['a'], pod: asking('1500m'), otherPods: waitingFor('a') },
    'node-full',
  ],
  ['a Pending pod waits for something else', { on: ['a'], pod: asking('500m'), otherPods: waitingFor('a') }],
  [
    'a Pending pod would take its room, and it has another node',
    { on: ['a'], to: [['a', 'b']], pod: asking('1500m'), otherPods: waitingFor('a') },
  ],
  ['nothing serves', { on: ['a'], statuses: [CRASHING], nodes: TAINTED }],
  ['its node has been tainted since', { on: ['a'], nodes: TAINTED }, 'cannot-schedule'],
  [
    'admission gives it a toleration',
    { on: ['a'], nodes: TAINTED, admitted: { tolerations: [{ key: 'gpu', operator: 'Exists' }] } },
  ],
  ['it tolerates that taint', { on: ['a'], nodes: TAINTED, pod: { tolerations: [{ operator: 'Exists' }] } }],
  [
    'it stays beside the pod that it needs',
    { on: ['a'], pod: { affinity: { podAffinity: required('cache') } }, others: [bystander('a')] },
  ],
  [
    'it leaves the pod that it needs',
    { on: ['a'], to: ['b'], pod: { affinity: { podAffinity: required('cache') } }, others: [bystander('a')] },
    'cannot-schedule',
  ],
  [
    'the pod that it needs has gone',
    { on: ['a'], pod: { affinity: { podAffinity: required('cache') } } },
    'cannot-schedule',
  ],
  [
    'the pod that it needs may be in a namespace that is unread',
    { on: ['a'], pod: { affinity: { podAffinity: required('cache', { namespaces: ['other'] }) } } },
  ],
  [
    'two replicas that must be apart get one node',
    { on: ['a', 'b'], to: ['a', 'a'], pod: { affinity: { podAntiAffinity: required('db') } } },
    'cannot-schedule',
  ],
  [
    'a pod on its new node will not have it',
    { on: ['a'], to: ['b'], others: [bystander('b', { affinity: { podAntiAffinity: required('db') } })] },
    'cannot-schedule',
  ],
  ['its replicas stay spread', { on: ['a', 'c'], pod: spread('DoNotSchedule') }],
  [
    'its replicas get one zone',
    { on: ['a', 'c'], to: ['a', 'b'], pod: spread('DoNotSchedule') },
    'cannot-schedule',
  ],
  [
    'its replicas get one zone, and spreading is a wish',
    { on: ['a', 'c'], to: ['a', 'b'], pod: spread('ScheduleAnyway') },
  ],
  [
    'in order, the second replica breaks the spread before the third evens it out',
    { on: ['a', 'b', 'c'], pod: spread('DoNotSchedule') },
    'cannot-schedule',
  ],
  ['the same replicas start at once', { on: ['a', 'b', 'c'], pod: spread('DoNotSchedule'), set: PARALLEL }],
  [
    'another namespace fills its new node',
    { on: ['a'], to: ['b'], pod: asking('1'), otherPods: elsewhere(asking('1500m')) },
    'node-full',
  ],
  [
    'another namespace leaves it just enough',
    { on: ['a'], to: ['b'], pod: asking('1'), otherPods: elsewhere(asking('1')) },
  ],
  [
    'it outranks what fills its new node',
    { on: ['a'], to: ['b'], pod: { ...asking('1'), priority: 9 }, otherPods: elsewhere(asking('2')) },
  ],
  [
    'it goes back to a node that is overcommitted',
    { on: ['b'], pod: asking('1'), otherPods: elsewhere(asking('2')) },
  ],
  [
    'replicas share a disk that two nodes reach',
    {
      on: ['a', 'a'],
      to: [
        ['a', 'b'],
        ['a', 'b'],
      ],
      shared: 'ReadWriteOnce',
    },
    'pods-could-scatter',
  ],
  ['replicas share a disk that one node reaches', { on: ['a', 'a'], shared: 'ReadWriteOnce' }],
  [
    'replicas share a disk and want each other',
    {
      on: ['a', 'a'],
      to: [
        ['a', 'b'],
        ['a', 'b'],
      ],
      shared: 'ReadWriteOnce',
      pod: { affinity: { podAffinity: required('db') } },
    },
  ],
  [
    'replicas share a claim that many nodes may mount',
    {
      on: ['a', 'b'],
      to: [
        ['a', 'b'],
        ['a', 'b'],
      ],
      shared: 'ReadWriteMany',
    },
  ],
])('%s', ([, scene, id]) => {
  expect(check(scene).findings.map((finding) => `${finding.severity} ${finding.id}`)).toEqual(
    id ? [`error ${id}`] : [],
  );
});

test.for([
  [false, { on: ['a'], pod: asking('1') }],
  [false, { on: ['a'], to: ['b'] }],
  [true, { on: ['a'], to: ['b'], pod: asking('1') }],
  [true, { on: ['a'], pod: { affinity: { podAffinity: required('cache', { namespaceSelector: {} }) } } }],
])('the pods of other namespaces are needed: %s (%#)', ([isNeeded, scene]) => {
  expect(check(scene).dependsOnOtherNamespaces).toBe(isNeeded);
});
