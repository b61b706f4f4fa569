import { twoOnOneClaim } from '../commands/migrate/shared-claim.ts';
import { expectMigrated, expectOriginal } from '../support/expectations.ts';
import { migration } from './migration.ts';
import { sweep } from './sweep.ts';

await sweep({ name: 'migrate', inCi: true, setUp: migration() });
await sweep({ name: 'migrate --claims keep', setUp: migration({ flags: '--claims keep' }) });
await sweep({ name: 'migrate with two claims', setUp: migration({ claims: ['data', 'logs'] }) });
await sweep({ name: 'migrate with no quota headroom', setUp: migration({ noHeadroom: true }) });
await sweep({
  name: 'migrate beside another user of its single-node claim',
  async setUp(lab) {
    const { app, expectWorkerUntouched } = await twoOnOneClaim(lab);
    return {
      command: 'migrate app --claims keep --yes',
      subject: 'app',
      // The worker keeps the volume mounted, so nothing else can vouch for a pod that ended while no run was watching.
      recoveryFlags: '--confirm-stopped node-1',
      expectDone: () => expectMigrated(lab, app, app.claims).then(expectWorkerUntouched),
      expectUndone: () => expectOriginal(lab, app).then(expectWorkerUntouched),
    };
  },
});
