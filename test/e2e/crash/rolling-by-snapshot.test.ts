import { CANNOT_COPY } from '../support/moving.ts';
import { deployReplicas } from '../support/replicas.ts';
import { bySnapshot, expectToolsGone } from '../support/snapshot-moves.ts';
import { sweep } from './sweep.ts';

await sweep({
  name: 'move --method snapshot --rolling',
  skip: CANNOT_COPY,
  async setUp(lab) {
    const set = await deployReplicas(lab, { replicas: 2 });
    return {
      command: `move sts/app --class fixed --rolling ${await bySnapshot(lab)} --yes`,
      subject: 'app',
      expectDone: () => set.expectOn('fixed').then(() => expectToolsGone(lab)),
      expectUndone: () => set.expectOriginal().then(() => expectToolsGone(lab)),
    };
  },
});
