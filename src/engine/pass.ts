import { FIELD_MANAGER, type Cluster } from '../cluster/cluster.ts';
import { ReleaseWatch } from '../cluster/release-watch.ts';
import { until } from '../cluster/until.ts';
import { Failure } from '../model/errors.ts';
import { setAt } from '../model/json.ts';
import { spell, type Ref } from '../model/kinds.ts';
import { filledIn } from '../model/placeholders.ts';
import { isBefore, type PlannedStep, type Stage } from '../model/plan.ts';
import { isTarget, removeStamp, stampOf, STAMPS, type Stamp } from '../model/stamp.ts';
import { definitionOf } from '../steps/index.ts';
import type { StepContext } from '../steps/step.ts';
import type { RunEvent, StepKey } from './events.ts';
import { stampFor } from './journal.ts';
import type { Lease } from './lease.ts';
import { Logbook } from './logbook.ts';
import { inGroups, objectsStamped, resumePoint, stepsFrom, stepsOf, type Direction } from './route.ts';
import { Writer } from './writer.ts';

/** The last look's four reads, and a heartbeat. The watches have taken the connections that planning opened. */
const CONNECTIONS_AT_START = 5;

export interface RunOptions {
  timeoutMs: number;
  confirmedStopped: string[];
  /** Aborted, with an `Interrupted`, when the user asks us to stop. */
  signal: AbortSignal;
  onEvent: (event: RunEvent) => void;
}

/** One pass over a plan, in one direction, by the holder of its journal. */
export class Pass {
  private readonly cluster: Cluster;
  private readonly stamp: Stamp;
  private readonly writer: Writer;
  private readonly steps: PlannedStep[];
  private readonly signal: AbortSignal;
  private readonly noticed = new Set<string>();
  private readonly release: ReleaseWatch;
  private readonly logbook: Logbook;
  private current: StepKey = 'open';

  constructor(
    cluster: Cluster,
    private readonly lease: Lease,
    private readonly direction: Direction,
    private readonly options: RunOptions,
  ) {
    const { plan, progress } = lease;
    this.signal = AbortSignal.any([options.signal, lease.lost.signal]);
    this.cluster = cluster.with({
      signal: this.signal,
      beforeWrite: () => lease.assertHeld(),
      onRetry: (cause) =>
        options.onEvent({ type: 'doing', step: this.current, text: `trying again: ${cause}` }),
    });
    this.stamp = stampFor(lease);
    this.writer = new Writer(this.cluster, lease, this.stamp, progress.epoch === 1);
    this.steps = stepsOf(lease.planned, direction, progress.reached);
    const claims = this.steps
      .flatMap((step) => definitionOf(step).disks?.(step) ?? [])
      .flatMap((disk) => disk.claims);
    const confirmedStopped = options.confirmedStopped;
    this.release = new ReleaseWatch(
      this.cluster,
      { namespace: plan.namespace, claims, confirmedStopped },
      progress.sightings,
    );
    this.logbook = new Logbook(this.cluster, lease, direction, this.steps, this.release);
  }

  async run(): Promise<void> {
    const { progress } = this.lease;
    const entered = this.direction === 'back' ? progress.undoReached : progress.reached;
    try {
      await this.open();
      let stage = await resumePoint(this.steps, entered, { cluster: this.cluster, stamp: this.stamp });
      for (const group of inGroups(stepsFrom(this.steps, stage))) {
        const next = group[0]?.stage ?? stage;
        if (next !== stage) await this.enter(next);
        stage = next;
        this.writer.claiming = this.direction === 'forward' && !isBefore('swap', stage);
        await this.together(group.map((step) => this.perform(step)));
      }
      this.options.onEvent({ type: 'began', step: 'close' });
      await this.close();
    } finally {
      progress.sightings = progress.state === 'open' ? this.logbook.sightingsToKeep() : [];
    }
  }

  private async open(): Promise<void> {
    const { plan, progress } = this.lease;
    // Opened now, so that they are current by the time the downtime starts.
    for (const { verb, kind, namespace } of this.steps.flatMap((step) =>
      definitionOf(step).reads(step, plan.namespace),
    )) {
      if (verb === 'watch') this.cluster.live(kind, namespace);
    }
    if (progress.reached === undefined && this.direction === 'forward') await this.enter('prepare');
    // Raising the epoch changes each object's version, so a write that an earlier run still has in flight fails.
    if (progress.epoch > 1)
      await this.together(objectsStamped(plan).map((object) => this.writer.change(object, () => undefined)));
    this.writer.claiming = this.direction === 'forward' && progress.reached === 'prepare';
    for (const lock of this.writer.claiming ? plan.locks : []) {
      await this.writer.change(lock, (live) => {
        if (!isTarget(live, lock, this.stamp))
          throw new Failure(`${spell(lock)} has been replaced since the plan was made.`);
      });
    }
    this.options.onEvent({ type: 'ended', step: 'open' });
  }

  private async enter(stage: Stage): Promise<void> {
    if (stage === 'stop') {
      await until({ ...this.release.caughtUp(), timeoutMs: this.options.timeoutMs, signal: this.signal });
      await this.cluster.warmUp(CONNECTIONS_AT_START);
    }
    await this.logbook.enter(stage);
  }

  private async close(): Promise<void> {
    const { plan, progress } = this.lease;
    const undoing = this.direction === 'back';
    if (this.direction !== 'finish' && progress[undoing ? 'undoReached' : 'reached'] !== 'cleanup')
      await this.enter('cleanup');
    this.writer.claiming = false;
    this.current = 'close';
    for (const object of plan.handBack) await this.handBack(object);
    for (const object of undoing ? objectsStamped(plan) : [])
      await this.writer.change(object, (draft) => removeStamp(draft, this.stamp));
    const awaitsFinish = this.direction === 'forward' && plan.steps.some(({ stage }) => stage === 'finish');
    progress.state = undoing ? 'rolled-back' : awaitsFinish ? 'parked' : 'completed';
  }

  /** A field that we own would conflict with the next server-side apply that changes it. */
  private async handBack(object: Ref): Promise<void> {
    await this.writer.change(object, (draft) => {
      const { managedFields = [], namespace } = draft.metadata;
      if (namespace !== this.lease.plan.namespace && !stampOf(draft, this.stamp)) return;
      const others = managedFields.filter(({ manager }) => manager !== FIELD_MANAGER);
      // An object that we applied under its owner's name would lose the stamp with the owner's next apply.
      for (const entry of others)
        setAt(entry, ['fieldsV1', 'f:metadata', 'f:annotations', `f:${STAMPS}`], undefined);
      if (others.length > 0) draft.metadata.managedFields = others;
    });
  }

  /** Every one has ended before the first failure is thrown, so that no write is left in flight. */
  private async together(tasks: Promise<unknown>[]): Promise<void> {
    const failed = (await Promise.allSettled(tasks)).find((result) => result.status === 'rejected');
    if (failed) throw failed.reason;
  }

  private async perform(step: PlannedStep): Promise<void> {
    const key = this.steps.indexOf(step);
    this.current = key;
    this.signal.throwIfAborted();
    this.options.onEvent({ type: 'began', step: key });
    await definitionOf(step).run(filledIn(step, this.lease.progress.names), this.contextFor(key));
    this.options.onEvent({ type: 'ended', step: key });
  }

  private contextFor(step: StepKey): StepContext {
    const { cluster, stamp, writer, release, signal, lease } = this;
    const { timeoutMs, onEvent } = this.options;
    const report = (text: string, transient?: boolean): void =>
      onEvent({ type: 'doing', step, text, transient });
    return {
      cluster,
      stamp,
      release,
      timeoutMs,
      report,
      namespace: lease.plan.namespace,
      undoing: this.direction === 'back',
      change: writer.change.bind(writer),
      create: writer.create.bind(writer),
      remove: writer.remove.bind(writer),
      adopt: writer.adopt.bind(writer),
      names: { of: (key) => lease.progress.names?.[key], set: (key, name) => this.logbook.name(key, name) },
      until: (wait) => until({ timeoutMs, ...wait, signal, onWaiting: report }),
      recordRelease: (disks) => lease.progress.evidence.push(...release.settle(disks)),
      notice: (text, fix) => {
        if (!this.noticed.has(text)) onEvent({ type: 'notice', text, fix });
        this.noticed.add(text);
      },
    };
  }
}
