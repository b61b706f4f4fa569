import { expectRenamed } from '../support/scenes.ts';
import { expectExit, expectOriginal, journalsOf, policyOf, PVC, scales } from '../support/expectations.ts';
import { claim } from '../support/by-hand.ts';
import { runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { CANNOT_COPY, expectCopies } from '../support/moving.ts';
import { runUntil } from '../support/pausing.ts';

const RENAME = 'rename pvc/app-data data --yes';
const idsOf = ({ json }) => json.findings.map(({ id }) => id);

async function succeed(lab, ...commands) {
  for (const command of commands) expectExit(await lab.storage(`${command} --yes`));
}

describe.concurrent('a rollback', () => {
  test('of a migration keeps the count and the edits that the StatefulSet has had', async ({ lab }) => {
    const app = await lab.deployApp({ class: 'files' });
    lab.expectSharedWriters(app.volume);
    await succeed(lab, 'migrate app');
    await lab.kubectl('set env sts/app MODE=fast');
    await lab.kubectl('scale sts/app --replicas=2');
    await succeed(lab, 'rollback app');
    const { spec } = await lab.api.get('Deployment', 'app');
    expect([spec.replicas, spec.template.spec.containers[0].env]).toEqual([
      2,
      [{ name: 'MODE', value: 'fast' }],
    ]);
    await app.expectData(app.claim);
  });

  test.runIf(FULL_SUITE).skipIf(CANNOT_COPY)(
    'follows the data through a move and a rename whose records are pruned',
    async ({ lab }) => {
      const app = await lab.deployApp();
      await succeed(lab, RENAME, 'move pvc/data --class fixed');
      expectCopies(lab, app.volumes);
      await succeed(
        lab,
        'rename pvc/data third',
        'status --prune storage-pvc-data.1',
        'status --prune storage-pvc-data.2',
      );
      const text = await lab.data.seed('third');
      expect(idsOf(expectExit(await lab.storage('rollback pvc/app-data --yes -o json')))).toContain(
        'followed',
      );
      await lab.data.expect(app.claim, text);
      const { spec } = await lab.api.get('Deployment', 'app');
      expect(spec.template.spec.volumes[0].persistentVolumeClaim.claimName).toBe(app.claim);
      await lab.api.untilGone(PVC, 'third');
    },
  );
});

describe.concurrent('the old manifest, applied after a rename,', () => {
  test('is an error in status and audit, and a rollback takes the data back to it', async ({ lab }) => {
    const app = await lab.deployApp();
    await succeed(lab, RENAME);
    await lab.api.untilGone(PVC, app.claim);
    await lab.api.create(claim(app.claim));
    await lab.api.patch('Deployment', 'app', { spec: { template: app.deployment.spec.template } });
    await lab.api.untilAll(
      'Pod',
      (pods) =>
        pods.length === 1 &&
        pods[0].status.phase === 'Running' &&
        pods[0].spec.volumes[0].persistentVolumeClaim.claimName === app.claim,
    );
    const blank = (await lab.api.get(PVC, app.claim)).spec.volumeName;

    for (const command of ['status', 'status app-data'])
      expect(idsOf(expectExit(await lab.storage(`${command} -o json`)))).toEqual(['data-idle']);
    expect(idsOf(expectExit(await lab.storage('resume app-data -o json'), 3))).toEqual(['data-idle']);
    const audit = expectExit(await lab.storage('audit --fail-on error -o json'), 3);
    expect(idsOf(audit)).not.toContain('unused-claim');
    expectExit(
      await runLine(
        lab,
        `${audit.json.findings
          .find(({ id }) => id === 'data-idle')
          .fix.split('\n')
          .at(-1)} --yes`,
      ),
    );
    await expectOriginal(lab, app);
    expect(await policyOf(lab, blank)).toBe('Retain');
  });
});

describe.concurrent('abandon', () => {
  test('closes a rename in its swap, and its advice brings the application up', async ({ lab }) => {
    const app = await lab.deployApp();
    const repoints = ({ isWrite, body }) => isWrite && body.spec?.template;
    await (await runUntil(lab, RENAME, repoints)).kill();
    const { json } = expectExit(await lab.storage('abandon app-data --yes -o json'));
    expect(json.operations).toMatchObject([
      { status: 'abandoned', state: { application: 'down', volumes: [{ policy: 'Retain' }] } },
    ]);
    for (const command of ['resume', 'rollback'])
      expectExit(await lab.storage(`${command} app-data --yes`), 3);
    for (const line of json.operations[0].next.filter((one) => one.startsWith('kubectl')))
      expectExit(await runLine(lab, line));
    await expectRenamed(lab, app, 'data');
    await succeed(lab, 'retain deploy/app --undo');
    expect(await policyOf(lab, app.volume)).toBe('Delete');
  });

  test('frees the volume of a damaged journal', async ({ lab }) => {
    const app = await lab.deployApp();
    await (await runUntil(lab, RENAME, (request) => scales(request, 'deployments', 0))).kill();
    const [{ name }] = await journalsOf(lab);
    await lab.api.patch('ConfigMap', name, { data: { plan: '{' } });
    const undo = 'retain deploy/app --undo';
    expect(expectExit(await lab.storage(`${undo} --yes`), 3).stderr).toContain(
      `kubectl storage abandon ${name}`,
    );
    await succeed(lab, `abandon ${name}`);
    expect([await journalsOf(lab), await policyOf(lab, app.volume)]).toEqual([[], 'Retain']);
    await succeed(lab, undo);
  });
});
