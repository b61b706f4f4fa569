import { expectExit, expectOriginal } from '../support/expectations.ts';
import { expect, POD, test } from '../harness/index.ts';
import { KEY } from '../harness/terminal.ts';

const CRASHES_AS_STATEFULSET = { [POD.crashLoops]: 'true', [POD.onlyUnder]: 'StatefulSet' };

test.concurrent(
  'a pod that never gets Ready is explained, and --rollback-on-failure goes back unasked',
  async ({ lab }) => {
    const app = await lab.deployApp({ annotations: CRASHES_AS_STATEFULSET });
    const { stderr, json } = expectExit(
      await lab.storage('migrate app --yes --timeout 15s --rollback-on-failure -o json'),
      1,
    );
    expect(stderr).toMatch(
      /pod\/app-0 is not Ready: container main .*last exit code 1[^]*Events of pod\/app-0[^]*Its last log lines/,
    );
    expect(json).toMatchObject({
      status: 'rolled-back',
      error: { message: expect.stringContaining('not Ready') },
    });
    await expectOriginal(lab, app);
  },
);

test.concurrent(
  'a spinner tells the time and the cause, and a failure offers the way back',
  async ({ lab }) => {
    const app = await lab.deployApp({
      annotations: { [POD.neverReady]: 'true', [POD.onlyUnder]: 'StatefulSet' },
    });
    const terminal = lab.terminal('migrate app --timeout 15s');
    await terminal.answer('Go ahead? (y/N)', 'y', KEY.enter);
    await terminal.shows(/[⠀-⣿] \[\d+\/\d+\] Scale sts\/app .* \([\d.]+s\)\n +pod\/app-0 is not Ready/);
    expect(await terminal.shows('Roll back now? (y/N)')).toContain('The application is DOWN');
    terminal.type('y', KEY.enter);
    expect(await terminal.ended()).toMatchObject({
      code: 1,
      isSane: true,
      text: expect.stringContaining('Rolled back'),
    });
    await app.expectData('app-data');
  },
);
