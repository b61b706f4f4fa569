import { randomBytes } from 'node:crypto';
import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { expectExit, PVC } from '../../support/expectations.ts';
import { expectCopies, expectMoved, expectNotMoved, temporaryClaim } from '../../support/moving.ts';
import { entering, runUntil } from '../../support/pausing.ts';
import { deployReplicas } from '../../support/replicas.ts';
import { deployStatefulSet } from '../../support/scenes.ts';

const MOVE = 'move pvc/app-data --class fixed --yes';
const ROLL = 'move sts/app --class fixed --rolling --yes';

async function expectNeverStopped(lab, { pod }) {
  expect((await lab.api.get('Pod', pod.metadata.name)).metadata.deletionTimestamp).toBeUndefined();
}

describe.concurrent('move --max-downtime', () => {
  test('stops nothing if the estimate is longer, and the move then goes on with that copy', async ({
    lab,
  }) => {
    const app = await lab.deployApp();
    writeFileSync(join(lab.disk(app.volume), 'table'), randomBytes(2 ** 21));
    const { json, stderr } = expectExit(await lab.storage(`${MOVE} --max-downtime 0 -o json`), 1);
    expect(stderr).toMatch(/The final pass of pvc\/app-data should take about \d/);
    expect(json.operations).toMatchObject([{ status: 'postponed', estimates: [{ claim: 'pvc/app-data' }] }]);
    expect(json.operations[0].next.join('\n')).toMatch(/kubectl storage resume \S+ --max-downtime \d+s/);
    await expectNeverStopped(lab, app);
    const { volumeName } = (await temporaryClaim(lab)).spec;
    const stampOfCopy = () => statSync(join(lab.disk(volumeName), 'table')).ctimeMs;
    const copied = stampOfCopy();

    const { stdout } = expectExit(await lab.storage(`${MOVE} --max-downtime 1h`));
    expect(stdout).toMatch(/2Mi in 3 files verified by checksum/);
    expect(await expectMoved(lab, app, 'fixed')).toEqual([volumeName]);
    expect(stampOfCopy()).toBe(copied);
  });

  test.runIf(FULL_SUITE)(
    'a resume keeps a new label, and names the claim of a new replica',
    async ({ lab }) => {
      await deployStatefulSet(lab, { replicas: 1 });
      expectExit(await lab.storage('move sts/app --class fixed --max-downtime 0 --yes'), 1);
      await lab.kubectl('label pvc/data-app-0 backup=yes');
      await lab.kubectl('scale sts/app --replicas=2');
      await lab.untilReady('app-1');
      const volumes = await Promise.all(
        [0, 1].map(async (n) => (await lab.api.get(PVC, `data-app-${n}`)).spec.volumeName),
      );
      const { stdout } = expectExit(await lab.storage('resume app --max-downtime none --yes'));
      expect((await lab.api.get(PVC, 'data-app-0')).metadata.labels.backup).toBe('yes');
      const [, again] = /pvc\/data-app-1: It is not in the plan.*?kubectl storage ([^\n]+)/s.exec(stdout);
      expectExit(await lab.storage(`${again.replace(' --yes', '')} --yes`));
      expect((await lab.api.get(PVC, 'data-app-1')).spec.storageClassName).toBe('fixed');
      expectCopies(lab, volumes);
    },
  );

  test.runIf(FULL_SUITE)('holds for a resume, but not for a rollback', async ({ lab }) => {
    const app = await lab.deployApp();
    const createsPod = ({ isWrite, resource }) => isWrite && resource === 'pods';
    await (await runUntil(lab, `${MOVE} --max-downtime 0`, createsPod)).kill();
    expect(expectExit(await lab.storage('resume app-data --yes'), 1).stderr).toContain(
      '--max-downtime is 0s',
    );
    expectExit(await lab.storage('rollback app-data --yes'));
    await expectNeverStopped(lab, app);
    await expectNotMoved(lab, app);
  });

  test.runIf(FULL_SUITE)('does not leave an application down that has been stopped', async ({ lab }) => {
    const app = await lab.deployApp();
    await (await runUntil(lab, MOVE, entering('swap'))).kill();
    expectExit(await lab.storage('resume app-data --max-downtime 0 --yes'));
    await expectMoved(lab, app, 'fixed');
  });

  test.runIf(FULL_SUITE)('holds for each replica, until a move is repeated without it', async ({ lab }) => {
    const set = await deployReplicas(lab, { replicas: 2 });
    await (await runUntil(lab, ROLL, entering('start'))).kill();
    expectExit(await lab.storage('resume app --max-downtime 0 --yes'), 1);
    expectCopies(lab, set.volumes);
    await lab.untilReady('app-1');
    expect([0, 1].map(set.starts)).toEqual([1, 2]);
    expectExit(await lab.storage(ROLL));
    await set.expectOn('fixed');
  });

  test.runIf(FULL_SUITE)(
    'lets a batch go on with the others, which the same batch later finishes',
    async ({ lab }) => {
      const apps = [await lab.deployApp({ name: 'one' }), await lab.deployApp({ name: 'two' })];
      const batch = 'move --all --class fixed --yes -o json --max-downtime';
      const statusesAfter = async (limit, code) =>
        expectExit(await lab.storage(`${batch} ${limit}`), code).json.operations.map(({ status }) => status);
      expect(await statusesAfter('0', 1)).toEqual(['postponed', 'postponed']);
      for (const app of apps) await expectNeverStopped(lab, app);
      expect(await statusesAfter('1h', 0)).toEqual(['completed', 'completed']);
      expectCopies(
        lab,
        apps.map(({ volume }) => volume),
      );
    },
  );
});
