import * as z from 'zod/mini';
import { disk, workloadTarget } from '../bookkeeping/fields.ts';
import type { Permission } from '../kube/objects/kinds.ts';
import type { Hold } from '../kube/objects/release.ts';
import { isRunning } from '../kube/objects/workloads.ts';
import { shell } from '../messages/shell.ts';
import { watching, type ReadContext, type StepDefinition } from './step.ts';

export const awaitReleaseSchema = z.strictObject({
  action: z.literal('await-release'),
  disks: z.array(disk),
  /** For a return to the same workload on the same claim, which need not wait for the detach. */
  podsOnly: z.optional(z.boolean()),
  /** Nothing is awaited if all of these are running: they were never stopped, or are back already. */
  unlessRunning: z.optional(z.array(workloadTarget)),
});
type AwaitRelease = z.infer<typeof awaitReleaseSchema>;

export function releaseReads(namespace: string): Permission[] {
  return [...watching(['Pod'], namespace), ...watching(['VolumeAttachment', 'Node'])];
}

export async function isNeedless(
  { unlessRunning = [] }: Pick<AwaitRelease, 'unlessRunning'>,
  { cluster }: ReadContext,
): Promise<boolean> {
  const workloads = await Promise.all(unlessRunning.map((workload) => cluster.get(workload)));
  return workloads.length > 0 && workloads.every(isRunning);
}

export const awaitRelease: StepDefinition<AwaitRelease> = {
  describe: ({ disks, podsOnly }) => {
    const volumes = disks.length > 1 ? 'the volumes' : 'the volume';
    return `Wait until no ${podsOnly ? 'pod' : 'pod, attachment or node'} holds ${volumes}`;
  },
  kubectl: ({ disks }, namespace) =>
    disks.map(({ volume }) => shell`kubectl storage wait pv/${volume} -n ${namespace}`),
  writes: () => [],
  reads: (_, namespace) => releaseReads(namespace),
  disks: ({ disks }) => disks,
  isPrecondition: () => true,
  onlyForRestart: true,
  async run(step, context) {
    if (await isNeedless(step, context)) return;
    const counts = ({ by }: Hold): boolean => !step.podsOnly || by === 'pod' || by === 'vanished pod';
    await context.until(context.release.released(step.disks, counts));
    if (!step.podsOnly) context.recordRelease(step.disks);
  },
};
