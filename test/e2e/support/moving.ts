import { readdirSync } from 'node:fs';
import { expect } from 'vitest';
import { SELECTED_NODE } from '../../../src/kube/objects/volumes.ts';
import { DISK_DRIVER } from '../../lab/driver/classes.ts';
import { claim, isBound } from './by-hand.ts';
import { expectExit, expectOriginal, policyOf, PV, PVC } from './expectations.ts';

/** For tests that read both disks' folders or the ledger throughout, which only the lab allows. */
export const CANNOT_COPY = !!process.env.E2E_KUBECONFIG;

/** A copy holds the lines of pods that never mounted it. */
export function expectCopies(lab, originals) {
  for (const { volume } of lab.isSimulated ? lab.ledger() : [])
    if (!originals.includes(volume)) lab.expectCopy(volume);
}

export async function expectNoLeftovers(lab, claims) {
  // The claim through which a snapshot was taken goes once that is ready.
  const isLeaving = ({ metadata }) => metadata.name.includes('-old-') && metadata.deletionTimestamp;
  expect(
    (await lab.api.list(PVC))
      .filter((one) => !isLeaving(one))
      .map(({ metadata }) => metadata.name)
      .toSorted(),
  ).toEqual(claims.toSorted());
  for (const kind of ['Pod', 'Secret'])
    expect(await lab.api.list(kind, { labelSelector: 'app.kubernetes.io/component=copy' })).toEqual([]);
}

/** The app runs on new volumes that have all that it wrote to the old ones, which are retained. Gives the new ones. */
export async function expectMoved(lab, app, className) {
  expectCopies(lab, app.volumes);
  await lab.api.until(
    'Deployment',
    app.name,
    ({ spec, status }) => (status.readyReplicas ?? 0) === spec.replicas,
  );
  await expectNoLeftovers(lab, app.claims);
  const volumes = [];
  for (const [index, name] of app.claims.entries()) {
    const { spec } = await lab.api.get(PVC, name);
    const old = app.volumes[index];
    expect(spec.storageClassName).toBe(className);
    expect(spec.volumeName).not.toBe(old);
    expect([await policyOf(lab, old), await policyOf(lab, spec.volumeName)]).toEqual(['Retain', 'Retain']);
    expect((await lab.api.get(PV, old)).spec.claimRef.name).toBe(name);
    await app.expectData(name, index);
    volumes.push(spec.volumeName);
    if (!lab.isSimulated) continue;
    const written = lab.labLog(old);
    expect(lab.labLog(spec.volumeName).slice(0, written.length)).toEqual(written);
    expect(readdirSync(lab.disk(spec.volumeName)).filter((file) => file.startsWith('.kubectl'))).toEqual([]);
  }
  return volumes;
}

export async function expectNotMoved(lab, app, policy = 'Delete') {
  expectCopies(lab, app.volumes);
  await expectOriginal(lab, app, policy);
  await expectNoLeftovers(lab, app.claims);
}

/** The last snapshot was cut after the old pod had let go of the disk, and before a StatefulSet mounted it. */
export async function expectFreshSnapshot(lab, volume, writer = 'Deployment/app') {
  const events = lab.ledger(volume);
  const cut = events.findLastIndex(({ event }) => event === 'snapshot');
  expect(cut).toBeGreaterThan(events.findLastIndex(({ workload }) => workload === writer));
  expect(events.slice(0, cut).filter(({ workload }) => workload?.startsWith('StatefulSet/'))).toEqual([]);
}

export async function temporaryClaim(lab) {
  return (await lab.api.list(PVC)).find(({ metadata }) => metadata.name.includes('-new-'));
}

/** A class of the lab's disk driver, for this test alone. */
export async function classWith(lab, parameters, more = {}) {
  lab.requireLab();
  const metadata = { name: lab.uniqueName('class') };
  await lab.createTemporary({
    kind: 'StorageClass',
    metadata,
    provisioner: DISK_DRIVER,
    parameters,
    ...more,
  });
  return metadata.name;
}

/** An app whose volume is in zone-a, and whose pod may run anywhere. */
export function appInZoneA(lab, options) {
  lab.requireLab();
  const edit = ({ claims }) => (claims[0].metadata.annotations = { [SELECTED_NODE]: 'node-1' });
  return lab.deployApp({ ...options, class: 'late', edit });
}

export async function zoneOfVolume(lab, volume) {
  return (await lab.api.get(PV, volume)).spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0]
    .values[0];
}

/** A Bound claim with data, which nothing mounts. */
export async function idleClaim(lab, name, storageClassName = 'standard', metadata = {}) {
  await lab.api.create(claim(name, { storageClassName }, metadata));
  const volume = (await lab.api.until(PVC, name, isBound)).spec.volumeName;
  return { name, volume, text: await lab.data.seed(name) };
}

/** Moves a claim, and resolves to its new volume once the old one is Released. */
export async function moveClaim(lab, name, className = 'fixed') {
  const volumeNow = async () => (await lab.api.get(PVC, name)).spec.volumeName;
  const old = await volumeNow();
  expectExit(await lab.storage(`move pvc/${name} --class ${className} --yes`));
  await lab.api.until(PV, old, ({ status }) => status.phase === 'Released');
  const volume = await volumeNow();
  lab.expectCopy(volume);
  return volume;
}

/** An app that can run only on a node of its own, which has these labels and annotations. */
export async function appOnNode(lab, metadata) {
  const node = await lab.privateNode();
  await lab.api.patch('Node', node.name, { metadata });
  const nodeSelector = { 'kubernetes.io/hostname': node.name };
  return lab.deployApp({
    node,
    edit: ({ deployment }) => Object.assign(deployment.spec.template.spec, { nodeSelector }),
  });
}
