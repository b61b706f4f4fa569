import * as z from 'zod/mini';
import { type Permission, kindName } from '../../kube/objects/kinds.ts';
import { othersOf } from '../../kube/objects/release.ts';
import { isRunning } from '../../kube/objects/workloads.ts';
import { RollbackRequired } from '../../lib/errors.ts';
import { besideApplication, goOnCold } from '../copying/first-pass.ts';
import { execRights } from '../copying/linked-pod.ts';
import { NotBeside } from '../copying/pod-watch.ts';
import { type RunOptions, type CopyPods, removeCopyPods } from '../copying/run-pods.ts';
import { isBound } from '../shared/claims.ts';
import { watching, type ReadContext, type StepContext } from '../step.ts';
import { claimTarget, disk, podTarget, workloadTarget } from '../../storage/fields.ts';
import { stampOf } from '../../storage/stamp.ts';
import { podReads } from './destination.ts';
import { watchForWriters, SourceWritten } from './writers.ts';

/** A claim that `copy` reads. */
export const source = z.strictObject({
  /** What the user named, such as `pvc/data`. `claim` differs for a snapshot and for a Released volume. */
  label: z.string(),
  claim: claimTarget,
  /** Absent for a volume that was restored for the copy, which nobody else knows. */
  disk: z.optional(disk),
  /** The pod that reads it, and the key of its manifest. Absent if the destination's pod mounts it too. */
  sender: z.optional(z.strictObject({ pod: podTarget, manifest: z.string() })),
  /** Pods had it at planning, so ours must run beside them, and on their node if it `followsApplication`. */
  isInUse: z.optional(z.boolean()),
  followsApplication: z.optional(z.boolean()),
  /** With `--stop`: the workloads that are down for the final pass. */
  stopped: z.optional(z.array(workloadTarget)),
});
export type Source = z.infer<typeof source>;

/** `first` runs beside an application that is stopped for `final`. `live` is the only pass, beside one that is not. */
export const pass = z.enum(['first', 'final', 'live']);
export type Pass = z.infer<typeof pass>;

export function sourceReads({ disk, sender }: Source, namespace: string): Permission[] {
  const others = othersOf(disk ? [disk] : []).flatMap((other) => watching(['Pod'], other.namespace));
  const claims: Permission = { verb: 'get', kind: 'PersistentVolumeClaim', namespace };
  return [claims, ...podReads(namespace), ...others, ...(sender ? execRights(namespace) : [])];
}

/** Once the workloads have stopped, a first pass would only add downtime. */
export async function isNeedless(
  step: { pass: Pass; source: Source },
  { cluster }: ReadContext,
): Promise<boolean> {
  if (step.pass !== 'first') return false;
  return !(await Promise.all((step.source.stopped ?? []).map((one) => cluster.get(one)))).some(isRunning);
}

/** A pod mounts a claim by name, and the name may since have been bound to another volume. */
export async function assertSameSource({ claim, disk, label }: Source, context: StepContext): Promise<void> {
  const live = await context.cluster.get(claim);
  const isSame = disk
    ? await isBound(claim, disk.volume, context)
    : live && stampOf(live, context.stamp)?.made;
  if (!isSame)
    throw new RollbackRequired(
      `${kindName(claim)} is no longer bound to the volume that had the data of ${label}.`,
    );
}

type Options = Pick<RunOptions, 'guard' | 'beside'>;

/**
 * Runs the pods of a pass, and removes them. A final pass fails as soon as a pod may write to the source.
 * Resolves to undefined for a first pass that cannot run beside the application.
 */
export async function readSource<T>(
  { source, pass }: { source: Source; pass: Pass },
  pods: CopyPods,
  run: (options: Options) => Promise<T>,
  context: StepContext,
): Promise<T | undefined> {
  const { claim: from, disk, followsApplication } = source;
  const noWriter = pass === 'final' ? await watchForWriters(source, context) : undefined;
  await context.verified.set(source.label, undefined);
  const guarded = ({ guard, beside }: Options): Promise<T> =>
    run({ beside, guard: () => [noWriter, guard].forEach((check) => check?.()) }).catch(
      async (error: unknown) => {
        // Our pod would keep the volume on its node, and the writer from starting on another.
        if (error instanceof SourceWritten) await removeCopyPods(pods, context);
        throw error;
      },
    );
  if (!disk || !source.isInUse || (pass === 'final' && source.stopped)) {
    const result = await guarded({});
    await removeCopyPods(pods, context);
    return result;
  }
  const step = { ...pods, from, disk, followsApplication };
  const result = await besideApplication(step, context, guarded);
  if (!(result instanceof NotBeside)) return result;
  if (pass === 'first') return goOnCold(step, result, context).then(() => undefined);
  throw new RollbackRequired(`${source.label} cannot be copied while it is in use: ${result.message}`, [
    'Pass --stop or --from-snapshot.',
  ]);
}

/** An application may run on a copy that has its name, so no pass writes to that again. */
export function noteNamed(copy: string, label: string, context: StepContext): void {
  context.notice(
    `An earlier run has given ${copy} its name. It lacks whatever was written to ${label} since then.`,
  );
}
