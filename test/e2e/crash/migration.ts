import { exhaustClaimQuota, expectExit, expectMigrated, expectOriginal } from '../support/expectations.ts';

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
export function rollbackOf(setUp: ReturnType<typeof migration>) {
  return async (lab) => {
    const { command, subject, expectUndone } = await setUp(lab);
    expectExit(await lab.storage(command));
    return { command: `rollback ${subject} --yes`, subject, expectDone: expectUndone, expectUndone };
  };
}
