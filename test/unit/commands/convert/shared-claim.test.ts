import { expect, test } from 'vitest';
import { claim, convert, deployment, object, pod, stream } from './samples.ts';

const HOSTNAME = 'kubernetes.io/hostname';
const REQUIRED = 'requiredDuringSchedulingIgnoredDuringExecution';
const among = (...values) => ({
  nodeSelectorTerms: [{ matchExpressions: [{ key: HOSTNAME, operator: 'In', values }] }],
});
const pinned = (node) => ({ nodeSelector: { [HOSTNAME]: node } });
const affine = (...nodes) => ({ affinity: { nodeAffinity: { [REQUIRED]: among(...nodes) } } });
const following = (app, topologyKey = HOSTNAME) => ({
  affinity: { podAffinity: { [REQUIRED]: [{ topologyKey, labelSelector: { matchLabels: { app } } }] } },
});
const pair = (web = {}, worker = {}) => [
  deployment('web', { ...pod(), ...web }),
  deployment('worker', { ...pod(), ...worker }),
];
const local = object('v1', 'PersistentVolume', 'local', {
  claimRef: { name: 'disk' },
  persistentVolumeReclaimPolicy: 'Retain',
  nodeAffinity: { required: among('a') },
});
const template = { spec: pod() };

// prettier-ignore
test.each([
  ['pinned to one node', [], [claim(), ...pair(pinned('a'), { nodeName: 'a' })]],
  ['with a node affinity for one node', [], [claim(), ...pair(affine('a'), pinned('a'))]],
  ['with a volume on one node', [], [claim(), local, ...pair()]],
  ['of which one follows the other', [], [claim(), ...pair(pinned('a'), following('web'))]],
  ['that follow each other', [], [claim(), ...pair(following('worker'), following('web'))]],
  ['on a ReadWriteMany claim', [], [claim('disk', { accessModes: ['ReadWriteMany'] }), ...pair()]],
  ['that may start anywhere', ['error', 'error'], [claim(), ...pair()]],
  ['pinned to two nodes', ['error', 'error'], [claim(), ...pair(pinned('a'), pinned('b'))]],
  ['with a node affinity for two nodes', ['error', 'error'], [claim(), ...pair(affine('a', 'b'), pinned('a'))]],
  ['that meet only in a zone', ['error', 'error'], [claim(), ...pair(pinned('a'), following('web', 'zone'))]],
  ['with a malformed affinity', ['error', 'error'], [claim(), ...pair({ affinity: { podAffinity: { [REQUIRED]: [null, 1] } } }, { affinity: 'a' })]],
  ['on a claim for one pod', ['error', 'error'], [claim('disk', { accessModes: ['ReadWriteOncePod'] }), ...pair(pinned('a'), pinned('a'))]],
  ['of which one is a DaemonSet', ['error'], [claim(), deployment(), object('apps/v1', 'DaemonSet', 'logs', { template })]],
  ['of which one is a Job', ['warning'], [claim(), deployment(), object('batch/v1', 'Job', 'seed', { template })]],
])('users of a kept claim %s: %j', (_, severities, objects) => {
  const { findings } = convert(stream(...objects), { claims: 'keep' });
  expect(findings.map(({ id, severity }) => [id, severity])).toEqual(severities.map((one) => ['claim-shared-in-files', one]));
});
