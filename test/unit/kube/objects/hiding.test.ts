import { expect, test } from 'vitest';
import { withoutQuotedValues } from '../../../../src/kube/client/quoted-values.ts';
import { hideValues } from '../../../../src/kube/objects/hiding.ts';
import { hideInRecord } from '../../../../src/workflow/saved-plan/hiding.ts';

const inPod = (spec) => ({ spec: { template: { spec } } });
const inContainer = (container) => inPod({ containers: [container] });
const get = { httpGet: { path: 'PW', host: 'PW', httpHeaders: [{ value: 'PW' }] } };

test.for(
  Object.entries({
    env: inContainer({ env: [{ value: 'PW' }] }),
    'args and command': inContainer({ args: ['PW'], command: ['PW'] }),
    'an init container': inPod({ initContainers: [{ args: ['PW'] }] }),
    'a bare pod': { spec: { containers: [{ args: ['PW'] }] } },
    probes: inContainer({ readinessProbe: get, startupProbe: { exec: { command: ['PW'] } } }),
    hooks: inContainer({ lifecycle: { postStart: get, preStop: { exec: { command: ['PW'] } } } }),
    annotations: { metadata: { annotations: { 'kapp.k14s.io/original': 'PW' } } },
    "a pod's annotations": { spec: { template: { metadata: { annotations: { token: 'PW' } } } } },
    "a template's annotations": {
      spec: { volumeClaimTemplates: [{ metadata: { annotations: { a: 'PW' } } }] },
    },
    'an inline CSI volume': inPod({ volumes: [{ csi: { volumeAttributes: { password: 'PW' } } }] }),
    'other volumes': inPod({
      volumes: [{ flexVolume: { options: { a: 'PW' } } }, { gitRepo: { repository: 'PW' } }],
    }),
    'a volume': { spec: { mountOptions: ['PW'], csi: { volumeAttributes: { a: 'PW' } } } },
    'a Secret or ConfigMap': { data: { name: 'PW' }, stringData: { image: 'PW' }, binaryData: { a: 'PW' } },
    'a field of the future': inContainer({ login: { name: 'PW' } }),
    'a key that every object inherits': inContainer({ constructor: 'PW', toString: { a: 'PW' } }),
    'a value of the wrong type': inContainer({ env: ['PW'], readinessProbe: 'PW' }),
  }),
)('hides %s', ([, object]) => {
  const text = JSON.stringify(object);
  const { shown, hidden } = hideValues(object);
  expect(JSON.stringify(shown)).toBe(text.replaceAll('PW', '(hidden)'));
  expect(hidden).toEqual(text.match(/PW/g));
});

test('shows what an approver needs', () => {
  const object = {
    kind: 'StatefulSet',
    metadata: { name: 'db', labels: { app: 'db' }, annotations: { 'helm.sh/resource-policy': 'keep' } },
    spec: {
      replicas: 0,
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: { storageClassName: 'fast' } }],
      ...inContainer({
        image: 'db:1',
        env: [
          { name: 'A', valueFrom: { secretKeyRef: { name: 'login', key: 'a' } } },
          { name: 'B', value: '' },
        ],
        volumeMounts: [{ name: 'data', mountPath: '/data' }],
        stdin: true,
      }).spec,
    },
  };
  expect(hideValues(object)).toEqual({ shown: object, hidden: [] });
});

test('finds the same values whatever the order of the keys, numbers too', () => {
  expect(hideValues({ data: { b: 1234, a: 'x' } }).hidden).toEqual(['x', '1234']);
});

test.for([
  ['data.app.properties', true],
  ['data.1', true],
  ['metadata.annotations.example.com/token', true],
  ['spec.template.spec.containers.0.args', true],
  ['metadata.annotations.helm.sh/resource-policy', false],
  ['metadata.labels.app.kubernetes.io/name', false],
  ['spec.template.spec.volumes.0.persistentVolumeClaim.claimName', false],
])("a saved plan's edit of %s is hidden: %s", ([field, isHidden]) => {
  const { shown } = hideInRecord({ edits: [{ object: 'x', sets: { [field]: 'value' } }] });
  expect(shown.edits).toEqual([{ object: 'x', sets: { [field]: isHidden ? '(hidden)' : 'value' } }]);
});

const SENT = {
  metadata: { name: 'postgres' },
  ...inContainer({ args: ['--pass=hunter2', 'pw1', 'not'], env: [{ value: 'postgres' }] }),
};

test.for([
  ['Invalid value: "pw1": not so', 'Invalid value: (hidden): not so'],
  ['policy: hunter2 is not allowed', 'policy: (hidden) is not allowed'],
  ['"postgres" is not valid', '"postgres" is not valid'],
  ['Invalid value: {"args":["live"]}: field is immutable', 'Invalid value: (hidden): field is immutable'],
  ['Invalid value: []core.EnvVar{core.EnvVar{Value:"live"}}: no', 'Invalid value: (hidden): no'],
  ['Invalid value: core.Probe{Path:"live"}: no', 'Invalid value: (hidden): no'],
  ['Invalid value: "{\\"args\\":[\\"live\\"]}": cannot decode', 'Invalid value: (hidden): cannot decode'],
  ['Forbidden: pod updates may not\n- Args: {"live"}', 'Forbidden: pod updates may not'],
  ['Invalid value: "-1Gi": must be positive', 'Invalid value: "-1Gi": must be positive'],
])('of the answer %j, the message keeps no password', ([cause, kept]) => {
  const answer = { message: `It is invalid: ${cause}`, details: { causes: [{ message: cause }] } };
  expect(withoutQuotedValues(answer, SENT)).toBe(`It is invalid: ${kept}`);
});
