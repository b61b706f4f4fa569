import * as z from 'zod/mini';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { kindName } from '../../kube/objects/kinds.ts';
import { Failure, RollbackRequired } from '../../lib/errors.ts';
import { COPIES_AT_ONCE } from '../copy.ts';
import { LocalFailure } from '../copying/archives/entries.ts';
import {
  partialPathOf,
  publish,
  discardPartial,
  statIfAny,
  type LocalPath,
} from '../copying/archives/partial.ts';
import { measure } from '../copying/archives/sources.ts';
import { execRights } from '../copying/linked-pod.ts';
import { type Copied, type LocalTarget, exportVolume, importVolume } from '../copying/local-copy.ts';
import { removeCopyPods } from '../copying/run-pods.ts';
import { mayBeOnlyCopy } from '../delete-scratch.ts';
import { type StepContext, defineStep, type Verification } from '../step.ts';
import { name } from '../../storage/fields.ts';
import {
  contextOf,
  destination,
  podCommands,
  podWrites,
  accessTo,
  assertOpen,
  nameOfCopy,
} from './destination.ts';
import { hasItsName } from './name-copy.ts';
import { pass, source, sourceReads, isNeedless, assertSameSource, readSource, noteNamed } from './source.ts';
import { assertNoWriters } from './writers.ts';

// The steps that read or write on this machine. A path in them is only text for the plan: they use `context.local`.

/** The id becomes a part of a local path, and it comes from the journal. */
function idOf({ stamp: { id } }: StepContext): string {
  if (!/^[0-9a-f-]{36}$/.test(id)) throw new Failure("The journal's id has been edited.");
  return id;
}

function given<T>(end: T | undefined): T {
  if (!end) throw new Failure('This run has not been given the local path or stream of the copy.');
  return end;
}

/** The verifications that were not read from the journal. */
const ofThisRun = new WeakSet<Verification>();

function record(
  label: string,
  to: string,
  isLive: boolean,
  copied: Copied,
  context: StepContext,
): Promise<void> {
  const { files, bytes, changed, notes } = copied;
  for (const note of notes) context.notice(note);
  const method = isLive ? 'live' : 'asked';
  const compared = Math.max(0, files - changed);
  const verification: Verification = { claim: label, to, method, compared, files, bytes };
  ofThisRun.add(verification);
  return context.verified.set(label, verification);
}

/** Where a copy is: beside its path, or at it if it has its name. */
async function whereIs(path: string, id: string): Promise<string> {
  const partial = partialPathOf(path, id);
  return (await statIfAny(partial)) ? partial : path;
}

/** Since an earlier run, the copy may have been deleted or cut short. That run may also have been on another machine. */
async function holds(copy: LocalPath, verified: Verification): Promise<boolean> {
  if (ofThisRun.has(verified)) return true;
  if (!(await statIfAny(copy.path))) return false;
  const { files, bytes } = await measure(copy);
  return files >= verified.files && bytes >= (verified.bytes ?? 0);
}

async function hasName({ source, subfolder = '' }: CopyOut, context: StepContext): Promise<boolean> {
  const to = given(context.local.to);
  const id = idOf(context);
  const verified = context.verified.all[source.label];
  if (to.kind === 'stream' || !verified) return false;
  const path = join(await whereIs(to.path, id), subfolder);
  const isBeside = subfolder ? (await whereIs(path, id)) !== path : path !== to.path;
  return !isBeside && holds({ kind: to.kind, path }, verified);
}

const copyOutSchema = z.strictObject({
  action: z.literal('copy-out'),
  pass,
  source,
  shown: z.string(),
  /** Each claim of a workload gets a folder of its own. */
  subfolder: z.optional(name),
});
type CopyOut = z.infer<typeof copyOutSchema>;

async function localTargetOf({ subfolder }: CopyOut, context: StepContext): Promise<LocalTarget> {
  const to = given(context.local.to);
  const id = idOf(context);
  if (to.kind !== 'folder' || !subfolder) return to;
  const partial = partialPathOf(to.path, id);
  await mkdir(partial, { recursive: true, mode: 0o700 });
  return { kind: 'folder', path: join(partial, subfolder) };
}

export const copyOut = defineStep(copyOutSchema, {
  describe: ({ pass, source: { label }, shown }) =>
    pass === 'final'
      ? `Copy and verify ${label} to ${shown}`
      : `Copy ${label}, while it is in use, to ${shown}`,
  kubectl: ({ source: { sender } }) => (sender ? podCommands(sender.pod) : []),
  writes: ({ source: { sender } }) => (sender ? podWrites(sender.pod) : []),
  reads: ({ source }, namespace) => sourceReads(source, namespace),
  isDone: isNeedless,
  isLocal: true,
  atOnce: COPIES_AT_ONCE,
  async run(step, context) {
    const { label, sender } = step.source;
    if (step.pass === 'final' && (await hasName(step, context))) return noteNamed(step.shown, label, context);
    const pod = given(sender);
    const to = await localTargetOf(step, context);
    const isLive = step.pass !== 'final';
    await removeCopyPods(pod, context);
    if (await isNeedless(step, context)) return;
    await assertSameSource(step.source, context);
    let tries = 0;
    const copied = await readSource(
      step,
      pod,
      async (options) => {
        if (tries++ > 0 && to.kind === 'stream')
          throw new RollbackRequired(
            'The application has moved to another node, and a stream cannot start again.',
          );
        const lastCheck = to.kind === 'stream' ? () => assertNoWriters(context) : undefined;
        return exportVolume(
          pod,
          to,
          { what: `The copy of ${label}`, isLive, lastCheck, ...options },
          context,
        );
      },
      context,
    ).catch((error: unknown) => {
      // The application must not stay down until someone has made room on this machine.
      const isDown = step.source.stopped && step.pass === 'final';
      throw isDown && error instanceof LocalFailure ? new RollbackRequired(error.message) : error;
    });
    if (copied && step.pass !== 'first') await record(label, step.shown, isLive, copied, context);
  },
});

const copyInSchema = z.strictObject({
  action: z.literal('copy-in'),
  shown: z.string(),
  destination,
  /** For the progress bar. */
  bytes: z.optional(z.number()),
});

export const copyIn = defineStep(copyInSchema, {
  describe: ({ shown, destination: at }) => `Copy and verify ${shown} to ${kindName(at.temporary)}`,
  kubectl: ({ destination: at }) => podCommands(at.pod),
  writes: () => [],
  reads: () => [],
  atDestination: ({ destination: at }) =>
    accessTo(at, podWrites(at.pod), execRights(at.claim.namespace ?? '')),
  isLocal: true,
  async run({ shown, destination: at, bytes }, context) {
    const there = contextOf(at, context);
    const pod = { pod: at.pod, manifest: at.manifests.copy };
    if (await hasItsName(at, there)) return noteNamed(nameOfCopy(at), shown, context);
    await assertOpen(at, there);
    await context.verified.set(shown, undefined);
    const copied = await importVolume(
      pod,
      given(context.local.from),
      { what: `The copy of ${shown}`, bytes },
      there,
    );
    await removeCopyPods(pod, there);
    await record(shown, nameOfCopy(at), false, copied, context);
  },
});

const nameFilesSchema = z.strictObject({
  action: z.literal('name-files'),
  shown: z.string(),
  subfolders: z.array(name),
});

async function assertWhole(
  { kind, path }: LocalPath,
  subfolders: string[],
  context: StepContext,
): Promise<void> {
  const id = idOf(context);
  const top = await whereIs(path, id);
  for (const verified of Object.values(context.verified.all)) {
    const subfolder = subfolders.find((one) => verified.claim === `pvc/${one}`);
    const copy = { kind, path: subfolder ? await whereIs(join(top, subfolder), id) : top };
    if (!(await holds(copy, verified)))
      throw new Failure(`${partialPathOf(path, id)}, which held the copy, is gone or has lost files.`, [
        'If the copy was begun on another machine, go on there. Otherwise roll back, and copy again.',
      ]);
  }
}

export const nameFiles = defineStep(nameFilesSchema, {
  describe: ({ shown }) => `Give the copy its name, ${shown}`,
  kubectl: () => [],
  writes: () => [],
  reads: () => [],
  isLocal: true,
  async run({ subfolders }, context) {
    const to = given(context.local.to);
    const id = idOf(context);
    if (to.kind === 'stream') return;
    await assertWhole(to, subfolders, context);
    const partial = partialPathOf(to.path, id);
    for (const one of (await statIfAny(partial)) ? subfolders : [])
      await publish({ kind: 'folder', path: join(partial, one) }, id);
    await publish(to, id);
  },
});

const discardFilesSchema = z.strictObject({
  action: z.literal('discard-files'),
  shown: z.string(),
  /** The sources' volumes. If one is gone, the unfinished copy is the last of its data, and stays. */
  originals: z.array(name),
});

export const discardFiles = defineStep(discardFilesSchema, {
  describe: ({ shown }) => `Delete the unfinished copy beside ${shown}`,
  kubectl: () => [],
  writes: () => [],
  reads: () => [],
  isLocal: true,
  clearsUp: true,
  async run({ originals }, context) {
    const to = given(context.local.to);
    if (to.kind === 'stream') return;
    const partial = partialPathOf(to.path, idOf(context));
    if (!(await statIfAny(partial))) return;
    for (const original of originals)
      if (await mayBeOnlyCopy('unfinished copy', original, context))
        return context.notice(`${partial} keeps what has been copied.`);
    await discardPartial(to.path, idOf(context));
  },
});
