import * as z from 'zod/mini';
import { kindName, kubectlArgs, type Ref } from '../../kube/objects/kinds.ts';
import { STOPPED, isRunning, recordStopped, stoppedReplicas } from '../../kube/objects/workloads.ts';
import { CannotResume, RollbackRequired } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { defineStep, writing } from '../step.ts';
import { assertNoWriters } from './writers.ts';
import { workloadTarget } from '../../storage/fields.ts';

const leaveStoppedSchema = z.strictObject({
  action: z.literal('leave-stopped'),
  workload: workloadTarget,
  /** The count at planning, which the summary's command for a restart has. */
  replicas: z.number(),
});

function startedAgain(workload: Ref): string {
  return `Someone has started ${kindName(workload)} again, so the copy may lack what it writes.`;
}

/** Moves the recorded replica count to the journal, so that no later operation takes the workload for one that it must start. */
export const leaveStopped = defineStep(leaveStoppedSchema, {
  describe: ({ workload }) => `Check that ${kindName(workload)} is still at 0 replicas, and leave it so`,
  kubectl: ({ workload }) => [shell`kubectl annotate ${kubectlArgs(workload)} ${`${STOPPED}-`}`],
  writes: ({ workload }) => [writing('patch', workload)],
  reads: () => [],
  async run({ workload, replicas }, context) {
    await context.change(workload, async (draft) => {
      if (isRunning(draft))
        throw new CannotResume(startedAgain(workload), [
          'Stop whatever did that, roll back, and copy again.',
        ]);
      const had = stoppedReplicas(draft);
      if (had === undefined) return;
      await context.recordLeftStopped(workload, had);
      if (had !== replicas)
        context.notice(
          `${kindName(workload)} was scaled to ${had} after the plan was made. If you start it again, use that count.`,
        );
      recordStopped(draft, undefined);
    });
  },
});

const confirmStoppedSchema = z.strictObject({
  action: z.literal('confirm-stopped'),
  workload: workloadTarget,
});

/** The last step of a cut-over, since the user takes its success as the word that only the copy will run. */
export const confirmStopped = defineStep(confirmStoppedSchema, {
  describe: ({ workload }) => `Check that nobody has started ${kindName(workload)} meanwhile`,
  kubectl: ({ workload }) => [shell`kubectl get ${kubectlArgs(workload)}`],
  writes: () => [],
  reads: () => [],
  async run({ workload }, context) {
    const next = [
      'Start nothing on the copy. Stop whatever did that, roll back, delete the copy, and copy again.',
    ];
    if (isRunning(await context.cluster.get(workload))) throw new CannotResume(startedAgain(workload), next);
    await assertNoWriters(context).catch((error: unknown) => {
      throw error instanceof RollbackRequired ? new CannotResume(error.message, next) : error;
    });
  },
});
