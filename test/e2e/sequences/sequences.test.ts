import { describe, test } from '../harness/index.ts';
import { CANNOT_COPY } from '../support/moving.ts';
import { drawScenarios } from './generator.ts';
import { Sequence } from './sequence.ts';

const SEED = Number(process.env.SEQUENCE_SEED ?? 1);
/** The cases to run alone, such as `17` or `1-50,204`. */
const ONLY = process.env.SEQUENCE_ONLY?.split(',').flatMap((range) => {
  const [, first, last = first] = /^([1-9]\d*)(?:-(\d+))?$/.exec(range.trim()) ?? [];
  if (!(Number(first) <= Number(last)))
    throw new Error(`SEQUENCE_ONLY has "${range}". Write it like 1-50,204.`);
  return Array.from({ length: last - first + 1 }, (_, index) => Number(first) + index);
});
const CASES = ONLY ? Math.max(...ONLY) : Number(process.env.SEQUENCE_CASES ?? 2);

function titleOf({ start: { kind, replicas, retention }, quiet, about = quiet && 'quiet' }) {
  return `${kind} of ${replicas}${retention ? ' that deletes claims' : ''}${about ? `, ${about}` : ''}`;
}

/** It names its case, since vitest may print it under the heading of another that runs at the time. */
function reportOf(number, { start }, { transcript }, { errors }) {
  return [
    `Case ${number}, in full:`,
    ...transcript.inFull,
    '',
    `Case ${number}, in short, from ${JSON.stringify(start)}:`,
    ...transcript.outline,
    ...errors.map(({ message }) => `Failed: ${message}`),
    `To run it again: SEQUENCE_SEED=${SEED} SEQUENCE_ONLY=${number} npm run test:sequences`,
  ].join('\n');
}

describe.skipIf(CANNOT_COPY).concurrent(`sequences of commands (SEQUENCE_SEED=${SEED})`, () => {
  for (const [index, scenario] of drawScenarios(SEED, CASES).entries()) {
    if (ONLY && !ONLY.includes(index + 1)) continue;
    test(`case ${index + 1}: ${titleOf(scenario)}`, { timeout: 600_000 }, async ({ lab, onTestFailed }) => {
      lab.requireLab();
      const sequence = new Sequence(lab, scenario.start);
      onTestFailed(({ task }) => console.error(reportOf(index + 1, scenario, sequence, task.result)));
      await sequence.run({ ...scenario, hasCronJob: index % 5 === 2 });
    });
  }
});
