// A claim is known by its name and its volume. Its uid changes whenever an operation, or a person, creates it again.
import type { Intent } from '../engine/plan/intent.ts';
import { isBefore, type PlannedStep, type PlannedStepOf } from '../engine/plan/plan.ts';
import { workloadsUsing, named } from '../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refKey, refOf, sameRef, targetOf } from '../kube/objects/kinds.ts';
import type { Claim } from '../kube/objects/types.ts';
import { error, warning } from '../lib/findings.ts';
import { shell } from '../lib/shell.ts';
import { claimReplaced } from '../planning/checks/remaining-steps.ts';
import { isObjectToDelete } from '../steps/delete.ts';
import { isDescribed } from '../storage/description.ts';
import { stampOf } from '../storage/stamp.ts';
import { findAnywhere, type RecoveryContext, type RevisedPlan, wantedBindings } from './context.ts';

type Create = PlannedStepOf<'create'>;
type Delete = PlannedStepOf<'delete'>;

class ClaimReviser {
  /** By `refKey`, the volume that each claim is to have in the end. */
  private readonly wanted: Map<string, string>;
  private readonly own: Intent['storage'];
  /** The claims that were Pending at planning, and have a volume now. */
  private readonly left = new Set<string>();
  private readonly deleted = new Set<string | undefined>();

  constructor(
    private readonly context: RecoveryContext,
    private readonly revised: RevisedPlan,
  ) {
    this.wanted = new Map(wantedBindings(context).map(({ claim, volume }) => [refKey(claim), volume]));
    this.own = context.intent.storage;
  }

  revise(step: PlannedStep): PlannedStep[] {
    if (!('object' in step) || step.object.kind !== 'PersistentVolumeClaim') return [step];
    const live = findAnywhere(this.context.state, { ...step.object, kind: 'PersistentVolumeClaim' });
    if (step.action === 'delete' && step.onlyIfUnbound && live?.spec.volumeName) return this.leave(live);
    if (step.action === 'create' && this.left.has(step.object.name)) return [];
    if (step.action === 'edit' && !live) return [{ ...step, optional: true }];
    if (step.action === 'delete' && live) return this.deletion(step, live);
    return step.action === 'create' ? this.creation(step, live) : [step];
  }

  private leave(claim: Claim): PlannedStep[] {
    this.left.add(claim.metadata.name);
    const message = 'It has got a volume since the plan was made, and is left as it is.';
    if (!stampOf(claim, this.context.stamp)?.made)
      this.revised.findings.push(
        warning('claim-now-bound', kindName(claim), message, 'Run the same move again afterwards.'),
      );
    return [];
  }

  private isWanted(claim: Claim): boolean {
    const volume = this.wanted.get(refKey(refOf(claim)));
    if (volume === undefined || volume !== claim.spec.volumeName) return false;
    if (!this.own.redescribed.has(volume)) return true;
    // The volume keeps its name, and can be replaced only while it has no claim.
    const { state, stamp, rollingBack } = this.context;
    return isDescribed(named(state, 'PersistentVolume', volume), stamp, rollingBack);
  }

  /** Whether an earlier run has created the claim again as it was before the operation. */
  private isOriginalAgain(claim: Claim): boolean {
    const { stamp, rollingBack } = this.context;
    const made = stampOf(claim, stamp)?.made;
    return !rollingBack && this.own.originalClaims.some(({ manifest }) => manifest === made);
  }

  private deletion(step: Delete, live: Claim): PlannedStep[] {
    const { stamp } = this.context;
    if (this.isWanted(live) && !live.metadata.deletionTimestamp) return [];
    const isSuccessor =
      this.own.claims.has(live.metadata.name) &&
      this.own.volumes.has(live.spec.volumeName ?? '') &&
      (!stampOf(live, stamp)?.made || this.isOriginalAgain(live));
    if (!isObjectToDelete(live, step, stamp) && !isSuccessor) return [step];
    this.deleted.add(live.metadata.uid);
    return [{ ...step, object: targetOf(live) }];
  }

  private creation(step: Create, live: Claim | undefined): PlannedStep[] {
    const { rollingBack, entered = 'prepare' } = this.context;
    if (!this.wanted.has(refKey(step.object)) || (live && this.deleted.has(live.metadata.uid))) return [step];
    const isTerminating = live?.metadata.deletionTimestamp !== undefined;
    if (live && this.isWanted(live) && !isTerminating) return [{ ...step, object: targetOf(live) }];
    // Wait until `swap` if a pod may still mount the existing claim, or if the run resumes there and skips `prepare`.
    const resumesAtSwap = !isBefore(entered, 'swap') && this.own.swaps;
    const stage = (rollingBack ? live : resumesAtSwap) ? 'swap' : step.stage;
    if (!live) return [{ ...step, stage }];
    const create = { ...step, stage, object: { ...step.object, uid: undefined }, replaces: true };
    if (isTerminating) return [create];
    this.explainReplacement(live);
    const remark = `as it is now, but not ${live.spec.volumeName ? `pv/${live.spec.volumeName}` : 'any disk'}`;
    return [
      {
        action: 'delete',
        stage,
        phase: step.phase,
        object: targetOf(live),
        displace: true,
        successor: this.wanted.get(refKey(step.object)),
        wait: true,
        remark,
      },
      create,
    ];
  }

  /** The operation has stopped nothing yet, so whoever replaced one of its claims has chosen to. */
  private wasReplacedInUse(claim: Claim): boolean {
    const { rollingBack, reached } = this.context;
    const isOriginal = this.own.originalClaims.some(({ object }) => sameRef(object, refOf(claim)));
    return !rollingBack && reached === 'prepare' && isOriginal;
  }

  /**
   * Reports a claim that has taken a name that we need. Applying an old manifest or scaling up a StatefulSet creates
   * one.
   */
  private explainReplacement(claim: Claim): void {
    const { state, plan, isOpen } = this.context;
    if (this.wasReplacedInUse(claim)) {
      this.revised.findings.push(claimReplaced(claim, this.context.stamp));
      return;
    }
    const isInNamespace = claim.metadata.namespace === plan.namespace;
    const unplannedUsers = workloadsUsing(state, claim).filter(
      (user) => !plan.locks.some((lock) => sameRef(lock, refOf(user))),
    );
    if (isInNamespace && (isOpen || unplannedUsers.length === 0)) {
      const message =
        'Someone has created it since, without the data. It will be replaced, and its volume is retained.';
      this.revised.findings.push(warning('claim-displaced', kindName(claim), message));
      return;
    }
    const fix = ['Give it another name first:', shell`kubectl storage rename ${kubectlArgs(claim)} NEW-NAME`];
    this.revised.findings.push(
      error('name-taken', kindName(claim), 'Another claim has taken this name.', fix),
    );
  }
}

export function followClaims(context: RecoveryContext, revised: RevisedPlan): void {
  const reviser = new ClaimReviser(context, revised);
  revised.steps = revised.steps.flatMap((step) => reviser.revise(step));
}
