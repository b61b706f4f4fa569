import { expectMoved, expectNotMoved } from '../moving.ts';
import { CANNOT_COPY } from '../trees.ts';
import { sweep } from './sweep.ts';

await sweep({
  name: 'move',
  skip: CANNOT_COPY,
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
