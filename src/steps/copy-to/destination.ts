import * as z from 'zod/mini';
import {
  kindName,
  ref,
  type Ref,
  type Write,
  type Permission,
  kubectlArgs,
} from '../../kube/objects/kinds.ts';
import type { Volume } from '../../kube/objects/types.ts';
import { Failure, RollbackRequired } from '../../lib/errors.ts';
import { type Advice, inContext, shell } from '../../lib/shell.ts';
import { creationOf, ensureExists } from '../create.ts';
import { rebind } from '../rebind.ts';
import { readVolumeOf, isBound } from '../shared/claims.ts';
import { writing, watching, type StepContext, type Verification } from '../step.ts';
import { claimTarget, name, podTarget } from '../../storage/fields.ts';
import { placeholder, fillManifest } from '../../storage/placeholders.ts';
import { isTarget } from '../../storage/stamp.ts';
import { unfinishedCopyOn } from '../../storage/unfinished-copy.ts';

/** A claim that `copy` fills. Every step that works on it has the same value. */
export const destination = z.strictObject({
  /** The name that the copy gets last. It has a uid if the claim existed, empty. */
  claim: claimTarget,
  /** The claim that has the volume until then. */
  temporary: claimTarget,
  /** Every pod on the volume has this name, so no two of them can write to it at once. */
  pod: podTarget,
  /** For the steps' descriptions, such as " in namespace test". Empty in the journal's own namespace. */
  place: z.string(),
  /** For printed commands only. The run's connection never comes from here. */
  context: z.optional(z.string()),
  /** In another namespace or cluster: the name of the Secret by which a later run may write there. */
  permit: z.optional(name),
  /** The volume gets its own reclaim policy again, and does not stay Retain. */
  restoresPolicy: z.optional(z.boolean()),
  /** The keys of the manifests of the two claims, and of the pod for each pass. */
  manifests: z.strictObject({
    claim: z.string(),
    temporary: z.string(),
    trial: z.string(),
    first: z.optional(z.string()),
    copy: z.string(),
    /** For a claim that existed: the pass that looks for data under its own name, and the pass that empties it again. */
    look: z.optional(z.string()),
    empty: z.optional(z.string()),
  }),
});
export type Destination = z.infer<typeof destination>;

/** The record that a pass has verified the copy at this destination. Without one, the copy is not whole. */
export function verificationOf(
  at: Destination,
  verified: Record<string, Verification> = {},
): Verification | undefined {
  return Object.values(verified).find(({ to }) => to === nameOfCopy(at));
}

export function nameOfCopy({ claim, place }: Destination): string {
  return `${kindName(claim)}${place}`;
}

export function commandsAt({ context }: Destination, commands: Advice[]): Advice[] {
  return commands.map((command) => inContext(context, command));
}

export const ITS_VOLUME = ref('PersistentVolume', placeholder('NEW-VOLUME', 0));

export function podWrites(pod: Ref<'Pod'>): Write[] {
  return [writing('create', pod), writing('delete', pod)];
}

export function podReads(namespace: string | undefined): Permission[] {
  return [...watching(['Pod', 'ResourceQuota'], namespace), ...watching(['Node'])];
}

export function podCommands(pod: Ref<'Pod'>): Advice[] {
  return [creationOf(pod), shell`kubectl delete ${kubectlArgs(pod)}`];
}

/** The answer of a step's `atDestination`. */
export function accessTo(
  { claim: { namespace }, context }: Destination,
  writes: Write[],
  more: Permission[] = [],
): { writes: Write[]; reads: Permission[] } {
  return {
    writes: writes.map((write) => (context ? { ...write, context } : write)),
    reads: [...podReads(namespace), ...watching(['PersistentVolumeClaim'], namespace), ...more],
  };
}

/** The context of the destination. The commands that its waits and notices print are aimed at its cluster. */
export function contextOf(at: Destination, home: StepContext): StepContext {
  const there = home.destination();
  return {
    ...there,
    until: (wait) => aimingAdvice(at, there.until(wait)),
    notice: (text, fix = []) => there.notice(text, commandsAt(at, fix)),
  };
}

async function aimingAdvice<T>(at: Destination, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (error) {
    if (error instanceof Failure) error.next.splice(0, Infinity, ...commandsAt(at, error.next));
    throw error;
  }
}

/** Does work that concerns only the destination. */
export function workAt<T>(
  at: Destination,
  home: StepContext,
  work: (there: StepContext) => Promise<T>,
): Promise<T> {
  return aimingAdvice(at, work(contextOf(at, home)));
}

/** The volume of one of the destination's two claims, unless someone else has made a claim of that name. */
export async function volumeBehind(
  target: Destination['claim'],
  { cluster, stamp }: StepContext,
): Promise<Volume | undefined> {
  const claim = await cluster.get(target);
  return claim && isTarget(claim, target, stamp) ? readVolumeOf(claim, cluster) : undefined;
}

/** Creates one of the two claims, for this volume, and binds the volume to it. */
export async function handVolume(
  at: Destination,
  to: 'claim' | 'temporary',
  volume: string,
  there: StepContext,
): Promise<void> {
  const manifest = at.manifests[to];
  const { all } = there.manifests;
  const planned = all[manifest];
  if (planned) all[manifest] = fillManifest(planned, () => volume);
  await ensureExists({ action: 'create', object: at[to], manifest, replaces: true }, there);
  const from = to === 'claim' ? at.temporary : at.claim;
  await rebind.run({ action: 'rebind', volume, from, to: at[to] }, there);
}

/** Fails unless the temporary claim has the volume that this operation found empty. */
export async function assertOpen(at: Destination, there: StepContext): Promise<void> {
  const volume = await volumeBehind(at.temporary, there);
  const isOpen = volume && unfinishedCopyOn(volume, there.stamp)?.isFilling;
  if (!isOpen || !(await isBound(at.temporary, volume.metadata.name, there)))
    throw new RollbackRequired(
      `${kindName(at.temporary)}${at.place} has lost the volume that was to get the copy.`,
    );
}
