// Flux reads a pause only when a reconciliation starts. One that is under way goes on, with its upgrade or rollback.
import type { KubeObject } from '../../kube/objects/types.ts';
import { listAt, setAt, textAt, valueAt } from '../../lib/json.ts';
import { isFlux } from './marks.ts';
import { isPaused } from './pause.ts';

/** The annotation of `flux reconcile`. Flux copies its value to the status, even if the object is paused. */
export const REQUESTED_AT = 'reconcile.fluxcd.io/requestedAt';

function conditionsOf(object: KubeObject): unknown[] {
  return isFlux(object) ? listAt(object, ['status', 'conditions']) : [];
}

/** What a reconciliation that is under way is doing, in Flux's words. Undefined if the status shows none. */
export function reconciliationOf(object: KubeObject): string | undefined {
  const condition = conditionsOf(object).find((one) => textAt(one, ['type']) === 'Reconciling');
  // Between two attempts, the reason is ProgressingWithRetry.
  if (textAt(condition, ['status']) !== 'True' || textAt(condition, ['reason']) !== 'Progressing')
    return undefined;
  // A HelmRelease that was suspended while it waited for its chart keeps the condition.
  const hasReadSuspend =
    valueAt(object, ['spec', 'suspend']) === true &&
    Number(valueAt(object, ['status', 'observedGeneration'])) === object.metadata.generation;
  return hasReadSuspend ? undefined : (textAt(condition, ['message']) ?? 'Progressing');
}

/**
 * Call this on the draft that is about to be paused. Flux reconciles an object once at a time, so its answer shows that
 * every reconciliation which began before the pause has ended.
 */
export function askFluxToConfirm(draft: KubeObject): void {
  if (conditionsOf(draft).length > 0 && !isPaused(draft))
    setAt(draft, ['metadata', 'annotations', REQUESTED_AT], new Date().toISOString());
}

export function awaitsFlux(object: KubeObject): boolean {
  const request = object.metadata.annotations?.[REQUESTED_AT];
  return isFlux(object) && !!request && request !== textAt(object, ['status', 'lastHandledReconcileAt']);
}
