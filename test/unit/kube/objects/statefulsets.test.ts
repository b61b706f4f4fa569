import { expect, test } from 'vitest';
import { haveSamePods, immutableChanges } from '../../../../src/kube/objects/statefulsets.ts';

function statefulSet(change?) {
  const container = {
    name: 'main',
    image: 'db:1',
    ports: [{ containerPort: 80 }],
    resources: { requests: { cpu: 0.5 } },
  };
  const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  const spec = {
    serviceName: 'db',
    selector: { matchLabels: { app: 'db' } },
    template: { metadata: { labels: { app: 'db' } }, spec: { containers: [container] } },
    volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
  };
  change?.({ spec, container, claim, pod: spec.template.spec, template: spec.volumeClaimTemplates[0] });
  return { kind: 'StatefulSet', metadata: { name: 'db' }, spec };
}

const set = (part, fields) => (parts) => Object.assign(parts[part], fields);

// prettier-ignore
test.each([
  ['defaults of the spec', [], true, set('spec', { podManagementPolicy: 'OrderedReady', revisionHistoryLimit: 10 })],
  ['defaults of a template', [], true, set('template', { kind: 'PersistentVolumeClaim', status: { phase: 'Pending' }, metadata: { name: 'data', creationTimestamp: null } })],
  ['the same size in other units', [], true, set('claim', { volumeMode: 'Filesystem', resources: { requests: { storage: '1024Mi' } } })],
  ['defaults of the pod', [], true, set('pod', { dnsPolicy: 'ClusterFirst', securityContext: {}, terminationGracePeriodSeconds: 30 })],
  ['defaults of a container', [], true, set('container', { imagePullPolicy: 'IfNotPresent', ports: [{ containerPort: 80, protocol: 'TCP' }], resources: { requests: { cpu: '500m' } } })],
  ['a rollout restart', [], true, ({ spec }) => (spec.template.metadata.annotations = { 'kubectl.kubernetes.io/restartedAt': 'now' })],
  ['another pull policy', [], false, set('container', { imagePullPolicy: 'Always' })],
  ['another image', [], false, set('container', { image: 'db:2' })],
  ['another size', ['volumeClaimTemplates'], true, set('claim', { resources: { requests: { storage: '2Gi' } } })],
  ['no class, not the default one', ['volumeClaimTemplates'], true, set('claim', { storageClassName: '' })],
  ['another template name', ['volumeClaimTemplates'], false, set('template', { metadata: { name: 'files' } })],
  ['another policy and Service', ['podManagementPolicy', 'serviceName'], true, set('spec', { podManagementPolicy: 'Parallel', serviceName: 'pods' })],
])('%s: immutable changes %j, same pods %s', (_, fields, same, change) => {
  const pair = [statefulSet(), statefulSet(change)];
  expect([immutableChanges(...pair), haveSamePods(...pair)]).toEqual([fields, same]);
});
