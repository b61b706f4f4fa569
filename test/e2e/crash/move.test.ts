import { CANNOT_COPY, expectMoved, expectNotMoved } from '../support/moving.ts';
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
