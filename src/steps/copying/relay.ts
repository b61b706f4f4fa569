import { StreamLost } from '../../kube/client/pod-stream.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { Pod } from '../../kube/objects/types.ts';
import { Failure } from '../../lib/errors.ts';
import { Drops } from './drops.ts';
import { LinkedPod, type PlacedPod } from './linked-pod.ts';
import { removeOurs, type RunOptions } from './pod-life.ts';
import { showProgress } from './pod-log.ts';
import { COPY_EXIT, meaningOfExit } from './protocol.ts';
import { relayCalls, SessionEnded } from './relay-calls.ts';

type Outcome = { message: string | undefined } | { dropped: string };

/** The sender runs whatever the receiver asks for, and the receiver is in a place that others may control. */
function assertReadOnly({ pod, manifest, context }: PlacedPod): void {
  const spec = (context.manifests.all[manifest] as Pod | undefined)?.spec;
  const claims = spec?.volumes?.filter((volume) => volume.persistentVolumeClaim).map(({ name }) => name);
  const mounts = spec?.containers.flatMap(({ volumeMounts = [] }) => volumeMounts);
  if (mounts?.some(({ name, readOnly }) => claims?.includes(name) && !readOnly))
    throw new Failure(`${kindName(pod)} would be able to write to the volume that it sends.`);
}

/** Neither pod needs the other's address, so they start together. */
async function startBoth(
  from: PlacedPod,
  to: PlacedPod,
  options: RunOptions,
): Promise<[LinkedPod, LinkedPod]> {
  const starts = [
    LinkedPod.start(from, options),
    LinkedPod.start(to, { ...options, beside: undefined }, 'plugin'),
  ] as const;
  const settled = await Promise.allSettled(starts);
  if (settled.some(({ status }) => status === 'rejected'))
    for (const one of settled) if (one.status === 'fulfilled') one.value.close();
  return Promise.all(starts);
}

/** Resolves once either pod has ended, to the trouble that the connections had before that. */
async function relayToTheEnd(
  sender: LinkedPod,
  receiver: LinkedPod,
  drops: Drops,
): Promise<Failure | undefined> {
  const ended = Promise.race([receiver.ended, sender.ended]);
  const trouble = await Promise.race([
    ended,
    relayCalls(sender, receiver, (bytes) => (drops.carried += bytes)),
  ]);
  if (trouble === undefined) return undefined;
  if (!(trouble instanceof StreamLost || trouble instanceof SessionEnded)) throw trouble as Error;
  // The pass may have made its last call already. Its exit status tells, so it is asked to end and not deleted.
  await Promise.race([ended, receiver.giveUp()]);
  await ended;
  return trouble;
}

async function attempt(from: PlacedPod, to: PlacedPod, options: RunOptions, drops: Drops): Promise<Outcome> {
  const [sender, receiver] = await startBoth(from, to, options);
  const over = new AbortController();
  const shown = showProgress(
    to.pod,
    { ...to.context, report: (...said) => from.context.report(...said) },
    over.signal,
  );
  const trouble = await Promise.race([relayToTheEnd(sender, receiver, drops), shown]).finally(() => {
    over.abort();
    sender.close();
    receiver.close();
  });
  const { ending } = receiver.watch;
  if (ending?.exitCode === 0) return { message: ending.message };
  if (sender.watch.ending && !sender.wasDropped) throw await sender.failure(options.what);
  // The cause may be this process, as on a laptop that has slept. So what was copied is kept for a resume.
  if (trouble === 'stalled' || ending?.exitCode === COPY_EXIT.stalled)
    throw new Failure(`${options.what} failed: ${meaningOfExit(COPY_EXIT.stalled)}.`);
  if (sender.wasDropped || receiver.wasDropped)
    return { dropped: trouble?.message ?? 'A pod heard nothing more.' };
  if (!(trouble instanceof StreamLost)) throw await receiver.failure(options.what);
  return { dropped: `${trouble.message} The copy then failed: ${meaningOfExit(ending?.exitCode ?? NaN)}.` };
}

/**
 * Runs a pass between two pods that cannot reach each other, and leaves them for the caller to remove. After a lost
 * connection it runs the pass again in new pods, where no process of the earlier attempt can still be writing.
 */
export async function runRelayed(
  from: PlacedPod,
  to: PlacedPod,
  options: RunOptions,
): Promise<string | undefined> {
  assertReadOnly(from);
  const drops = new Drops();
  for (;;) {
    const outcome = await attempt(from, to, options, drops);
    if ('message' in outcome) return outcome.message;
    if (!drops.allowAnother()) throw drops.failure(options.what, outcome.dropped);
    from.context.say(`${options.what} lost its connection, and goes on with what is missing.`);
    await Promise.all([from, to].map(({ pod, context }) => removeOurs([pod], context)));
  }
}
