import { randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import { ref, type Ref } from '../../kube/objects/kinds.ts';
import type { ObjectsByKind } from '../../kube/objects/types.ts';
import { RollbackRequired } from '../../lib/errors.ts';
import type { StepContext } from '../step.ts';
import { createAs, podFailure, removeOurs, startPod, type PlannedPod, type RunOptions } from './pod-life.ts';
import { showProgress } from './pod-log.ts';
import { meaningOfExit, COPY_EXIT, type CopyResult, resultOf } from './protocol.ts';
import { runRelayed } from './relay.ts';

export type { RunOptions };

/** The pods of one pass, and the keys of their manifests. The sender's Secret has the sender's name. */
export interface CopyPods extends PlannedPod {
  sender?: PlannedPod & { secret?: string };
  /** The context of `pod`, if that is in another namespace or cluster. This process then carries the bytes. */
  far?: StepContext;
}

export function secretOf({ name, namespace }: Ref<'Pod'>): Ref<'Secret'> {
  return ref('Secret', name, namespace);
}

/** Every pass of one claim has the same pod name, so no two of them can write to the new volume at once. */
export async function removeCopyPods(
  { pod, sender, far }: Omit<CopyPods, 'manifest'>,
  context: StepContext,
): Promise<void> {
  if (far) await Promise.all([removeOurs([pod], far), removeOurs(sender ? [sender.pod] : [], context)]);
  else await removeOurs(sender ? [pod, sender.pod, secretOf(sender.pod)] : [pod], context);
}

function withNewKey(secret: ObjectsByKind['Secret']): ObjectsByKind['Secret'] {
  return { ...secret, stringData: { key: `copy:${randomBytes(32).toString('hex')}\n` } };
}

/** Runs a pass to its end, and leaves its pods for the caller to remove. Resolves to what the script reported. */
export async function runCopyPods(
  { pod, manifest, sender, far }: CopyPods,
  options: RunOptions,
  context: StepContext,
): Promise<string | undefined> {
  if (far && sender) return runRelayed({ ...sender, context }, { pod, manifest, context: far }, options);
  if (far) return runCopyPods({ pod, manifest }, options, far);
  const { what, beside } = options;
  if (sender?.secret) await createAs(sender.secret, withNewKey, context);
  const sending = sender && (await startPod(sender.manifest, options, { PEER: '' }, context));
  const PEER = sending?.address ?? '';
  if (sending && (sending.ending ?? !isIP(PEER))) throw await podFailure(what, sender.pod, sending, context);
  const guard = (): void => {
    options.guard?.();
    sending?.assertAlive();
  };
  const ofReceiver = { ...options, guard, beside: sender ? undefined : beside };
  const receiving = await startPod(manifest, ofReceiver, { PEER }, context);
  const ended = new AbortController();
  const outcomes = [receiving.ended(), showProgress(pod, context, ended.signal)];
  if ((await Promise.race(outcomes).finally(() => ended.abort())) === 'stalled')
    throw new RollbackRequired(`${what} failed: ${meaningOfExit(COPY_EXIT.stalled)}.`);
  if (receiving.ending?.exitCode === 0) return receiving.ending.message;
  throw await (sending?.ending
    ? podFailure(what, sender!.pod, sending, context)
    : podFailure(what, pod, receiving, context));
}

/** Reads what a pass has verified, and says if it has left something out. */
export function noteResult(
  source: string,
  message: string | undefined,
  context: StepContext,
): CopyResult | undefined {
  const result = resultOf(message);
  if (result?.unread)
    context.notice(`The lost+found of ${source} is not in the copy, since only root can read it.`, [
      'It is empty unless fsck has recovered files. Have root look into it before you delete that disk.',
    ]);
  return result;
}
