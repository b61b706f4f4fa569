import * as z from 'zod/mini';
import type { Permission } from '../kube/objects/kinds.ts';
import { othersOf, type Disk, type Hold } from '../kube/objects/release.ts';
import { isRunning } from '../kube/objects/workloads.ts';
import { shell } from '../lib/shell.ts';
import { disk, workloadTarget } from '../storage/fields.ts';
import { unstageMs, awaitUnmount } from './shared/unmount.ts';
import { defineStep, watching, type ReadContext } from './step.ts';

const awaitReleaseSchema = z.strictObject({
  action: z.literal('await-release'),
  disks: z.array(disk),
  /** Wait for pods only. A workload that restarts on the same claim need not wait for the detach. */
  podsOnly: z.optional(z.boolean()),
  /** Skip the wait if all these workloads are running: they were never stopped, or have been restarted. */
  unlessRunning: z.optional(z.array(workloadTarget)),
});
type AwaitRelease = z.infer<typeof awaitReleaseSchema>;

export function releaseReads(namespace: string, disks: Disk[] = []): Permission[] {
  const namespaces = new Set([namespace, ...othersOf(disks).map((other) => other.namespace)]);
  return [
    ...[...namespaces].flatMap((one) => watching(['Pod'], one)),
    ...watching(['VolumeAttachment', 'Node']),
  ];
}

/** False for an empty list. */
export async function areAllRunning(
  targets: AwaitRelease['unlessRunning'] = [],
  { cluster }: ReadContext,
): Promise<boolean> {
  const workloads = await Promise.all(targets.map((workload) => cluster.get(workload)));
  return workloads.length > 0 && workloads.every(isRunning);
}

export const awaitRelease = defineStep(awaitReleaseSchema, {
  describe: ({ disks, podsOnly }) => {
    const volumes = disks.length > 1 ? 'the volumes' : 'the volume';
    return `Wait until no ${podsOnly ? 'pod' : 'pod, attachment or node'} holds ${volumes}`;
  },
  kubectl: ({ disks }, namespace) =>
    disks.map(({ volume }) => shell`kubectl storage wait pv/${volume} -n ${namespace}`),
  writes: () => [],
  reads: ({ disks }, namespace) => releaseReads(namespace, disks),
  disks: ({ disks }) => disks,
  isPrecondition: () => true,
  onlyForRestart: true,
  estimateMs: ({ disks }) => unstageMs(disks),
  async run(step, context) {
    if (await areAllRunning(step.unlessRunning, context)) return;
    const counts = ({ by }: Hold): boolean => !step.podsOnly || by === 'pod' || by === 'vanished pod';
    await awaitUnmount(step.disks, context, counts);
    if (!step.podsOnly) context.recordRelease(step.disks);
  },
});
