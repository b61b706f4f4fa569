import { ZONE } from '../../../lab/driver/classes.ts';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { statefulSet } from '../../support/by-hand.ts';
import { expectExit } from '../../support/expectations.ts';
import {
  appInZoneA,
  CANNOT_COPY,
  expectCopies,
  expectMoved,
  expectNotMoved,
  zoneOfVolume,
} from '../../support/moving.ts';
import { runUntil } from '../../support/pausing.ts';
import { deployStatefulSet } from '../../support/scenes.ts';
import { expectToolsGone } from '../../support/snapshot-moves.ts';
import { describeTree, plantTree } from '../../support/trees.ts';

const TO_ZONE_B = 'move pvc/app-data --zone zone-b --yes';

async function advisedCommands(lab) {
  const { json } = await lab.storage('audit -o json');
  const { fix } = json.findings.find(({ id }) => id === 'volume-elsewhere');
  const [byCopy, bySnapshot] = fix.match(/kubectl storage move .*/g).map((line) => `${line} --yes`);
  return { byCopy, bySnapshot };
}

describe.skipIf(CANNOT_COPY).concurrent('move to another zone or node', () => {
  test('copies over the network, with a key for each pass that nothing keeps, and rolls back', async ({
    lab,
  }) => {
    const app = await appInZoneA(lab);
    await plantTree(lab.disk(app.volume));
    const via = await lab.proxy();
    const { stdout, stderr } = expectExit(await lab.storage(`${TO_ZONE_B} -v`, { via }));
    const [volume] = await expectMoved(lab, app, 'late');
    expect(await zoneOfVolume(lab, volume)).toBe('zone-b');
    expect(await describeTree(lab.disk(volume))).toEqual(await describeTree(lab.disk(app.volume)));
    const readers = lab
      .ledger(app.volume)
      .filter(({ event, workload }) => event === 'mount' && workload !== 'Deployment/app');
    expect(readers).toMatchObject(
      Array(2).fill({ workload: 'Pod/app-data-send', node: 'node-1', readOnly: true }),
    );
    const keys = via.writes.flatMap(
      ({ name, body }) => (name === 'app-data-send' && body?.stringData?.key) || [],
    );
    expect(new Set(keys).size).toBe(3);
    const secrets = (await lab.api.list('Secret')).flatMap(({ data }) =>
      Object.values(data).map((value) => atob(value)),
    );
    const kept = JSON.stringify([stdout, stderr, secrets, await lab.api.list('ConfigMap')]);
    for (const key of keys) expect(kept).not.toContain(key.trim());
    expect(expectExit(await lab.storage(TO_ZONE_B)).stdout).toContain(
      'can be mounted from zone zone-b already',
    );

    expectExit(await lab.storage('rollback app-data --discard-writes --yes'));
    await expectNotMoved(lab, app);
  });

  test('finds a blocked network before the downtime', async ({ lab }) => {
    const app = await appInZoneA(lab);
    await lab.api.create({
      kind: 'NetworkPolicy',
      metadata: { name: 'deny' },
      spec: { podSelector: {}, policyTypes: ['Ingress'] },
    });
    expect(expectExit(await lab.storage(TO_ZONE_B), 1).stderr).toContain('allow TCP port 8873');
    await expectNotMoved(lab, app);
    expect((await lab.api.get('Pod', app.pod.metadata.name)).metadata.deletionTimestamp).toBeUndefined();
  });

  test.runIf(FULL_SUITE)("is what audit advises for a StatefulSet's pod that is Pending", async ({ lab }) => {
    const inZone = (zone) => statefulSet({}, { nodeSelector: { [ZONE]: zone } }).spec.template;
    await deployStatefulSet(lab, { className: 'late', template: inZone('zone-a') });
    const text = await lab.data.seed('data-app-0');
    await lab.api.patch('StatefulSet', 'app', { spec: { template: inZone('zone-b') } });
    await lab.api.untilAll('Pod', (pods) => pods.length === 1 && !pods[0].spec.nodeName);
    const command = (await advisedCommands(lab)).byCopy;
    expect(command).toContain('--rolling');
    expect(expectExit(await runLine(lab, command)).stdout).toContain('1/1 Ready');
    expectCopies(lab, []);
    await lab.data.expect('data-app-0', text);
  });

  test.runIf(FULL_SUITE)('resumes a rolling move whose sender was left running', async ({ lab }) => {
    const template = statefulSet({}, { nodeSelector: { [ZONE]: 'zone-a' } }).spec.template;
    await deployStatefulSet(lab, { className: 'late', template, updateStrategy: { type: 'OnDelete' } });
    await lab.api.patch('StatefulSet', 'app', { spec: { template: { spec: { nodeSelector: null } } } });
    const text = await lab.data.seed('data-app-0');
    const startsFinalPass = ({ isWrite, body }) =>
      isWrite && body?.spec?.containers?.[0].env?.[0].value === 'final';
    await (await runUntil(lab, 'move sts/app --zone zone-b --rolling --yes', startsFinalPass)).kill();
    expectExit(await lab.storage('resume app --yes'));
    expectCopies(lab, []);
    await lab.data.expect('data-app-0', text);
    expect((await lab.untilReady('app-0')).spec.nodeName).toBe('node-2');
  });

  test.runIf(FULL_SUITE)('takes a local volume off a cordoned node', async ({ lab }) => {
    const node = await lab.privateNode();
    const app = await lab.deployApp({ node, static: 'local' });
    await lab.api.patch('Node', node.name, { spec: { unschedulable: true } });
    const { json } = expectExit(
      await lab.storage('move deploy/app --class late --node node-2 --yes -o json'),
    );
    expect(json.findings.map(({ id }) => id)).toEqual(
      expect.arrayContaining(['network-copy', 'rollback-needs-node']),
    );
    const [volume] = await expectMoved(lab, app, 'late');
    expect(lab.ledger(volume).at(-1)).toMatchObject({ workload: 'Deployment/app', node: 'node-2' });
  });

  test.runIf(FULL_SUITE)(
    'is what audit advises for a pod that may not run where its volume is',
    async ({ lab }) => {
      const app = await appInZoneA(lab);
      await lab.api.patch('Deployment', 'app', {
        spec: { template: { spec: { nodeSelector: { [ZONE]: 'zone-b' } } } },
      });
      await lab.api.untilAll('Pod', (pods) => pods.length === 1 && !pods[0].spec.nodeName);
      const { bySnapshot } = await advisedCommands(lab);
      expect(expectExit(await runLine(lab, bySnapshot)).stdout).toContain('1/1 Ready');
      await expectToolsGone(lab);
      await expectMoved(lab, app, 'late');
    },
  );
});
