import { expect, test } from 'vitest';
import { assertOptionsFit } from '../../../../src/commands/migrate/options.ts';
import { object, planAfter } from './world.ts';

/** Turns the healthy Deployment into `sts/app`, whose one replica has the claim `data-app-0`. */
function asStatefulSet(w) {
  const { spec } = w.deployment;
  delete w.spec.volumes;
  const template = { metadata: { name: 'data' }, spec: { ...w.claim.spec, volumeName: undefined } };
  w.set = object('StatefulSet', 'app', {
    spec: { ...spec, serviceName: 'app', volumeClaimTemplates: [template] },
    status: w.deployment.status,
  });
  w.claim.metadata.name =
    w.volume.spec.claimRef.name =
    w.pod.spec.volumes[0].persistentVolumeClaim.claimName =
      'data-app-0';
  Object.assign(w.pod.metadata, {
    name: 'app-0',
    ownerReferences: [{ kind: 'StatefulSet', name: 'app', controller: true }],
  });
  w.remove(w.deployment);
  w.add(w.set);
  w.request = { command: 'migrate', statefulSet: 'app' };
}

const flags = (options) => (w) => Object.assign(w.request, options);
const inSpec = (fields) => (w) => Object.assign(w.set.spec, fields);
const to = (change) => (w) => {
  const manifest = structuredClone({ ...w.set, status: undefined });
  change(manifest.spec, manifest);
  w.inputs.manifests = [manifest];
  w.request.fromManifests = true;
};
const newImage = (spec) => (spec.template.spec.containers[0].image = 'app:2.0.0');
const noTemplate = (spec) => (spec.volumeClaimTemplates = spec.template.spec.containers[0].volumeMounts = []);
const asDeployment = (fields) =>
  to((spec, manifest) => {
    manifest.kind = 'Deployment';
    spec.template.spec.volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'files' } }];
    Object.assign(spec, { volumeClaimTemplates: undefined, ...fields });
  });
const podService = (w) => (w.service.spec.selector = { 'statefulset.kubernetes.io/pod-name': 'app-0' });

const folderOfPod = (w) =>
  Object.assign(w.set.spec.template.spec.containers[0], {
    env: [{ name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
    volumeMounts: [{ name: 'data', mountPath: '/data', subPathExpr: '$(POD)' }],
  });

const SIGNS = { error: '!', warning: '?' };

// prettier-ignore
test.each([
  ['another name', '?hostname', ['pvc/data-db-0'], flags({ name: 'db' })],
  ['another template', '', ['pvc/files-app-0'], flags({ templates: { data: 'files' } })],
  ['another policy', '', 'no restart', flags({ podManagementPolicy: 'Parallel' })],
  ['another Service', '?hostname', 'no restart', flags({ service: 'pods' })],
  ['another image alone', '', 'nothing', to(newImage)],
  ['another image and policy', '', 'rollout', to((spec) => (newImage(spec), (spec.podManagementPolicy = 'Parallel')))],
  ['the same, with a partition', '', 'no restart', inSpec({ updateStrategy: { rollingUpdate: { partition: 1 } } }), to((spec) => (newImage(spec), (spec.podManagementPolicy = 'Parallel')))],
  ['another image and Service', '', ['pvc/data-app-0'], to((spec) => (newImage(spec), (spec.serviceName = 'pods')))],
  ['a Deployment', '?protection-given-up ?hostname', ['pvc/app-data'], flags({ kind: 'deployment' })],
  ['a Deployment on the same claim', '?protection-given-up ?hostname', ['pvc/data-app-0'], flags({ kind: 'deployment', claims: 'keep' })],
  ["a chart's Deployment", '?strategy-differs ?protection-given-up ?hostname', ['pvc/files'], asDeployment()],
  ['a Service for one pod', '?hostname ?service-loses-pod', ['pvc/data-db-0'], flags({ name: 'db' }), podService],
  ['a volume that may be left', '?claim-left-behind', [], to(noTemplate), flags({ leave: ['data'] })],
])('%s: "%s", and ends on %j', (_, findings, result, ...changes) => {
  const plan = planAfter(asStatefulSet, ...changes);
  const stops = plan.steps.some(({ action }) => action === 'stop');
  expect(plan.findings.flatMap(({ severity, id }) => (SIGNS[severity] ? SIGNS[severity] + id : [])).join(' ')).toBe(findings);
  expect(stops ? plan.mounts.map(({ after }) => after.claim) : plan.steps.some(({ action }) => action === 'roll') ? 'rollout' : plan.steps.length > 0 ? 'no restart' : 'nothing').toEqual(result);
});

// prettier-ignore
test.each([
  ['two replicas to a Deployment', 'several-replicas', flags({ kind: 'deployment' }), inSpec({ replicas: 2 })],
  ['a Deployment of two replicas', 'several-replicas', asDeployment({ replicas: 2 })],
  ['a template that it lacks', 'option-unmatched', flags({ templates: { logs: 'files' } })],
  ['an invalid name', 'name-invalid', flags({ name: 'a.b' })],
  ['an invalid template name', 'name-invalid', flags({ templates: { data: 'Files' } })],
  ["another name, with its data in a folder of the pod's name", 'sub-path', flags({ name: 'db' }), folderOfPod],
  ['no place for the data', 'claim-unmatched', to(noTemplate)],
  ['another first ordinal', 'first-ordinal', to((spec, { metadata }) => ((metadata.name = 'db'), (spec.ordinals = { start: 1 })))],
  ['a claim of the new name', 'name-taken', flags({ name: 'db' }), (w) => w.add(object('PersistentVolumeClaim', 'data-db-0', { spec: {} }))],
])('%s is refused with %s', (_, id, ...changes) => {
  const errors = planAfter(asStatefulSet, ...changes).findings.filter(({ severity }) => severity === 'error');
  expect(errors.map((error) => error.id)).toEqual([id]);
});

test.each([
  ['Deployment', { kind: 'deployment' }, 'a bare name means a Deployment'],
  ['Deployment', { replace: true }, '--replace is for a StatefulSet'],
  ['StatefulSet', {}, 'Say what sts/app should become'],
  ['StatefulSet', { name: 'db', claims: 'keep' }, '--claims is for a migration from or to a Deployment'],
  ['StatefulSet', { name: 'db', leave: ['data'] }, '--leave is for a volume'],
  ['StatefulSet', { name: 'db', replace: true, restoreReclaimPolicy: true }, 'leaves every volume Retain'],
  ['StatefulSet', { kind: 'deployment', service: 'pods' }, '--service does not apply'],
])('for a %s, %j is a usage error', (kind, options, words) => {
  expect(() => assertOptionsFit([{ kind, name: 'app', namespace: 'ci' }], options, false)).toThrow(words);
});
