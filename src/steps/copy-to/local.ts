import * as z from 'zod/mini';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { kindName } from '../../kube/objects/kinds.ts';
import { Failure, RollbackRequired } from '../../lib/errors.ts';
import { COPIES_AT_ONCE } from '../copy.ts';
import { partialPathOf, publish, discardPartial, statIfAny } from '../copying/archives/partial.ts';
import { execRights } from '../copying/linked-pod.ts';
import { type Copied, type LocalTarget, exportVolume, importVolume } from '../copying/local-copy.ts';
import { removeCopyPods } from '../copying/run-pods.ts';
import { type StepContext, defineStep } from '../step.ts';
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
import { pass, source, sourceReads, isNeedless, assertSameSource, readSource } from './source.ts';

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

function record(label: string, to: string, isLive: boolean, copied: Copied, context: StepContext): void {
  const { files, bytes, changed, notes } = copied;
  for (const note of notes) context.notice(note);
  const [method, compared] = [isLive ? 'live' : 'asked', Math.max(0, files - changed)] as const;
  context.verified[label] = { claim: label, to, method, compared, files, bytes };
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
  const [to, id] = [given(context.local.to), idOf(context)];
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
    const [pod, to, isLive] = [given(sender), await localTargetOf(step, context), step.pass !== 'final'];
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
        return exportVolume(pod, to, { what: `The copy of ${label}`, isLive, ...options }, context);
      },
      context,
    );
    if (copied && step.pass !== 'first') record(label, step.shown, isLive, copied, context);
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
    const [there, pod] = [contextOf(at, context), { pod: at.pod, manifest: at.manifests.copy }];
    await assertOpen(at, there);
    const copied = await importVolume(
      pod,
      given(context.local.from),
      { what: `The copy of ${shown}`, bytes },
      there,
    );
    await removeCopyPods(pod, there);
    record(shown, nameOfCopy(at), false, copied, context);
  },
});

const nameFilesSchema = z.strictObject({
  action: z.literal('name-files'),
  shown: z.string(),
  subfolders: z.array(name),
});

export const nameFiles = defineStep(nameFilesSchema, {
  describe: ({ shown }) => `Give the copy its name, ${shown}`,
  kubectl: () => [],
  writes: () => [],
  reads: () => [],
  isLocal: true,
  async run({ subfolders }, context) {
    const [to, id] = [given(context.local.to), idOf(context)];
    if (to.kind === 'stream') return;
    const partial = partialPathOf(to.path, id);
    for (const one of (await statIfAny(partial)) ? subfolders : [])
      await publish({ kind: 'folder', path: join(partial, one) }, id);
    await publish(to, id);
  },
});

const discardFilesSchema = z.strictObject({ action: z.literal('discard-files'), shown: z.string() });

export const discardFiles = defineStep(discardFilesSchema, {
  describe: ({ shown }) => `Delete the unfinished copy beside ${shown}`,
  kubectl: () => [],
  writes: () => [],
  reads: () => [],
  isLocal: true,
  clearsUp: true,
  async run(_, context) {
    const to = given(context.local.to);
    if (to.kind !== 'stream') await discardPartial(to.path, idOf(context));
  },
});
