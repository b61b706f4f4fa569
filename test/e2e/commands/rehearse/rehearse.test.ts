import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UNREACHABLE_REGISTRY } from '../../../lab/annotations.ts';
import { FILE_DRIVER } from '../../../lab/driver/classes.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { enforceRestricted } from '../../support/admission.ts';
import { claim, isBound } from '../../support/by-hand.ts';
import { expectExit, expectNoWrites, policyOf, PV, PVC } from '../../support/expectations.ts';
import { classWith, idleClaim } from '../../support/moving.ts';
import { grantsOf, userWith } from '../../support/roles.ts';

const MARK = 'kubectl-storage.io/rehearsal';
const LONG = { timeout: 600_000 };
const KINDS = ['Deployment', 'StatefulSet', 'Pod', PVC, 'Service', 'ConfigMap', 'Secret', 'VolumeSnapshot'];

const idIn = (text) => /deploy\/rehearsal-([0-9a-f]{8})/.exec(text)[1];
/** By step, the rows that are anything but a plain "works". */
const oddRows = ({ json }) =>
  Object.fromEntries(
    json.steps
      .filter(({ result, needs = [] }) => result !== 'works' || needs.length > 0)
      .map(({ step, result, needs = [] }) => [step, [result, ...needs].join(' ')]),
  );

/** No object and no disk of the rehearsal is left. */
async function expectGone(lab, id) {
  const everywhere = lab.api.in(undefined);
  for (const kind of [...KINDS, 'Namespace'])
    expect(await everywhere.list(kind, { labelSelector: `${MARK}=${id}` }), kind).toEqual([]);
  expect((await lab.api.list(PV)).filter(({ spec }) => spec.claimRef?.name.includes(id))).toEqual([]);
  const ledger = readFileSync(join(lab.disk('..'), 'ledger.jsonl'), 'utf8').split('\n');
  const disks = new Set(
    ledger.filter((line) => line.includes(`rehearsal-${id}`)).map((line) => JSON.parse(line).volume),
  );
  expect(disks.size).toBeGreaterThan(0);
  for (const disk of disks) expect(existsSync(lab.disk(disk)), disk).toBe(false);
  for (const volume of lab.volumeNames())
    if (lab.firstClaimOf(volume)?.includes(id)) lab.expectDestroyed(volume);
}

async function rehearse(lab, flags, code, options) {
  lab.requireLab();
  const result = expectExit(await lab.storage(`rehearse ${flags} --yes -o json`, options), code);
  await expectGone(lab, result.json.id);
  return result;
}

describe.concurrent('rehearse', () => {
  test(
    'takes the application through every command, keeps secrets out of its report, and removes all',
    LONG,
    async ({ lab }) => {
      const kept = await classWith(
        lab,
        { password: 'hunter2' },
        { reclaimPolicy: 'Retain', allowVolumeExpansion: true },
      );
      const via = await userWith(lab, grantsOf('rehearse'));
      const result = await rehearse(lab, `--class ${kept} --to-class fixed`, 0, { via });
      const { json, stdout, stderr } = result;
      expect(oddRows(result)).toEqual({});
      for (const { records } of json.steps) expect(records).toBeGreaterThan(0);
      expect(json.steps.filter(({ downtimeMs }) => downtimeMs > 0).map(({ step }) => step)).toEqual([
        'rename',
        'migrate',
        'snapshot',
        'restore',
        'move',
        'rollback',
        'resume',
      ]);
      expect(stderr).toMatch(/Cut off on purpose[^]*^resume +works +\d/m);
      expect(json).toMatchObject({
        versions: { kubernetes: expect.stringMatching(/^v1\./), plugin: expect.any(String) },
        classes: [{ provisioner: 'disk.lab.test', parameterNames: ['password'] }, { name: 'fixed' }],
        left: [],
      });
      expect(stdout).not.toMatch(/hunter2|127\.0\.0\.1/);
    },
  );

  test.runIf(FULL_SUITE)(
    'changes nothing in a dry run, without consent, or when it is refused',
    async ({ lab }) => {
      const { stdout } = expectExit(
        await lab.storage('rehearse --class standard --to-class fixed --size 3Gi --dry-run=server'),
      );
      expect(stdout).toContain('2 disks of 6Gi in class standard, 2 disks of 6Gi in class fixed, 1 snapshot');
      expectExit(await lab.storage('rehearse --class standard'), 2);
      expectExit(await lab.storage('rehearse --yes'), 2);
      const via = await lab.identity({ rules: [] });
      for (const [flags, id, options] of [
        ['--class standrd', 'not-found'],
        ['--class standard --snapshot-class none', 'snapshot-class'],
        ['--class standard -n no-such-namespace', 'admission'],
        ['--class standard', 'permission', { via }],
      ])
        expect(
          expectExit(await lab.storage(`rehearse ${flags} --yes -o json`, options), 3).json.findings,
        ).toMatchObject([{ id }]);
      await expectNoWrites(lab);
    },
  );
});

describe.runIf(FULL_SUITE).concurrent('rehearse, with a driver that', () => {
  test('loses a write, fails that step', LONG, async ({ lab }) => {
    const result = await rehearse(
      lab,
      `--class standard --to-class ${await classWith(lab, { losesTailOf: 'index' })}`,
      1,
    );
    expect(oddRows(result)).toEqual({
      move: 'failed',
      rollback: 'not-tried',
      resume: 'not-tried',
      cleanup: 'not-tried',
    });
    expect(result.json.steps.find(({ step }) => step === 'move').reason).toBe(
      'The disk has lost 1 acknowledged record.',
    );
  });

  test('refuses a second mount, says that a move needs --cold', LONG, async ({ lab }) => {
    const className = await classWith(lab, { mounts: 'one' }, { allowVolumeExpansion: true });
    const result = await rehearse(lab, `--class ${className}`, 0);
    expect(oddRows(result)).toEqual({ move: 'works --cold' });
    expect(result.stderr).toContain('A real move here needs --cold.');
  });

  test(
    'forces one owner and keeps its folders, needs that loss accepted, and lists the folders',
    LONG,
    async ({ lab }) => {
      const className = await classWith(lab, { owners: 'one', onDelete: 'retain' });
      const result = await rehearse(lab, `--class standard --to-class ${className} --network-copy`, 1);
      expect(oddRows(result)).toEqual({ move: 'works --discard-metadata owners' });
      expect(result.json).toMatchObject({ flags: ['--network-copy'], findings: [{ id: 'disk-stays' }] });
      expect(result.json.left).toEqual(Array(3).fill(expect.stringMatching(/^the folder of pv/)));
    },
  );

  test('says that it cannot grow, leaves that step out', LONG, async ({ lab }) => {
    expect(oddRows(await rehearse(lab, '--class fixed', 0))).toEqual({ resize: 'unsupported' });
  });

  test(
    'fails to grow, fails that step alone, and keeps its message out of the report',
    LONG,
    async ({ lab }) => {
      const result = await rehearse(lab, '--class grows-detached', 1);
      expect(oddRows(result)).toEqual({ resize: 'failed' });
      expect(result.json.steps[3]).toMatchObject({
        failedAction: 'await-capacity',
        events: expect.arrayContaining(['VolumeResizeFailed']),
      });
      expect(result.stderr).toContain('can grow only while detached');
      expect(result.stdout).not.toContain('can grow only');
    },
  );

  test(
    'has no snapshots, on a cluster that cannot reach the default image, still succeeds',
    LONG,
    async ({ lab }) => {
      expect(
        oddRows(await rehearse(lab, `--class files --label ${UNREACHABLE_REGISTRY}=ghcr.io`, 0)),
      ).toEqual({
        start: expect.stringMatching(/^works --image quay\.io/),
        snapshot: 'unsupported',
        restore: 'unsupported',
      });
    },
  );
});

describe.runIf(FULL_SUITE).concurrent('rehearse -n', () => {
  test(
    'runs twice at once beside production, under the restricted level, and touches nothing else',
    LONG,
    async ({ lab }) => {
      lab.requireLab();
      const app = await lab.deployApp({ name: 'rehearsal' });
      const idle = await idleClaim(lab, 'data');
      expectExit(await lab.storage('move pvc/data --class fixed --yes'));
      lab.expectCopy((await lab.api.get(PVC, 'data')).spec.volumeName);
      await enforceRestricted(lab);
      const versions = async () =>
        [
          ...(await Promise.all(KINDS.map((kind) => lab.api.list(kind)))).flat(),
          ...(await Promise.all([app.volume, idle.volume].map((name) => lab.api.get(PV, name)))),
        ].map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
      await lab.api.until(PV, idle.volume, ({ status }) => status.phase === 'Released');
      const before = await versions();
      const both = await Promise.all(
        [1, 2].map(() => rehearse(lab, `--class standard -n ${lab.namespace}`, 0)),
      );
      expect(both.map(oddRows)).toEqual(Array(2).fill({ move: 'works --copy-as-owner' }));
      expect(await versions()).toEqual(before);
      await app.expectData(app.claim);
    },
  );
});

// Any rehearsal removes what a dead one has left, so these run alone.
describe.runIf(FULL_SUITE)('rehearse removes all', () => {
  async function runningIn(lab, step, flags = '') {
    lab.requireLab();
    const run = lab.spawnStorage(`rehearse --class standard --yes ${flags}`);
    await run.printed(new RegExp(`\\] ${step}\\n[^]*downtime starts`));
    return { run, id: idIn(run.stderr) };
  }

  test('after Ctrl-C in a downtime', LONG, async ({ lab }) => {
    const { run, id } = await runningIn(lab, 'restore');
    run.kill('SIGINT');
    expect(expectExit(await run.result, 130).stdout).toMatch(/^snapshot +works[^]*has been removed/m);
    await expectGone(lab, id);
  });

  test('on the next run after a kill, but leaves a live one alone', LONG, async ({ lab }) => {
    const [dead, live] = await Promise.all([
      runningIn(lab, 'restore', `-n ${lab.namespace}`),
      runningIn(lab, 'migrate').then((one) => (one.run.kill('SIGSTOP'), one)),
    ]);
    dead.run.kill('SIGKILL');
    await dead.run.result;
    const next = await runningIn(lab, 'rename');
    expect(next.run.stderr).toMatch(new RegExp(`first removes.*${dead.id}[^]*left alone.*${live.id}`));
    await expectGone(lab, dead.id);
    expect(await lab.api.in(`storage-rehearsal-${live.id}`).list(PVC)).not.toEqual([]);
    for (const { run } of [live, next]) run.kill('SIGKILL');
    await Promise.all([live.run.result, next.run.result]);
    expectExit(await lab.storage('rehearse --remove-only --yes'));
    for (const { id } of [live, next]) await expectGone(lab, id);
  });

  test('or says what it could not, and exits 1', LONG, async ({ lab }) => {
    const { run, id } = await runningIn(lab, 'rename');
    const api = lab.api.in(`storage-rehearsal-${id}`);
    await api.create(claim('guest', { storageClassName: 'late' }));
    await lab.kubectl([
      'create',
      'cronjob',
      'guest',
      '--image=busybox',
      '--schedule=@yearly',
      '-n',
      `storage-rehearsal-${id}`,
    ]);
    run.kill('SIGKILL');
    await run.result;
    const { stdout, stderr } = expectExit(await lab.storage('rehearse --remove-only --yes'), 1);
    expect(stderr).toMatch(/did not make cronjob\/guest,\s+pvc\/guest/);
    expect(stdout).toContain(`NOT REMOVED: namespace/storage-rehearsal-${id}.`);
    await lab.kubectl(`delete cronjob guest -n storage-rehearsal-${id}`);
    await api.remove(PVC, 'guest');
    await api.untilGone(PVC, 'guest');
    expectExit(await lab.storage('rehearse --remove-only --yes'));
    await expectGone(lab, id);
  });

  test('and makes nothing in a class that has one folder for all', async ({ lab }) => {
    const className = await classWith(lab, { pathPattern: 'all' });
    const { json } = expectExit(
      await lab.storage(`rehearse --class standard --to-class ${className} --yes -o json`),
      3,
    );
    expect(json.findings).toMatchObject([{ id: 'folder-shared' }]);
  });

  test('in a folder of its own, if the class names that after a label', LONG, async ({ lab }) => {
    const className = await classWith(
      lab,
      { pathPattern: 'apps/${.PVC.labels.app}' },
      { provisioner: FILE_DRIVER },
    );
    const app = await lab.deployApp({ class: className });
    const { json } = expectExit(
      await lab.storage(`rehearse --class ${className} -n ${lab.namespace} --label app=app --yes -o json`),
    );
    await expectGone(lab, json.id);
    await app.expectData('app-data');
  });

  test('but a folder that its class gives to other claims too', LONG, async ({ lab }) => {
    // The plan takes this for a name of the volume's own. The lab's driver does not fill it in.
    const storageClassName = await classWith(lab, { pathPattern: '${pv.metadata.name}' });
    await lab.api.create(claim('theirs', { storageClassName }));
    const folder = lab.disk((await lab.api.until(PVC, 'theirs', isBound)).spec.volumeName);
    writeFileSync(join(folder, 'orders'), 'precious');
    const { json } = expectExit(
      await lab.storage(`rehearse --class ${storageClassName} -n ${lab.namespace} --yes -o json`),
      1,
    );
    expect(json.steps[0].reason).toContain('Nothing was written');
    const volume = json.left[0].replace('pv/', '');
    expect(await policyOf(lab, volume)).toBe('Retain');
    await lab.kubectl(`delete pv ${volume}`);
    expectExit(await lab.storage('rehearse --remove-only --yes'));
    expect(readdirSync(folder)).toEqual(['orders']);
  });
});

test.runIf(FULL_SUITE).concurrent('the report names no context if the connection fails', async ({ lab }) => {
  const { stdout, stderr } = expectExit(
    await lab.storage('rehearse --class standard --context hidden -o json'),
    2,
  );
  expect(stderr).toContain('hidden');
  expect(JSON.parse(stdout)).toMatchObject({ status: 'failed' });
  expect(stdout).not.toContain('hidden');
});
