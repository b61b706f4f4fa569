import { spell } from '../model/kinds.ts';
import type { KubeObject } from '../model/objects.ts';
import type { StepContext } from './step.ts';

/** Waits until the workload's controller has acted on this version of it, or the workload is gone. */
export async function awaitObserved(workload: KubeObject, context: StepContext): Promise<void> {
  const { name, namespace, uid, generation = 0 } = workload.metadata;
  const list = context.cluster.live(workload.kind === 'Deployment' ? 'Deployment' : 'StatefulSet', namespace);
  let deleted = false;
  let listed = false;
  await context.until({
    lists: [list],
    outstanding: () => {
      const live = list.find(name);
      // The watch may not have reported a new object yet, so absence counts only after presence.
      if (live?.metadata.uid === uid) listed = true;
      else deleted = listed;
      const observed = live?.metadata.uid === uid && (live?.status?.observedGeneration ?? 0) >= generation;
      return observed || deleted ? undefined : `the controller has not yet acted on ${spell(workload)}`;
    },
  });
}
