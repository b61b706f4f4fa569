import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, POD, test } from '../harness/index.ts';
import { inPhase, pod, record, scale, statefulSet, stopApp } from '../support/by-hand.ts';

const stateOf = ({ status }) => status.containerStatuses?.[0].state;
const untilEvent = (lab, wanted) =>
  lab.api.untilAll('Event', (events) => events.find(({ reason }) => reason === wanted));

function copyPod(app, script) {
  const labels = { 'app.kubernetes.io/managed-by': 'kubectl-storage', 'app.kubernetes.io/component': 'copy' };
  const container = {
    name: 'copy',
    image: 'rsync',
    command: ['sh', '-c'],
    args: [script],
    env: ['FROM', 'TO'].map((name) => ({ name, value: `/${name.toLowerCase()}` })),
    volumeMounts: [
      { name: 'from', mountPath: '/from', readOnly: true },
      { name: 'to', mountPath: '/to' },
    ],
  };
  const volumes = ['from', 'to'].map((name, index) => ({
    name,
    persistentVolumeClaim: { claimName: app.claims[index] },
  }));
  return {
    kind: 'Pod',
    metadata: { name: 'copy', labels },
    spec: { restartPolicy: 'Never', containers: [container], volumes },
  };
}

describe.concurrent('a simulated node', () => {
  test.for([
    [{}, 'Succeeded', 0],
    [{ [POD.stopSeconds]: '9' }, 'Failed', 137],
  ])(
    'reports the end of a pod with %j before it removes it',
    async ([annotations, phase, exitCode], { lab }) => {
      lab.requireLab();
      const edit = ({ deployment }) => (deployment.spec.template.spec.terminationGracePeriodSeconds = 1);
      const app = await lab.deployApp({ annotations, edit });
      const states = await record(lab, 'Pod', app.pod.metadata.name);
      await scale(lab, 'Deployment', 0);
      const last = (await states()).at(-1);
      expect([last.status.phase, stateOf(last).terminated.exitCode]).toEqual([phase, exitCode]);
    },
  );

  test('holds a pod back for a missing Secret, and reports the end of one that never started', async ({
    lab,
  }) => {
    lab.requireLab();
    const app = await lab.deployApp({ replicas: 0, class: 'files' });
    for (const name of ['deleted', 'patient']) {
      const needy = pod(name, app.claim);
      needy.spec.containers[0].envFrom = [{ secretRef: { name: 'password' } }];
      await lab.api.create(needy);
      await lab.api.until(
        'Pod',
        name,
        (one) => stateOf(one)?.waiting?.reason === 'CreateContainerConfigError',
      );
    }
    lab.expectSharedWriters(app.volume);
    const states = await record(lab, 'Pod', 'deleted');
    await lab.api.remove('Pod', 'deleted');
    expect(stateOf((await states()).at(-1)).terminated.reason).toBe('ContainerStatusUnknown');
    await lab.api.create({ kind: 'Secret', metadata: { name: 'password' } });
    await lab.untilReady('patient');
  });

  test('crash-loops only under a StatefulSet, with events and a log, until that is lifted', async ({
    lab,
  }) => {
    const annotations = { [POD.crashLoops]: 'true', [POD.onlyUnder]: 'StatefulSet' };
    await lab.deployApp({ annotations, name: 'healthy' });
    const failing = statefulSet();
    failing.spec.template.metadata.annotations = annotations;
    await lab.api.create(failing);
    await lab.api.until('Pod', 'app-0', (one) => stateOf(one)?.waiting?.reason === 'CrashLoopBackOff');
    await untilEvent(lab, 'BackOff');
    expect((await lab.kubectl('logs app-0 --tail=1')).stdout).toBe('fatal: exiting with status 1\n');
    await lab.kubectl(`annotate pod app-0 ${POD.crashLoops}-`);
    await lab.untilReady('app-0');
  });

  test('keeps a pod from being Ready', async ({ lab }) => {
    const app = await lab.deployApp({ annotations: { [POD.neverReady]: 'true' }, ready: false });
    await untilEvent(lab, 'Unhealthy');
    expect(app.pod.status.containerStatuses[0]).toMatchObject({ started: true, ready: false });
  });

  test('makes a subPath, mounts a block device, and writes nothing to a read-only mount', async ({ lab }) => {
    lab.requireLab();
    const edit = ({ deployment }) => {
      const [nested, readOnly] = deployment.spec.template.spec.containers[0].volumeMounts;
      [nested.subPath, readOnly.readOnly] = ['a/b', true];
    };
    const app = await lab.deployApp({ claims: ['nested', 'read', { volume: 'raw', block: true }], edit });
    expect(existsSync(`${lab.disk(app.volume)}/a/b`)).toBe(true);
    expect(app.volumes.map((volume) => lab.labLog(volume).length > 0)).toEqual([true, false, true]);
  });

  test('keeps writing while frozen, and catches up when thawed', async ({ lab, expect }) => {
    const node = await lab.privateNode();
    const app = await lab.deployApp({ node });
    await node.markNotReady();
    await scale(lab, 'Deployment', 0);
    await lab.api.until('Pod', app.pod.metadata.name, ({ metadata }) => metadata.deletionTimestamp);
    const written = lab.labLog(app.volume).length;
    await expect.poll(() => lab.labLog(app.volume).length, { timeout: 60_000 }).toBeGreaterThan(written + 2);
    await node.thaw();
    await stopApp(lab);
    expect(lab.ledger().map(({ event }) => event)).toContain('unmount');
  });

  test('runs a copy pod, with its log and its exit status', async ({ lab }) => {
    lab.requireLab();
    const app = await lab.deployApp({ claims: ['from', 'to'], replicas: 0 });
    await lab.api.create(copyPod(app, 'rsync -aAXHc "$FROM/" "$TO/" && echo copied \'$$\'; exit 7'));
    expect(stateOf(await lab.api.until('Pod', 'copy', inPhase('Failed'))).terminated.exitCode).toBe(7);
    expect((await lab.kubectl('logs copy')).stdout).toBe('copied $\n');
    await app.expectData(app.claims[1], 0);
    expect(lab.labLog(app.volumes[1])).toEqual([]);
  });

  test('kills a copy pod that is deleted, and ends the log that is being followed', async ({ lab }) => {
    lab.requireLab();
    const app = await lab.deployApp({ claims: ['from', 'to'], replicas: 0 });
    await lab.api.create(copyPod(app, 'echo started; sleep 600; echo finished > "$TO/seed.txt"'));
    await lab.untilReady('copy');
    const follower = lab.spawn('kubectl', 'logs -f copy');
    await follower.printed('started');
    await lab.kubectl('delete pod copy');
    expect((await follower.result).code).toBe(0);
    expect(readFileSync(`${lab.disk(app.volumes[1])}/seed.txt`, 'utf8')).not.toContain('finished');
  });

  test('fails a copy that overfills its target', async ({ lab }) => {
    lab.requireLab();
    const app = await lab.deployApp({ claims: ['from', 'to'], replicas: 0, size: '1Mi' });
    await lab.api.create(copyPod(app, 'head -c 2000000 /dev/urandom > "$TO/big"'));
    await lab.api.until('Pod', 'copy', inPhase('Failed'));
    expect((await lab.kubectl('logs copy')).stdout).toContain('No space left');
  });
});
