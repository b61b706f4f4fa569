import { type RunPlan, startsPods } from '../../engine/run-plan.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes, writesTo } from '../../kube/objects/pods.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { type Destination, verificationOf } from '../../steps/copy-to/destination.ts';
import { stampsOn } from '../../storage/stamp.ts';
import { destinationsIn } from './permit.ts';
import type { CopyRequest } from './request.ts';
import { atDestination } from './there.ts';

/** The destination's claim, if it has the copy. An application that is deployed there makes an empty one of that name. */
async function namedCopy(
  cluster: Cluster,
  { claim }: Destination,
  { journal }: RunPlan,
): Promise<Claim | undefined> {
  const live = await cluster.get(claim);
  if (live?.status?.phase !== 'Bound') return undefined;
  const isMade = stampsOn(live).some(
    (stamp) => stamp.made && stamp.journal === `${journal.namespace}/${journal.name}`,
  );
  return isMade || live.metadata.uid === claim.uid ? live : undefined;
}

/** Whether an earlier run has done all that there was to do at the destination, its permit's removal included. */
export async function hasEndedThere(cluster: Cluster, runPlan: RunPlan): Promise<boolean> {
  const ended = destinationsIn(runPlan.steps).map(async (at) => {
    const [copy, left] = await Promise.all([namedCopy(cluster, at, runPlan), cluster.get(at.temporary)]);
    return !left && (runPlan.direction !== 'forward' || copy !== undefined);
  });
  return (await Promise.all(ended)).every(Boolean);
}

/** The rollback of a cut-over starts the source, and the two sides must not both run. */
export async function nothingRunsOnCopy(
  cluster: Cluster,
  runPlan: RunPlan,
  request: CopyRequest,
): Promise<Finding[]> {
  if (!request.leaveStopped || runPlan.direction !== 'rollback' || !startsPods(runPlan.pending)) return [];
  // A claim that existed may have a user because the copy never took it.
  const filled = destinationsIn(runPlan.steps).filter((at) => verificationOf(at, runPlan.verified));
  const copies = await Promise.all(filled.map((at) => namedCopy(cluster, at, runPlan)));
  const names = copies.flatMap((copy) => copy?.metadata.name ?? []);
  const pods = names.length > 0 ? await cluster.list('Pod', { namespace: cluster.namespace }) : [];
  const user = pods.find((pod) => mayHoldVolumes(pod) && writesTo(pod, names));
  if (!user) return [];
  const message = 'It runs on the copy, and a rollback would start the source too.';
  return [
    atDestination(
      request,
      error(
        'destination-in-use',
        kindName(user),
        message,
        'Resume to finish the cut-over. To go back without what it has written, stop it first.',
      ),
    ),
  ];
}
