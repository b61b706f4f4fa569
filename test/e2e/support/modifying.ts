import { mkdirSync, readdirSync } from 'node:fs';
import { expect } from 'vitest';
import { DISK_DRIVER, EBS_DRIVER, IN_TREE_EBS } from '../../lab/driver/classes.ts';
import { classWith, expectNoLeftovers } from './moving.ts';
import { PV, PVC } from './expectations.ts';

export async function attributesClass(lab, parameters: object = { iops: '4000' }, driverName = DISK_DRIVER) {
  const metadata = { name: lab.uniqueName('attributes') };
  await lab.createTemporary({ kind: 'VolumeAttributesClass', metadata, driverName, parameters });
  return metadata.name;
}

/** An in-tree class, a CSI class and an attributes class, and the flags that lead from the first to the others. */
export async function ebsClasses(lab) {
  const gp2 = await classWith(lab, { type: 'gp2' }, { provisioner: IN_TREE_EBS });
  const gp3 = await classWith(lab, { type: 'gp3' }, { provisioner: EBS_DRIVER });
  const attributes = await attributesClass(lab, { type: 'gp3' }, EBS_DRIVER);
  return { gp2, gp3, attributes, flags: `--to-csi --class ${gp3} --attributes-class ${attributes}` };
}

/** The path of an empty disk that no volume has. */
export function otherDisk(lab): string {
  const path = lab.disk(lab.uniqueName('other'));
  mkdirSync(path);
  return path;
}

/** No twin, temporary claim, proof pod or mark is left. */
export async function expectNoTwins(lab, claims: string[], volumes: string[]) {
  await expectNoLeftovers(lab, claims);
  const own = (await lab.api.list(PV)).filter(({ spec }) => spec.claimRef?.namespace === lab.namespace);
  expect(own.map(({ metadata }) => metadata.name).sort()).toEqual(volumes.toSorted());
  for (const volume of volumes)
    expect(readdirSync(lab.disk(volume)).filter((file) => file.startsWith('.kubectl'))).toEqual([]);
}

/** The app runs on its data, under the same names, and its claims and volumes have these fields. */
export async function expectDescribed(
  lab,
  app,
  { claim = {}, volume = {} }: { claim?: object; volume?: object },
) {
  await lab.api.until('Deployment', app.name, ({ spec, status }) => status.readyReplicas === spec.replicas);
  await expectNoTwins(lab, app.claims, app.volumes);
  for (const [index, name] of app.claims.entries()) {
    expect(await lab.api.get(PVC, name)).toMatchObject(claim);
    expect((await lab.api.get(PVC, name)).spec.volumeName).toBe(app.volumes[index]);
    expect((await lab.api.get(PV, app.volumes[index])).spec).toMatchObject(volume);
    await app.expectData(name, index);
  }
}

export function inClass(storageClassName: string) {
  return {
    claim: { spec: { storageClassName } },
    volume: { storageClassName, persistentVolumeReclaimPolicy: 'Delete' },
  };
}

export function withAttributes(name: string) {
  return { spec: { volumeAttributesClassName: name }, status: { currentVolumeAttributesClassName: name } };
}
