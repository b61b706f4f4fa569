import { expect, test } from '../harness/index.ts';

test('the simulation carries on after a restart of the API server', async ({ lab }) => {
  const before = await lab.deployApp({ name: 'before' });
  await lab.restartApiServer();
  await lab.api.patch('Deployment', 'before', { spec: { replicas: 0 } });
  await lab.deployApp({ name: 'after' });
  await lab.api.untilGone('Pod', before.pod.metadata.name);
  expect(lab.ledger(before.volume).map(({ event }) => event)).toContain('unmount');
});
