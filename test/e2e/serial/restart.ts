import { expectExit, expectMigrated } from '../support/expectations.ts';
import { expect, POD, test } from '../harness/index.ts';

test('a migration rides out a restart of the API server during its downtime', async ({ lab }) => {
  const app = await lab.deployApp({ annotations: { [POD.stopSeconds]: '3' } });
  const run = lab.spawnStorage('migrate app --yes');
  await lab.api.until('Pod', app.pod.metadata.name, ({ metadata }) => metadata.deletionTimestamp);
  await lab.restartApiServer();
  expectExit(await run.result);
  await expectMigrated(lab, app);
  // The simulated nodes have carried on too.
  expect(lab.ledger(app.volume).map(({ event }) => event)).toContain('unmount');
});
