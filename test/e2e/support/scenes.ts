import { expectExit, expectNoWrites, policyOf, PV, PVC } from './expectations.ts';
import { claim, inPhase, statefulSet } from './by-hand.ts';
import { expect } from '../harness/index.ts';

export const storageOf = ({ spec }) => spec.resources.requests.storage;

/** The StatefulSet `app`, Ready, with the claim template `data`. */
export async function deployStatefulSet(lab, { replicas = 1, className = 'standard', ...spec } = {}) {
  const volumeClaimTemplates = [claim('data', { storageClassName: className })];
  await lab.api.create(statefulSet({ replicas, volumeClaimTemplates, ...spec }));
  return lab.api.until('StatefulSet', 'app', ({ status }) => status?.readyReplicas === replicas);
}

/** Data in the claim `app-data`, which nothing uses; or, if `released`, on the volume that it has left. */
export async function idleData(lab, { released = false } = {}) {
  await lab.api.create(claim('app-data'));
  const volume = (await lab.api.until(PVC, 'app-data', inPhase('Bound'))).spec.volumeName;
  const text = await lab.data.seed('app-data');
  if (released) {
    await lab.api.patch(PV, volume, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
    await lab.api.remove(PVC, 'app-data');
    await lab.api.until(PV, volume, inPhase('Released'));
  }
  return { volume, text };
}

/** The StatefulSet runs on a new claim, and the old data lies idle. */
export async function upgradeCameFirst(lab, { released = false } = {}) {
  const retention = { whenDeleted: 'Delete', whenScaled: 'Delete' };
  const [old, before] = await Promise.all([
    idleData(lab, { released }),
    deployStatefulSet(lab, { persistentVolumeClaimRetentionPolicy: retention }),
  ]);
  const displaced = (await lab.api.get(PVC, 'data-app-0')).spec.volumeName;
  const newText = await lab.data.seed('data-app-0');
  const expectRunningOn = async (text) => {
    await lab.untilReady('app-0');
    await lab.data.expect('data-app-0', text);
    expect((await lab.api.get('StatefulSet', 'app')).spec).toEqual(before.spec);
  };
  const expectReleased = async (volume, name) =>
    expect((await lab.api.until(PV, volume, inPhase('Released'))).spec).toMatchObject({
      persistentVolumeReclaimPolicy: 'Retain',
      claimRef: { name },
    });
  return {
    displaced,
    command: `${released ? `rebind pv/${old.volume}` : 'rename pvc/app-data'} data-app-0 --replace`,
    subject: released ? `pv/${old.volume}` : 'pvc/app-data',
    async expectDone() {
      await expectRunningOn(old.text);
      await expectReleased(displaced, 'data-app-0');
      await lab.api.untilGone(PVC, 'app-data');
    },
    async expectUndone() {
      await expectRunningOn(newText);
      expect(await policyOf(lab, displaced)).toBe('Delete');
      await (released ? expectReleased(old.volume, 'app-data') : lab.data.expect('app-data', old.text));
    },
  };
}

export async function expectRenamed(lab, app, name) {
  const { spec } = await lab.api.until('Deployment', 'app', ({ status }) => status.readyReplicas === 1);
  expect(spec.template.spec.volumes[0].persistentVolumeClaim.claimName).toBe(name);
  await app.expectData(name);
  await lab.api.untilGone(PVC, app.claim);
}

/** Asserts that the StatefulSet differs from `before` in its template's size alone, and has the pods that it had. */
export async function expectTemplate(lab, before, pods, size) {
  const { metadata, spec, status } = await lab.api.until(
    'StatefulSet',
    'app',
    (live) => live.status?.readyReplicas === pods.length,
  );
  const wanted = structuredClone(before.spec);
  wanted.volumeClaimTemplates[0].spec.resources.requests.storage = size;
  expect(spec).toEqual(wanted);
  expect(status.updateRevision).toBe(before.status.updateRevision);
  expect(
    (await lab.api.list('Pod')).map((pod) => [pod.metadata.uid, pod.metadata.ownerReferences[0].uid]),
  ).toEqual(pods.map((pod) => [pod.metadata.uid, metadata.uid]));
}

export async function expectRefusal(lab, command, id) {
  const { json } = expectExit(await lab.storage(`${command} --yes -o json`), 3);
  const errors = json.findings.filter(({ severity }) => severity === 'error');
  expect(errors.map((finding) => finding.id)).toContain(id);
  await expectNoWrites(lab);
  return errors.find((finding) => finding.id === id);
}

export async function expectNothingToDo(lab, command) {
  expect(expectExit(await lab.storage(`${command} --yes`)).stdout).toContain('Nothing to do');
}
