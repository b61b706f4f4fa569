import { describe, expect, sample, test } from '../harness/index.ts';
import { expectExit } from '../support/expectations.ts';
import { CANNOT_COPY } from '../support/moving.ts';
import { ON_ONE_REPLICA, onOneReplica } from '../support/one-replica.ts';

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

  test.for(sample([true]))('is refused by a budget that allows no eviction', async (_, { lab }) => {
    const { command } = await onOneReplica(lab, 'snapshot');
    await lab.api.patch('PodDisruptionBudget', 'app', { spec: { maxUnavailable: 0 } });
    await lab.api.until('PodDisruptionBudget', 'app', ({ status }) => status.desiredHealthy === 2);
    const { json } = expectExit(await lab.storage(`${command} -o json`), 3);
    expect(json.findings.map(({ id }) => id)).toContain('budget-blocks');
  });
});
