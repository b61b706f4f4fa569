import { describe, expect, FULL_SUITE, POD, test } from '../harness/index.ts';
import {
  inPhase,
  inUseName,
  NEW_CLAIM,
  pod,
  record,
  scale,
  stopApp,
  swapClaim,
  untilReleased,
} from '../support/by-hand.ts';

const onNodeOf = (app) => ({ nodeSelector: { 'kubernetes.io/hostname': app.pod.spec.nodeName } });
const lastEvent = (lab) => lab.ledger().at(-1).event;

async function signsOfUse(lab, app) {
  const name = inUseName(await lab.api.get('PersistentVolume', app.volume));
  const { status } = await lab.api.get('Node', app.pod.spec.nodeName);
  const attachments = await lab.api.list('VolumeAttachment');
  return {
    inUse: status.volumesInUse?.includes(name) ?? false,
    attachment: attachments.some(({ spec }) => spec.source.persistentVolumeName === app.volume),
  };
}

describe.runIf(FULL_SUITE).concurrent('the release of a mount', () => {
  test('ReadWriteOnce lets a second pod on the same node write', async ({ lab }) => {
    const app = await lab.deployApp();
    lab.expectSharedWriters(app.volume);
    await lab.api.create(pod('second', app.claim, onNodeOf(app)));
    await lab.untilReady('second');
    expect(lab.ledger().map(({ event }) => event)).toEqual(['create', 'attach', 'mount', 'mount']);
  });

  test('ReadWriteOncePod is enforced by claim name, so not across a rename', async ({ lab }) => {
    const app = await lab.deployApp({ accessModes: ['ReadWriteOncePod'] });
    lab.expectSharedWriters(app.volume);
    await lab.api.create(pod('same-name', app.claim, onNodeOf(app)));
    await lab.api.until('Pod', 'same-name', ({ status }) =>
      status.conditions?.some(({ message }) => message?.includes('ReadWriteOncePod')),
    );
    await swapClaim(lab, app);
    await lab.api.create(pod('new-name', NEW_CLAIM, onNodeOf(app)));
    const { spec } = await lab.api.until('Pod', 'new-name', (one) => one.spec.nodeName);
    expect(spec.nodeName).toBe(app.pod.spec.nodeName);
  });

  test('Recreate does not keep a ReplicaSet from replacing a pod that is still stopping', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'files', annotations: { [POD.neverStops]: 'true' } });
    lab.expectSharedWriters(app.volume);
    await lab.api.remove('Pod', app.pod.metadata.name);
    await lab.api.untilAll('Pod', (pods) => pods.filter(inPhase('Running')).length === 2);
    expect(lab.ledger().map(({ event }) => event)).toEqual(['create', 'mount', 'mount']);
  });

  test('a Deployment counts no replica while its pod still writes', async ({ lab }) => {
    await lab.deployApp({ annotations: { [POD.neverStops]: 'true' } });
    await scale(lab, 'Deployment', 0);
    await lab.api.until('Deployment', 'app', ({ status }) => !status.replicas && !status.readyReplicas);
    expect(lastEvent(lab)).toBe('mount');
  });

  test('the attachment and volumesInUse outlast the pod, until the unmount ends', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'sticky' });
    await stopApp(lab);
    expect(await signsOfUse(lab, app)).toEqual({ inUse: true, attachment: true });
    expect(lastEvent(lab)).toBe('mount');
    await untilReleased(lab, app.volume);
    expect(lab.ledger().map(({ event }) => event)).toEqual([
      'create',
      'attach',
      'mount',
      'unmount',
      'detach',
    ]);
  });

  test('volumesAttached drops a volume whose detach still hangs', async ({ lab }) => {
    const app = await lab.deployApp();
    const name = inUseName(await lab.api.get('PersistentVolume', app.volume));
    const letGo = await lab.holdDetach(app.volume);
    await stopApp(lab);
    await lab.api.until(
      'Node',
      app.pod.spec.nodeName,
      ({ status }) => !status.volumesAttached?.some((one) => one.name === name),
    );
    expect(await signsOfUse(lab, app)).toEqual({ inUse: false, attachment: true });
    await letGo();
    await untilReleased(lab, app.volume);
    expect(lastEvent(lab)).toBe('detach');
  });

  test.for([{ class: 'files' }, { static: 'hostPath' }, { static: 'local' }, { static: 'nfs' }])(
    '%j leaves no sign of its use',
    async (options, { lab }) => {
      const app = await lab.deployApp(options);
      expect(await signsOfUse(lab, app)).toEqual({ inUse: false, attachment: false });
      expect(lab.labLog(app.volume)[0].podUid).toBe(app.pod.metadata.uid);
    },
  );

  test('a grace period of 0 makes a scale-down a forced deletion', async ({ lab }) => {
    const edit = ({ deployment }) => (deployment.spec.template.spec.terminationGracePeriodSeconds = 0);
    const app = await lab.deployApp({ edit, annotations: { [POD.lingerSeconds]: '60' } });
    const states = await record(lab, 'Pod', app.pod.metadata.name);
    await scale(lab, 'Deployment', 0);
    expect((await states()).at(-1).status.containerStatuses[0].state).toHaveProperty('running');
    expect(lastEvent(lab)).toBe('mount');
  });

  test('an Evicted pod outlives the scale-down', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'files' });
    lab.expectSharedWriters(app.volume);
    await lab.api.patch('Pod', `${app.pod.metadata.name}/status`, {
      status: { phase: 'Failed', reason: 'Evicted' },
    });
    await lab.api.untilAll('Pod', (pods) => pods.length === 2);
    await scale(lab, 'Deployment', 0);
    const [left] = await lab.api.untilAll('Pod', (pods) => pods.length === 1 && pods);
    expect(left.status.reason).toBe('Evicted');
  });
});
