import { expectMoved, expectNotMoved } from '../moving.ts';
import { sweep } from './sweep.ts';

await sweep({
  name: 'move',
  async setUp(lab) {
    const app = await lab.deployApp();
    return {
      command: 'move deploy/app --class fixed --yes',
      subject: 'app',
      expectDone: () => expectMoved(lab, app, 'fixed'),
      expectUndone: () => expectNotMoved(lab, app),
    };
  },
});
