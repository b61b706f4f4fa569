import { expect, test } from '../harness/index.ts';
import { KEY } from '../harness/terminal.ts';
import { deployStatefulSet } from '../support/scenes.ts';

test.concurrent('a move of three replicas has what it is about beside its question', async ({ lab }) => {
  await deployStatefulSet(lab, { replicas: 3 });
  const terminal = lab.terminal('move sts/app --class fixed');
  const screen = await terminal.shows('Go ahead? (y/N)');
  expect(screen).toMatch(
    new RegExp(
      `\nMove sts/app to class fixed\\s\\(context \\S+, namespace ${lab.namespace}\\)\n +\\d+ steps, with downtime\\.\n`,
    ),
  );
  expect(screen).toContain('warning: sts/app: All 3 of its replicas stop.');
  expect(terminal.text.match(/Complete and verify.*/g)).toEqual([
    'Complete and verify the copy of pvc/data-app-0 ×3',
  ]);
  terminal.type(KEY.enter);
  expect(await terminal.ended()).toMatchObject({ code: 1, isSane: true });
});
