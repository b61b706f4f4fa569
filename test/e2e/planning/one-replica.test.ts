import { describe, expect, FULL_SUITE, sample, test } from '../harness/index.ts';
import { makeUnready } from '../support/by-hand.ts';
import { expectExit } from '../support/expectations.ts';
import { CANNOT_COPY } from '../support/moving.ts';
import { ON_ONE_REPLICA, onOneReplica } from '../support/one-replica.ts';
import { entering, runUntil } from '../support/pausing.ts';

describe.concurrent.skipIf(CANNOT_COPY)("an operation on one replica's claim", () => {
  test.for(sample(ON_ONE_REPLICA))(
    '%s stops that replica alone, and so does its rollback',
    async (name, { lab }) => {
      const scene = await onOneReplica(lab, name);
      expectExit(await lab.storage(scene.command));
      await scene.expectDone();
      if (name === 'snapshot') return;
      await scene.rollBack();
      await scene.expectUndone();
    },
  );

  test.runIf(FULL_SUITE).for([
    ['StatefulSet', 'app'],
    ['Pod', 'app-1'],
  ])('is refused by a finalizer on the %s', async ([kind, name], { lab }) => {
    const { command } = await onOneReplica(lab, 'move');
    await lab.api.patch(kind, name, { metadata: { finalizers: ['example.test/in-use'] } });
    lab.defer(() => lab.api.patch(kind, name, { metadata: { finalizers: null } }));
    const { json } = expectExit(await lab.storage(`${command} -o json`), 3);
    expect(json.findings.map(({ id }) => id)).toContain('foreign-finalizer');
  });

  test.runIf(FULL_SUITE)('restores a replica that is down, though the budget is broken', async ({ lab }) => {
    const scene = await onOneReplica(lab, 'restore');
    await lab.api.patch('PodDisruptionBudget', 'app', { spec: { maxUnavailable: 0 } });
    await makeUnready(lab, 'app-1');
    await lab.api.until(
      'PodDisruptionBudget',
      'app',
      ({ status }) => status.desiredHealthy > status.currentHealthy,
    );
    expectExit(await lab.storage(scene.command));
    await scene.expectDone();
  });

  test.runIf(FULL_SUITE)('is not done, when resumed, while another replica is down', async ({ lab }) => {
    const { command, subject } = await onOneReplica(lab, 'snapshot');
    await (await runUntil(lab, command, entering('cleanup'))).kill();
    await makeUnready(lab, 'app-0');
    await lab.api.until('StatefulSet', 'app', ({ status }) => status.readyReplicas === 1);
    const { stderr } = expectExit(await lab.storage(`resume ${subject} --yes --timeout 15s`), 1);
    expect(stderr).toContain('pod/app-0 is not Ready');
  });

  test.for(sample([true]))('is refused by a budget that allows no eviction', async (_, { lab }) => {
    const { command } = await onOneReplica(lab, 'snapshot');
    await lab.api.patch('PodDisruptionBudget', 'app', { spec: { maxUnavailable: 0 } });
    await lab.api.until('PodDisruptionBudget', 'app', ({ status }) => status.desiredHealthy === 2);
    const { json } = expectExit(await lab.storage(`${command} -o json`), 3);
    expect(json.findings.map(({ id }) => id)).toContain('budget-blocks');
  });
});
