import { expectExit, policyOf, PVC } from '../support/expectations.ts';
import { appInGit, ownerOf } from '../support/gitops-owner.ts';
import { expect } from '../harness/index.ts';
import { installWiki, untilDeploymentReady } from '../owners/helm-release.ts';
import { sweep } from './sweep.ts';

await sweep({
  name: 'migrate --to a Helm chart',
  async setUp(lab) {
    const wiki = await installWiki(lab);
    return {
      command: 'migrate wiki --to - --yes',
      stdin: (await wiki.helm('template wiki ./new')).stdout,
      subject: 'wiki',
      async expectDone() {
        await wiki.helm('upgrade wiki ./new --set image=busybox:1.38.0,replicas=2');
        await wiki.expectOnStatefulSet();
      },
      async expectUndone() {
        await wiki.expectOnDeployment();
        await wiki.helm('upgrade wiki ./old --set replicas=0');
      },
    };
  },
});

await sweep({
  name: 'finish after a Helm upgrade',
  continues: true,
  async setUp(lab) {
    const wiki = await installWiki(lab);
    expectExit(await wiki.migrate());
    await wiki.helm('upgrade wiki ./new');
    return {
      command: 'finish wiki --yes',
      subject: 'wiki',
      async expectDone() {
        await lab.api.untilGone(PVC, 'wiki');
        await wiki.expectOnStatefulSet();
      },
      expectUndone: wiki.expectOnDeployment,
    };
  },
});

await sweep({
  name: 'migrate under an Argo CD app of apps',
  async setUp(lab) {
    const { app, manifests } = await appInGit(lab);
    const child = await ownerOf(lab, 'Application', manifests);
    const parent = await ownerOf(lab, 'Application', [child.manifest], { home: child.home });
    const areActive = () => Promise.all([parent.isActive(), child.isActive()]);
    return {
      command: 'migrate app --yes',
      subject: 'app',
      async expectDone() {
        expect(await areActive()).toEqual([false, false]);
        await lab.untilReady('app-0');
        await app.expectData('data-app-0');
      },
      async expectUndone() {
        expect(await areActive()).toEqual([true, true]);
        expectExit(await lab.storage('retain --undo deploy/app --yes'));
        expect(await policyOf(lab, app.volume)).toBe('Delete');
        await untilDeploymentReady(lab, 'app');
        expect(await lab.api.find('StatefulSet', 'app')).toBeUndefined();
        await app.expectData(app.claim);
      },
    };
  },
});
