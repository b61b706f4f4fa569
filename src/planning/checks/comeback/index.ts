import { type ClusterState, named, all } from '../../../kube/objects/cluster-state.ts';
import type { Finding } from '../../../lib/findings.ts';
import { groupBy } from '../../../lib/lists.ts';
import { traitsOf } from '../../../storage/traits.ts';
import { rolloutIsStuck, unreadyInFront } from './health.ts';
import { Placing } from './placing.ts';
import { type Outages, restartsIn, type NewPod } from './restarts.ts';
import { couldScatter } from './scattering.ts';

/**
 * The one check of whether the pods that these steps stop will come back. It goes by the steps, so it is the same for
 * every command, and for a resume and a rollback.
 */
export function willComeBack(
  state: ClusterState,
  outages: Outages,
): { findings: Finding[]; dependsOnOtherNamespaces: boolean } {
  const restarts = restartsIn(state, outages);
  // A restore or a --replace is run to mend a replica, and so is the rollback of whatever gave it another volume.
  const isCopy = traitsOf(outages.plan.request).fillsNewVolume === 'copy' && !outages.rollingBack;
  const getsOtherData = ({ volumes }: NewPod): boolean =>
    !isCopy &&
    [...volumes].some(([claim, volume]) => {
      const live = named(state, 'PersistentVolumeClaim', claim);
      return live !== undefined && live.spec.volumeName !== volume;
    });
  const findings = restarts.flatMap((restarted) => {
    const stuck = rolloutIsStuck(state, restarted);
    return stuck.length > 0 ? stuck : unreadyInFront(restarted, getsOtherData);
  });
  if (restarts.length === 0 || all(state, 'Node').length === 0)
    return { findings, dependsOnOtherNamespaces: false };
  const placing = new Placing(state, outages);
  for (const outage of groupBy(restarts, ({ phase }) => [phase]).values())
    findings.push(...placing.restart(outage));
  if (findings.length === 0) findings.push(...couldScatter(state, outages, restarts, placing));
  return { findings, dependsOnOtherNamespaces: placing.dependsOnOtherNamespaces };
}
