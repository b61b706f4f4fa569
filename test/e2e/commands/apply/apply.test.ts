import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, stringify } from 'yaml';
import { summaryOf } from '../../../../src/workflow/saved-plan/summary.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import {
  expectExit,
  expectMigrated,
  expectNoWrites,
  expectOriginal,
  journalsOf,
  policyOf,
  PVC,
  statuses,
} from '../../support/expectations.ts';
import { CANNOT_COPY, expectCopies, idleClaim, moveClaim } from '../../support/moving.ts';
import { appWithNewVersion, PASSWORD } from '../../support/new-version.ts';
import { entering, runUntil } from '../../support/pausing.ts';

const planOf = (lab) => readFileSync(join(lab.folder, 'plan.yaml'), 'utf8');
const save = async (lab, command, options) =>
  expectExit(await lab.storage(`${command} --out plan.yaml`, options));
const apply = (lab, flags = '', options = {}) => lab.storage(`apply plan.yaml --yes ${flags}`, options);
const edit = (lab, from, to) => writeFileSync(join(lab.folder, 'plan.yaml'), planOf(lab).replace(from, to));

/** As someone would who edits a plan and covers their tracks. */
const withNewSummary = (text) => stringify({ ...parse(text), summary: summaryOf(parse(text)) });

function asVersion2(text) {
  const { operations, leftOut, ...plan } = parse(text);
  return stringify({ ...plan, version: 2, summary: undefined, operations: [...leftOut, ...operations] });
}

async function restart(lab, app) {
  await lab.kubectl(`rollout restart deploy/${app.name}`);
  await lab.api.untilGone('Pod', app.pod.metadata.name);
  await lab.kubectl(`rollout status deploy/${app.name}`);
}

describe.concurrent('a saved plan', () => {
  test('changes nothing, outlasts a restarted pod and another address, and runs once', async ({ lab }) => {
    const app = await lab.deployApp();
    await save(lab, 'migrate app --claims rename');
    await expectNoWrites(lab);
    expect(parse(planOf(lab))).toMatchObject({
      version: 3,
      summary: expect.stringMatching(/with 1 outage[^]*deploy\/app +1 +Retain +1\n/),
      cluster: { id: (await lab.api.get('Namespace', 'kube-system')).metadata.uid },
      command: 'migrate',
      operations: [
        { subject: 'deploy/app', steps: expect.arrayContaining([expect.stringContaining('(downtime)')]) },
      ],
    });
    await restart(lab, app);
    expectExit(await lab.storage('apply plan.yaml --dry-run=server'));
    expectExit(await lab.storage('apply plan.yaml'), 2);
    await expectNoWrites(lab);
    expectExit(await apply(lab, '', { via: await lab.proxy() }));
    await expectMigrated(lab, app);
    expect(expectExit(await apply(lab, '-o json')).json.status).toBe('unchanged');
  });

  test('is refused, with the difference, if the cluster or the file has changed', async ({ lab }) => {
    await lab.deployApp();
    await save(lab, 'migrate app');
    const original = planOf(lab);
    edit(lab, 'with 1 outage', 'with no outage');
    expect(expectExit(await apply(lab), 2).stderr).toContain('its summary does not say');
    for (const [from, to, code, shown] of [
      [/^ {2}id: .*/m, '  id: another', 3, /another cluster[^]*id another/],
      [/^- app\n/m, '- app\n- --claims=keep\n', 3, /- steps: Create pvc\/data-app-0/],
      [/ +- Set .*Retain.*\n/g, '', 3, /\+ steps: .*Retain/],
      [/ +outages:\n.*\n/, '', 3, /\+ outages: deploy\/app/],
      [/^- app\n/m, '- app\n- --as=someone\n', 2, /damaged: its arguments have --as/],
      [/^- app\n/m, '- app\n- --show-secrets\n', 2, /damaged: its arguments have --show-secrets/],
      ['command: migrate', 'command: convert', 2, /damaged/],
    ]) {
      edit(lab, /[^]*/, () => withNewSummary(original.replace(from, to)));
      expect(expectExit(await apply(lab), code).stderr).toMatch(shown);
    }
    edit(lab, /[^]*/, () => original);
    await lab.kubectl('set image deploy/app main=busybox:1.36.1');
    await lab.kubectl('rollout status deploy/app');
    expect(expectExit(await apply(lab), 3).stderr).toMatch(
      /- .*image: busybox:1.37.0\n.*\+ .*image: busybox:1.36.1/,
    );
    await expectNoWrites(lab);
  });

  test("holds no Secret's value, and still notices a change of one", async ({ lab }) => {
    const { stdin } = await appWithNewVersion(lab);
    const file = join(lab.folder, 'new.yaml');
    writeFileSync(file, stdin);
    await save(lab, 'migrate app --to new.yaml');
    for (const form of [PASSWORD, btoa(PASSWORD)]) expect(planOf(lab)).not.toContain(form);
    expectExit(await lab.storage(`apply ${lab.folder}/plan.yaml --dry-run`, { cwd: '/' }));
    writeFileSync(file, stdin.replace(PASSWORD, 'another-password'));
    const { stderr } = expectExit(await apply(lab), 3);
    expect(stderr).toContain('the value of a Secret');
    expect(stderr).not.toMatch(new RegExp(`${PASSWORD}|another-password`));
  });

  test.for([3, 2])('of version %i runs without what --keep-going left out', async (version, { lab }) => {
    lab.requireLab();
    await idleClaim(lab, 'approved');
    await save(lab, 'resize pvc/approved pvc/refused --size 2Gi --keep-going');
    expect(parse(planOf(lab))).toMatchObject({
      operations: [{ subject: 'pvc/approved' }],
      leftOut: [{ subject: 'pvc/refused' }],
    });
    if (version === 2) edit(lab, /[^]*/, asVersion2);
    await idleClaim(lab, 'refused');
    expect(statuses(expectExit(await apply(lab, '-o json')))).toEqual({
      'pvc/approved': 'completed',
      'pvc/refused': 'left-out',
    });
    expect(expectExit(await apply(lab)).stdout).toMatch(/^Nothing to do/);
    expect((await lab.api.get(PVC, 'refused')).spec.resources.requests.storage).toBe('1Gi');
  });

  test.runIf(FULL_SUITE)(
    'of a batch takes no claim that came later, and --skip-changed runs the rest',
    async ({ lab }) => {
      lab.requireLab();
      await idleClaim(lab, 'approved');
      await save(lab, 'resize --all --size 2Gi');
      await idleClaim(lab, 'later');
      expect(expectExit(await apply(lab), 3).stderr).toContain('+ Resize pvc/later to 2Gi');
      await expectNoWrites(lab);
      expect(statuses(expectExit(await apply(lab, '--skip-changed -o json'), 1))).toEqual({
        'pvc/approved': 'completed',
        'pvc/later': 'refused',
      });
    },
  );

  test.runIf(FULL_SUITE && !CANNOT_COPY)(
    'of a batch is held to again when each turn comes',
    async ({ lab }) => {
      const [a, b] = await Promise.all(['a', 'b'].map((name) => lab.deployApp({ name })));
      await save(lab, 'move --all --class fixed');
      await restart(lab, a);
      const paused = await runUntil(lab, 'apply plan.yaml --yes -o json', entering('start'));
      await lab.api.patch('Deployment', 'b', { spec: { replicas: 0 } });
      await lab.api.untilGone('Pod', b.pod.metadata.name);
      expect(statuses(expectExit(await paused.proceed(), 1))).toEqual({
        'deploy/a': 'completed',
        'deploy/b': 'refused',
      });
      expectCopies(lab, [a.volume, b.volume]);
      expect((await lab.api.get(PVC, b.claim)).spec.volumeName).toBe(b.volume);
    },
  );

  // It runs the plugin some 35 times in a row, beside 11 other tests.
  test.runIf(FULL_SUITE && !CANNOT_COPY)(
    'can be of any command that writes',
    { timeout: 600_000 },
    async ({ lab }) => {
      const app = await lab.deployApp();
      const through = async (command) => {
        const before = (await lab.writes()).filter(({ dryRun }) => !dryRun);
        await save(lab, command);
        expect(
          (await lab.writes()).filter(({ dryRun }) => !dryRun),
          command,
        ).toEqual(before);
        const first = expectExit(await apply(lab));
        const after = (await lab.writes()).filter(({ dryRun }) => !dryRun);
        expect(after.length, command).toBeGreaterThan(before.length);
        expectExit(await apply(lab));
        expect(
          (await lab.writes()).filter(({ dryRun }) => !dryRun),
          `${command}, a second time`,
        ).toEqual(after);
        return first;
      };
      await through('rename pvc/app-data pages');
      await through('rollback pvc/app-data');
      await expectOriginal(lab, app);
      await through('retain deploy/app');
      expect(await policyOf(lab, app.volume)).toBe('Retain');
      await through('resize pvc/app-data --size 2Gi');
      const snapshot = /volumesnapshot\/\S+/.exec((await through('snapshot deploy/app --stop')).stdout)[0];
      await through(`restore ${snapshot} app-data --replace`);
      expectCopies(lab, app.volumes);
      await through(`rebind pv/${app.volume} before`);
      await moveClaim(lab, 'before');
      lab.expectDestroyed(app.volume);
      await lab.kubectl(`delete ${snapshot}`);
      expect((await through('cleanup')).stdout).toContain('Deleted 1 volume');
      for (const way of ['abandon', 'resume']) {
        await (
          await runUntil(
            lab,
            'move pvc/app-data --class fixed --yes',
            ({ isWrite, resource }) => isWrite && resource === 'persistentvolumeclaims',
          )
        ).kill();
        await through(`${way} pvc/app-data`);
      }
      expectCopies(lab, app.volumes);
      await through('status --prune');
      expect(await journalsOf(lab)).toEqual([]);
      await app.expectData(app.claim);
    },
  );
});
