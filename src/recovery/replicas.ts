import pLimit from 'p-limit';
import type { PlannedStep, PlannedStepOf, Stage } from '../engine/plan/plan.ts';
import { named } from '../kube/objects/cluster-state.ts';
import { kindName, ref, refOf, targetOf } from '../kube/objects/kinds.ts';
import { isHeld, isUp } from '../kube/objects/pods.ts';
import type { Pod, StatefulSet } from '../kube/objects/types.ts';
import { replicaPods, templateClaims } from '../kube/objects/volumes.ts';
import { claimNamed } from '../kube/objects/workloads.ts';
import { warning } from '../lib/findings.ts';
import { groupBy } from '../lib/lists.ts';
import { canSpareReplicas } from '../planning/checks/spare-replicas.ts';
import {
  type Outage,
  servingAfterOutage,
  stepsAround,
  removalOfPlaceholder,
  orphaning,
} from '../planning/replica-outage.ts';
import { type Step, isFinalPass } from '../steps/index.ts';
import { WRITES_AT_ONCE } from '../steps/step.ts';
import { stampOf } from '../storage/stamp.ts';
import {
  findLive,
  type RecoveryContext,
  type RecoveryInputs,
  type WorkloadRecovery,
  wantedBindings,
} from './context.ts';
import { followClaimTemplates } from './statefulsets.ts';

// A resume or rollback of a plan that has phases takes down only the replicas that still have work to be done.

type Create = PlannedStepOf<'create'>;

interface Phase {
  outage: Outage;
  /** The stored steps that work on the replica's claims and volumes. */
  steps: PlannedStep[];
  hasWork: boolean;
  /** The plan has no other phase. */
  isOnly: boolean;
  pod?: Pod;
}

function isAboutPod(step: PlannedStep): boolean {
  if ('object' in step) return step.object.kind === 'Pod' || step.object.kind === 'StatefulSet';
  return ['evict', 'release-pod', 'await-replica'].includes(step.action);
}

function mostUrgentFirst(a: boolean[], b: boolean[]): number {
  const deciding = a.findIndex((reason, index) => reason !== b[index]);
  if (deciding < 0) return 0;
  return a[deciding] ? -1 : 1;
}

class RollingRecovery {
  private readonly live: StatefulSet | undefined;
  /** Absent if the operation deletes no claim, and so never deletes the StatefulSet. */
  private readonly creation: Create | undefined;

  /** `statefulSet` is the live one, or the manifest from which it is created again. */
  constructor(
    private readonly context: RecoveryContext,
    private readonly statefulSet: StatefulSet,
    creation: Create | undefined,
  ) {
    this.live = findLive(context.state, refOf<'StatefulSet'>(statefulSet));
    this.creation = creation && { ...creation, object: refOf(statefulSet), optional: undefined };
  }

  /**
   * Whether someone else deleted the StatefulSet. While the operation is under way, a missing StatefulSet is taken to
   * be our own deletion.
   */
  get isGone(): boolean {
    return !this.live && !this.context.isOpen;
  }

  async phaseOf(
    stored: PlannedStep[],
    hasSwapWork: RecoveryInputs['hasSwapWork'],
    isOnly: boolean,
  ): Promise<Phase> {
    const { plan, state } = this.context;
    const { statefulSet } = this;
    const disks = stored.flatMap((step) => (step.action === 'await-release' ? step.disks : []));
    const names = disks.flatMap(({ claims }) => claims);
    const bindings = wantedBindings(this.context).filter(({ claim }) => names.includes(claim.name));
    const ordinal = templateClaims(
      statefulSet,
      names.map((name) => claimNamed(name)),
    )[0]?.ordinal;
    const awaited = stored.find((step) => step.action === 'await-replica');
    const pod = awaited?.pod ?? ref('Pod', `${statefulSet.metadata.name}-${ordinal}`, plan.namespace);
    const steps = stored.filter((step) => !isAboutPod(step));
    const outage = {
      workload: targetOf<'StatefulSet'>(statefulSet),
      replicas: statefulSet.spec.replicas ?? 1,
      pod,
      disks,
      claims: Object.fromEntries(bindings.map(({ claim, volume }) => [claim.name, volume])),
      awaitReady: awaited?.awaitReady ?? true,
      // An open operation still owes the replicas that served when it began.
      serving:
        isOnly && !this.context.isOpen
          ? servingAfterOutage(state, statefulSet, pod.name, awaited?.awaitReady ?? true)
          : awaited?.serving,
    };
    return { outage, steps, isOnly, hasWork: await hasSwapWork(steps), pod: named(state, 'Pod', pod.name) };
  }

  /**
   * The reasons to handle this replica early, most important first:
   * - one of its claims is not Bound: the StatefulSet must not be created again until it is
   * - its pod is held, or is our placeholder
   * - its pod is not up
   */
  urgencyOf({ outage, pod }: Phase): boolean[] {
    const lacksClaims = Object.keys(outage.claims).some(
      (name) =>
        findLive(this.context.state, ref('PersistentVolumeClaim', name, outage.pod.namespace))?.status
          ?.phase !== 'Bound',
    );
    const isKeptDown = pod !== undefined && (isHeld(pod) || this.isPlaceholder(pod));
    return [lacksClaims, isKeptDown, !isUp(pod)].map((reason) => reason && this.runs(outage));
  }

  stepsOf(phase: Phase, isFirst: boolean): PlannedStep[] {
    const { outage, steps, hasWork, pod } = phase;
    const { creation } = this;
    const around = stepsAround(outage, creation);
    const at = (stage: Stage, ...some: Step[]): PlannedStep[] => some.map((step) => ({ ...step, stage }));
    const isMissing = isFirst && !this.live && !this.isGone;
    const restore = isMissing && creation ? at('prepare', creation) : [];
    const letGo = [
      ...(pod && isHeld(pod) ? at('start', { action: 'release-pod', pod: outage.pod }) : []),
      ...(pod && creation && this.isPlaceholder(pod) ? at('start', removalOfPlaceholder(outage.pod)) : []),
    ];
    if (!this.runs(outage)) return [...restore, ...at('prepare', ...letGo), ...(hasWork ? steps : [])];
    if (!hasWork) {
      // Only a step that waits for a replica has the end of the run count how many serve.
      const mustCount = phase.isOnly && !this.context.rollingBack;
      const isDown = this.context.isOpen && (mustCount || isMissing || letGo.length > 0 || !isUp(pod));
      const waiting = around.start.filter(({ action }) => action === 'await-replica');
      return isDown ? [...restore, ...letGo, ...at('start', ...waiting)] : [];
    }
    const ofStage = (wanted: Stage): PlannedStep[] => steps.filter(({ stage }) => stage === wanted);
    return [
      ...(isUp(pod) ? [...restore, ...ofStage('prepare').filter((step) => this.hasSource(step))] : []),
      ...at('stop', ...around.stop),
      ...ofStage('stop'),
      ...ofStage('swap').filter(isFinalPass),
      ...at('swap', ...around.beforeSwap),
      ...ofStage('swap').filter((step) => !isFinalPass(step)),
      ...at('swap', ...around.afterSwap),
      ...at('start', ...around.start),
    ];
  }

  /** Steps that delete and recreate the StatefulSet. Used if no phase does so, as its claim templates may be wrong. */
  replacement({ outage }: Phase): PlannedStep[] {
    if (!this.live || !this.creation) return [];
    return [orphaning(outage.workload, this.creation), this.creation].map((step) => ({
      ...step,
      stage: 'swap',
    }));
  }

  private isPlaceholder(pod: Pod): boolean {
    return stampOf(pod, this.context.stamp)?.made !== undefined;
  }

  private hasSource(step: PlannedStep): boolean {
    return (
      step.action === 'copy' && findLive(this.context.state, step.from)?.spec.volumeName === step.disk.volume
    );
  }

  private runs({ pod }: Outage): boolean {
    return !this.isGone && replicaPods(this.statefulSet).includes(pod.name);
  }
}

export const recoverReplicas: WorkloadRecovery = async (context, revised, inputs) => {
  const creation = revised.steps.find(
    (step): step is Create =>
      step.action === 'create' && step.phase !== undefined && step.object.kind === 'StatefulSet',
  );
  const target = creation?.object ?? revised.steps.find((step) => step.action === 'await-replica')?.workload;
  const statefulSet =
    (target && findLive(context.state, { ...target, kind: 'StatefulSet' })) ??
    (context.plan.objects[creation?.manifest ?? ''] as StatefulSet | undefined);
  const gone = warning(
    'workload-gone',
    target ? kindName(target) : '',
    'It has been deleted since, and is not started.',
  );
  if (!statefulSet) {
    // Its pods have gone with it, except one that still has our finalizer.
    revised.steps = revised.steps.filter(({ action }) => action !== 'evict' && action !== 'await-replica');
    revised.findings.push(gone);
    return inputs.hasSwapWork(revised.steps);
  }
  const recovery = new RollingRecovery(context, statefulSet, creation);
  // `followClaims` may have put off the creation of a claim until the swap, which in such a plan is that of its one phase.
  const hasOnePhase = revised.steps.every(({ phase = 0 }) => phase === 0);
  if (hasOnePhase)
    revised.steps = revised.steps.map((step) => (step.stage === 'swap' ? { ...step, phase: 0 } : step));
  const stored = groupBy(revised.steps, ({ phase }) => (phase === undefined ? [] : [phase]));
  const phases = await pLimit(WRITES_AT_ONCE).map(stored.values(), (steps) =>
    recovery.phaseOf(steps, inputs.hasSwapWork, hasOnePhase),
  );
  const ordered = phases.toSorted((a, b) => mostUrgentFirst(recovery.urgencyOf(a), recovery.urgencyOf(b)));
  const phased = ordered.flatMap((one, phase) =>
    recovery.stepsOf(one, phase === 0).map((step) => ({ ...step, phase })),
  );
  const recreates = phased.some((step) => step.action === 'create' && step.object.kind === 'StatefulSet');
  const replacement = recreates
    ? []
    : recovery.replacement(phases[0]!).map((step) => ({ ...step, phase: undefined }));
  revised.steps = [...revised.steps.filter(({ phase }) => phase === undefined), ...phased, ...replacement];
  followClaimTemplates(context, revised);
  if (recovery.isGone) revised.findings.push(gone);
  // While an operation is open, a replica may be down only because that has just restarted it, so the eviction waits.
  else if (!context.isOpen) {
    const evicted = phased.flatMap((step) => (step.action === 'evict' ? step.pod.name : []));
    revised.findings.push(...canSpareReplicas(context.state, statefulSet, evicted, 'Allow one first:'));
  }
  return phased.length > 0 || inputs.hasSwapWork(revised.steps);
};
