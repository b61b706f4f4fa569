import { expectExit, policyOf, PVC } from '../support/expectations.ts';
import { Application, parentOf } from '../support/argocd.ts';
import { appInGit, switchedInGit } from '../support/gitops-owner.ts';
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
      async expectUndone() {
        await wiki.helm('upgrade wiki ./old');
        await wiki.expectOnDeployment();
      },
    };
  },
});

await sweep({
  name: 'migrate under an Argo CD app of apps',
  async setUp(lab) {
    const { app, manifests } = await appInGit(lab);
    const child = new Application(lab);
    await child.push(manifests);
    const parent = await parentOf(lab, child);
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

async function expectBackInGit(lab, { app, owner }) {
  expect(await owner.isActive()).toBe(true);
  expect(await lab.api.find('StatefulSet', 'app')).toBeUndefined();
  await untilDeploymentReady(lab, 'app');
  await app.expectData(app.claim);
}

await sweep({
  name: 'rollback while Git has the StatefulSet',
  continues: true,
  async setUp(lab) {
    const switched = await switchedInGit(lab, 'Kustomization');
    const expectDone = async () => {
      expect(await switched.owner.isActive()).toBe(false);
      await switched.owner.commit(switched.manifests);
      expectExit(await lab.storage('finish app --yes'));
      await expectBackInGit(lab, switched);
    };
    return { command: 'rollback app --yes', subject: 'app', expectDone, expectUndone: expectDone };
  },
});

await sweep({
  name: 'finish after a rollback and a revert',
  async setUp(lab) {
    const switched = await switchedInGit(lab, 'Kustomization');
    expectExit(await lab.storage('rollback app --yes'));
    await switched.owner.commit(switched.manifests);
    const expectDone = () => expectBackInGit(lab, switched);
    return {
      command: 'finish app --yes',
      subject: 'app',
      expectDone,
      // Killed before its first write, it is left to be run again.
      expectUndone: async () => (expectExit(await lab.storage('finish app --yes')), expectDone()),
    };
  },
});
