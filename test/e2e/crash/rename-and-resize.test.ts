import { deployStatefulSet, expectRenamed, expectTemplate, upgradeCameFirst } from '../support/scenes.ts';
import { expectOriginal, PVC } from '../support/expectations.ts';
import { expect } from '../harness/index.ts';
import { sweep } from './sweep.ts';

await sweep({
  name: 'rename a claim',
  async setUp(lab) {
    const app = await lab.deployApp();
    return {
      command: 'rename app-data wiki --yes',
      subject: 'app-data',
      expectDone: () => expectRenamed(lab, app, 'wiki'),
      async expectUndone() {
        await expectOriginal(lab, app);
        await lab.api.untilGone(PVC, 'wiki');
      },
    };
  },
});

for (const released of [false, true]) {
  await sweep({
    name: `${released ? 'rebind' : 'rename'} --replace`,
    async setUp(lab) {
      const scene = await upgradeCameFirst(lab, { released });
      return { ...scene, command: `${scene.command} --yes` };
    },
  });
}

await sweep({
  name: 'resize',
  async setUp(lab) {
    const retention = { whenDeleted: 'Delete', whenScaled: 'Delete' };
    const before = await deployStatefulSet(lab, { persistentVolumeClaimRetentionPolicy: retention });
    const pods = await lab.api.list('Pod');
    return {
      command: 'resize sts/app --size 2Gi --yes',
      subject: 'app',
      async expectDone() {
        await expectTemplate(lab, before, pods, '2Gi');
        expect((await lab.api.get(PVC, 'data-app-0')).status.capacity.storage).toBe('2Gi');
      },
      expectUndone: () => expectTemplate(lab, before, pods, '1Gi'),
    };
  },
});
