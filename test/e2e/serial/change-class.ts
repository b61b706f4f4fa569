import { existsSync } from 'node:fs';
import { DISK_DRIVER, EBS_DRIVER, IN_TREE_EBS } from '../../lab/driver/classes.ts';
import { docCommands, runLine } from '../harness/doc-commands.ts';
import { expectDescribed, inClass, withAttributes } from '../support/modifying.ts';
import { expect, FULL_SUITE, test } from '../harness/index.ts';
import { expectExit, expectNoWrites, PVC } from '../support/expectations.ts';
import { CANNOT_COPY, expectCopies, idleClaim } from '../support/moving.ts';
import { deployStatefulSet } from '../support/scenes.ts';

async function follow(lab, heading) {
  let printed = '';
  for (const line of docCommands('docs/guides/change-class.md', heading)) {
    // A reader answers the question that a test cannot.
    const { stdout } = expectExit(await runLine(lab, /apply|cleanup/.test(line) ? `${line} --yes` : line));
    printed += stdout;
  }
  return printed;
}

test.skipIf(CANNOT_COPY)(
  'the page takes a cluster from gp2 to gp3, and deletes the old disks',
  async ({ lab }) => {
    for (const name of ['gp2', 'gp3'])
      await lab.createTemporary({ kind: 'StorageClass', metadata: { name }, provisioner: DISK_DRIVER });
    const namespace = await lab.anotherNamespace();
    const [web, idle, bystander] = await Promise.all([
      lab.deployApp({ name: 'web', namespace, class: 'gp2', claims: ['data', 'logs'] }),
      idleClaim(lab, 'archive', 'gp2'),
      idleClaim(lab, 'bystander', 'standard'),
      deployStatefulSet(lab, { replicas: 2, className: 'gp2', podManagementPolicy: 'Parallel' }),
    ]);
    const replicas = ['data-app-0', 'data-app-1'];
    const seeds = await Promise.all(replicas.map((name) => lab.data.seed(name)));
    const volumesIn = async (className) =>
      (await lab.api.in(undefined).list(PVC))
        .filter(({ spec }) => spec.storageClassName === className)
        .map(({ spec }) => spec.volumeName);
    const old = await volumesIn('gp2');
    expect(old).toHaveLength(5);

    const plan = await follow(lab, 'Plan');
    expect(plan).toMatch(/deploy\/web +2 claims +\S+ of 2Gi +one outage\n/);
    expect(plan).toMatch(/sts\/app +2 claims +\S+ of 2Gi +rolling\n/);
    expect(plan).toMatch(/pvc\/archive +archive +1Gi +no outage\n/);
    await expectNoWrites(lab);

    await follow(lab, 'Run');
    expectCopies(lab, old);
    expect(await follow(lab, 'Check')).toContain('Nothing to do');
    expect(await volumesIn('gp3')).toHaveLength(5);
    const { spec } = await lab.api.get('StatefulSet', 'app');
    expect(spec.volumeClaimTemplates[0].spec.storageClassName).toBe('gp3');

    for (const volume of old) lab.expectDestroyed(volume);
    expect(await follow(lab, 'Delete the old disks')).toContain('Deleted 5 volumes (5Gi)');
    expect(old.filter((volume) => existsSync(lab.disk(volume)))).toEqual([]);
    for (const [index, claim] of web.claims.entries()) await web.expectData(claim, index);
    for (const [index, claim] of replicas.entries()) await lab.data.expect(claim, seeds[index]);
    for (const { name, text } of [idle, bystander]) await lab.data.expect(name, text);
  },
);

test.runIf(FULL_SUITE && !CANNOT_COPY)(
  'the page takes in-tree gp2 to gp3 without a copy',
  async ({ lab }) => {
    for (const [name, provisioner] of Object.entries({ gp2: IN_TREE_EBS, gp3: EBS_DRIVER }))
      await lab.createTemporary({ kind: 'StorageClass', metadata: { name }, provisioner });
    const attributes = { metadata: { name: 'gp3' }, driverName: EBS_DRIVER, parameters: { type: 'gp3' } };
    await lab.createTemporary({ kind: 'VolumeAttributesClass', ...attributes });
    const app = await lab.deployApp({ class: 'gp2' });
    await follow(lab, 'Without a copy');
    await expectDescribed(lab, app, { ...inClass('gp3'), claim: withAttributes('gp3') });
  },
);
