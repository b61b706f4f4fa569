import * as z from 'zod/mini';
import { TimedOut, type Outstanding } from '../kube/client/until.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import { belongsTo, hasMounted } from '../kube/objects/pods.ts';
import { quantity } from '../kube/objects/quantity.ts';
import type { Claim, Pod } from '../kube/objects/types.ts';
import { Failure } from '../lib/errors.ts';
import { type Advice, shell } from '../lib/shell.ts';
import { name, workloadTarget } from '../storage/fields.ts';
import { defineStep, watching, type StepContext } from './step.ts';

/** A driver retries by itself, so its first resize error may be temporary. */
const RESIZE_ERROR_GRACE_MS = 10_000;

const awaitCapacitySchema = z.strictObject({
  action: z.literal('await-capacity'),
  claims: z.array(name),
  size: z.string(),
  /** For the advice on detaching a volume. `deletesClaims`: scaling the workload down would delete its claims. */
  users: z.array(
    z.strictObject({ workload: workloadTarget, replicas: z.number(), deletesClaims: z.boolean() }),
  ),
});
type AwaitCapacity = z.infer<typeof awaitCapacitySchema>;

interface Growth {
  claim: Claim;
  pod?: Pod;
  state: 'grown' | 'disk' | 'file system' | 'next mount' | 'refused';
  error?: string;
}

function growthOf(claim: Claim, size: string, pods: Pod[]): Growth {
  const pod = pods.find((one) => hasMounted(one, claim.metadata.name));
  const conditions = claim.status?.conditions?.filter(({ status }) => status === 'True') ?? [];
  if (quantity(claim.status?.capacity?.storage) >= quantity(size)) return { claim, state: 'grown' };
  // Stale conditions remain from failed attempts, and from an earlier resize that no pod has completed.
  const isDiskGrown =
    conditions.some(({ type }) => type === 'FileSystemResizePending') &&
    quantity(claim.status?.allocatedResources?.storage ?? size) >= quantity(size) &&
    !claim.status?.allocatedResourceStatuses?.storage?.startsWith('Controller');
  const failure = conditions.find(({ type }) => type === `${isDiskGrown ? 'Node' : 'Controller'}ResizeError`);
  if (failure) return { claim, pod, state: 'refused', error: failure.message ?? failure.type };
  if (isDiskGrown) return { claim, pod, state: pod ? 'file system' : 'next mount' };
  return { claim, pod, state: 'disk' };
}

function howToDetach(pod: Pod, { users }: AwaitCapacity): Advice[] {
  const user = users.find(({ workload }) => belongsTo(pod, workload));
  if (!user) return [`If the driver grows only a detached volume, stop ${kindName(pod)}, and resume.`];
  const workload = kubectlArgs(user.workload);
  return [
    'If the driver grows only a detached volume, stop its pods, and resume:',
    ...(user.deletesClaims ? [shell`kubectl storage retain ${workload}`] : []),
    shell`kubectl scale ${workload} --replicas=0`,
    'Once it has grown:',
    shell`kubectl scale ${workload} --replicas=${user.replicas}`,
  ];
}

function describeGrowth({ claim, pod, state, error }: Growth, step: AwaitCapacity): Outstanding {
  const inspect = ['For what the driver says:', shell`kubectl describe ${kubectlArgs(claim)}`];
  if (state === 'file system' && pod) {
    const restart = `If the driver grows a file system only as it mounts it, restart ${kindName(pod)}.`;
    return {
      what: `the node has not yet grown the file system of ${kindName(claim)}`,
      next: [restart, ...inspect],
    };
  }
  const advice = pod
    ? howToDetach(pod, step)
    : ['No pod has it mounted. If the driver grows only an attached volume, start one, and resume.'];
  return error
    ? { what: `${kindName(claim)} does not grow: ${error}`, next: advice }
    : { what: `the driver has not yet grown ${kindName(claim)}`, next: [...advice, ...inspect] };
}

async function awaitGrowth(step: AwaitCapacity, context: StepContext): Promise<Growth[]> {
  const claims = context.cluster.informer('PersistentVolumeClaim', context.namespace);
  const pods = context.cluster.informer('Pod', context.namespace);
  const growths = (): Growth[] =>
    step.claims.map((name) => {
      const claim = claims.find(name);
      if (!claim) throw new Failure(`pvc/${name} has been deleted.`);
      return growthOf(claim, step.size, pods.items);
    });
  const firstIn = (...states: Growth['state'][]): Outstanding | undefined => {
    const growth = growths().find(({ state }) => states.includes(state));
    return growth && describeGrowth(growth, step);
  };
  const wait = (outstanding: () => Outstanding | undefined, timeoutMs = context.timeoutMs): Promise<void> =>
    context.until({ informers: [claims, pods], outstanding, timeoutMs });
  do {
    await wait(() => firstIn('disk', 'file system'));
    const graceMs = Math.min(RESIZE_ERROR_GRACE_MS, context.timeoutMs);
    await wait(() => firstIn('refused'), graceMs).catch((error: unknown) => {
      const refusal = error instanceof TimedOut ? firstIn('refused') : undefined;
      throw refusal ? new Failure(`${refusal.what}.`, refusal.next) : error;
    });
  } while (firstIn('disk', 'file system'));
  return growths();
}

/** A volume that no pod has mounted counts as grown once its disk is: only a node can grow the file system. */
export const awaitCapacity = defineStep(awaitCapacitySchema, {
  describe: ({ claims, size }) =>
    `Wait until ${claims.length > 1 ? `the ${claims.length} claims have` : `pvc/${claims.join()} has`} ${size}`,
  kubectl: ({ claims, size }, namespace) =>
    claims.map(
      (claim) =>
        shell`kubectl wait pvc/${claim} -n ${namespace} ${`--for=jsonpath={.status.capacity.storage}=${size}`}`,
    ),
  writes: () => [],
  reads: (_, namespace) => watching(['PersistentVolumeClaim', 'Pod'], namespace),
  async run(step, context) {
    for (const { claim, state } of await awaitGrowth(step, context)) {
      if (state === 'next mount')
        context.notice(
          `The disk of ${kindName(claim)} has grown. Its file system follows when a pod mounts it.`,
        );
    }
  },
});
