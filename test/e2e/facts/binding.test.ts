import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import {
  claim,
  inPhase,
  isBound,
  NEW_CLAIM,
  pod,
  pointAt,
  record,
  setPolicy,
  swapClaim,
  touch,
} from '../support/by-hand.ts';

const PVC = 'PersistentVolumeClaim';
const PV = 'PersistentVolume';

describe.runIf(FULL_SUITE).concurrent('binding', () => {
  test('Retain keeps the disk of a deleted claim, and Delete on the Released volume destroys it', async ({
    lab,
  }) => {
    const app = await lab.deployApp({ replicas: 0 });
    await setPolicy(lab, app.volume, 'Retain');
    await lab.api.remove(PVC, app.claim);
    await lab.api.until(PV, app.volume, inPhase('Released'));
    expect(await lab.violations()).toEqual([]);

    lab.expectDestroyed(app.volume);
    await setPolicy(lab, app.volume, 'Delete');
    await lab.api.untilGone(PV, app.volume);
    expect(lab.ledger().at(-1).event).toBe('destroy');
  });

  test('a claim is collected with its owner', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0 });
    const owner = {
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      name: 'app',
      uid: app.deployment.metadata.uid,
    };
    await lab.api.patch(PVC, app.claim, { metadata: { ownerReferences: [owner] } });
    lab.expectDestroyed(app.volume);
    await lab.api.remove('Deployment', 'app');
    await lab.api.untilGone(PV, app.volume);
    expect(await lab.api.find(PVC, app.claim)).toBeUndefined();
  });

  test('a volume and a claim that point at each other bind whatever their size, class and modes', async ({
    lab,
  }) => {
    const app = await lab.deployApp({ replicas: 0 });
    const unlike = {
      storageClassName: 'other',
      accessModes: ['ReadWriteMany'],
      resources: { requests: { storage: '9Gi' } },
    };
    await lab.api.create(claim(NEW_CLAIM, { volumeName: app.volume, ...unlike }));
    expect((await pointAt(lab, app.volume, NEW_CLAIM)).status.accessModes).toEqual(['ReadWriteOnce']);
  });

  test('the old claim goes Lost, fences pods off, and comes back', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0 });
    const states = await record(lab, PV, app.volume, ({ metadata }) => metadata.labels?.done);
    await swapClaim(lab, app);
    await touch(lab, app.claim);
    await lab.api.until(PVC, app.claim, inPhase('Lost'));

    await lab.api.create(pod('late', app.claim, { nodeName: 'node-1' }));
    await lab.api.untilAll('Event', (events) => events.find(({ reason }) => reason === 'FailedMount'));
    expect(lab.ledger().map(({ event }) => event)).not.toContain('mount');

    await pointAt(lab, app.volume, app.claim);
    await lab.api.until('Pod', 'late', inPhase('Running'));
    await app.expectData(app.claim);
    await lab.api.patch(PV, app.volume, { metadata: { labels: { done: 'yes' } } });
    expect(new Set((await states()).map(({ status }) => status.phase))).toEqual(new Set(['Bound']));
  });

  test('the scheduler refuses a pod whose claim is Lost', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0 });
    await swapClaim(lab, app);
    await touch(lab, app.claim);
    await lab.api.until(PVC, app.claim, inPhase('Lost'));
    // The scheduler cannot know of this claim without having heard that the other is Lost.
    await lab.api.create(claim('later', { storageClassName: 'late' }));
    const late = pod('late', app.claim);
    late.spec.volumes.push({ name: 'later', persistentVolumeClaim: { claimName: 'later' } });
    await lab.api.create(late);
    const { spec } = await lab.api.until('Pod', 'late', ({ status }) =>
      status.conditions?.some(({ message }) => message?.includes('bound to non-existent persistentvolume')),
    );
    expect(spec.nodeName).toBeUndefined();
  });

  test('a claim without a class gets the default one, even with a volumeName', async ({ lab }) => {
    const { spec } = await lab.api.create(claim('data', { volumeName: lab.uniqueName('pv') }));
    expect(spec.storageClassName).toBe('standard');
  });

  test('a Completed pod keeps a claim from being deleted', async ({ lab }) => {
    const app = await lab.deployApp({ replicas: 0 });
    await setPolicy(lab, app.volume, 'Retain');
    const done = pod(
      'job',
      app.claim,
      { restartPolicy: 'Never' },
      { annotations: { 'lab.test/exit-code': '0' } },
    );
    done.spec.containers[0].command = ['true'];
    await lab.api.create(done);
    await lab.api.until('Pod', 'job', inPhase('Succeeded'));
    // The same controller lets an unused claim go; that it has shows that it has seen both deletions.
    await lab.api.create(claim('unused', { storageClassName: lab.uniqueName('class') }));
    for (const name of [app.claim, 'unused']) await lab.api.remove(PVC, name);
    await lab.api.untilGone(PVC, 'unused');
    expect(isBound(await lab.api.get(PVC, app.claim))).toBe(true);
    await lab.api.remove('Pod', 'job');
    await lab.api.untilGone(PVC, app.claim);
  });

  test('a second claim on the same volume counts against the quota', async ({ lab, expect }) => {
    const app = await lab.deployApp({ replicas: 0 });
    await lab.api.create({
      kind: 'ResourceQuota',
      metadata: { name: 'one' },
      spec: { hard: { persistentvolumeclaims: 1 } },
    });
    await lab.api.until('ResourceQuota', 'one', ({ status }) => status?.used?.persistentvolumeclaims === '1');
    // Admission hears of a new quota a moment after its status is written.
    const sending = { body: claim(NEW_CLAIM, { volumeName: app.volume }), query: { dryRun: 'All' } };
    const answer = () => lab.api.request('POST', lab.api.path(PVC), sending).then(() => 'accepted', String);
    await expect.poll(answer, { timeout: 60_000 }).toContain('exceeded quota');
  });

  test('a volume reserved by name alone survives its old claim under Delete, and binds the new one', async ({
    lab,
  }) => {
    const app = await lab.deployApp({ replicas: 0 });
    await lab.api.patch(PV, app.volume, {
      spec: { claimRef: { name: NEW_CLAIM, uid: null, resourceVersion: null } },
    });
    await lab.api.until(PV, app.volume, inPhase('Available'));
    await lab.api.remove(PVC, app.claim);
    await lab.api.untilGone(PVC, app.claim);
    await lab.api.create(claim(NEW_CLAIM, { volumeName: app.volume }));
    await lab.api.until(PVC, NEW_CLAIM, isBound);
    await app.expectData(NEW_CLAIM);
  });
});
