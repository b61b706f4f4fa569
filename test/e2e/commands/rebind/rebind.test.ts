import { describe, expect, test } from '../../harness/index.ts';
import { claim, inPhase } from '../../support/by-hand.ts';
import { expectExit, PV, PVC } from '../../support/expectations.ts';
import { expectNothingToDo, expectRefusal, idleData } from '../../support/scenes.ts';

describe.concurrent('rebind', () => {
  test.for([false, true])('rescues a Released volume (a claim waits for it: %s)', async (waits, { lab }) => {
    const { volume, text } = await idleData(lab, { released: true });
    if (waits) await lab.api.create(claim('rescued', { volumeName: volume }));
    expectExit(await lab.storage(`rebind pv/${volume} rescued --yes`));
    await lab.data.expect('rescued', text);
    await expectNothingToDo(lab, `rebind pv/${volume} rescued`);
    expectExit(await lab.storage(`rollback pv/${volume} --yes`));
    expect((await lab.api.until(PV, volume, inPhase('Released'))).spec.claimRef.name).toBe('app-data');
  });

  test('says that the namespace is missing', async ({ lab }) => {
    const { volume } = await idleData(lab, { released: true });
    const namespace = lab.uniqueName('missing');
    const admin = await lab.identity({
      clusterRules: [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'] }],
    });
    const command = `rebind pv/${volume} data -n ${namespace} --yes -o json`;
    const { json } = expectExit(await lab.storage(command, { via: admin }), 3);
    expect(json.findings.filter(({ severity }) => severity === 'error')).toMatchObject([
      { id: 'namespace-missing', fix: expect.stringContaining(`kubectl create namespace ${namespace}`) },
    ]);
  });

  test('refuses a volume that is Bound, and a name that is taken', async ({ lab }) => {
    const { volume } = await idleData(lab, { released: true });
    await lab.api.create(claim('block', { volumeMode: 'Block' }));
    const { spec } = await lab.api.until(PVC, 'block', inPhase('Bound'));
    await Promise.all([
      expectRefusal(lab, `rebind ${spec.volumeName} other`, 'volume-bound'),
      expectRefusal(lab, `rebind ${volume} block`, 'name-taken'),
      expectRefusal(lab, `rebind ${volume} block --replace`, 'volume-unfit'),
    ]);
  });
});
