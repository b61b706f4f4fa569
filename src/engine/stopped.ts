import type { Cluster } from '../kube/client/cluster.ts';
import type { Wait } from '../kube/client/until.ts';
import { kindName, refOf, type Ref, refKey } from '../kube/objects/kinds.ts';
import type { Workload } from '../kube/objects/types.ts';
import { isRunning } from '../kube/objects/workloads.ts';
import { Failure } from '../lib/errors.ts';

/** The workloads that a run has stopped. If someone restarts one, a wait for its pods to go would never end. */
export class StoppedWorkloads {
  private workloads: Ref<'Deployment' | 'StatefulSet'>[] = [];
  private readonly serving = new Map<string, number>();

  constructor(private readonly cluster: Cluster) {}

  /** `workload` is the answer to the patch that scaled it down, so its status still counts the pods that it had. */
  add(workload: Workload): void {
    const target = refOf<'Deployment' | 'StatefulSet'>(workload);
    const ready = workload.status?.readyReplicas;
    this.workloads.push(target);
    if (ready && !this.serving.has(refKey(target))) this.serving.set(refKey(target), ready);
  }

  servingAtStop(workload: Ref): number | undefined {
    return this.serving.get(refKey(workload));
  }

  clear(): void {
    this.workloads = [];
  }

  /** Extends a wait so that it fails as soon as one of the workloads is scaled up. */
  guarding<W extends Pick<Wait, 'informers' | 'outstanding'>>(wait: W): W {
    const watched = this.workloads.map(({ kind, namespace, name }) => ({
      name,
      list: this.cluster.informer(kind, namespace),
    }));
    return {
      ...wait,
      informers: [...new Set([...wait.informers, ...watched.map(({ list }) => list)])],
      outstanding: () => {
        const outstanding = wait.outstanding();
        const running = watched.map(({ name, list }) => list.find(name)).find(isRunning);
        if (!running) return outstanding;
        throw new Failure(`Someone has scaled ${kindName(running)} up while it had to stay stopped.`, [
          'Stop whatever did that. Resuming scales the workload down again.',
        ]);
      },
    };
  }
}
