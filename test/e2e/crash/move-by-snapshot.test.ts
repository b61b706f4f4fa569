import { CANNOT_COPY, expectMoved, expectNotMoved } from '../support/moving.ts';
import { bySnapshot, expectToolsGone } from '../support/snapshot-moves.ts';
import { sweep } from './sweep.ts';

await sweep({
  name: 'move --method snapshot',
  skip: CANNOT_COPY,
  async setUp(lab) {
    const app = await lab.deployApp();
    return {
      command: `move deploy/app --class fixed ${await bySnapshot(lab)} --yes`,
      subject: 'app',
      expectDone: () => expectMoved(lab, app, 'fixed').then(() => expectToolsGone(lab)),
      expectUndone: () => expectNotMoved(lab, app).then(() => expectToolsGone(lab)),
    };
  },
});
