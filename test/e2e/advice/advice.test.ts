import { describe, sample, test } from '../harness/index.ts';
import { CASES } from './cases/index.ts';
import { followAdvice } from './follow.ts';

const sampled = CASES.filter(({ isSampled }) => isSampled);
const cases = sample([...new Set([...sampled, ...CASES])], sampled.length);

describe.concurrent('the advice works', () => {
  for (const advice of cases)
    test(`${advice.table} ${advice.id}: ${advice.when}`, ({ lab }) => followAdvice(lab, advice));
});
