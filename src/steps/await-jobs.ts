import * as z from 'zod/mini';
import { scheduledJobsOn } from '../kube/objects/jobs.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import { shell } from '../lib/shell.ts';
import { name } from '../storage/fields.ts';
import { defineStep, watching } from './step.ts';

const awaitJobsSchema = z.strictObject({ action: z.literal('await-jobs'), claims: z.array(name) });

/** Lets the Jobs that CronJobs have started on the claims end by themselves. It comes before anything is stopped. */
export const awaitJobs = defineStep(awaitJobsSchema, {
  describe: ({ claims }) =>
    `Wait until no Job of a CronJob uses ${claims.map((one) => `pvc/${one}`).join(', ')}`,
  kubectl: (_, namespace) => [
    { ...shell`kubectl get jobs -n ${namespace}`, comment: 'until those have ended' },
  ],
  writes: () => [],
  reads: (_, namespace) => watching(['Job', 'Pod'], namespace),
  isPrecondition: () => true,
  async run({ claims }, context) {
    const jobs = context.cluster.informer('Job', context.namespace);
    const pods = context.cluster.informer('Pod', context.namespace);
    await context.until({
      informers: [jobs, pods],
      outstanding: () => {
        const [job] = scheduledJobsOn(jobs.items, pods.items, claims);
        if (!job) return undefined;
        const next = [
          'Let it end and resume, with a longer --timeout if need be. Or cut it short first:',
          shell`kubectl delete ${kubectlArgs(job)} --cascade=foreground --ignore-not-found`,
        ];
        return { what: `${kindName(job)} has not ended`, next };
      },
    });
  },
});
