// Follows the log of every pod of the application. A log goes with its pod, so it is read while the pod runs.
import { EventEmitter } from 'node:events';
import { setTimeout as pause } from 'node:timers/promises';
import type { Cluster } from '../../kube/client/cluster.ts';
import type { Informer } from '../../kube/client/informer.ts';
import { refOf } from '../../kube/objects/kinds.ts';
import { workloadOf } from '../../kube/objects/pods.ts';
import type { ContainerState, Pod } from '../../kube/objects/types.ts';
import { CONTAINER } from './manifests.ts';
import { isOwn, namesOf, type Scope } from './marks.ts';
import { type Acknowledged, type Check, parseLine } from './records.ts';

const RECONNECT_MS = 500;

export interface PodLog {
  pod: Pod;
  check?: Check;
  /** The application could not write. */
  hasFailed?: boolean;
  /** Its last line has been read, so all that it acknowledged is known. */
  isComplete?: boolean;
  isClosed?: boolean;
  /** Why the log could not be read, the last time. */
  error?: string;
}

export function containerState({ status }: Pod): ContainerState | undefined {
  return status?.containerStatuses?.find(({ name }) => name === CONTAINER)?.state;
}

/** It has the shape of an informer, so that a wait can depend on it. */
export class Logs extends EventEmitter<{ change: [] }> {
  readonly current = true;
  readonly failure = undefined;
  /** By the uid of the pod. */
  readonly ofPods = new Map<string | undefined, PodLog>();
  readonly writers = new Map<string, Acknowledged>();
  readonly pods: Informer<Pod>;

  constructor(
    private readonly cluster: Cluster,
    private readonly scope: Scope,
    private readonly ended: AbortSignal,
  ) {
    super();
    this.pods = cluster.informer('Pod', scope.namespace);
    const notice = (pod: Pod): void => {
      if (!this.isWriter(pod) || !containerState(pod)?.running || this.ofPods.has(pod.metadata.uid)) return;
      const log = { pod };
      this.ofPods.set(pod.metadata.uid, log);
      void this.follow(log);
    };
    this.pods.on('seen', notice);
    ended.addEventListener('abort', () => this.pods.off('seen', notice));
  }

  /** A log that breaks off is opened again by itself. */
  refresh(): void {}

  isWriter(pod: Pod): boolean {
    return isOwn(pod, this.scope) && workloadOf(pod)?.name === namesOf(this.scope.id).workload;
  }

  /** Each attempt reads from the first line, which changes nothing that is known already. */
  private async follow(log: PodLog): Promise<void> {
    const { name, uid } = log.pod.metadata;
    while (!this.ended.aborted && this.pods.find(name)?.metadata.uid === uid) {
      try {
        for await (const line of this.cluster.followLog(refOf(log.pod), CONTAINER, this.ended))
          this.take(line, log);
      } catch (error) {
        log.error = error instanceof Error ? error.message : String(error);
        this.emit('change');
      }
      if (log.isComplete) break;
      await pause(RECONNECT_MS, undefined, { signal: this.ended }).catch(() => undefined);
    }
    log.isClosed = true;
    this.emit('change');
  }

  private take(text: string, log: PodLog): void {
    const line = parseLine(text);
    log.error = undefined;
    if (line?.is === 'wrote') {
      const { writer, number } = line;
      const known = this.writers.get(writer) ?? { writer, first: number, last: number };
      this.writers.set(writer, Object.assign(known, { last: Math.max(known.last, number) }));
    } else if (line?.is === 'checked') log.check = line.check;
    else if (line?.is === 'failed') log.hasFailed = true;
    else if (line?.is === 'stopped') log.isComplete = true;
    this.emit('change');
  }
}
