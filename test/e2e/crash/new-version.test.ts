import { expectMigrated, expectOriginal } from '../support/expectations.ts';
import { appWithNewVersion } from '../support/new-version.ts';
import { sweep } from './sweep.ts';

await sweep({
  name: 'migrate --to a version with other settings',
  async setUp(lab) {
    const { app, stdin, expectNew, expectOld } = await appWithNewVersion(lab);
    return {
      command: 'migrate app --to - --yes',
      stdin,
      subject: 'app',
      expectDone: () => Promise.all([expectMigrated(lab, app), expectNew()]),
      expectUndone: () => Promise.all([expectOriginal(lab, app), expectOld()]),
    };
  },
});
