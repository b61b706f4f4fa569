import * as z from 'zod/mini';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { STOPPED, isRunning, recordStopped, stoppedReplicas } from '../../kube/objects/workloads.ts';
import { CannotResume } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { defineStep, writing } from '../step.ts';
import { workloadTarget } from '../../storage/fields.ts';

const leaveStoppedSchema = z.strictObject({
  action: z.literal('leave-stopped'),
  workload: workloadTarget,
  /** The count at planning, which the summary's command for a restart has. */
  replicas: z.number(),
});

/** Moves the recorded replica count to the journal, so that no later operation takes the workload for one that it must start. */
export const leaveStopped = defineStep(leaveStoppedSchema, {
  describe: ({ workload }) => `Check that ${kindName(workload)} is still at 0 replicas, and leave it so`,
  kubectl: ({ workload }) => [shell`kubectl annotate ${kubectlArgs(workload)} ${`${STOPPED}-`}`],
  writes: ({ workload }) => [writing('patch', workload)],
  reads: () => [],
  async run({ workload, replicas }, context) {
    await context.change(workload, async (draft) => {
      if (isRunning(draft))
        throw new CannotResume(
          `Someone has started ${kindName(workload)} again, so the copy may lack what it writes.`,
          ['Stop whatever did that, roll back, and copy again.'],
        );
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
