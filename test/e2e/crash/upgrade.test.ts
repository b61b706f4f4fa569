import { deployment, expectRelease, installRelease } from '../owners/release-charts.ts';
import { expectExit } from '../support/expectations.ts';
import { sweep } from './sweep.ts';

const UPGRADE = 'upgrade wiki ./new --yes';

async function release(lab) {
  const { web, db } = await installRelease(lab, deployment('wiki-db'));
  return {
    subject: 'release/wiki',
    isRepeated: true,
    expectDone: () => expectRelease(lab, { 'sts/wiki-web': web, 'deploy/wiki-db': db }),
    expectUndone: () => expectRelease(lab, { 'deploy/wiki-web': web, 'deploy/wiki-db': db }),
  };
}

// Helm's requests pass through the same proxy, so it is cut off at each of its own writes too.
await sweep({
  name: 'upgrade of a Helm release',
  setUp: async (lab) => ({ ...(await release(lab)), command: UPGRADE }),
});

await sweep({
  name: 'rollback of a Helm release',
  continues: true,
  async setUp(lab) {
    const prepared = await release(lab);
    expectExit(await lab.storage(UPGRADE));
    return { ...prepared, command: 'rollback release/wiki --yes', expectDone: prepared.expectUndone };
  },
});
