import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { convertFiles } from '../../../../src/commands/convert/plan.ts';
import { objectsIn, parseManifest, readManifests } from '../../../../src/yaml/read.ts';
import { adaptToLab } from './adapt-to-lab.ts';
import { expectExit, policyOf, PV, PVC } from '../../support/expectations.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { CHECKOUT } from '../../../lab/tools/plugin.ts';

const CASES = join(CHECKOUT, '../shared/manifests');

/** The cases that are refused until their owner has made a decision, and the flags that state it. */
const UNDECIDED = { 'wordpress-hpa': { id: 'several-replicas', flags: ['--other-replicas', 'empty'] } };
const OUT_OF_DATE = 'gitlab-v1beta1';
/** Any other case migrates without a warning. */
const WARNINGS = {
  audiobookshelf: ['scratch-volumes'],
  'hotel-mongodb': ['host-path', 'hostname'],
  'kompose-librenms': ['hostname'],
  'wordpress-hpa': ['other-replicas'],
  'wordpress-mysql': ['host-path'],
};

const ofKind = (objects, wanted) => objects.filter(({ kind }) => kind === wanted);

function idsOf({ json }, severity) {
  return [
    ...new Set(json.findings.filter((finding) => finding.severity === severity).map(({ id }) => id)),
  ].sort();
}

async function expectConverts(lab, name, flags) {
  const { stdout } = expectExit(await lab.storage(['convert', '-f', join(CASES, name), ...flags]));
  const objects = adaptToLab(lab, objectsIn([parseManifest('converted', Buffer.from(stdout))]));
  expect(ofKind(objects, 'Deployment')).toEqual([]);
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  for (const body of objects) await lab.api.request('POST', lab.api.path(body.kind), { body, query });
  return ofKind(objects, 'StatefulSet');
}

/** Returns the volume and the data of each claim. */
async function deploy(lab, objects) {
  for (const object of objects) {
    await (object.kind === 'StorageClass' ? lab.createTemporary(object) : lab.api.create(object));
    if (object.kind === PV)
      await lab.api.until(PV, object.metadata.name, ({ status }) => status?.phase !== 'Pending');
  }
  for (const { metadata, spec } of ofKind(objects, 'Deployment')) {
    // Of several replicas on a single-node claim, only those on one node ever run.
    const isUp = ({ status }) => status.observedGeneration && (spec.replicas === 0 || status.readyReplicas);
    await lab.api.until('Deployment', metadata.name, isUp);
  }
  const disks = [];
  for (const { metadata } of ofKind(objects, PVC)) {
    const { spec } = await lab.api.until(PVC, metadata.name, ({ status }) => status?.phase === 'Bound');
    if (spec.accessModes.includes('ReadWriteMany') || ofKind(objects, 'Deployment')[0].spec.replicas > 1)
      lab.expectSharedWriters(spec.volumeName);
    disks.push({ volume: spec.volumeName, data: await lab.data.seed(metadata.name) });
  }
  return disks;
}

/** The live StatefulSets are those that `convert` wrote, and they use every disk. */
async function expectRunning(lab, statefulSets, disks) {
  const claims = [];
  for (const { metadata, spec } of statefulSets) {
    const { replicas = 1, serviceName, selector, volumeClaimTemplates = [], template } = spec;
    const isUp = ({ status }) => (status.readyReplicas ?? 0) === replicas;
    const live = await lab.api.until('StatefulSet', metadata.name, isUp);
    expect(live.spec).toMatchObject({ replicas, serviceName, selector });
    claims.push(
      ...volumeClaimTemplates.map((claim) => `${claim.metadata.name}-${metadata.name}-0`),
      ...(template.spec.volumes ?? []).flatMap((volume) => volume.persistentVolumeClaim?.claimName ?? []),
    );
  }
  expect(await lab.api.list('Deployment')).toEqual([]);
  for (const { volume, data } of disks) {
    const { name } = (await lab.api.get(PV, volume)).spec.claimRef;
    expect(claims).toContain(name);
    expect(await policyOf(lab, volume)).toBe('Retain');
    await lab.data.expect(name, data);
  }
}

describe.skipIf(!existsSync(CASES)).concurrent('manifests from public repositories', () => {
  const entries = existsSync(CASES) ? readdirSync(CASES, { withFileTypes: true }) : [];
  const names = entries.filter((entry) => entry.isDirectory()).map(({ name }) => name);

  test(`${OUT_OF_DATE} is refused, as it is by the API server`, async ({ lab }) => {
    expectExit(await lab.storage(['convert', '-f', join(CASES, OUT_OF_DATE)]), 3);
    const files = await readManifests(join(CASES, OUT_OF_DATE));
    expect(idsOf({ json: convertFiles(files, {}) }, 'error')).toEqual(['api-version-removed']);
    const [deployment] = ofKind(objectsIn(files), 'Deployment');
    await expect(lab.api.create(deployment)).rejects.toMatchObject({ status: 404 });
  });

  test.for(names.filter((name) => (FULL_SUITE ? name !== OUT_OF_DATE : name in UNDECIDED)))(
    '%s converts and migrates',
    async (name, { lab }) => {
      lab.requireLab();
      const { id, flags = [] } = UNDECIDED[name] ?? {};
      const statefulSets = await expectConverts(lab, name, flags);
      const disks = await deploy(lab, adaptToLab(lab, objectsIn(await readManifests(join(CASES, name)))));

      const migrate = ['migrate', '--all', '--yes', '-o', 'json'];
      if (id) expect(idsOf(expectExit(await lab.storage(migrate), 3), 'error')).toEqual([id]);
      const result = expectExit(await lab.storage([...migrate, ...flags]));
      await expectRunning(lab, statefulSets, disks);
      expect(idsOf(result, 'warning')).toEqual(WARNINGS[name] ?? []);
    },
  );
});
