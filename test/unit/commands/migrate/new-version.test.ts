import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { unfilledVariables } from '../../../../src/commands/migrate/variables.ts';
import { mounting, object, planAfter } from './world.ts';

const ALWAYS = ['not-a-backup', 'no-failover'];

/** Migrates to a StatefulSet that is the Deployment's equal, until `change` alters it, its manifests or the cluster. */
function planTo(change) {
  const plan = planAfter((world) => {
    const template = structuredClone(world.deployment.spec.template);
    delete template.spec.volumes;
    const storage = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1024Mi' } } };
    const spec = {
      selector: world.deployment.spec.selector,
      template,
      volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: storage }],
    };
    const manifests = [object('StatefulSet', 'app', { spec })];
    world.inputs.manifests = manifests;
    const [container] = template.spec.containers;
    const reads = (kind, wanted, live) => {
      const field = kind === 'Secret' ? 'secretRef' : 'configMapRef';
      for (const one of [container, world.container]) one.envFrom = [{ [field]: { name: 'x' } }];
      manifests.push(object(kind, 'x', wanted));
      if (live) world.add(object(kind, 'x', { data: live.data }, live.metadata));
    };
    change({ world, template, container, storage, manifests, reads });
  });
  const findings = plan.findings.filter(({ id }) => !ALWAYS.includes(id));
  return { ...plan, findings, said: findings.map(({ id, message }) => `${id}: ${message}`).join('\n') };
}

test('an equal StatefulSet changes nothing, whatever the API server filled in', () => {
  const { said } = planTo(({ world, container }) => {
    const variable = (fieldRef) => ({ name: 'POD', valueFrom: { fieldRef } });
    world.container.env = [variable({ apiVersion: 'v1', fieldPath: 'status.podIP' }), { name: 'EMPTY' }];
    container.env = [{ name: 'EMPTY', value: '' }, variable({ fieldPath: 'status.podIP' })];
    world.container.resources = { limits: { cpu: '500m' } };
    container.resources = { limits: { cpu: 0.5 } };
    container.volumeMounts[0].readOnly = false;
  });
  expect(said).toBe('');
});

describe('what the plan says', () => {
  const env = (values) => Object.entries(values).map(([name, value]) => ({ name, value }));
  const applied = (keys) => ({
    managedFields: [
      { manager: 'helm', fieldsV1: { 'f:data': Object.fromEntries(keys.map((key) => [`f:${key}`, {}])) } },
    ],
  });
  test.for([
    ['an image', ({ container }) => (container.image = 'app:2.0.0'), /image: app:1.2.3 becomes app:2.0.0/],
    [
      'the image of a renamed container',
      ({ container }) => Object.assign(container, { name: 'other', image: 'app:2.0.0' }),
      /adds other; drops main[^]*Container other, image: app:1.2.3/,
    ],
    [
      'variables, by name alone',
      ({ world, container }) => {
        world.container.env = env({ A: 'hunter1', B: 'hunter2' });
        container.env = env({ B: 'hunter3', C: 'hunter4' });
      },
      /env: adds C; drops A; changes B\.$/,
    ],
    ['arguments, without them', ({ container }) => (container.args = ['hunter1']), /command or args/],
    [
      'a limit',
      ({ container }) => (container.resources = { limits: { memory: '1Gi' } }),
      /limits.memory: not set becomes 1Gi/,
    ],
    [
      'a mount',
      ({ container }) => container.volumeMounts.push({ name: 'data', mountPath: '/b' }),
      /mounts: adds \/b/,
    ],
    ['a label', ({ template }) => (template.metadata.labels.tier = 'web'), /labels: adds tier/],
    [
      'a size',
      ({ storage }) => (storage.resources.requests.storage = '5Gi'),
      /claim-differs: Template data asks for 5Gi, and the claim has 1Gi/,
    ],
    [
      'a class',
      ({ storage }) => (storage.storageClassName = 'slow'),
      /claim-differs: .* class slow, and the claim has class fast/,
    ],
    [
      'a Service that is left behind',
      ({ template }) => (template.metadata.labels = { app: 'b' }),
      /service-loses-pod/,
    ],
    [
      'another port',
      ({ world, manifests }) => {
        world.service.spec.ports = [{ port: 80, targetPort: 8080 }];
        manifests.push(
          object('Service', 'app', {
            spec: { ...world.service.spec, ports: [{ port: 80, targetPort: 3000 }] },
          }),
        );
      },
      /service-ports: .* port 3000/,
    ],
    [
      'a Service that becomes headless',
      ({ world, manifests }) => {
        world.service.spec.clusterIP = '10.0.0.1';
        manifests.push(object('Service', 'app', { spec: { ...world.service.spec, clusterIP: 'None' } }));
      },
      /service-immutable: /,
    ],
    [
      "the release's changed ConfigMaps that no pod names",
      ({ world, manifests }) => {
        const labels = (manifests[0].metadata.labels = { 'app.kubernetes.io/instance': 'app' });
        for (const name of ['same', 'changed']) world.add(object('ConfigMap', name, { data: { a: 'same' } }));
        for (const name of ['same', 'changed', 'new'])
          manifests.push(object('ConfigMap', name, { data: { a: name } }, { labels }));
        manifests.push(object('ConfigMap', 'foreign', { data: {} }));
      },
      /config-unnamed: .* change configmap\/changed, configmap\/new, which/,
    ],
    [
      'keys of a ConfigMap, but not one that no manifest had',
      ({ reads }) =>
        reads(
          'ConfigMap',
          { data: { a: '2', b: '1' } },
          { data: { a: '1', b: '1', c: '1', d: '1' }, metadata: applied(['a', 'b', 'c']) },
        ),
      /change during the downtime: a, c\.$/,
    ],
    [
      'a Secret that differs',
      ({ reads }) =>
        reads(
          'Secret',
          { stringData: { a: 'hunter1', b: 'same' } },
          { data: { a: btoa('hunter2'), b: btoa('same') } },
        ),
      /^secret-differs: .* for a\. /,
    ],
    [
      'a key that the live Secret lacks',
      ({ reads, container }) => {
        reads('Secret', { stringData: { a: 'hunter1' } }, { data: {} });
        container.env = [{ name: 'A', valueFrom: { secretKeyRef: { name: 'x', key: 'a' } } }];
      },
      /^reference-missing: It lacks a,/,
    ],
    [
      'a Secret that may not be read',
      ({ reads, world }) => (reads('Secret', {}), world.unreadable.push('Secret')),
      /^not-compared/,
    ],
    [
      'a hook, which is not created',
      ({ reads, manifests }) => (
        reads('Secret', {}),
        (manifests[1].metadata.annotations = { 'helm.sh/hook': 'pre-upgrade' })
      ),
      /^reference-missing/,
    ],
    [
      'a ServiceAccount without its rights',
      ({ template, manifests }) => {
        template.spec.serviceAccountName = 'robot';
        const subjects = [{ kind: 'ServiceAccount', name: 'robot' }];
        manifests.push(object('ServiceAccount', 'robot'), object('RoleBinding', 'reader', { subjects }));
      },
      /^roles-missing: .* rolebinding\/reader/,
    ],
    [
      'a variable in the image',
      ({ container }) => (container.image = 'app:${TAG}'),
      /^variable-unfilled: .* \$\{TAG\} /,
    ],
    [
      'a variable in the class',
      ({ storage }) => (storage.storageClassName = '${CLASS:=slow}'),
      /^variable-unfilled/,
    ],
    [
      'a variable in a ConfigMap',
      ({ reads }) =>
        reads('ConfigMap', { data: { url: 'https://${HOST}/' } }, { data: { url: 'https://wiki/' } }),
      /^variable-unfilled/,
    ],
  ])('%s', ([, change, expected]) => {
    const plan = planTo(change);
    expect(plan.said).toMatch(expected);
    expect(JSON.stringify({ ...plan, objects: undefined })).not.toContain('hunter');
  });
});

test.for([
  ['Secret', () => undefined, 'secret-differs'],
  [
    'ConfigMap',
    (world) => {
      const spec = { ...mounting('other'), volumes: [{ name: 'data', configMap: { name: 'x' } }] };
      world.add(object('CronJob', 'report', { spec: { jobTemplate: { spec: { template: { spec } } } } }));
    },
    'config-shared',
  ],
])('a live %s that is not ours alone to change is left as it is', ([kind, more, id]) => {
  const { findings, steps } = planTo(({ reads, world }) => {
    reads(kind, { data: { a: btoa('new') } }, { data: { a: btoa('old') } });
    more(world);
  });
  expect(findings).toMatchObject([{ id, severity: 'warning' }]);
  expect(steps.filter((step) => step.object?.kind === kind)).toEqual([]);
});

test("a Helm release's name leads to its Deployment", () => {
  const { findings } = planAfter((world) => {
    world.deployment.metadata.annotations = { 'meta.helm.sh/release-name': 'prod' };
    world.request.deployment = 'prod';
  });
  expect(findings).toMatchObject([{ id: 'not-found', fix: 'Name its Deployment: app.' }]);
});

describe('variables that were filled in on the way to the cluster', () => {
  test.for([
    ['${A}', 'x', ['A']],
    ['${A}', 80, ['A']],
    ['a-${A}-${B:-2}', 'a-1-2', ['A', 'B']],
    ['echo ${HOME} ${A}', 'echo ${HOME} 1', ['A']],
    ['echo ${HOME}', 'echo ${HOME}', []],
    ['cd ${HOME} && run', 'run', []],
    ['ab${A}bc', 'abc', []],
    ['$(A)', 'x', []],
    ['${A}', undefined, []],
    [[{ name: 'b', value: '${B}' }], [{ name: 'a' }, { name: 'b', value: '1' }], ['B']],
    [[{ name: 'new', value: '${B}' }], [{ name: 'old', value: '1' }], []],
  ])('%j against %j', ([wanted, live, names]) => {
    expect(unfilledVariables(wanted, live)).toEqual(names);
  });

  test('are found wherever they stand', () => {
    const text = fc.string({ unit: fc.constantFrom('a', 'b', '/', '\n', '.', '*') });
    const property = fc.property(fc.array(fc.tuple(text, text), { minLength: 1 }), text, (parts, end) => {
      const wanted = parts.map(([before], index) => `${before}\${V${index}}`).join('') + end;
      const live = parts.flat().join('') + end;
      expect(unfilledVariables(wanted, live)).toEqual(parts.map((_, index) => `V${index}`));
    });
    fc.assert(property, { seed: 1 });
  });
});
