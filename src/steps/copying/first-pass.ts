import { kindName, type Ref } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes } from '../../kube/objects/pods.ts';
import { formatBytes } from '../../kube/objects/quantity.ts';
import { observePod, usesDisk, type Disk } from '../../kube/objects/release.ts';
import type { Pod } from '../../kube/objects/types.ts';
import { formatDuration } from '../../lib/duration.ts';
import { RollbackRequired } from '../../lib/errors.ts';
import type { StepContext } from '../step.ts';
import { stampOf } from '../../storage/stamp.ts';
import { NotBeside, type Beside } from './pod-watch.ts';
import { estimateOf, type Estimate } from './protocol.ts';
import { removeCopyPods, runCopyPods, type CopyPods } from './run-pods.ts';

const COLD_QUESTION =
  'Go on without a first pass? All the data is then copied while the application is down.';

/**
 * The application has gone to another node, so the pass must start again there. A copy pod that stayed would keep the
 * volume attached to the old node, and the application could not start.
 */
class ApplicationMoved extends Error {}

export interface FirstPass extends CopyPods {
  from: Ref<'PersistentVolumeClaim'>;
  disk: Disk;
  /** The volume can be mounted on one node only, so the pod that reads it follows the application. */
  followsApplication?: boolean;
}

function applicationPods({ disk }: FirstPass, { cluster, namespace, stamp }: StepContext): Pod[] {
  return cluster
    .informer('Pod', namespace)
    .items.filter(
      (pod) =>
        pod.spec.nodeName &&
        usesDisk(disk, observePod(pod)) &&
        mayHoldVolumes(pod) &&
        !stampOf(pod, stamp)?.made,
    );
}

/**
 * Waits until the pods that use the volume are all on one node. Resolves to that node, or to undefined if no
 * pod uses it.
 */
async function nodeOfApplication(step: FirstPass, context: StepContext): Promise<string | undefined> {
  const informers = [context.cluster.informer('Pod', context.namespace)];
  const nodes = (): Set<string | undefined> =>
    new Set(applicationPods(step, context).map(({ spec }) => spec.nodeName));
  const outstanding = (): string | undefined =>
    nodes().size > 1 ? 'the application is moving to another node' : undefined;
  await context.until({ informers, outstanding });
  return [...nodes()][0];
}

type RunPods<T> = (options: { guard: () => void; beside: Beside }) => Promise<T>;

async function runBeside<T>(step: FirstPass, context: StepContext, run: RunPods<T>): Promise<T> {
  const node = step.followsApplication ? await nodeOfApplication(step, context) : undefined;
  const guard = (): void => {
    if (step.followsApplication && applicationPods(step, context).some(({ spec }) => spec.nodeName !== node))
      throw new ApplicationMoved();
  };
  return run({ guard, beside: { node, volume: step.disk.volume } });
}

/** Runs pods that read the volume while it is in use, again if the application moves. Then removes them. */
export async function besideApplication<T>(
  step: FirstPass,
  context: StepContext,
  run: RunPods<T>,
): Promise<T | NotBeside> {
  const outcome = await runBeside(step, context, run).catch((error: unknown) => {
    if (error instanceof ApplicationMoved || error instanceof NotBeside) return error;
    throw error;
  });
  await removeCopyPods(step, context);
  if (outcome instanceof NotBeside) return outcome;
  return outcome instanceof ApplicationMoved ? besideApplication(step, context, run) : outcome;
}

function describeEstimate(claim: Ref, { ms, bytes, files }: Estimate): string {
  const work =
    files === 0
      ? 'no file is changing'
      : `it should read ${formatBytes(bytes)} in ${files} ${files === 1 ? 'file' : 'files'}`;
  return `The final pass of ${kindName(claim)} should take about ${formatDuration(ms)}: ${work}. Stopping and starting pods comes on top of that.`;
}

/** Copies while the application runs. If that is impossible, asks whether to leave all the data to the final pass. */
export async function firstPass(step: FirstPass, context: StepContext): Promise<void> {
  delete context.estimates[step.from.name];
  const what = `The first copy of ${kindName(step.from)}`;
  const outcome = await besideApplication(step, context, async (options) =>
    estimateOf(await runCopyPods(step, { what, ...options }, context)),
  );
  if (outcome instanceof NotBeside) return goOnCold(step, outcome, context);
  if (!outcome) return;
  context.estimates[step.from.name] = outcome;
  context.say(describeEstimate(step.from, outcome));
}

export async function goOnCold(step: FirstPass, hindrance: NotBeside, context: StepContext): Promise<void> {
  const message = `${kindName(step.from)} cannot be copied while it is in use`;
  context.notice(`${message}: ${hindrance.message}`, ['Next time, --cold saves this wait.']);
  // With no estimate, the limit will keep the application from being stopped, so there is nothing to ask.
  if (context.window.maxDowntimeMs !== undefined) return;
  if (!(await context.ask(COLD_QUESTION))) throw new RollbackRequired(`${message}.`);
}
