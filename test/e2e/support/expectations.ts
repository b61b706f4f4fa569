import { expect } from 'vitest';
import { untilRejected } from './admission.ts';
import { claim } from './by-hand.ts';

export const PVC = 'PersistentVolumeClaim';
export const PV = 'PersistentVolume';

/** Fails with all that the run printed. */
export function expectExit(result, code = 0) {
  expect(result.code, `${result.stdout}\n${result.stderr}`).toBe(code);
  return result;
}

export async function policyOf(lab, volume) {
  return (await lab.api.get(PV, volume)).spec.persistentVolumeReclaimPolicy;
}

export function newClaims(app) {
  return app.deployment.spec.template.spec.volumes.map(({ name }) => `${name}-${app.name}-0`);
}

/** The StatefulSet runs on the app's disks, under these claim names, and nothing of the Deployment is left. */
export async function expectMigrated(lab, app, claims = newClaims(app)) {
  const pod = await lab.api.get('Pod', `${app.name}-0`);
  expect(pod.status.conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }));
  const mounted = pod.spec.volumes.flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []);
  expect(mounted.toSorted()).toEqual(claims.toSorted());
  expect(await lab.api.find('Deployment', app.name)).toBeUndefined();
  for (const [index, claim] of claims.entries()) {
    expect((await lab.api.get(PVC, claim)).spec.volumeName).toBe(app.volumes[index]);
    expect(await policyOf(lab, app.volumes[index])).toBe('Retain');
    await app.expectData(claim, index);
    if (claim !== app.claims[index]) await lab.api.untilGone(PVC, app.claims[index]);
  }
}

/** The Deployment runs as it did, and nothing of a migration is left but its journal. */
export async function expectOriginal(lab, app, policy = 'Delete') {
  const deployment = await lab.api.until(
    'Deployment',
    app.name,
    ({ spec, status }) => (status.readyReplicas ?? 0) === spec.replicas,
  );
  expect(deployment.spec).toEqual(app.deployment.spec);
  expect(deployment.metadata.labels).toEqual(app.deployment.metadata.labels);
  expect(await lab.api.find('StatefulSet', app.name)).toBeUndefined();
  expect(await lab.api.find('Service', `${app.name}-headless`)).toBeUndefined();
  for (const [index, claim] of app.claims.entries()) {
    const volume = await lab.api.get(PV, app.volumes[index]);
    expect(volume.spec).toMatchObject({ persistentVolumeReclaimPolicy: policy, claimRef: { name: claim } });
    expect(JSON.stringify([volume.metadata.annotations, deployment.metadata.annotations])).not.toContain(
      'kubectl-storage.io',
    );
    await app.expectData(claim, index);
  }
  for (const claim of newClaims(app).filter((name) => !app.claims.includes(name)))
    await lab.api.untilGone(PVC, claim);
}

/** A quota that the namespace's present claims use up, once admission enforces it. */
export async function exhaustClaimQuota(lab) {
  const used = String((await lab.api.list(PVC)).length);
  await lab.api.create({
    kind: 'ResourceQuota',
    metadata: { name: 'claims' },
    spec: { hard: { persistentvolumeclaims: used } },
  });
  await lab.api.until(
    'ResourceQuota',
    'claims',
    ({ status }) => status?.used?.persistentvolumeclaims === used,
  );
  await untilRejected(lab, claim('probe'), 'exceeded quota');
}

export function isHeartbeat(request) {
  return request.query.fieldManager?.endsWith('heartbeat') ?? false;
}

/** Whether a request to the proxy is the write that scales a workload of this resource to this many replicas. */
export function scales(request, resource, replicas) {
  return (
    request.isWrite &&
    request.verb === 'patch' &&
    request.resource === resource &&
    request.body?.spec?.replicas === replicas
  );
}

export async function journalsOf(lab) {
  const configMaps = await lab.api.list('ConfigMap', { labelSelector: 'kubectl-storage.io/journal' });
  return configMaps.map((configMap) => ({
    configMap,
    name: configMap.metadata.name,
    ...JSON.parse(configMap.data.progress),
  }));
}

/** By subject, the status of each operation in a run's JSON. */
export function statuses({ json }) {
  return Object.fromEntries(json.operations.map(({ subject, status }) => [subject, status]));
}

export async function expectNoWrites(lab, identity) {
  expect((await lab.writes(identity)).filter(({ dryRun }) => !dryRun)).toEqual([]);
}
