import { setTimeout as sleep } from 'node:timers/promises';
import { kindName, refOf } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { valueAt } from '../../lib/json.ts';
import { operatorFor } from '../../storage/owners/operators.ts';
import { pauseRecordOf } from '../../storage/owners/pause.ts';
import type { StepContext } from '../step.ts';

/**
 * The CronJob controller and ECK never say that they have seen a pause, and a pass that began just before it can still
 * start a Job or scale a StatefulSet. This much time lets such a write land before the checks that would notice it.
 */
const UNCONFIRMED_MS = 2000;

/** Waits until the controller of a CronJob, or of an operator's resource, has seen our pause. */
export async function awaitPauseSeen(
  paused: KubeObject,
  isNew: boolean,
  context: StepContext,
): Promise<void> {
  const operator = operatorFor(paused);
  if (!operator && paused.kind !== 'CronJob') return;
  // An operator that has never written a status confirms nothing either.
  if (!operator?.hasSeenPause || !valueAt(paused, ['status']))
    return isNew ? sleep(UNCONFIRMED_MS) : undefined;
  if (!pauseRecordOf(paused) || (!isNew && operator.hasSeenPause(paused))) return;
  const { kind, namespace, name } = refOf(paused);
  const resources = context.cluster.informer(kind, namespace);
  const unconfirmed = {
    what: `${operator.product} has not confirmed the pause of ${kindName(paused)}`,
    next: [
      'It may be in the middle of a change, so let it finish. If it is not running, roll back, pause the resource yourself, and run the command again.',
    ],
  };
  await context.until({
    informers: [resources],
    outstanding: () => {
      const live = resources.find(name);
      return !live || operator.hasSeenPause?.(live) ? undefined : unconfirmed;
    },
  });
}
