import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { quantity } from '../../../../src/kube/objects/quantity.ts';
import { SELECTED_NODE } from '../../../../src/kube/objects/volumes.ts';
import { copyResources, parseResources } from '../../../../src/planning/copy-pods/copy-resources.ts';
import { node, object } from '../migrate/world.ts';
import { addClaim, addSet, targeting } from '../world.ts';
import { hostPath, localTo, onHost, planMove } from './world.ts';

const passesOf = ({ steps }) => steps.flatMap(({ pass }) => pass ?? []);
const termsOf = (pod) =>
  pod.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
const nodesOf = (pod) => termsOf(pod)?.map(({ matchFields }) => matchFields[0].values[0]);
const all =
  (...changes) =>
  (world) =>
    changes.forEach((change) => change(world));
const stopped = ({ remove, pod, deployment }) => (remove(pod), (deployment.spec.replicas = 0));
const tiedToNodes = ({ slow }) => (slow.volumeBindingMode = 'WaitForFirstConsumer');
const driverOn =
  (...names) =>
  ({ add }) =>
    add(
      ...names.map((name) =>
        object('CSINode', name, { spec: { drivers: [{ name: 'slow', topologyKeys: [] }] } }),
      ),
    );

describe('a new volume is made', () => {
  test.for([
    ['beside a running pod', tiedToNodes, ['a']],
    ['where the scheduler likes, for a stopped one', all(tiedToNodes, stopped), ['a', 'b']],
    ['near the old volume', all(tiedToNodes, stopped, localTo('b')), ['b']],
    [
      'on the nodeName of a stopped pod',
      all(tiedToNodes, stopped, ({ spec }) => (spec.nodeName = 'b')),
      ['b'],
    ],
    ['off a cordoned node', all(tiedToNodes, ({ nodes }) => (nodes[0].spec.unschedulable = true)), ['b']],
    [
      'off a tainted node',
      all(
        tiedToNodes,
        stopped,
        ({ nodes }) => (nodes[0].spec.taints = [{ key: 'gpu', effect: 'NoSchedule' }]),
      ),
      ['b'],
    ],
    [
      'on a node that has the driver of an in-tree class',
      (world) => {
        world.slow.provisioner = 'kubernetes.io/aws-ebs';
        world.add(object('CSINode', 'b', { spec: { drivers: [{ name: 'ebs.csi.aws.com' }] } }));
      },
      ['b'],
    ],
    ['on a node that has the driver', driverOn('b'), ['b']],
    [
      "within reach of the pod's other volume",
      all(tiedToNodes, stopped, (world) => {
        localTo('b', addClaim(world, 'logs').volume)(world);
        world.spec.volumes.push({ name: 'logs', persistentVolumeClaim: { claimName: 'logs' } });
        Object.assign(world.request, targeting('PersistentVolumeClaim', 'home'));
      }),
      ['b'],
    ],
  ])('%s', ([, change, nodes]) => {
    const plan = planMove(change);
    expect(plan.findings.filter(({ severity }) => severity === 'error')).toEqual([]);
    expect(nodesOf(plan.objects['pod-home-copy-trial'])).toEqual(nodes);
  });

  test('on a node of its own for each stopped replica with anti-affinity', () => {
    const { objects } = planMove(
      all(
        tiedToNodes,
        ({ remove, pod }) => remove(pod),
        (world) => {
          addSet(world, ['data'], 0);
          addClaim(world, 'data-db-1');
          const term = { topologyKey: 'host', labelSelector: { matchLabels: { app: 'db' } } };
          world.set.spec.template.metadata = { labels: { app: 'db' } };
          world.set.spec.template.spec.affinity = {
            podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] },
          };
        },
      ),
      targeting('StatefulSet', 'db'),
    );
    expect([0, 1].map((ordinal) => nodesOf(objects[`pod-data-db-${ordinal}-copy-trial`]))).toEqual([
      ['a'],
      ['b'],
    ]);
  });

  test('by labels alone, if the pod has no node just now', () => {
    const plan = planMove(all(stopped, localTo('a'), ({ spec }) => (spec.nodeSelector = { pool: 'none' })));
    expect(passesOf(plan)).toEqual(['trial', 'final']);
    expect(termsOf(plan.objects['pod-home-copy-trial'])).toEqual(onHost('a').nodeSelectorTerms);
    expect(plan.objects['pod-home-copy-trial'].spec.nodeSelector).toEqual({ pool: 'none' });
  });

  test('on the node that was asked for, by a class that does not wait for a pod', () => {
    const { objects } = planMove(
      all(localTo('a'), ({ add }) => add(node('c'))),
      { node: 'c' },
    );
    const temporary = Object.values(objects).find(({ metadata }) => metadata.name.startsWith('home-new'));
    expect(temporary.metadata.annotations[SELECTED_NODE]).toBe('c');
    expect([nodesOf(objects['pod-home-copy-trial']), nodesOf(objects['pod-home-send-trial'])]).toEqual([
      ['c'],
      ['a'],
    ]);
  });
});

describe('the copy pods', () => {
  const finalOf = (plan) => plan.objects['pod-home-copy-final'].spec;

  test("have the application's placement and secrets, but not its fsGroup", () => {
    const inherited = {
      tolerations: [{ operator: 'Exists' }],
      imagePullSecrets: [{ name: 'pull' }],
      nodeSelector: { host: 'a' },
    };
    const plan = planMove(({ spec }) => Object.assign(spec, inherited, { securityContext: { fsGroup: 7 } }), {
      image: 'mine:1',
    });
    expect(finalOf(plan)).toMatchObject({ ...inherited, containers: [{ image: 'mine:1' }] });
    expect(finalOf(plan).securityContext.fsGroup).toBeUndefined();
    expect(plan.objects['pod-home-copy-first'].metadata.labels['sidecar.istio.io/inject']).toBe('false');
  });

  test('never leave the node whose folder the volume is, and are tied to none otherwise', () => {
    expect(nodesOf(planMove(hostPath).objects['pod-home-copy-final'])).toEqual(['a']);
    expect(nodesOf(planMove().objects['pod-home-copy-final'])).toBeUndefined();
  });

  test('have no first pass with --cold', () => {
    expect([passesOf(planMove()), passesOf(planMove(undefined, { cold: true }))]).toEqual([
      ['trial', 'first', 'final'],
      ['trial', 'final'],
    ]);
  });

  const inNamespace =
    (annotations) =>
    ({ add }) =>
      add(object('Namespace', 'ci', {}, { annotations }));

  test("take the SELinux level of the application's container", () => {
    const plan = planMove(
      ({ pod }) => (pod.spec.containers[0].securityContext = { seLinuxOptions: { level: 's0:c1,c2' } }),
    );
    expect(finalOf(plan).securityContext.seLinuxOptions).toEqual({ level: 's0:c1,c2' });
  });

  test("take the level and the user that OpenShift gives a stopped workload's namespace", () => {
    const annotations = {
      'openshift.io/sa.scc.mcs': 's0:c26,c5',
      'openshift.io/sa.scc.uid-range': '1000660000/10000',
    };
    expect(finalOf(planMove(all(stopped, inNamespace(annotations)), { asOwner: true }))).toMatchObject({
      securityContext: { seLinuxOptions: { level: 's0:c26,c5' }, fsGroup: 1000660000 },
      containers: [{ securityContext: { runAsUser: 1000660000, capabilities: { drop: ['ALL'] } } }],
    });
  });
});

describe('the resources of a copy pod', () => {
  const resourcesUnder = (objects, asked) => copyResources({ objects }, 1, asked && parseResources(asked));

  test('have limits only where a quota demands them, and within its room', () => {
    expect(resourcesUnder({})).toEqual({ requests: { cpu: '100m', memory: '128Mi' } });
    const quota = {
      spec: { hard: { 'limits.memory': '3Gi' } },
      status: { used: { 'limits.memory': '1Gi' } },
    };
    expect(resourcesUnder({ ResourceQuota: [quota] }).limits).toEqual({ memory: '2048Mi' });
  });

  test('are those that were asked for', () => {
    expect(resourcesUnder({}, 'cpu=2, limits.memory=64Mi')).toEqual({
      requests: { cpu: '2', memory: '64Mi' },
      limits: { cpu: '2', memory: '64Mi' },
    });
  });

  test('are valid under any LimitRange', () => {
    const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
    const amounts = fc
      .array(fc.integer({ min: 1, max: 9000 }), { minLength: 3, maxLength: 3 })
      .map((some) => some.toSorted((a, b) => a - b));
    const resource = fc.constantFrom(['cpu', 'm'], ['memory', 'Mi'], ['ephemeral-storage', 'Mi']);
    const fields = fc.subarray(['min', 'default', 'max']);
    fc.assert(
      fc.property(
        resource,
        amounts,
        fields,
        optional(fc.constantFrom(1, 1.5, 4, 100)),
        ([name, unit], sizes, given, ratio) => {
          const range = { type: 'Container', maxLimitRequestRatio: ratio && { [name]: `${ratio}` } };
          for (const field of given)
            range[field] = { [name]: sizes[['min', 'default', 'max'].indexOf(field)] + unit };
          const { requests, limits } = resourcesUnder({ LimitRange: [{ spec: { limits: [range] } }] });
          const [request, limit] = [
            quantity(requests[name]),
            quantity(limits?.[name] ?? range.default?.[name] ?? '1E'),
          ];
          expect(request).toBeGreaterThanOrEqual(quantity(range.min?.[name]));
          expect(request).toBeLessThanOrEqual(limit);
          expect(limit).toBeLessThanOrEqual(quantity(range.max?.[name] ?? '1E'));
          if (ratio) expect(limit / request).toBeLessThanOrEqual(ratio + 1e-9);
        },
      ),
      { seed: 1, numRuns: 500 },
    );
  });
});
