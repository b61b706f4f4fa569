import type { Cluster } from '../cluster/cluster.ts';
import type { ReleaseWatch } from '../cluster/release-watch.ts';
import { fingerprint } from '../model/fingerprint.ts';
import { isBefore, isDowntime, type PlannedStep, type Stage } from '../model/plan.ts';
import type { Evidence, Sighting } from '../model/release.ts';
import type { Lease } from './lease.ts';
import { isDown } from './record.ts';
import { startsPods, type Direction } from './route.ts';

/** What a pass notes in its journal's progress as it goes. */
export class Logbook {
  constructor(
    private readonly cluster: Cluster,
    private readonly lease: Lease,
    private readonly direction: Direction,
    private readonly steps: PlannedStep[],
    private readonly release: ReleaseWatch,
  ) {}

  /** The journal says that a stage may have begun before any of its steps does. */
  async enter(stage: Stage): Promise<void> {
    const { progress } = this.lease;
    const field = this.direction === 'back' ? 'undoReached' : 'reached';
    if (isBefore(progress[field] ?? 'prepare', stage) || progress[field] === undefined)
      progress[field] = stage;
    this.clockDowntime(stage);
    if (stage === 'cleanup') delete progress.owed;
    if (stage === 'cleanup' && this.direction === 'forward')
      progress.fingerprint ??= this.fingerprintOfReplacement();
    progress.sightings = this.sightingsToKeep();
    await this.lease.save();
  }

  async name(placeholder: string, name: string): Promise<void> {
    const { progress } = this.lease;
    if (progress.names?.[placeholder] === name) return;
    progress.names = { ...progress.names, [placeholder]: name };
    await this.lease.save();
  }

  /** Only the latest for each volume and downtime, so that the journal does not grow with each run. */
  noteEvidence(evidence: Evidence[]): void {
    const { progress } = this.lease;
    const renewed = new Set(evidence.map(({ volume }) => volume));
    const isOfThisDowntime = ({ at }: Evidence): boolean => at >= (progress.downtimes.at(-1)?.from ?? '');
    const earlier = progress.evidence.filter((old) => !(renewed.has(old.volume) && isOfThisDowntime(old)));
    progress.evidence = [...earlier, ...evidence];
  }

  /** Pods that came and went while the application was up are no concern of the release check. */
  sightingsToKeep(): Sighting[] {
    const { progress } = this.lease;
    const { reached, undoReached } = progress;
    return isDown(progress) || isDowntime(undoReached && undoReached !== 'prepare' ? undoReached : reached)
      ? this.release.sightings
      : [];
  }

  private fingerprintOfReplacement(): string | undefined {
    const { kind, name, namespace } =
      this.steps.flatMap((step) => (step.action === 'start' && step.replaces ? [step.workload] : []))[0] ??
      {};
    const live = kind && name ? this.cluster.live(kind, namespace).find(name) : undefined;
    return live && fingerprint(live);
  }

  private clockDowntime(stage: Stage): void {
    const { downtimes } = this.lease.progress;
    const open = downtimes.find(({ to }) => to === undefined);
    const restarts = startsPods(this.steps);
    const wasBegun = this.direction === 'forward' || this.lease.progress.reached !== 'prepare';
    if (stage === 'stop' && !open && restarts && wasBegun) downtimes.push({ from: new Date().toISOString() });
    if (stage === 'cleanup' && open) open.to = new Date().toISOString();
  }
}
