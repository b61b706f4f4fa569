import { fingerprint } from '../storage/fingerprint.ts';
import { isDown } from './journal/format.ts';
import type { JournalLock } from './journal/lock.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import type { ReleaseWatch } from '../kube/client/release-watch.ts';
import type { Ref } from '../kube/objects/kinds.ts';
import { type Evidence, type ObservedPod, workloadKey } from '../kube/objects/release.ts';
import type { Verification } from '../steps/step.ts';
import { isBefore, isDowntime, type Direction, type PlannedStep, type Stage } from './plan/plan.ts';
import { startsPods, workloadsStarted } from './run-plan.ts';

/** Records a run's progress in its journal. */
export class ProgressRecorder {
  private hasUnsavedEvidence = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly lock: JournalLock,
    private readonly direction: Direction,
    private readonly steps: PlannedStep[],
    private readonly release: ReleaseWatch,
  ) {}

  /** Saves the stage before any of its steps runs, so that a resume knows what may have begun. */
  async enter(stage: Stage, phase?: number): Promise<void> {
    const { progress } = this.lock;
    const field = this.direction === 'rollback' ? 'undoReached' : 'reached';
    if (!progress[field] || isBefore(progress[field], stage)) progress[field] = stage;
    this.recordDowntime(stage, phase);
    if (stage === 'cleanup') delete progress.owed;
    if (stage === 'cleanup' && this.direction === 'forward')
      progress.fingerprint ??= this.fingerprintOfStarted();
    await this.save();
  }

  /** Only this run has seen the pods stop. Unless it saves that, a resume must ask the user whether they did. */
  async saveEvidence(): Promise<void> {
    if (this.hasUnsavedEvidence) await this.save();
  }

  /** The next `enter` saves this. */
  endDowntime(): void {
    const open = this.lock.progress.downtimes.find(({ to }) => to === undefined);
    if (open) open.to = new Date().toISOString();
  }

  /** Forgets the open downtime, since nothing was stopped for it. The end of the run saves this. */
  cancelDowntime(): void {
    const { progress } = this.lock;
    progress.downtimes = progress.downtimes.filter(({ to }) => to !== undefined);
  }

  async recordName(placeholder: string, name: string): Promise<void> {
    const { progress } = this.lock;
    if (progress.names?.[placeholder] === name) return;
    progress.names = { ...progress.names, [placeholder]: name };
    await this.lock.save();
  }

  /** A resume relies on this only once the last stage has been entered, so until then a forward run leaves it to the next `enter`. */
  async recordVerification(source: string, verification: Verification | undefined): Promise<void> {
    const { progress } = this.lock;
    const verified = (progress.verified ??= {});
    if (verification) verified[source] = verification;
    else delete verified[source];
    if (progress.reached === 'cleanup' || this.direction !== 'forward') await this.lock.save();
  }

  async recordLeftStopped(workload: Ref, replicas: number): Promise<void> {
    const { progress } = this.lock;
    progress.leftStopped = { ...progress.leftStopped, [workloadKey(workload)]: replicas };
    await this.lock.save();
  }

  /** Keeps only the latest evidence for each volume and downtime, so that the journal does not grow with each run. */
  recordEvidence(evidence: Evidence[]): void {
    const { progress } = this.lock;
    const renewed = new Set(evidence.map(({ volume }) => volume));
    const isOfThisDowntime = ({ at }: Evidence): boolean => at >= (progress.downtimes.at(-1)?.from ?? '');
    const earlier = progress.evidence.filter((old) => !(renewed.has(old.volume) && isOfThisDowntime(old)));
    progress.evidence = [...earlier, ...evidence];
    this.hasUnsavedEvidence = true;
  }

  /** The observed pods to store in the journal. The check for unmounted volumes needs them only during the downtime. */
  observedPodsToKeep(): ObservedPod[] {
    const { progress } = this.lock;
    const { reached, undoReached } = progress;
    return isDown(progress) || isDowntime(undoReached && undoReached !== 'prepare' ? undoReached : reached)
      ? this.release.observedPods
      : [];
  }

  private save(): Promise<void> {
    this.hasUnsavedEvidence = false;
    this.lock.progress.sightings = this.observedPodsToKeep();
    return this.lock.save();
  }

  /**
   * A migration's rollback compares this fingerprint to find out whether the replacement has been edited since it
   * started.
   */
  private fingerprintOfStarted(): string | undefined {
    const workload = workloadsStarted(this.steps)[0]?.workload;
    const live = workload && this.cluster.informer(workload.kind, workload.namespace).find(workload.name);
    return live && fingerprint(live);
  }

  private recordDowntime(stage: Stage, phase: number | undefined): void {
    const { progress } = this.lock;
    const restarts = startsPods(this.steps.filter((step) => step.phase === phase));
    const wasBegun = this.direction === 'forward' || progress.reached !== 'prepare';
    if (stage === 'stop' && !isDown(progress) && restarts && wasBegun)
      progress.downtimes.push({ from: new Date().toISOString(), phase });
    if (stage === 'cleanup') this.endDowntime();
  }
}
