import { ignoreStatus } from '../../kube/client/api-error.ts';
import { diagnose, listEvents, whyNotReady } from '../../kube/client/diagnosis.ts';
import { gaveUp, TimedOut } from '../../kube/client/until.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { isFinished, isReady } from '../../kube/objects/pods.ts';
import { outOfServiceCommand } from '../../kube/objects/release.ts';
import type { ContainerState, KubeObject, Pod } from '../../kube/objects/types.ts';
import { Failure, RollbackRequired } from '../../lib/errors.ts';
import type { Advice } from '../../lib/shell.ts';
import { endsInTime } from '../shared/backoff.ts';
import type { StepContext } from '../step.ts';
import { disruptionOf, explainEnding, type Explanation } from './ending.ts';
import { COPY_CONTAINER } from './protocol.ts';

const WILL_NOT_START = ['ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
/** The kubelet tries a failed mount again, so its first failures may not last. */
const MOUNT_GRACE_MS = 20_000;
const EVENTS_EVERY_MS = 2000;

/** Describes a copy pod that reads a volume while the application uses it, which some drivers refuse. */
export interface Beside {
  /** The application's node, if the copy pod must run there too. */
  node?: string;
  volume: string;
}

/** The pod cannot run beside the application. The message is the cause, as the cluster gives it. */
export class NotBeside extends Error {}

/** Looks only at the copy container, because an injected sidecar may never exit. */
export function stateOf(pod: Pod | undefined): ContainerState | undefined {
  return pod?.status?.containerStatuses?.find(({ name }) => name === COPY_CONTAINER)?.state;
}

export function nodeDownAdvice(node: string): Advice[] {
  return [`Bring ${node} back. Or power it off, and then say so:`, outOfServiceCommand(node)];
}

/** Follows one copy pod from its creation to its end. */
export class PodWatch {
  private last: Pod | undefined;

  /** `guard` is called whenever a pod or node changes. It throws to abort the copy. */
  constructor(
    private readonly created: KubeObject,
    private readonly context: StepContext,
    private readonly guard?: () => void,
  ) {}

  get address(): string | undefined {
    return this.last?.status?.podIP;
  }

  get ending(): ContainerState['terminated'] {
    return stateOf(this.last)?.terminated;
  }

  get explanation(): Explanation {
    return explainEnding(this.last);
  }

  async started(beside?: Beside): Promise<void> {
    const giveUpAt = Date.now() + this.context.timeoutMs;
    let waitMs = beside ? MOUNT_GRACE_MS : Infinity;
    while (
      !(await endsInTime(this.until(Math.min(waitMs, giveUpAt - Date.now()), () => this.whyNotStarted())))
    ) {
      const refusal = beside && (await this.refusalOf(beside));
      if (refusal) throw new NotBeside(refusal);
      if (this.isUnpullable)
        throw await this.notStarted(
          `${this.trouble}.`,
          'Pass --image with one that the node can pull, or set KUBECTL_STORAGE_IMAGE.',
        );
      if (Date.now() >= giveUpAt)
        throw await this.notStarted(gaveUp(this.context.timeoutMs, { what: this.trouble }).message);
      waitMs = EVENTS_EVERY_MS;
    }
  }

  /** Waits without a timeout, because the time that a copy needs depends on its data. One that stalls ends itself. */
  ended(): Promise<void> {
    return this.until(Infinity, () => (this.ending ? undefined : 'the copy is running'));
  }

  /** Throws if the pod is gone, or its node is not Ready, before the copy has ended. */
  assertAlive(): void {
    const { name, namespace, uid } = this.created.metadata;
    const found = this.context.cluster.informer('Pod', namespace).find(name);
    const pod = found?.metadata.uid === uid ? found : undefined;
    // The watch may not have reported a new pod yet, so a missing pod counts as lost only if it was seen before.
    const isLost = pod ? (pod.metadata.deletionTimestamp ?? isFinished(pod)) : this.last;
    if (isLost && !stateOf(pod)?.terminated)
      throw new RollbackRequired(
        `${kindName(this.created)} was deleted or evicted before it had finished. ${pod?.status?.message ?? ''}`.trim(),
        disruptionOf(pod)?.advice,
      );
    this.last = pod;
    const node = this.context.cluster.informer('Node').find(pod?.spec.nodeName ?? '');
    // A rollback would have to wait for that node too, so the choice is left to the user.
    if (node && !isReady(node) && !this.ending)
      throw new Failure(
        `${kindName(node)}, which runs ${kindName(this.created)}, is not Ready.`,
        nodeDownAdvice(node.metadata.name),
      );
  }

  private get trouble(): string {
    return `${kindName(this.created)} has not started${this.last ? `: ${whyNotReady(this.last)}` : ''}`;
  }

  private get isUnpullable(): boolean {
    return WILL_NOT_START.includes(stateOf(this.last)?.waiting?.reason ?? '');
  }

  private whyNotStarted(): string | undefined {
    if (this.ending ?? (stateOf(this.last)?.running && this.address)) return undefined;
    if (this.isUnpullable) throw new TimedOut(this.trouble);
    return this.trouble;
  }

  private async notStarted(message: string, ...next: Advice[]): Promise<Failure> {
    return new RollbackRequired(message, [...(await diagnose(this.context.cluster, this.created)), ...next]);
  }

  private async refusalOf({ node, volume }: Beside): Promise<string | undefined> {
    const unscheduled = this.last?.status?.conditions?.find(({ reason }) => reason === 'Unschedulable');
    if (unscheduled && node) return unscheduled.message ?? 'its node has no room';
    const events = await ignoreStatus([403], listEvents(this.context.cluster, this.created));
    return events?.findLast(
      ({ reason = '', message }) => /^Failed(Mount|Attach)/.test(reason) && message?.includes(volume),
    )?.message;
  }

  private until(timeoutMs: number, outstanding: () => string | undefined): Promise<void> {
    const { cluster } = this.context;
    return this.context.until({
      informers: [cluster.informer('Pod', this.created.metadata.namespace), cluster.informer('Node')],
      timeoutMs,
      outstanding: () => {
        this.guard?.();
        this.assertAlive();
        return outstanding();
      },
    });
  }
}
