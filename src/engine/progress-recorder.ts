import { fingerprint } from '../bookkeeping/fingerprint.ts';
import { isDown } from '../journal/format.ts';
import type { JournalLock } from '../journal/lock.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import type { ReleaseWatch } from '../kube/client/release-watch.ts';
import type { Evidence, ObservedPod } from '../kube/objects/release.ts';
import { isBefore, isDowntime, type PlannedStep, type Stage } from '../plan/plan.ts';
import { startsPods, workloadsStarted, type Direction } from './run-plan.ts';

/** What a pass notes in its journal's progress as it goes. */
export class ProgressRecorder {
  constructor(
    private readonly cluster: Cluster,
    private readonly lock: JournalLock,
    private readonly direction: Direction,
    private readonly steps: PlannedStep[],
    private readonly release: ReleaseWatch,
  ) {}

  /** The journal says that a stage may have begun before any of its steps does. */
  async enter(stage: Stage): Promise<void> {
    const { progress } = this.lock;
    const field = this.direction === 'back' ? 'undoReached' : 'reached';
    if (isBefore(progress[field] ?? 'prepare', stage) || progress[field] === undefined)
      progress[field] = stage;
    this.clockDowntime(stage);
    if (stage === 'cleanup') delete progress.owed;
    if (stage === 'cleanup' && this.direction === 'forward')
      progress.fingerprint ??= this.fingerprintOfReplacement();
    progress.sightings = this.observedPodsToKeep();
    await this.lock.save();
  }

  async name(placeholder: string, name: string): Promise<void> {
    const { progress } = this.lock;
    if (progress.names?.[placeholder] === name) return;
    progress.names = { ...progress.names, [placeholder]: name };
    await this.lock.save();
  }

  /** Only the latest for each volume and downtime, so that the journal does not grow with each run. */
  noteEvidence(evidence: Evidence[]): void {
    const { progress } = this.lock;
    const renewed = new Set(evidence.map(({ volume }) => volume));
    const isOfThisDowntime = ({ at }: Evidence): boolean => at >= (progress.downtimes.at(-1)?.from ?? '');
    const earlier = progress.evidence.filter((old) => !(renewed.has(old.volume) && isOfThisDowntime(old)));
    progress.evidence = [...earlier, ...evidence];
  }

  /** Pods that came and went while the application was up are no concern of the release check. */
  observedPodsToKeep(): ObservedPod[] {
    const { progress } = this.lock;
    const { reached, undoReached } = progress;
    return isDown(progress) || isDowntime(undoReached && undoReached !== 'prepare' ? undoReached : reached)
      ? this.release.sightings
      : [];
  }

  private fingerprintOfReplacement(): string | undefined {
    const { kind, name, namespace } =
      workloadsStarted(this.steps).find(({ replaces }) => replaces)?.workload ?? {};
    const live = kind && name ? this.cluster.informer(kind, namespace).find(name) : undefined;
    return live && fingerprint(live);
  }

  private clockDowntime(stage: Stage): void {
    const { downtimes } = this.lock.progress;
    const open = downtimes.find(({ to }) => to === undefined);
    const restarts = startsPods(this.steps);
    const wasBegun = this.direction === 'forward' || this.lock.progress.reached !== 'prepare';
    if (stage === 'stop' && !open && restarts && wasBegun) downtimes.push({ from: new Date().toISOString() });
    if (stage === 'cleanup' && open) open.to = new Date().toISOString();
  }
}
