import { describe, expect, sample, test } from '../harness/index.ts';
import { makeUnready, claim, inPhase, pod } from '../support/by-hand.ts';
import { expectExit, PVC } from '../support/expectations.ts';
import { CANNOT_COPY, expectCopies } from '../support/moving.ts';
import { entering, runUntil } from '../support/pausing.ts';
import { deployStatefulSet, expectRefusal, idleData } from '../support/scenes.ts';

const untilServing = (lab, kind, count) =>
  lab.api.until(kind, 'app', ({ status }) => (status.readyReplicas ?? 0) === count);

async function breakRollout(lab) {
  const template = { metadata: { annotations: { 'lab.test/crash-loops': 'true' } } };
  await lab.api.patch('Deployment', 'app', { spec: { template } });
  await lab.api.untilAll('Pod', (pods) =>
    pods.some(({ status }) => status.containerStatuses?.[0]?.restartCount > 0),
  );
}

function appThatRolls(lab) {
  const edit = ({ deployment }) => (deployment.spec.strategy = { type: 'RollingUpdate' });
  return lab.deployApp({ class: 'files', accessModes: ['ReadWriteMany'], edit });
}

describe.concurrent.skipIf(CANNOT_COPY)('nothing is stopped that would not come back', () => {
  test.for(sample(['move pvc/app-data --size 2Gi', 'rename pvc/app-data wiki', 'migrate app']))(
    '%s refuses a rollout that is stuck',
    async (command, { lab }) => {
      const app = await appThatRolls(lab);
      lab.expectSharedWriters(app.volume);
      await breakRollout(lab);
      await expectRefusal(lab, command, 'rollout-stuck');
    },
  );

  test.for(sample([true]))('a rollback refuses it too', async (_, { lab }) => {
    const app = await appThatRolls(lab);
    lab.expectSharedWriters(app.volume);
    expectExit(await lab.storage('rename pvc/app-data wiki --yes'));
    await breakRollout(lab);
    const { json } = expectExit(await lab.storage('rollback app-data --yes -o json'), 3);
    expect(json.findings.map(({ id }) => id)).toContain('rollout-stuck');
  });

  test.for(sample([true]))('a rollback stops no replica while another is down', async (_, { lab }) => {
    await deployStatefulSet(lab, { replicas: 2 });
    expectExit(await lab.storage('move pvc/data-app-0 --class fixed --yes'));
    lab.expectCopy((await lab.api.get(PVC, 'data-app-0')).spec.volumeName);
    await makeUnready(lab, 'app-1');
    await untilServing(lab, 'StatefulSet', 1);
    const { json } = expectExit(await lab.storage('rollback data-app-0 --discard-writes --yes -o json'), 3);
    expect(json.findings.map(({ id }) => id)).toContain('replica-down');
  });

  test('a replica that falls ill after the plan is made stops the run before the outage', async ({ lab }) => {
    await deployStatefulSet(lab, { replicas: 2 });
    const claims = await lab.api.list(PVC);
    const run = await runUntil(
      lab,
      'move sts/app --class fixed --yes',
      (request) => request.isWrite && request.resource === 'persistentvolumes',
    );
    await makeUnready(lab, 'app-0');
    await untilServing(lab, 'StatefulSet', 1);
    const before = await lab.api.get('Pod', 'app-1');
    expect(expectExit(await run.proceed(), 1).stderr).toContain('would wait for it, and not start app-1');
    expect((await lab.api.get('Pod', 'app-1')).metadata.uid).toBe(before.metadata.uid);
    expectExit(await lab.storage('rollback app --yes'));
    expectCopies(
      lab,
      claims.map(({ spec }) => spec.volumeName),
    );
  });

  test.for(sample([true]))('a pod is not moved away from the pod that it needs', async (_, { lab }) => {
    const cache = pod(
      'cache',
      '',
      { nodeName: 'node-1', volumes: [{ name: 'data', emptyDir: {} }] },
      { labels: { app: 'cache' } },
    );
    await lab.api.create(cache);
    const term = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels: { app: 'cache' } } };
    const affinity = { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [term] } };
    await lab.deployApp({
      class: 'late',
      edit: ({ deployment }) => (deployment.spec.template.spec.affinity = affinity),
    });
    await expectRefusal(lab, 'move pvc/app-data --node node-2', 'cannot-schedule');
  });

  test.for(sample([true]))('the room on a node is counted over all namespaces', async (_, { lab }) => {
    const [{ name }, other] = await Promise.all([lab.privateNode(), lab.anotherNamespace()]);
    const { cpu } = (await lab.api.get('Node', name)).status.allocatable;
    const asking = (amount) => ({ requests: { cpu: amount } });
    const hog = pod('hog', '', { nodeName: name, volumes: [{ name: 'data', emptyDir: {} }] });
    hog.spec.containers[0].resources = asking(cpu);
    await lab.api.in(other).create(hog);
    await lab.deployApp({
      edit({ deployment: { spec } }) {
        spec.template.spec.containers[0].resources = asking('10m');
        spec.template.spec.tolerations = [{ operator: 'Exists' }];
        const preference = {
          matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'In', values: ['node-2', name] }],
        };
        spec.template.spec.affinity = {
          nodeAffinity: {
            requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [preference] },
          },
        };
      },
    });
    await expectRefusal(lab, `move pvc/app-data --class late --node ${name}`, 'node-full');
  });

  test("a claim with another controller's finalizer is not deleted in the downtime", async ({ lab }) => {
    await lab.deployApp();
    const finalizers = (more) => ({ metadata: { finalizers: ['kubernetes.io/pvc-protection', ...more] } });
    await lab.api.patch(PVC, 'app-data', finalizers(['example.test/in-use']));
    await expectRefusal(lab, 'move pvc/app-data --class fixed', 'foreign-finalizer');
    await lab.api.patch(PVC, 'app-data', finalizers([]));
  });
});

describe.concurrent.skipIf(CANNOT_COPY)('exit 0 needs no fewer replicas serving', () => {
  test.for(sample([true, false]))('the one of two that served comes back: %s', async (comesBack, { lab }) => {
    await deployStatefulSet(lab, {
      replicas: 2,
      podManagementPolicy: 'Parallel',
      updateStrategy: { type: 'OnDelete' },
    });
    await makeUnready(lab, 'app-0');
    await untilServing(lab, 'StatefulSet', 1);
    const run = await runUntil(
      lab,
      `snapshot sts/app --stop --yes -o json --timeout ${comesBack ? '2m' : '15s'}`,
      entering('start'),
    );
    const template = { metadata: { annotations: { 'lab.test/never-ready': 'true' } } };
    if (!comesBack) await lab.api.patch('StatefulSet', 'app', { spec: { template } });
    const { json } = expectExit(await run.proceed(), comesBack ? 0 : 1);
    if (comesBack) expect(json.operations[0].outcome.workloads).toMatchObject([{ replicas: 2, serving: 1 }]);
    else expect(json.error.message).toContain('is not Ready');
  });

  test.for(sample([true]))('a --replace fails if the application stays down', async (_, { lab }) => {
    const { volume } = await idleData(lab, { released: true });
    await lab.deployApp({ name: 'web', annotations: { 'lab.test/never-ready': 'true' }, ready: false });
    const { stderr } = expectExit(
      await lab.storage(`rebind pv/${volume} web-data --replace --yes --timeout 15s`),
      1,
    );
    expect(stderr).toContain('is not Ready');
  });
});

describe.concurrent.skipIf(CANNOT_COPY)('what is harmless is not refused', () => {
  test.for(sample([true]))(
    'but a Pending claim whose data is on a Released volume is',
    async (_, { lab }) => {
      const { volume } = await idleData(lab, { released: true });
      await lab.api.create(claim('app-data', { storageClassName: 'late' }));
      const { json } = expectExit(await lab.storage('move pvc/app-data --class fixed --yes -o json'), 3);
      expect(json.findings[0].fix).toContain(`kubectl storage rebind pv/${volume} app-data`);
    },
  );

  test.for(sample([true]))(
    'a first replica that waits for its claim does not hold up the others',
    async (_, { lab }) => {
      await deployStatefulSet(lab, { replicas: 2, ordinals: { start: 1 } });
      await lab.api.create(claim('data-app-0', { storageClassName: 'no-such-class' }));
      await lab.api.patch('StatefulSet', 'app', { spec: { replicas: 3, ordinals: { start: 0 } } });
      await lab.api.until('Pod', 'app-0', ({ status }) => status.conditions?.[0].reason === 'Unschedulable');
      const volumes = (await lab.api.list(PVC)).flatMap(({ spec }) => spec.volumeName ?? []);
      expectExit(await lab.storage('move sts/app --class fixed --yes'));
      expectCopies(lab, volumes);
      await untilServing(lab, 'StatefulSet', 3);
    },
  );

  test.for(sample([true]))('a Pending claim gets the new class', async (_, { lab }) => {
    await lab.api.create(claim('spare', { storageClassName: 'late' }, { labels: { team: 'a' } }));
    expectExit(await lab.storage('move pvc/spare --class fixed --yes'));
    expect(await lab.api.until(PVC, 'spare', inPhase('Bound'))).toMatchObject({
      metadata: { labels: { team: 'a' } },
      spec: { storageClassName: 'fixed' },
    });
  });

  test.for(sample([true]))('a Pending claim that gets a volume meanwhile is kept', async (_, { lab }) => {
    await lab.api.create(claim('spare', { storageClassName: 'late' }));
    const run = await runUntil(lab, 'move pvc/spare --class fixed --yes', entering('cleanup'));
    await lab.api.create(pod('user', 'spare'));
    await lab.untilReady('user');
    const text = await lab.data.seed('spare');
    expect(expectExit(await run.proceed(), 1).stderr).toContain('has got a volume since');
    expect(expectExit(await lab.storage('resume spare --yes')).stderr).toContain('is left as it is');
    await lab.data.expect('spare', text);
  });
});
