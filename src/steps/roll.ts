import * as z from 'zod/mini';
import { diagnose, whyNotReady } from '../kube/client/diagnosis.ts';
import { TimedOut } from '../kube/client/until.ts';
import { kindName, kubectlArgs, ref } from '../kube/objects/kinds.ts';
import { isUp } from '../kube/objects/pods.ts';
import { haveSamePods } from '../kube/objects/statefulsets.ts';
import type { Pod, StatefulSet } from '../kube/objects/types.ts';
import { replicaPods } from '../kube/objects/volumes.ts';
import { Failure } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { name, statefulSetTarget, volumeName } from '../storage/fields.ts';
import { isBound } from './shared/claims.ts';
import { awaitObserved } from './shared/observed.ts';
import { defineStep, type StepContext, watching, writing } from './step.ts';

const rollSchema = z.strictObject({
  action: z.literal('roll'),
  workload: statefulSetTarget,
  /** The key of the manifest that has the pod template. A template may hold passwords, so it is not in the step. */
  manifest: z.string(),
  /** The volume that each claim must be bound to, before the rollout and after it. */
  claims: z.record(name, volumeName),
  /** It goes back to an earlier template. The controller would wait for ever for a later pod that is not Ready. */
  back: z.optional(z.boolean()),
});
type Roll = z.infer<typeof rollSchema>;

async function assertOnSameVolumes({ claims }: Roll, context: StepContext): Promise<void> {
  for (const [claim, volume] of Object.entries(claims))
    if (!(await isBound(ref('PersistentVolumeClaim', claim, context.namespace), volume, context)))
      throw new Failure(`pvc/${claim} is no longer bound to pv/${volume}, which has the data.`);
}

function isLatest(pod: Pod, { status }: StatefulSet): boolean {
  return pod.metadata.labels?.['controller-revision-hash'] === status?.updateRevision;
}

/** Follows the rollout of one version of a StatefulSet. */
class Rollout {
  private readonly pods;
  private readonly sets;
  /** Each name is deleted once at most, since the pod that follows is not Ready at first either. */
  private readonly deleted = new Set<string>();

  constructor(
    private readonly step: Roll,
    private readonly started: StatefulSet,
    private readonly context: StepContext,
  ) {
    this.pods = context.cluster.informer('Pod', context.namespace);
    this.sets = context.cluster.informer('StatefulSet', context.namespace);
  }

  /** The timeout begins again with each replica that has been replaced. */
  async complete(): Promise<void> {
    for (let left = this.outdated().length; left > 0; left = Math.min(left, this.outdated().length)) {
      await this.awaitFewerThan(left);
      for (const pod of this.stuck()) await this.remove(pod);
    }
  }

  private get live(): StatefulSet {
    const live = this.sets.find(this.started.metadata.name);
    if (!live || live.metadata.uid !== this.started.metadata.uid)
      throw new Failure(`Someone has deleted ${kindName(this.started)} during its rollout.`);
    if (!haveSamePods(live, this.started))
      throw new Failure(`Someone has changed the pod template of ${kindName(live)} during its rollout.`);
    if (live.spec.replicas === 0 && this.started.spec.replicas !== 0)
      throw new Failure(`Someone has scaled ${kindName(live)} to 0 during its rollout.`);
    return live;
  }

  /** The replicas that are not yet Ready on the latest template. */
  private outdated(): string[] {
    const { live } = this;
    return replicaPods(live).filter((replica) => {
      const pod = this.pods.find(replica);
      return !pod || !isUp(pod) || !isLatest(pod, live);
    });
  }

  private stuck(): Pod[] {
    const { live } = this;
    return (this.step.back ? replicaPods(live) : [])
      .filter((replica) => !this.deleted.has(replica))
      .flatMap((replica) => this.pods.find(replica) ?? [])
      .filter((pod) => !isUp(pod) && !pod.metadata.deletionTimestamp && !isLatest(pod, live));
  }

  private async remove({ metadata }: Pod): Promise<void> {
    this.deleted.add(metadata.name);
    const pod = ref('Pod', metadata.name, metadata.namespace);
    await this.context.remove(pod, (live) => live.metadata.uid === metadata.uid && !isUp(live));
  }

  private async awaitFewerThan(count: number): Promise<void> {
    const down = (): Pod | undefined =>
      this.outdated()
        .flatMap((replica) => this.pods.find(replica) ?? [])
        .find((pod) => !isUp(pod));
    const outstanding = (): string | undefined => {
      const outdated = this.outdated();
      if (outdated.length < count || this.stuck().length > 0) return undefined;
      const pod = down();
      if (pod && !pod.metadata.deletionTimestamp) return `${kindName(pod)} is not Ready: ${whyNotReady(pod)}`;
      return `pod/${pod?.metadata.name ?? outdated.at(-1)} has not yet been replaced`;
    };
    try {
      await this.context.until({ informers: [this.pods, this.sets], outstanding });
    } catch (error) {
      if (!(error instanceof TimedOut)) throw error;
      throw new Failure(error.message, await diagnose(this.context.cluster, down() ?? this.started));
    }
  }
}

/** Gives a StatefulSet another pod template, and waits until its controller has replaced every pod. */
export const roll = defineStep(rollSchema, {
  describe: ({ workload, back }) =>
    back
      ? `Give ${kindName(workload)} its old pod template, delete any new pod that is not Ready, and wait for the rollout`
      : `Give ${kindName(workload)} its new pod template, and wait for the rollout`,
  kubectl: ({ workload }) => [
    {
      ...shell`kubectl edit ${kubectlArgs(workload)}`,
      comment: 'set spec.template, from the objects of --dry-run -o yaml --show-secrets',
    },
    shell`kubectl rollout status ${kubectlArgs(workload)}`,
  ],
  writes: ({ workload }) => [writing('patch', workload)],
  reads: ({ back }, namespace) => [
    ...watching(['Pod', 'StatefulSet'], namespace),
    ...(back ? (['get', 'delete'] as const).map((verb) => ({ verb, kind: 'Pod' as const, namespace })) : []),
  ],
  async run(step, context) {
    const wanted = context.manifests.all[step.manifest] as StatefulSet;
    await assertOnSameVolumes(step, context);
    const started = await context.change(
      step.workload,
      (draft) => {
        if (!haveSamePods(draft, wanted)) draft.spec.template = wanted.spec.template;
      },
      { beforeSend: (live) => void (haveSamePods(live, wanted) || context.window.assertOpen()) },
    );
    // An earlier run of the rollback has got past this step, and has deleted the StatefulSet to create it again.
    if (step.back && (!started || started.metadata.deletionTimestamp)) return;
    if (!started) throw new Failure(`Someone has deleted ${kindName(step.workload)}.`);
    await awaitObserved(started, context);
    await new Rollout(step, started, context).complete();
    await assertOnSameVolumes(step, context);
  },
});
