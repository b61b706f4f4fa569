import { addCronJob, expectCronJob, runJob } from '../support/cron-jobs.ts';
import { expectExit, expectOriginal, PVC } from '../support/expectations.ts';
import { operated } from '../support/operators.ts';
import { expectRenamed } from '../support/scenes.ts';
import { sweep } from './sweep.ts';

await sweep({
  name: 'rename a claim that a CronJob shares',
  async setUp(lab) {
    const app = await lab.deployApp();
    await addCronJob(lab, app);
    // The sweep knows that a name with the namespace's in it differs from run to run, as a Job's pod's does.
    await runJob(lab, lab.namespace);
    return {
      command: 'rename app-data wiki --yes',
      subject: 'app-data',
      async expectDone() {
        await expectRenamed(lab, app, 'wiki');
        await expectCronJob(lab, 'wiki');
      },
      async expectUndone() {
        await expectOriginal(lab, app);
        await lab.api.untilGone(PVC, 'wiki');
        await expectCronJob(lab, app.claim);
      },
    };
  },
});

await sweep({
  name: 'resize a StatefulSet that an operator owns',
  async setUp(lab) {
    const operator = await operated(lab, 'Prometheus');
    const subject = `sts/${operator.name}`;
    return {
      command: `resize ${subject} --size 2Gi --yes`,
      subject,
      async expectDone() {
        await lab.api.patch('Prometheus', 'db', { spec: operator.manifest('2Gi').spec });
        expectExit(await lab.storage(`finish ${subject} --yes`));
        await operator.expectRunning('2Gi standard');
      },
      expectUndone: () => operator.expectRunning('1Gi standard'),
    };
  },
});
