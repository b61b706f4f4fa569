import { type ClusterState, named, all } from '../../../kube/objects/cluster-state.ts';
import { resourcesAskedBy } from '../../../kube/objects/scheduler.ts';
import { isStatefulSet } from '../../../kube/objects/statefulsets.ts';
import type { KubeObject } from '../../../kube/objects/types.ts';
import { podSpecOf, isWorkload } from '../../../kube/objects/workloads.ts';
import type { Finding } from '../../../lib/findings.ts';
import { groupBy } from '../../../lib/lists.ts';
import { foreignFinalizers } from '../finalizers.ts';
import { traitsOf } from '../../../storage/traits.ts';
import { rolloutIsStuck, unreadyInFront } from './health.ts';
import { Placing } from './placing.ts';
import { type Outages, restartsIn, type NewPod, type Restarted } from './restarts.ts';
import { couldScatter } from './scattering.ts';

/**
 * Whether the steps may cure a pod that is not Ready: they give it a claim in place of a Pending one, or other data. That
 * is what a restore or a --replace is run for, and also the rollback of whatever gave it another volume.
 */
function isMended(state: ClusterState, { plan, steps, rollingBack }: Outages, { volumes }: NewPod): boolean {
  const isCopy = traitsOf(plan.request).fillsNewVolume === 'copy' && !rollingBack;
  return [...volumes].some(([claim, volume]) => {
    const isCreatedAgain = steps.some(
      (step) =>
        step.action === 'delete' && step.onlyIfUnbound && step.stage === 'swap' && step.object.name === claim,
    );
    return (
      isCreatedAgain || (!isCopy && named(state, 'PersistentVolumeClaim', claim)?.spec.volumeName !== volume)
    );
  });
}

/** A workload that is created again needs its name, and so does a StatefulSet's pod. A pod also holds its claims. */
function mustBeGone(state: ClusterState, { steps }: Outages, restarts: Restarted[]): KubeObject[] {
  const deleted = steps.flatMap((step) =>
    step.action === 'delete' && step.stage === 'swap' ? [step.object] : [],
  );
  const deletesClaims = deleted.some(({ kind }) => kind === 'PersistentVolumeClaim');
  return [
    ...new Set([
      ...deleted.flatMap(({ kind, name }) => (isWorkload({ kind }) && named(state, kind, name)) || []),
      ...restarts.flatMap(({ stopped, oldPods }) => (deletesClaims || isStatefulSet(stopped) ? oldPods : [])),
    ]),
  ];
}

/**
 * The one check of whether the pods that these steps stop will come back. It goes by the steps, so it is the same for
 * every command, and for a resume and a rollback.
 */
export function willComeBack(
  state: ClusterState,
  outages: Outages,
): { findings: Finding[]; dependsOnOtherNamespaces: boolean; freesRoom?: boolean } {
  const restarts = restartsIn(state, outages);
  const findings = restarts.flatMap((restarted) => {
    const stuck = rolloutIsStuck(state, restarted);
    return stuck.length > 0
      ? stuck
      : unreadyInFront(state, restarted, (pod) => isMended(state, outages, pod));
  });
  findings.push(...mustBeGone(state, outages, restarts).flatMap((object) => foreignFinalizers(object)));
  if (restarts.length === 0 || all(state, 'Node').length === 0)
    return { findings, dependsOnOtherNamespaces: false };
  const placing = new Placing(state, outages);
  for (const outage of groupBy(restarts, ({ phase }) => [phase]).values())
    findings.push(...placing.restart(outage));
  if (findings.length === 0) findings.push(...couldScatter(state, outages, restarts, placing));
  const freesRoom = restarts.some(({ started }) => resourcesAskedBy(podSpecOf(started)).length > 0);
  return { findings, dependsOnOtherNamespaces: placing.dependsOnOtherNamespaces, freesRoom };
}
