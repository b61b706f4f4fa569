import { CANNOT_COPY } from '../support/moving.ts';
import { ON_ONE_REPLICA, onOneReplica } from '../support/one-replica.ts';
import { sweep } from './sweep.ts';

// A move of one replica's claim takes the steps that rolling.test.ts sweeps.
for (const name of ON_ONE_REPLICA.filter((one) => one !== 'move'))
  await sweep({
    name: `${name} of one replica`,
    skip: CANNOT_COPY,
    setUp: async (lab) => ({ ...(await onOneReplica(lab, name)), hasNoWayBack: name === 'snapshot' }),
  });
