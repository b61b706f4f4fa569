import { kindName, kubectlArgs, refOf, type Ref } from '../../kube/objects/kinds.ts';
import { claimsOf, isReady } from '../../kube/objects/pods.ts';
import type { KubeObject, Pod } from '../../kube/objects/types.ts';
import { Failure, RollbackRequired } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { ensureExists } from '../create.ts';
import type { StepContext } from '../step.ts';
import { stampOf } from '../../storage/stamp.ts';
import { lastLogLines } from './pod-log.ts';
import { pinned, runnable } from './pod-manifest.ts';
import { nodeDownAdvice, PodWatch, type Beside } from './pod-watch.ts';
import type { RunVariables } from './protocol.ts';
import { allowanceMs, allowForUnstage, allowForEarlierRun } from './unstaging.ts';

/** The script takes a few looks, 5 s apart, to hear of the sender's progress. */
const LEAST_STALL_SECONDS = 20;

/** A copy pod, and the key of its manifest. */
export interface PlannedPod {
  pod: Ref<'Pod'>;
  manifest: string;
}

export interface RunOptions {
  /** The subject of the error message if a pod fails. */
  what: string;
  /** Called whenever a pod changes. It throws to abort the copy. */
  guard?: () => void;
  beside?: Beside;
  /** The digest of an earlier final pass, which the script gets as `EARLIER`. */
  earlier?: string;
}

async function awaitPodGone(removed: KubeObject, context: StepContext): Promise<void> {
  const pods = context.cluster.informer('Pod', context.namespace);
  const nodes = context.cluster.informer('Node');
  await context.until({
    informers: [pods, nodes],
    outstanding: () => {
      const pod = pods.find(removed.metadata.name);
      if (!pod || pod.metadata.uid !== removed.metadata.uid) return undefined;
      const node = nodes.find(pod.spec.nodeName ?? '');
      return node && !isReady(node)
        ? {
            what: `${kindName(pod)} is on ${kindName(node)}, which is not Ready`,
            next: nodeDownAdvice(node.metadata.name),
          }
        : {
            what: `${kindName(pod)} is still being deleted`,
            next: [shell`kubectl describe ${kubectlArgs(pod)}`],
          };
    },
  });
}

export async function removeIfOurs(objects: Ref[], context: StepContext): Promise<Pod[]> {
  const isOurs = (live: KubeObject): boolean => stampOf(live, context.stamp)?.made !== undefined;
  const removed = [];
  for (const object of objects) removed.push(await context.remove(object, isOurs));
  return removed.filter((one): one is Pod => one?.kind === 'Pod');
}

/** Deletes the pod if this operation has made it, and waits until it is gone. The caller waits for the unmount. */
export async function removeOurPod(pod: Ref<'Pod'>, context: StepContext): Promise<void> {
  for (const one of await removeIfOurs([pod], context)) await awaitPodGone(one, context);
}

/** Deletes those of the objects that this operation has made, and waits until their pods have let go of their disks. */
export async function removeOurs(objects: Ref[], context: StepContext): Promise<void> {
  const pods = await removeIfOurs(objects, context);
  for (const pod of pods) await awaitPodGone(pod, context);
  const placed = pods.filter(({ spec }) => spec.nodeName);
  const allowances = await Promise.all(placed.map((pod) => allowanceMs(pod, context)));
  await allowForUnstage(Math.max(0, ...allowances), context);
}

/** A pod keeps a claim from being deleted even when it has ended, as one may have that a killed run left. */
export async function removeOurPodsOn(claim: Ref, context: StepContext): Promise<void> {
  const pods = await context.cluster.list('Pod', { namespace: context.namespace });
  const users = pods.filter(({ spec }) => claimsOf(spec).includes(claim.name));
  await removeOurs(
    users.map((pod) => refOf(pod)),
    context,
  );
}

/**
 * Creates an object from its planned manifest, as `complete` changes it. The journal never gets the changes,
 * such as a key.
 */
export async function createAs<T extends KubeObject>(
  key: string,
  complete: (planned: T) => T,
  context: StepContext,
): Promise<KubeObject> {
  const { all } = context.manifests;
  const planned = all[key] as T | undefined;
  if (!planned) throw new Failure(`The journal has no manifest named ${key}.`);
  if (planned.kind === 'Pod') await allowForEarlierRun(planned as KubeObject as Pod, context);
  all[key] = complete(planned);
  // `replaces` makes the step wait for quota, which the previous pass's objects may not have freed yet.
  await ensureExists(
    { action: 'create', object: refOf(planned), manifest: key, replaces: true },
    context,
  ).finally(() => (all[key] = planned));
  const created = await context.cluster.get(refOf(planned));
  if (!created) throw new Failure(`${kindName(planned)} was deleted as soon as it was created.`);
  return created;
}

export async function podFailure(
  what: string,
  pod: Ref<'Pod'>,
  { explanation }: PodWatch,
  context: StepContext,
): Promise<Failure> {
  return new RollbackRequired(`${what} failed: ${explanation.cause}.`, [
    ...(await lastLogLines(pod, context)),
    ...explanation.advice,
  ]);
}

/** Creates a copy pod, and waits until it has started. */
export async function startPod(
  manifest: string,
  { guard, beside, earlier = '' }: Omit<RunOptions, 'what'>,
  own: Omit<RunVariables, 'RECORD' | 'EARLIER'>,
  context: StepContext,
): Promise<PodWatch> {
  const variables = {
    RECORD: `.kubectl-storage-${context.stamp.id.slice(0, 8)}`,
    EARLIER: earlier,
    STALL_SECONDS: String(Math.max(LEAST_STALL_SECONDS, Math.ceil(context.timeoutMs / 1000))),
    ...own,
  };
  const node = beside?.node;
  const complete = (planned: Pod): Pod => runnable(node ? pinned(planned, node) : planned, variables);
  const watch = new PodWatch(await createAs(manifest, complete, context), context, guard);
  await watch.started(beside);
  return watch;
}
