import { AUTOSCALER_KINDS, scales, targetPath } from '../kube/objects/autoscalers.ts';
import { all, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refOf } from '../kube/objects/kinds.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { error } from '../lib/findings.ts';
import { shell } from '../lib/shell.ts';
import { valueAt } from '../lib/json.ts';
import type { PlanBuilder } from './builder.ts';
import { pauseUntil } from './pause.ts';

const PAUSED_REPLICAS = 'autoscaling.keda.sh/paused-replicas';

/** KEDA's own HPA is left out: it follows its ScaledObject. */
export function autoscalersOf(state: ClusterState, workload: KubeObject): KubeObject[] {
  return AUTOSCALER_KINDS.flatMap((kind) => all(state, kind)).filter(
    (autoscaler) =>
      scales(autoscaler, refOf(workload)) &&
      !autoscaler.metadata.ownerReferences?.some(({ kind }) => kind === 'ScaledObject'),
  );
}

/** Pauses KEDA, which would scale a stopped workload back up. An HPA needs no pause: it does nothing at 0 replicas. */
export function pauseKeda(builder: PlanBuilder, autoscalers: KubeObject[]): void {
  for (const scaledObject of autoscalers.filter(({ kind }) => kind === 'ScaledObject')) {
    pauseUntil(builder, scaledObject, 'cleanup');
    const pinned = Number(scaledObject.metadata.annotations?.[PAUSED_REPLICAS]);
    if (pinned > 0) {
      const message = `KEDA holds the workload at ${pinned}, even while it is paused.`;
      const fix = shell`kubectl annotate ${kubectlArgs(scaledObject)} ${`${PAUSED_REPLICAS}-`}`;
      builder.findings.push(error('cannot-pause', kindName(scaledObject), message, fix));
    }
  }
}

export function retarget(
  builder: PlanBuilder,
  autoscalers: KubeObject[],
  from: KubeObject,
  to: KubeObject,
): void {
  for (const autoscaler of autoscalers) {
    const path = targetPath(autoscaler);
    const target = Object.assign({}, valueAt(autoscaler, path), {
      apiVersion: 'apps/v1',
      kind: to.kind,
      name: to.metadata.name,
    });
    const pointAt = (workload: KubeObject): string =>
      `Point ${kindName(autoscaler)} at ${kindName(workload)}`;
    builder.edit('cleanup', autoscaler, [pointAt(to), pointAt(from)], [[path, target]]);
  }
}
