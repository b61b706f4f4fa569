import type { Pod } from '../../../src/kube/objects/types.ts';
import { POD } from '../annotations.ts';
import { tolerate } from '../api/client.ts';
import { recordEvent, timestamp } from '../api/events.ts';
import { persist } from '../api/reconcile.ts';
import type { Execs } from './exec.ts';
import type { PodLog } from './logs.ts';
import type { Machine } from './machine.ts';
import { statusOf, type History, type Stage } from './pod-status.ts';

let podsAccepted = 0;

/** A copy pod really listens, so its address is on loopback. */
function nextAddress({ metadata }: Pod): string {
  const index = podsAccepted++;
  const network =
    metadata.labels?.['app.kubernetes.io/component'] === 'copy' ? `127.${(process.pid % 250) + 1}` : '10.244';
  return `${network}.${Math.floor(index / 250) % 250}.${(index % 250) + 1}`;
}

/** One pod on its node: what the node has heard of it, and how it answers. */
export class PodRun {
  gone = false;
  readonly history: History;
  /** Set while a copy pod's container runs. */
  execs?: Execs;
  private lastWarning?: string;

  constructor(
    readonly machine: Machine,
    public pod: Pod,
    readonly log: PodLog,
  ) {
    this.history = { acceptedAt: timestamp(), restarts: 0, address: nextAddress(pod) };
  }

  /** Whether someone, such as a test that stages an eviction, has given the pod a terminal phase. */
  get isFinished(): boolean {
    return ['Succeeded', 'Failed'].includes(this.pod.status?.phase ?? '');
  }

  get mustEnd(): boolean {
    return this.gone || this.machine.isOff || this.isFinished || !!this.pod.metadata.deletionTimestamp;
  }

  get looksReady(): boolean {
    return !!this.pod.status?.conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  }

  observe(pod: Pod, gone: boolean): void {
    this.pod = pod;
    this.gone = gone;
    this.machine.world.changes.notify();
  }

  /** Waits for `condition`, or until the pod must end. */
  until(condition: () => unknown, timeoutMs?: number): Promise<boolean> {
    return this.machine.notices(() => this.mustEnd || condition(), timeoutMs);
  }

  misbehaviour(name: keyof typeof POD): string | undefined {
    const { annotations = {}, ownerReferences } = this.pod.metadata;
    const scope = annotations[POD.onlyUnder];
    if (scope && !ownerReferences?.some(({ kind }) => kind === scope)) return undefined;
    return annotations[POD[name]];
  }

  /** Writes the pod's status, and waits to hear of it. */
  async report(stage: Stage): Promise<void> {
    const { name, namespace, uid } = this.pod.metadata;
    const { world } = this.machine;
    const written = await persist(world, async () => {
      await this.machine.notices();
      if (this.gone || this.machine.isOff || this.isFinished) return undefined;
      const body = { metadata: { uid }, status: statusOf(this.pod, stage, this.history) };
      return world.api.in(namespace).patch('Pod', `${name}/status`, body, 'strategic-merge');
    });
    const version = Number(written?.metadata.resourceVersion ?? 0);
    await world.changes.until(() => this.gone || Number(this.pod.metadata.resourceVersion) >= version);
  }

  announce(reason: string, message: string): void {
    if (!this.machine.isOff) recordEvent(this.machine.world.api, this.pod, 'Normal', reason, message);
  }

  warn(reason: string, message: string): void {
    if (message !== this.lastWarning)
      recordEvent(this.machine.world.api, this.pod, 'Warning', reason, message);
    this.lastWarning = message;
  }

  /** The node's last word on a pod that was deleted gracefully. */
  async remove(): Promise<void> {
    const { name, namespace, uid } = this.pod.metadata;
    const { world } = this.machine;
    await this.machine.notices(() => this.gone || this.pod.metadata.deletionTimestamp);
    if (this.gone || this.machine.isOff) return;
    const options = { gracePeriodSeconds: 0, preconditions: { uid } };
    await persist(world, () => world.api.in(namespace).remove('Pod', name, options).catch(tolerate(409)));
  }
}
