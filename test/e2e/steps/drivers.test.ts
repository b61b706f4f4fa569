// What real drivers do, as the lab imitates it. Those that only `move` meets are in commands/move/drivers.test.ts.
import { randomUUID } from 'node:crypto';
import { mkdirSync } from 'node:fs';
import { describe } from 'vitest';
import { sample } from '../../full-suite.ts';
import { HOLD_FILLING } from '../../lab/annotations.ts';
import { BLOCK_DRIVER, DISK_DRIVER } from '../../lab/driver/classes.ts';
import { expect, FULL_SUITE, test } from '../harness/index.ts';
import { runController } from '../support/add-ons.ts';
import { expectExit, policyOf, PV } from '../support/expectations.ts';
import {
  CANNOT_COPY,
  classWith,
  expectMoved,
  idleClaim,
  moveClaim,
  temporaryClaim,
} from '../support/moving.ts';
import { appPastSnapshot } from '../support/snapshots.ts';

const eventsOf = (lab, volume) =>
  lab.ledger(volume).flatMap(({ event }) => (/mount|snapshot/.test(event) ? event : []));

/** A volume that nfs-subdir has made. Its stand-in deletes the PersistentVolume, and only while the class exists. */
async function nfsSubdirVolume(lab, storageClass) {
  const [name, storageClassName] = [`pvc-${randomUUID()}`, storageClass.metadata.name];
  mkdirSync(lab.disk(name));
  await lab.api.create({
    kind: PV,
    metadata: { name, annotations: { 'pv.kubernetes.io/provisioned-by': storageClass.provisioner } },
    spec: {
      capacity: { storage: '1Gi' },
      accessModes: ['ReadWriteOnce'],
      storageClassName,
      nfs: { server: '127.0.0.1', path: lab.disk(name) },
    },
  });
  runController(lab, [[lab.api, PV]], async () => {
    const { spec } = (await lab.api.find(PV, name)) ?? {};
    if (spec?.persistentVolumeReclaimPolicy !== 'Delete') return;
    if (await lab.api.find('StorageClass', storageClassName)) await lab.api.remove(PV, name);
  });
  return idleClaim(lab, 'data', storageClassName);
}

describe.skipIf(CANNOT_COPY).concurrent('with a driver that', () => {
  test.for(
    sample([
      'snapshot deploy/app --stop --class',
      'migrate app --snapshot',
      'rename app-data pages --snapshot',
    ]),
  )('reports a snapshot before it is cut, %s starts no pod until the cut', async (command, { lab }) => {
    const [app, metadata] = [await lab.deployApp(), { name: lab.uniqueName('class') }];
    const parameters = { reports: 'early', cutMs: '6000', readyMs: '0' };
    await lab.createTemporary({ kind: 'VolumeSnapshotClass', metadata, driver: DISK_DRIVER, parameters });

    expectExit(await lab.storage(`${command}=${metadata.name} --yes`));
    expect(eventsOf(lab, app.volume)).toEqual(['mount', 'unmount', 'snapshot', 'mount']);
  });

  test.runIf(FULL_SUITE)(
    'fills a volume after it is Bound, restore stops nothing meanwhile',
    async ({ lab }) => {
      const className = await classWith(lab, { fills: 'late' });
      const { app, snapshot, expectRestored } = await appPastSnapshot(lab, { class: className });
      const { stderr } = expectExit(
        await lab.storage(`restore ${snapshot} app-data --replace --yes --timeout 10s`),
        1,
      );
      expect(stderr).toContain('may still be filling');
      expect((await lab.api.get('Pod', app.pod.metadata.name)).metadata.deletionTimestamp).toBeUndefined();
      expectExit(await lab.storage(`cleanup pv/${app.volume} --discard-data --yes`), 3);

      const { volumeName } = (await temporaryClaim(lab)).spec;
      await lab.api.patch(PV, volumeName, { metadata: { annotations: { [HOLD_FILLING]: null } } });
      expectExit(await lab.storage('resume pvc/app-data --yes'));
      await expectRestored();
    },
  );

  test.runIf(FULL_SUITE)(
    'unmounts a disk after its pod and attaches nothing, migrate allows for that',
    async ({ lab }) => {
      const className = await classWith(lab, { unmountMs: '12000' }, { provisioner: BLOCK_DRIVER });
      const app = await lab.deployApp({ class: className });

      const { findings } = expectExit(await lab.storage('migrate app --yes -o json')).json;
      expect(eventsOf(lab, app.volume)).toEqual(['mount', 'unmount', 'mount']);
      expect(findings.map(({ id }) => id)).toContain('unmount-unseen');
      await app.expectData('data-app-0');
    },
  );

  test.runIf(FULL_SUITE && !CANNOT_COPY)(
    'unmounts a disk after its pod and attaches nothing, move allows for that after its own pods',
    { timeout: 300_000 },
    async ({ lab }) => {
      const className = await classWith(lab, { unmountMs: '15000' }, { provisioner: BLOCK_DRIVER });
      const app = await lab.deployApp();

      const { findings } = expectExit(
        await lab.storage(`move pvc/app-data --class ${className} --cold --yes -o json`),
      ).json;

      const [volume] = await expectMoved(lab, app, className);
      expect(eventsOf(lab, volume)).toEqual(['mount', 'unmount', 'mount', 'unmount', 'mount']);
      expect(findings.map(({ id }) => id)).toContain('unmount-unseen');
    },
  );

  test.runIf(FULL_SUITE)(
    'archives folders as the class says, cleanup needs the class and frees nothing',
    async ({ lab }) => {
      const provisioner = 'cluster.local/nfs-subdir-external-provisioner';
      const storageClass = { kind: 'StorageClass', metadata: { name: lab.uniqueName('nfs') }, provisioner };
      const { volume } = await nfsSubdirVolume(lab, storageClass);
      await moveClaim(lab, 'data');

      const { kept } = expectExit(await lab.storage('cleanup --yes --timeout 10s -o json')).json;
      expect(kept).toMatchObject([{ volume, why: expect.stringContaining('class is gone') }]);
      expect(await policyOf(lab, volume)).toBe('Retain');

      await lab.createTemporary(storageClass);
      lab.expectDestroyed(volume);
      const { bytes, findings } = expectExit(await lab.storage('cleanup --yes -o json')).json;
      expect([bytes, await lab.api.find(PV, volume)]).toEqual([0, undefined]);
      expect(findings.map(({ id }) => id)).toContain('disk-stays');
    },
  );
});
