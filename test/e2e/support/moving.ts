import { expect } from 'vitest';
import { expectOriginal, policyOf, PV, PVC } from './expectations.ts';

/** These tests read both disks, which only the lab allows. */
export const CANNOT_COPY = !!process.env.E2E_KUBECONFIG;

/** A copy holds the lines of pods that never mounted it. */
export function expectCopies(lab, originals) {
  for (const { volume } of lab.ledger()) if (!originals.includes(volume)) lab.expectCopy(volume);
}

async function expectNoLeftovers(lab, claims) {
  expect((await lab.api.list(PVC)).map(({ metadata }) => metadata.name).toSorted()).toEqual(
    claims.toSorted(),
  );
  expect(await lab.api.list('Pod', { labelSelector: 'app.kubernetes.io/component=copy' })).toEqual([]);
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
    const written = lab.labLog(old);
    expect(lab.labLog(spec.volumeName).slice(0, written.length)).toEqual(written);
    await app.expectData(name, index);
    volumes.push(spec.volumeName);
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
