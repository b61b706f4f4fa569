import { gaveUp } from '../../kube/client/until.ts';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import type { StepContext } from '../step.ts';
import { backoffDelays, endsInTime } from './backoff.ts';

/** Waits until the workload's controller has acted on this version of it, or the workload is gone. */
export async function awaitObserved(workload: KubeObject, context: StepContext): Promise<void> {
  const { name, namespace, uid, generation = 0 } = workload.metadata;
  const list = context.cluster.informer(refOf<'Deployment' | 'StatefulSet'>(workload).kind, namespace);
  const what = `the controller has not yet acted on ${kindName(workload)}`;
  const outstanding = (): string | undefined => {
    const live = list.find(name);
    const isObserved = live?.metadata.uid === uid && (live?.status?.observedGeneration ?? 0) >= generation;
    return isObserved ? undefined : what;
  };
  for (const timeoutMs of backoffDelays(context.timeoutMs)) {
    if (await endsInTime(context.until({ informers: [list], outstanding, timeoutMs }))) return;
    if (list.find(name)?.metadata.uid === uid) continue;
    // A workload that is missing from the watch is either deleted or too new to have been reported.
    if ((await context.cluster.get(refOf(workload)))?.metadata.uid !== uid) return;
  }
  throw gaveUp(context.timeoutMs, { what });
}
