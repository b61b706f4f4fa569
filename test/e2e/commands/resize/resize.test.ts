import {
  deployStatefulSet,
  expectNothingToDo,
  expectRefusal,
  expectTemplate,
  storageOf,
} from '../../support/scenes.ts';
import { expectExit, PVC } from '../../support/expectations.ts';
import { scale } from '../../support/by-hand.ts';
import { describe, expect, test } from '../../harness/index.ts';

const capacityOf = async (lab, name) => (await lab.api.get(PVC, name)).status.capacity.storage;

describe.concurrent('resize', () => {
  test('grows every claim and the template, and restarts nothing', async ({ lab }) => {
    await deployStatefulSet(lab, {
      replicas: 2,
      persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete' },
    });
    await scale(lab, 'StatefulSet', 1);
    await lab.api.untilGone('Pod', 'app-1');
    const [before, pods] = [await lab.api.get('StatefulSet', 'app'), await lab.api.list('Pod')];
    const { stderr } = expectExit(await lab.storage('resize sts/app --size 2048Mi --yes'));
    expect(stderr).toContain('The disk of pvc/data-app-1 has grown');
    await expectTemplate(lab, before, pods, '2Gi');
    expect(await capacityOf(lab, 'data-app-0')).toBe('2Gi');
    const { metadata } = await lab.api.get('StatefulSet', 'app');
    for (const claim of await lab.api.list(PVC))
      expect([storageOf(claim), claim.metadata.ownerReferences[0].uid]).toEqual(['2Gi', metadata.uid]);
    await expectNothingToDo(lab, 'resize sts/app --size 2Gi');
    expectExit(await lab.storage('rollback app --yes'));
    await expectTemplate(lab, before, pods, '1Gi');
  });

  test('says what a driver that grows only a detached volume needs', async ({ lab }) => {
    await deployStatefulSet(lab, { className: 'grows-detached' });
    const { stderr } = expectExit(await lab.storage('resize sts/app --size 2Gi --yes'), 1);
    expect(stderr).toContain(`kubectl scale sts/app -n ${lab.namespace} --replicas=0`);
    await scale(lab, 'StatefulSet', 0);
    await lab.api.until(
      PVC,
      'data-app-0',
      ({ status }) => status.conditions?.[0].type === 'FileSystemResizePending',
    );
    expectExit(await lab.storage('resume app --yes'));
  });

  test('says what a driver that grows only an attached volume needs', async ({ lab }) => {
    await lab.deployApp({ class: 'grows-attached', replicas: 0 });
    const { stderr } = expectExit(await lab.storage('resize deploy/app --size 2Gi --yes'), 1);
    expect(stderr).toContain('No pod has it mounted');
    await scale(lab, 'Deployment', 1);
    await lab.api.until(PVC, 'app-data', ({ status }) => status.capacity.storage === '2Gi');
    expectExit(await lab.storage('resume app --yes'));
  });

  test('does not wait for a file system that no container mounts', async ({ lab }) => {
    await lab.deployApp({
      edit: ({ deployment }) => delete deployment.spec.template.spec.containers[0].volumeMounts,
    });
    expect(expectExit(await lab.storage('resize deploy/app --size 2Gi --yes')).stderr).toContain(
      'The disk of pvc/app-data has grown',
    );
  });

  test('refuses what cannot grow', async ({ lab }) => {
    await lab.deployApp({ claims: ['data', { volume: 'logs', class: 'fixed' }] });
    await lab.api.create({
      kind: 'ResourceQuota',
      metadata: { name: 'size' },
      spec: { hard: { 'requests.storage': '5Gi' } },
    });
    await lab.api.until(
      'ResourceQuota',
      'size',
      ({ status }) => status?.used?.['requests.storage'] === '2Gi',
    );
    const [smaller] = await Promise.all([
      expectRefusal(lab, 'resize pvc/app-data --size 1G', 'smaller-size'),
      expectRefusal(lab, 'resize pvc/app-data --size 5Gi', 'quota'),
      expectRefusal(lab, 'resize pvc/app-logs --size 2Gi', 'cannot-expand'),
      expectRefusal(lab, 'resize deploy/app --size 2Gi', 'which-claim'),
    ]);
    expect(smaller.fix).toMatch(/Did you mean 1Gi[^]*kubectl storage move/);
  });
});
