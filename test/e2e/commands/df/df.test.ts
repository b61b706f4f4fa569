import { randomBytes } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { expectExit } from '../../support/expectations.ts';
import { classWith, idleClaim } from '../../support/moving.ts';

const MIB = 2 ** 20;
const nearlyFull = async (lab) =>
  (await lab.storage('audit -o json')).json.findings.filter(({ id }) => id === 'nearly-full');

describe.concurrent('df', () => {
  test('shows the fullest first, and audit gives the resize that makes room', async ({ lab }) => {
    lab.requireLab();
    const [app] = await Promise.all([
      lab.deployApp({ claims: ['empty', 'full', 'half'], size: '10Mi' }),
      idleClaim(lab, 'idle'),
    ]);
    writeFileSync(join(lab.disk(app.volumes[1]), 'large'), randomBytes(9.5 * MIB));
    writeFileSync(join(lab.disk(app.volumes[2]), 'large'), randomBytes(5 * MIB));
    const { volumes } = expectExit(await lab.storage('df -o json')).json;
    expect(volumes).toMatchObject([
      {
        claim: 'app-full',
        capacityBytes: 10 * MIB,
        usedPercent: 96,
        inodesUsed: 3,
        workloads: ['deploy/app'],
      },
      { claim: 'app-half', usedPercent: 51 },
      { claim: 'app-empty', usedPercent: 1, inodesUsed: 2 },
      { claim: 'idle', size: '1Gi', unknown: 'not-mounted' },
    ]);
    expect(expectExit(await lab.storage('df -A')).stdout).toMatch(
      new RegExp(`^${lab.namespace} +app-full +10Mi +9.5Mi +\\d+Ki +96% +3 +1% +deploy/app$`, 'm'),
    );

    const findings = await nearlyFull(lab);
    expect(findings).toMatchObject([{ severity: 'warning', object: 'pvc/app-full' }]);
    expectExit(await runLine(lab, `${findings[0].fix} --yes`));
    expect(await nearlyFull(lab)).toEqual([]);
  });

  test('shows what it may not read as unknown, with the right that it takes', async ({ lab }) => {
    await lab.deployApp();
    const rules = [{ apiGroups: [''], resources: ['persistentvolumeclaims', 'pods'], verbs: ['list'] }];
    const { stdout, stderr } = expectExit(await lab.storage('df', { via: await lab.identity({ rules }) }));
    expect(stdout).toMatch(/app-data +1Gi +<unknown>/);
    expect(stderr).toContain('--verb=get --resource=nodes/proxy');
    expect(
      expectExit(await lab.storage('df -A', { via: await lab.identity({ rules }) }), 1).stderr,
    ).toContain('You may not list claims in all namespaces');
  });

  test.runIf(FULL_SUITE)(
    'tells a silent kubelet, a block device and a folder of a share apart',
    async ({ lab }) => {
      const [node, share] = [
        await lab.privateNode(),
        await classWith(lab, { pathPattern: `${lab.namespace}-\${.PVC.name}` }),
      ];
      await Promise.all([
        lab.deployApp({ name: 'lost', node }),
        lab.deployApp({
          claims: [
            { volume: 'raw', block: true },
            { volume: 'folder', class: share },
          ],
        }),
      ]);
      await node.freeze();
      const { volumes } = expectExit(await lab.storage('df -o json')).json;
      expect(
        Object.fromEntries(volumes.map((one) => [one.claim, one.unknown ?? one.sharedFileSystem])),
      ).toEqual({
        'app-folder': true,
        'app-raw': 'not-reported',
        'lost-data': 'no-answer',
      });
      await node.thaw();
    },
  );
});
