import { randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import { stampOf } from '../../storage/stamp.ts';
import { kindName, kubectlArgs, ref, refOf, type Ref } from '../../kube/objects/kinds.ts';
import { isReady } from '../../kube/objects/pods.ts';
import type { KubeObject, ObjectsByKind, Pod } from '../../kube/objects/types.ts';
import { Failure, RollbackRequired } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { ensureExists } from '../create.ts';
import type { StepContext } from '../step.ts';
import { lastLogLines, showProgress } from './pod-log.ts';
import { pinned, runnable } from './pod-manifest.ts';
import { nodeDownAdvice, PodWatch, type Beside } from './pod-watch.ts';
import { meaningOfExit } from './protocol.ts';

/** The pods of one pass, and the keys of their manifests. The sender's Secret has the sender's name. */
export interface CopyPods {
  pod: Ref<'Pod'>;
  manifest: string;
  sender?: { pod: Ref<'Pod'>; manifest: string; secret: string };
}

interface RunOptions {
  /** The subject of the error message if a pod fails. */
  what: string;
  /** Called whenever a pod changes. It throws to abort the copy. */
  guard?: () => void;
  beside?: Beside;
  /** The digest of an earlier final pass, which the script gets as `EARLIER`. */
  earlier?: string;
}

export function secretOf({ name, namespace }: Ref<'Pod'>): Ref<'Secret'> {
  return ref('Secret', name, namespace);
}

async function awaitPodGone(removed: KubeObject, context: StepContext): Promise<void> {
  const [pods, nodes] = [
    context.cluster.informer('Pod', context.namespace),
    context.cluster.informer('Node'),
  ];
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

/** Every pass of one claim has the same pod name, so no two of them can write to the new volume at once. */
export async function removeCopyPods(
  { pod, sender }: Omit<CopyPods, 'manifest'>,
  context: StepContext,
): Promise<void> {
  const isOurs = (live: KubeObject): boolean => stampOf(live, context.stamp)?.made !== undefined;
  const removed = [await context.remove(pod, isOurs), sender && (await context.remove(sender.pod, isOurs))];
  if (sender) await context.remove(secretOf(sender.pod), isOurs);
  for (const one of removed) if (one) await awaitPodGone(one, context);
}

/**
 * Creates an object from its planned manifest, as `complete` changes it. The journal never gets the changes,
 * such as a key.
 */
async function createAs<T extends KubeObject>(
  key: string,
  complete: (planned: T) => T,
  context: StepContext,
): Promise<KubeObject> {
  const { all } = context.manifests;
  const planned = all[key] as T | undefined;
  if (!planned) throw new Failure(`The journal has no manifest named ${key}.`);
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

async function failure(
  what: string,
  pod: Ref<'Pod'>,
  { ending }: PodWatch,
  context: StepContext,
): Promise<Failure> {
  return new RollbackRequired(
    `${what} failed: ${meaningOfExit(ending?.exitCode ?? NaN)}.`,
    await lastLogLines(pod, context),
  );
}

function withNewKey(secret: ObjectsByKind['Secret']): ObjectsByKind['Secret'] {
  return { ...secret, stringData: { key: `copy:${randomBytes(32).toString('hex')}\n` } };
}

/** Runs a pass to its end, and leaves its pods for the caller to remove. Resolves to what the script reported. */
export async function runCopyPods(
  { pod, manifest, sender }: CopyPods,
  { what, guard, beside, earlier = '' }: RunOptions,
  context: StepContext,
): Promise<string | undefined> {
  const variables = {
    RECORD: `.kubectl-storage-${context.stamp.id.slice(0, 8)}`,
    PEER: '',
    EARLIER: earlier,
  };
  const start = async (key: string, readsSource: boolean, check = guard): Promise<PodWatch> => {
    const node = readsSource ? beside?.node : undefined;
    const complete = (planned: Pod): Pod => runnable(node ? pinned(planned, node) : planned, variables);
    const watch = new PodWatch(await createAs(key, complete, context), context, check);
    await watch.started(readsSource ? beside : undefined);
    return watch;
  };
  if (sender) await createAs(sender.secret, withNewKey, context);
  const sending = sender && (await start(sender.manifest, true));
  variables.PEER = sending?.address ?? '';
  if (sending && (sending.ending ?? !isIP(variables.PEER)))
    throw await failure(what, sender.pod, sending, context);
  const receiving = await start(manifest, !sender, () => {
    guard?.();
    sending?.assertAlive();
  });
  const ended = new AbortController();
  void showProgress(pod, context, ended.signal);
  await receiving.ended().finally(() => ended.abort());
  if (receiving.ending?.exitCode === 0) return receiving.ending.message;
  throw await (sending?.ending
    ? failure(what, sender!.pod, sending, context)
    : failure(what, pod, receiving, context));
}
