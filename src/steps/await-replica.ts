import * as z from 'zod/mini';
import { name, podTarget, statefulSetTarget, volumeName } from '../storage/fields.ts';
import { diagnose, whyNotReady } from '../kube/client/diagnosis.ts';
import { TimedOut } from '../kube/client/until.ts';
import { kindName, kubectlArgs, ref } from '../kube/objects/kinds.ts';
import { isUp } from '../kube/objects/pods.ts';
import { replicaPods } from '../kube/objects/volumes.ts';
import { Failure } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { isBound } from './shared/claims.ts';
import { observeWorkload } from './start.ts';
import { defineStep, watching, type ReadContext, type StepContext } from './step.ts';

const awaitReplicaSchema = z.strictObject({
  action: z.literal('await-replica'),
  workload: statefulSetTarget,
  /** The StatefulSet's count at planning. */
  replicas: z.number(),
  pod: podTarget,
  /** The volume that each of the replica's claims must be bound to. */
  claims: z.record(name, volumeName),
  /** False in a rollback if the replica was not Ready before the operation. */
  awaitReady: z.boolean(),
  /** If other replicas are down, and the operation leaves them alone: how many must be Ready in the end. */
  serving: z.optional(z.number()),
});
type AwaitReplica = z.infer<typeof awaitReplicaSchema>;

/** The first claim that is not bound to its planned volume, and the name of that volume. */
async function firstUnbound(
  { claims, pod }: AwaitReplica,
  view: ReadContext,
): Promise<[string, string] | undefined> {
  for (const [claim, volume] of Object.entries(claims))
    if (!(await isBound(ref('PersistentVolumeClaim', claim, pod.namespace), volume, view)))
      return [claim, volume];
  return undefined;
}

async function awaitPod({ workload, pod }: AwaitReplica, context: StepContext): Promise<void> {
  const { cluster, namespace } = context;
  const pods = cluster.informer('Pod', namespace);
  const sets = cluster.informer('StatefulSet', namespace);
  const outstanding = (): string | undefined => {
    const statefulSet = sets.find(workload.name);
    const live = pods.find(pod.name);
    if (statefulSet && (isUp(live) || !replicaPods(statefulSet).includes(pod.name))) return undefined;
    return live && !live.metadata.deletionTimestamp
      ? `${kindName(pod)} is not Ready: ${whyNotReady(live)}`
      : `${kindName(workload)} has not yet created ${kindName(pod)}`;
  };
  try {
    await context.until({ informers: [pods, sets], outstanding });
  } catch (error) {
    const subject = pods.find(pod.name) ?? sets.find(workload.name);
    if (!(error instanceof TimedOut) || !subject) throw error;
    throw new Failure(error.message, await diagnose(cluster, subject));
  }
}

export const awaitReplica = defineStep(awaitReplicaSchema, {
  describe: ({ pod, awaitReady }) =>
    awaitReady ? `Wait until ${kindName(pod)} is Ready` : `Check the claims of ${kindName(pod)}`,
  kubectl: ({ pod, awaitReady }) => [
    awaitReady
      ? shell`kubectl wait ${kubectlArgs(pod)} --for=create --for=condition=Ready`
      : shell`kubectl describe ${kubectlArgs(pod)}`,
  ],
  writes: () => [],
  reads: (_, namespace) => watching(['Pod', 'StatefulSet'], namespace),
  isDone: async (step, view) => isUp(await view.cluster.get(step.pod)) && !(await firstUnbound(step, view)),
  starts: (step) => step,
  observe: ({ workload, replicas, awaitReady, serving }, oldClaims, context) =>
    observeWorkload(
      {
        action: 'start',
        workload,
        replicas,
        awaitReady: awaitReady && serving === undefined,
        serving,
        disks: [],
        claims: {},
      },
      oldClaims,
      context,
    ),
  async run(step, context) {
    const [claim, volume] = (await firstUnbound(step, context)) ?? [];
    if (claim) throw new Failure(`pvc/${claim} is no longer bound to pv/${volume}, which has the data.`);
    if (step.awaitReady) await awaitPod(step, context);
  },
});
