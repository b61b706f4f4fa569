import * as z from 'zod/mini';
import { kindName } from '../../kube/objects/kinds.ts';
import { Failure } from '../../lib/errors.ts';
import { COPIES_AT_ONCE } from '../copy.ts';
import { firstPass } from '../copying/first-pass.ts';
import { execRights } from '../copying/linked-pod.ts';
import { removeCopyPods, runCopyPods, noteResult } from '../copying/run-pods.ts';
import { type StepContext, defineStep } from '../step.ts';
import {
  contextOf,
  destination,
  assertOpen,
  nameOfCopy,
  podCommands,
  commandsAt,
  podWrites,
  accessTo,
} from './destination.ts';
import { hasItsName } from './name-copy.ts';
import { pass, source, isNeedless, assertSameSource, readSource, sourceReads, noteNamed } from './source.ts';

const copyToClaimSchema = z.strictObject({ action: z.literal('copy-to-claim'), pass, source, destination });
type CopyToClaim = z.infer<typeof copyToClaimSchema>;

function describe({ pass, source: { label, sender, stopped }, destination: at }: CopyToClaim): string {
  const route = `to ${kindName(at.temporary)}${at.place}${sender ? ', through this machine' : ''}`;
  if (pass === 'final')
    return `${stopped ? 'Complete and verify the copy of' : 'Copy and verify'} ${label} ${route}`;
  return `Copy ${label}, while it is in use, ${route}`;
}

async function run(step: CopyToClaim, context: StepContext): Promise<void> {
  const { source, destination: at } = step;
  const { claim, label, disk, sender, followsApplication } = source;
  const there = contextOf(at, context);
  const manifest = (step.pass === 'first' && at.manifests.first) || at.manifests.copy;
  const pods = { pod: at.pod, manifest, sender, far: sender && there };
  await removeCopyPods(pods, context);
  if (await isNeedless(step, context)) return;
  if (await hasItsName(at, there)) return noteNamed(nameOfCopy(at), label, context);
  await Promise.all([assertSameSource(source, context), assertOpen(at, there)]);
  if (step.pass === 'first' && disk)
    return firstPass({ ...pods, from: claim, disk, followsApplication }, context);
  const what = `The copy of ${label}`;
  const result = noteResult(
    label,
    await readSource(step, pods, (options) => runCopyPods(pods, { what, ...options }, context), context),
    context,
  );
  if (!result) throw new Failure(`${what} did not say what it has verified.`);
  const { method, compared, files, comparedBytes, bytes } = result;
  const to = nameOfCopy(at);
  await context.verified.set(label, { claim: label, to, method, compared, files, comparedBytes, bytes });
}

export const copyToClaim = defineStep(copyToClaimSchema, {
  describe,
  kubectl: ({ source: { sender }, destination: at }) => [
    ...(sender ? podCommands(sender.pod) : []),
    ...commandsAt(at, podCommands(at.pod)),
  ],
  writes: ({ source: { sender } }) => (sender ? podWrites(sender.pod) : []),
  reads: ({ source }, namespace) => sourceReads(source, namespace),
  atDestination: ({ source: { sender }, destination: at }) =>
    accessTo(at, podWrites(at.pod), sender ? execRights(at.claim.namespace ?? '') : []),
  isDone: isNeedless,
  atOnce: COPIES_AT_ONCE,
  run,
});
