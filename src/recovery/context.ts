import type { Session } from '../cli/base.ts';
import type { WriteOptions } from '../cli/flags.ts';
import type { Intent } from '../engine/plan/intent.ts';
import type { Binding } from '../engine/plan/outcome.ts';
import type { Deferred, Plan, PlannedStep, PublicPlan, Stage } from '../engine/plan/plan.ts';
import { named, type ClusterState } from '../kube/objects/cluster-state.ts';
import type { Kind, Ref } from '../kube/objects/kinds.ts';
import type { Marks } from '../kube/objects/metadata.ts';
import type { ObjectsByKind } from '../kube/objects/types.ts';
import type { Finding } from '../lib/findings.ts';
import type { Command } from '../lib/shell.ts';
import type { PreparedOperation } from '../planning/prepared-operation.ts';
import type { HelmRevision } from '../storage/owners/helm-release.ts';
import type { Source } from '../storage/owners/marks.ts';
import type { Protection } from '../storage/protection.ts';
import type { Stamp } from '../storage/stamp.ts';
import type { Step } from '../steps/index.ts';

/** What a resume or a rollback is planned from: the operation's intent, how far it got, and the cluster today. */
export interface RecoveryContext {
  intent: Intent;
  /** The rest of the stored plan. The steps are left out, so that code reads `intent` instead of guessing from them. */
  plan: Omit<Plan, 'steps' | 'undo' | 'mounts'>;
  state: ClusterState;
  stamp: Stamp;
  rollingBack: boolean;
  /** The furthest stage that the operation has entered. */
  reached: Stage;
  /** The furthest stage entered in the current direction, which is forward or rollback. */
  entered: Stage | undefined;
  /** Whether the journal is open. False on the first run of a rollback of an operation that had already ended. */
  isOpen: boolean;
  /** From the journal: the replica count of each workload that is stopped. */
  replicasToRestore: Record<string, number>;
  protection: Record<string, Protection>;
  labels: Marks['labels'];
  /** When the first run began. */
  startedAt: string | undefined;
  /** The sources of a `copy` whose copies are whole. */
  verified: string[];
}

/** The steps of a resume or rollback, while they are being adapted to the live cluster. */
export interface RevisedPlan {
  steps: PlannedStep[];
  findings: Finding[];
  locks: PublicPlan['locks'];
  replicasToRestore: RecoveryContext['replicasToRestore'];
  deferred?: Deferred;
  /** The run starts and unpauses nothing, since the application is to stay down. */
  leavesStopped?: boolean;
}

/** Adds steps to `prepare`, after the pauses, since until then a sync would undo them. */
export function insertAfterPauses(steps: PlannedStep[], added: Step[]): void {
  const index = steps.findLastIndex(({ action }) => action === 'pause') + 1;
  steps.splice(index, 0, ...added.map((step) => ({ ...step, stage: 'prepare' as const })));
}

/** Adds steps to `cleanup`, while the sources are still paused. */
export function insertBeforeUnpauses(steps: PlannedStep[], added: Step[]): void {
  const index = steps.findIndex(({ action }) => action === 'unpause');
  steps.splice(
    index < 0 ? steps.length : index,
    0,
    ...added.map((step) => ({ ...step, stage: 'cleanup' as const })),
  );
}

/** The object of that name, even if it is being deleted. For other namespaces, `state` has only claims. */
export function findAnywhere<K extends Kind>(
  state: ClusterState,
  { kind, namespace, name }: Ref<K>,
): ObjectsByKind[K] | undefined {
  if (namespace === undefined || namespace === state.namespace) return named(state, kind, name);
  return state.claimsElsewhere?.find(
    (claim) => claim.kind === kind && claim.metadata.name === name && claim.metadata.namespace === namespace,
  ) as ObjectsByKind[K] | undefined;
}

/** The object of that name, unless it is being deleted. */
export function findLive<K extends Kind>(state: ClusterState, target: Ref<K>): ObjectsByKind[K] | undefined {
  const object = findAnywhere(state, target);
  return object?.metadata.deletionTimestamp ? undefined : object;
}

/** The volume that each claim must have at the end of this run. */
export function wantedBindings({ intent, rollingBack }: RecoveryContext): Binding[] {
  return intent.storage.bindings[rollingBack ? 'rollback' : 'forward'];
}

/** Where the data of each claim goes in this run. */
export function wantedMoves({ intent, rollingBack }: RecoveryContext): Intent['storage']['moves']['forward'] {
  return intent.storage.moves[rollingBack ? 'rollback' : 'forward'];
}

/** Whether this is the rollback of an operation that never got past `prepare`, and so has stopped nothing. */
export function undoesOnlyPreparation({ rollingBack, reached }: RecoveryContext): boolean {
  return rollingBack && reached === 'prepare';
}

/** Reads what a chart or repository contains. A result of undefined means that the cluster does not show the answer. */
export interface SourceReader {
  has(source: Source, object: Ref): Promise<boolean | undefined>;
  /** For a source that has fetched a newer revision than it has applied: the applied one. */
  outdatedRevision(source: Source): Promise<string | undefined>;
  /** The newest of a Helm release's earlier revisions that had the object. */
  lastRevisionWith(release: Source, object: Ref): Promise<HelmRevision | undefined>;
  renders(revision: HelmRevision, object: Ref): Promise<boolean>;
}

export interface RecoveryInputs {
  /** The stored steps of the operation, or of its rollback. */
  steps: PlannedStep[];
  /** The fingerprint that the replacement workload had when it started. */
  fingerprint?: string;
  /** Whether any step of the `swap` stage is not done yet. */
  hasSwapWork: (steps: PlannedStep[]) => Promise<boolean>;
  sources: SourceReader;
  recoverWorkloads?: RecoveryRules['recoverWorkloads'];
}

/** Revises the steps that stop and start workloads. Resolves to whether the `swap` stage has work. */
export type WorkloadRecovery = (
  context: RecoveryContext,
  revised: RevisedPlan,
  inputs: RecoveryInputs,
) => Promise<boolean>;

/** What is particular to the recovery of one kind of operation. */
export interface RecoveryRules {
  /**
   * For an operation that also works in another namespace or cluster, or on this machine. Checks that this run may go
   * there, and lets it. It is called for every run, since whoever can edit the journal may have no rights there.
   */
  reach?(session: Session, operation: PreparedOperation, options: WriteOptions): Promise<PreparedOperation>;
  /** The default stops and starts whatever uses the claims. */
  recoverWorkloads?: WorkloadRecovery;
  /** How to undo the operation and keep what has been written since: the end of a sentence, and commands. */
  undoKeepingWrites?(context: RecoveryContext): [string, ...Command[]];
  /** The placeholders whose volumes a resume makes anew, so that the names which an earlier run recorded are void. */
  namesToForget?(context: RecoveryContext): string[];
  /** Errors that stop a resume once the application has served on a new volume. */
  checkResumeAfterServing?(context: RecoveryContext): Finding[];
}
