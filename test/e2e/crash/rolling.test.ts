import { expect } from '../harness/index.ts';
import { expectExit } from '../support/expectations.ts';
import { CANNOT_COPY } from '../support/moving.ts';
import { deployReplicas } from '../support/replicas.ts';
import { sweep } from './sweep.ts';

const ROLL = 'move sts/app --class fixed --rolling --yes';

await sweep({
  name: 'move --rolling',
  skip: CANNOT_COPY,
  async setUp(lab) {
    const set = await deployReplicas(lab, { replicas: 2 });
    const expectDone = async () => {
      await set.expectOn('fixed');
      expect([0, 1].map(set.starts)).toEqual([2, 2]);
    };
    return { command: ROLL, subject: 'app', expectDone, expectUndone: set.expectOriginal };
  },
});

await sweep({
  name: 'the rollback of move --rolling',
  skip: CANNOT_COPY,
  continues: true,
  async setUp(lab) {
    const set = await deployReplicas(lab, { replicas: 2 });
    expectExit(await lab.storage(`${ROLL} --cold`));
    return {
      command: 'rollback app --yes --discard-writes',
      subject: 'app',
      expectDone: set.expectOriginal,
      expectUndone: set.expectOriginal,
    };
  },
});
