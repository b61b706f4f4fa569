import * as z from 'zod/mini';
import { podSpecOfCronJob } from '../kube/objects/jobs.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import type { CronJob } from '../kube/objects/types.ts';
import { shell } from '../lib/shell.ts';
import { claimTarget, cronJobTarget } from '../storage/fields.ts';
import { defineStep, writing } from './step.ts';

const repointSchema = z.strictObject({
  action: z.literal('repoint'),
  object: cronJobTarget,
  /** The names of the pod's volumes. One that names another claim by now is left alone. */
  volumes: z.array(z.string()),
  from: claimTarget,
  to: claimTarget,
});

type Repoint = z.infer<typeof repointSchema>;

function outdated(cronJob: CronJob, { volumes, from }: Repoint): { claimName: string }[] {
  return (podSpecOfCronJob(cronJob).volumes ?? []).flatMap(({ name, persistentVolumeClaim: source }) =>
    volumes.includes(name) && source?.claimName === from.name ? source : [],
  );
}

function point(cronJob: CronJob, step: Repoint): void {
  for (const source of outdated(cronJob, step)) source.claimName = step.to.name;
}

/** Gives a CronJob the new name of a claim. */
export const repoint = defineStep(repointSchema, {
  describe: ({ object, to }) => `Point ${kindName(object)} at ${kindName(to)}`,
  kubectl: ({ object, volumes, to }) => {
    const spec = {
      volumes: volumes.map((name) => ({ name, persistentVolumeClaim: { claimName: to.name } })),
    };
    const patch = { spec: { jobTemplate: { spec: { template: { spec } } } } };
    return [shell`kubectl patch ${kubectlArgs(object)} -p ${JSON.stringify(patch)}`];
  },
  writes: ({ object }) => [writing('patch', object)],
  reads: () => [],
  async isDone(step, { cluster }) {
    const live = await cluster.get(step.object);
    return !live || outdated(live, step).length === 0;
  },
  preview: (step, draft) => point(draft as CronJob, step),
  async run(step, context) {
    await context.change(step.object, (draft) => point(draft, step));
  },
});
