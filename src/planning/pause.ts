import type { Stage } from '../engine/plan/plan.ts';
import type { ClusterState } from '../kube/objects/cluster-state.ts';
import { refOf, type Ref, sameRef } from '../kube/objects/kinds.ts';
import type { Custom, KubeObject } from '../kube/objects/types.ts';
import type { Finding } from '../lib/findings.ts';
import { valueAt } from '../lib/json.ts';
import {
  exemptionOf,
  hasOwnRules,
  isExemptByUser,
  isRollingSynced,
  type Exemption,
} from '../storage/owners/application-set.ts';
import { reconciliationOf } from '../storage/owners/flux.ts';
import type { Source } from '../storage/owners/marks.ts';
import { operatorFor } from '../storage/owners/operators.ts';
import { recordToJoin } from '../storage/owners/pause.ts';
import { allSourcesOf, findApplicationSet, generatorOf, reconcilerOf } from '../storage/owners/sources.ts';
import type { PlanBuilder } from './builder.ts';
import {
  cannotPause,
  rollingSync,
  setNotFound,
  stillReconciling,
  syncInProgress,
  vouchedFor,
} from './checks/pausing.ts';
import { otherAppliers } from './checks/sources.ts';

function addPause(
  builder: PlanBuilder,
  object: KubeObject,
  resumeAt: Stage,
  was: unknown,
  only?: Exemption,
): void {
  const pause = { action: 'pause', object: refOf(object), ...(only && { only }) } as const;
  const unpause = { ...pause, action: 'unpause', was } as const;
  const earlier = builder.unpauses.find(
    (one) => sameRef(one.object, pause.object) && one.only?.application === only?.application,
  );
  if (earlier) {
    if (resumeAt === 'finish') earlier.stage = resumeAt;
    return;
  }
  // No source sets the annotations that pause such an operator, so there is no field to hand back.
  if (!operatorFor(object)?.deniesWritesMeanwhile) builder.touches(object);
  builder.add('prepare', pause);
  builder.add(resumeAt, unpause);
  builder.addRollback('prepare', pause, { since: 'stop' });
  builder.addRollback('cleanup', unpause);
}

/** Pauses for the length of the operation, and again for the length of its rollback. */
export function pauseUntil(builder: PlanBuilder, object: KubeObject, resumeAt: Stage): void {
  const record = recordToJoin(object);
  if (record) addPause(builder, object, resumeAt, record.was);
}

/**
 * Whether a parent that applies this object would undo the pause. A parent restores only the fields that its source
 * sets. That usually includes Argo CD's `automated`, but seldom Flux's `suspend`.
 */
function parentWouldUnpause(reconciler: Custom): boolean {
  return reconciler.kind === 'Application' || recordToJoin(reconciler)?.was !== null;
}

export interface PauseOptions {
  /** `finish` if the source must change before it may sync again. */
  resumeAt: 'cleanup' | 'finish';
  sourcePaused?: boolean;
}

/** Pauses the Argo CD and Flux objects that would revert changes to `objects`, parents first. Returns all it found. */
export function pauseSources(
  builder: PlanBuilder,
  state: ClusterState,
  objects: KubeObject[],
  { resumeAt, sourcePaused }: PauseOptions,
): Custom[] {
  const reconcilers: Custom[] = [];
  const reported = new Set<string>();

  function refuseUnlessVouched(source: Source, refusal: Finding): void {
    const key = JSON.stringify(source);
    if (!reported.has(key)) builder.findings.push(sourcePaused ? vouchedFor(source) : refusal);
    reported.add(key);
  }

  function exempt(application: Custom, source: Source, generator: Ref): void {
    const set = findApplicationSet(state, generator);
    const { name } = application.metadata;
    if (!set) return void builder.findings.push(setNotFound(state, application, source, generator));
    if (isExemptByUser(set, name)) return;
    if (hasOwnRules(set)) pauseSourcesOf(set);
    addPause(builder, set, resumeAt, null, exemptionOf(set, name));
  }

  function pause(reconciler: Custom, source: Source): void {
    if (reconcilers.includes(reconciler)) return;
    reconcilers.push(reconciler);
    if (valueAt(reconciler, ['operation'])) builder.findings.push(syncInProgress(reconciler, source));
    const generator = generatorOf(reconciler);
    if (recordToJoin(reconciler)) {
      if (generator) exempt(reconciler, source, generator);
      if (parentWouldUnpause(reconciler)) pauseSourcesOf(reconciler);
      pauseUntil(builder, reconciler, resumeAt);
    } else if (generator && isRollingSynced(reconciler, findApplicationSet(state, generator)))
      refuseUnlessVouched(source, rollingSync(reconciler, generator));
    // Our own pause waits for a reconciliation to end. Someone else's has no step that would.
    else if (reconciliationOf(reconciler)) refuseUnlessVouched(source, stillReconciling(reconciler));
  }

  function pauseSourcesOf(object: KubeObject): void {
    for (const source of allSourcesOf(state, object).filter(({ kind }) => kind !== 'Helm')) {
      const reconciler = reconcilerOf(state, source);
      if (reconciler) pause(reconciler, source);
      else refuseUnlessVouched(source, cannotPause(state, object, source));
    }
  }

  for (const object of objects) pauseSourcesOf(object);
  builder.findings.push(...otherAppliers(state, objects));
  return reconcilers;
}
