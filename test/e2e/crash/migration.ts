import { exhaustClaimQuota, expectExit, expectMigrated, expectOriginal } from '../support/expectations.ts';
import type { Scenario } from './sweep.ts';

export function migration({ flags = '', claims = ['data'], noHeadroom = false } = {}) {
  return async (lab) => {
    const app = await lab.deployApp({ claims });
    if (noHeadroom) await exhaustClaimQuota(lab);
    return {
      command: `migrate app --yes ${flags}`,
      subject: 'app',
      expectDone: () => expectMigrated(lab, app, flags.includes('keep') ? app.claims : undefined),
      expectUndone: () => expectOriginal(lab, app),
    };
  };
}

/** The rollback of a migration that succeeded. Resuming it and asking for it again lead to the same place. */
export function rollbackOf(setUp: Scenario['setUp']) {
  return async (lab) => {
    const { command, stdin, subject, expectUndone } = await setUp(lab);
    expectExit(await lab.storage(command, { stdin }));
    return { command: `rollback ${subject} --yes`, subject, expectDone: expectUndone, expectUndone };
  };
}
