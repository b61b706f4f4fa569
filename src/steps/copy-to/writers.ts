// A copy is consistent only if nothing could write to any of its sources from their final passes to `confirm-idle`.
import * as z from 'zod/mini';
import { ReleaseWatch } from '../../kube/client/release-watch.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes, writesTo } from '../../kube/objects/pods.ts';
import { type Disk, othersOf } from '../../kube/objects/release.ts';
import type { Pod } from '../../kube/objects/types.ts';
import { Failure, RollbackRequired } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { type StepContext, defineStep, watching } from '../step.ts';
import { stampOf } from '../../storage/stamp.ts';

/** While the application is up, the copy can be resumed once the writer has gone. */
export class SourceWritten extends Failure {}

interface Watched {
  label: string;
  disk?: Disk;
  stopped?: unknown[];
}

/** Remembers every pod that may have written to one disk since the watch began. */
class WriterWatch {
  private writer?: Pod;
  private readonly lists;
  private streaks: unknown[] = [];
  private readonly excused = new Set<string | undefined>();

  constructor(
    private readonly source: Watched & { disk: Disk },
    private readonly context: StepContext,
  ) {
    const { disk } = source;
    this.lists = [{ namespace: context.namespace, disk }, ...othersOf([disk])].map(({ namespace, disk }) => ({
      namespace,
      claims: disk.claims,
      pods: context.cluster.informer('Pod', namespace),
    }));
  }

  async begin(): Promise<void> {
    await this.context.until({ informers: this.lists.map(({ pods }) => pods), outstanding: () => undefined });
    this.streaks = this.lists.map(({ pods }) => pods.streak);
    for (const { pods, claims } of this.lists) {
      // The stop has proved that these write no more, though the pods of a node that is off stay listed.
      for (const { metadata } of this.source.stopped ? pods.items : [])
        if (metadata.deletionTimestamp) this.excused.add(metadata.uid);
      pods.on('seen', (pod: Pod) => this.note(pod, claims));
    }
    await this.checkAfresh();
  }

  /** Reads from the API server, since a watch may lag. */
  async checkAfresh(): Promise<void> {
    for (const { namespace, claims } of this.lists)
      for (const pod of await this.context.cluster.list('Pod', { namespace })) this.note(pod, claims);
    this.check();
  }

  check(): void {
    const { label, stopped } = this.source;
    const hasGap = this.lists.some(({ pods }, index) => pods.streak !== this.streaks[index]);
    if (!this.writer && !hasGap) return;
    const cause = this.writer
      ? `Someone has started ${kindName(this.writer)} on ${label}`
      : `The watch on the pods of ${label} was interrupted`;
    const message = `${cause}, so the copy may not be consistent.`;
    if (stopped) throw new RollbackRequired(message);
    throw new SourceWritten(message, [
      'Resume once nothing writes to it. Or roll back, and copy with --stop, --from-snapshot or --live.',
    ]);
  }

  private note(pod: Pod, claims: string[]): void {
    const isOther = !this.excused.has(pod.metadata.uid) && !stampOf(pod, this.context.stamp);
    if (isOther && pod.spec.nodeName && mayHoldVolumes(pod) && writesTo(pod, claims)) this.writer ??= pod;
  }
}

/** By run, of which each has one `release`. A resumed run repeats its final passes, so nothing is stored. */
const watches = new WeakMap<ReleaseWatch, WriterWatch[]>();

/** Fails if a pod may write to the source now. Resolves to a function that fails once one may have. */
export async function watchForWriters(source: Watched, context: StepContext): Promise<() => void> {
  const { disk } = source;
  if (!disk) return () => undefined;
  const watch = new WriterWatch({ ...source, disk }, context);
  watches.set(context.release, [...(watches.get(context.release) ?? []), watch]);
  await watch.begin();
  return () => watch.check();
}

/** Fails if a pod may have written to a source since its final pass began. */
export async function assertNoWriters({ release }: StepContext): Promise<void> {
  for (const watch of watches.get(release) ?? []) await watch.checkAfresh();
}

const confirmIdleSchema = z.strictObject({ action: z.literal('confirm-idle'), label: z.string() });

export const confirmIdle = defineStep(confirmIdleSchema, {
  describe: ({ label }) => `Check that no pod could write to ${label} during the copy`,
  kubectl: (_, namespace) => [shell`kubectl get events -n ${namespace}`],
  writes: () => [],
  reads: (_, namespace) => watching(['Pod'], namespace),
  run: (_, context) => assertNoWriters(context),
});
