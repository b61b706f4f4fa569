import { Cluster } from '../kube/client/cluster.ts';
import { Failure } from '../lib/errors.ts';
import type { StepContext } from '../steps/step.ts';
import { JournalLock } from './journal/lock.ts';
import { stampFor } from './journal/read.ts';
import type { Plan } from './plan/plan.ts';
import { Writer } from './writer.ts';

export type OtherSide = Pick<
  StepContext,
  'cluster' | 'namespace' | 'change' | 'create' | 'remove' | 'manifests'
>;

/** What differs in the context of a step that works in another namespace or cluster. Its writes keep the same rules there. */
export function otherSideOf(cluster: Cluster, lock: JournalLock, objects: Plan['objects']): OtherSide {
  const { namespace } = cluster;
  const refuse = (): Promise<void> =>
    Promise.reject(new Failure(`Only the copy itself may be changed in namespace ${namespace}.`));
  const scope = { planned: { ...lock.planned, namespace }, progress: lock.progress };
  const writer = new Writer(cluster, scope, stampFor(lock), refuse);
  // Its own set, so that no step in the journal's namespace can alter what is created here.
  const all = { ...objects };
  return {
    cluster,
    namespace,
    change: writer.change.bind(writer),
    create: (key, applyAs) => writer.create(key, all[key], applyAs),
    remove: writer.remove.bind(writer),
    manifests: { all, save: refuse },
  };
}
