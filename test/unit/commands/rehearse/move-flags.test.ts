import { expect, test } from 'vitest';
import { alternativesAfter, flagsOf, OTHER_IMAGE } from '../../../../src/commands/rehearse/move-flags.ts';
import { explainEnding } from '../../../../src/steps/copying/ending.ts';
import { COPY_CONTAINER, COPY_EXIT } from '../../../../src/steps/copying/protocol.ts';

/** The failure that a move reports for a copy pod that has ended so. */
function ending(exitCode, message) {
  const status = {
    containerStatuses: [{ name: COPY_CONTAINER, state: { terminated: { exitCode, message } } }],
  };
  const { cause, advice } = explainEnding({ spec: { containers: [] }, status });
  return { message: cause, next: advice };
}

test.for([
  ['unreadable files', ending(23, 'failed unreadable'), {}, ['--selinux-relabel', '--copy-as-owner']],
  [
    'unreadable files again',
    ending(23, 'failed unreadable'),
    { relabel: true },
    ['--copy-as-owner --selinux-relabel'],
  ],
  [
    'a further loss',
    ending(23, 'failed modes'),
    { discardMetadata: ['owners'] },
    ['--discard-metadata owners,modes,acls'],
  ],
  ['a missing tool', ending(COPY_EXIT.noTool), {}, [`--image ${OTHER_IMAGE}`]],
  ["a tool that the user's image lacks", ending(COPY_EXIT.noTool), { image: 'mine' }, []],
  [
    'a pod that does not start',
    { message: 'pod/data-copy has not started', next: [] },
    {},
    ['--network-copy'],
  ],
  ['a copy that differs', ending(COPY_EXIT.differs), {}, []],
])('what to try after %s', ([, error, tried, expected]) => {
  expect(alternativesAfter({ findings: [], error }, tried).map((one) => flagsOf(one).join(' '))).toEqual(
    expected,
  );
});
