import { AUTOSCALER_KINDS, scales, targetPath } from '../model/autoscalers.ts';
import { error } from '../model/findings.ts';
import { valueAt } from '../model/json.ts';
import { address, refOf, spell } from '../model/kinds.ts';
import type { KubeObject } from '../model/objects.ts';
import { shell } from '../model/shell.ts';
import { all, type Snapshot } from '../model/snapshot.ts';
import type { Draft } from './draft.ts';
import { pauseUntil } from './pause.ts';

const PAUSED_REPLICAS = 'autoscaling.keda.sh/paused-replicas';

/** KEDA's own HPA is left out: it follows its ScaledObject. */
export function autoscalersOf(snapshot: Snapshot, workload: KubeObject): KubeObject[] {
  return AUTOSCALER_KINDS.flatMap((kind) => all(snapshot, kind)).filter(
    (autoscaler) =>
      scales(autoscaler, refOf(workload)) &&
      !autoscaler.metadata.ownerReferences?.some(({ kind }) => kind === 'ScaledObject'),
  );
}

/** An HPA idles at 0 replicas, but KEDA scales back up. */
export function pauseKeda(draft: Draft, autoscalers: KubeObject[]): void {
  for (const scaledObject of autoscalers.filter(({ kind }) => kind === 'ScaledObject')) {
    pauseUntil(draft, scaledObject, 'cleanup');
    const pinned = Number(scaledObject.metadata.annotations?.[PAUSED_REPLICAS]);
    if (pinned > 0) {
      const message = `KEDA holds the workload at ${pinned}, even while it is paused.`;
      const fix = shell`kubectl annotate ${address(scaledObject)} ${`${PAUSED_REPLICAS}-`}`;
      draft.findings.push(error('cannot-pause', spell(scaledObject), message, fix));
    }
  }
}

export function retarget(draft: Draft, autoscalers: KubeObject[], from: KubeObject, to: KubeObject): void {
  for (const autoscaler of autoscalers) {
    const path = targetPath(autoscaler);
    const target = Object.assign({}, valueAt(autoscaler, path), {
      apiVersion: 'apps/v1',
      kind: to.kind,
      name: to.metadata.name,
    });
    const pointAt = (workload: KubeObject): string => `Point ${spell(autoscaler)} at ${spell(workload)}`;
    draft.edit('cleanup', autoscaler, [pointAt(to), pointAt(from)], [[path, target]]);
  }
}
