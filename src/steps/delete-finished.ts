import * as z from 'zod/mini';
import { ignoreStatus } from '../kube/client/api-error.ts';
import { controllerOf, cronJobOf, jobOf } from '../kube/objects/jobs.ts';
import { kindName, refOf } from '../kube/objects/kinds.ts';
import type { Job, Pod } from '../kube/objects/types.ts';
import { shell } from '../lib/shell.ts';
import { claimTarget, name, podTarget } from '../storage/fields.ts';
import { pins, staysDeleted } from '../storage/finished-pods.ts';
import { awaitGone } from './delete.ts';
import { defineStep, watching, writing } from './step.ts';

const deleteFinishedSchema = z.strictObject({
  action: z.literal('delete-finished'),
  /** The claim that the pods would keep from being deleted. */
  claim: claimTarget,
  /** Each is deleted only if it has this uid. */
  pods: z.array(podTarget),
  /** Also delete the pods of this CronJob's Jobs that finish after the plan is made. */
  cronJob: z.optional(name),
});

type DeleteFinished = z.infer<typeof deleteFinishedSchema>;

export function isPodToDelete(pod: Pod, { pods, cronJob }: DeleteFinished, jobs: Job[]): boolean {
  return (
    pods.some(({ uid }) => uid === pod.metadata.uid) ||
    (cronJob !== undefined && cronJobOf(jobOf(pod, jobs)) === cronJob)
  );
}

export const deleteFinished = defineStep(deleteFinishedSchema, {
  // A CronJob's pods are not named, since they would be others each time that a saved plan is compared.
  describe: ({ claim, pods, cronJob }) =>
    `Delete the finished ${cronJob ? `pods of cronjob/${cronJob}` : pods.map(kindName).join(', ')}, which would block the deletion of ${kindName(claim)}`,
  kubectl: ({ pods, cronJob }, namespace) => [
    ...(pods.length > 0
      ? [shell`kubectl delete ${pods.map(kindName)} -n ${namespace} --ignore-not-found`]
      : []),
    ...(cronJob
      ? [{ ...shell`kubectl get pods -n ${namespace}`, comment: `delete any more of cronjob/${cronJob}` }]
      : []),
  ],
  writes: ({ pods, cronJob }) => (cronJob ? [] : pods.map((pod) => writing('delete', pod))),
  reads: ({ cronJob }, namespace) => [
    ...watching(['Pod'], namespace),
    ...(cronJob
      ? (['get', 'delete'] as const).map((verb) => ({ verb, kind: 'Pod' as const, namespace }))
      : []),
  ],
  async isDone({ pods, cronJob }, { cluster }) {
    if (cronJob) return false;
    const live = await Promise.all(pods.map((pod) => cluster.get(pod)));
    return pods.every(({ uid }, index) => live[index]?.metadata.uid !== uid);
  },
  isPrecondition: () => true,
  async run(step, context) {
    const { cluster, namespace } = context;
    const pinning = (await cluster.list('Pod', { namespace })).filter((pod) => pins(pod, [step.claim.name]));
    const needsJobs = pinning.some((pod) => controllerOf(pod)?.kind === 'Job');
    const jobs = (needsJobs ? await ignoreStatus([403], cluster.list('Job', { namespace })) : []) ?? [];
    // The pod is judged again as it is deleted, because whoever can edit a journal can name any pod in it.
    const confirm = (live: Pod): boolean =>
      isPodToDelete(live, step, jobs) && pins(live, [step.claim.name]) && staysDeleted(live, jobs);
    for (const pod of pinning.filter(confirm)) {
      const deleted = await context.remove(refOf<'Pod'>(pod), confirm);
      if (deleted) await awaitGone(deleted, context);
    }
  },
});
