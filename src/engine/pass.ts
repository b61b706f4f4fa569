import { unless } from '../cluster/api-error.ts';
import { FIELD_MANAGER, type Cluster } from '../cluster/cluster.ts';
import { ReleaseWatch } from '../cluster/release-watch.ts';
import { until } from '../cluster/until.ts';
import { Failure } from '../model/errors.ts';
import { sameJson, setAt } from '../model/json.ts';
import { ref, refKey, spell, type Ref } from '../model/kinds.ts';
import { distinctBy } from '../model/lists.ts';
import type { KubeObject } from '../model/objects.ts';
import { storageOf, type Outcome } from '../model/outcome.ts';
import { isBefore, type Plan, type PlannedStep } from '../model/plan.ts';
import { isTarget, removeStamp, stampOf, STAMPS, type Stamp } from '../model/stamp.ts';
import type { Policy } from '../model/volumes.ts';
import { recordStopped } from '../model/workloads.ts';
import { definitionOf } from '../steps/index.ts';
import { protectStatefulSet, unprotectStatefulSet } from '../steps/protect-claims.ts';
import { fillStep } from '../steps/references.ts';
import { WRITES_AT_ONCE, type StepContext } from '../steps/step.ts';
import type { RunEvent, StepKey } from './events.ts';
import { inGroups, together } from './groups.ts';
import { stampFor } from './journal.ts';
import type { Lease } from './lease.ts';
import { Logbook } from './logbook.ts';
import type { Itinerary } from './outline.ts';
import { isDown } from './record.ts';
import { isPrecondition, objectsStamped, stepsFrom } from './route.ts';
import { StoppedWorkloads } from './stopped.ts';
import { observeOutcome, observePolicies } from './verify.ts';
import { Writer } from './writer.ts';

/** The last look's four reads, and a heartbeat. The watches have taken the connections that planning opened. */
const CONNECTIONS_AT_START = 5;
const IN_BULK = { atOnce: WRITES_AT_ONCE };

export interface RunOptions {
  timeoutMs: number;
  confirmedStopped: string[];
  labels?: Record<string, string>;
  /** Aborted, with an `Interrupted`, when the user asks us to stop. */
  signal: AbortSignal;
  onEvent: (event: RunEvent) => void;
}

/** What a run is to do, and with what. */
export interface Course extends Pick<Itinerary, 'direction' | 'steps' | 'from' | 'locks'> {
  objects: Plan['objects'];
  /** Throws if the steps that are left are no longer safe. It is called just before anything is stopped. */
  recheck(cluster: Cluster, left: { plan: Plan; steps: PlannedStep[]; stamp: Stamp }): Promise<void>;
}

/** What a run saw at its end. */
export interface Observation {
  outcome?: Outcome;
  /** By `pv/NAME`, for the volumes that were not to stay Retain. */
  policies: Record<string, Policy>;
}

function withoutBookkeeping(object: KubeObject | undefined): unknown {
  const annotations = { ...object?.metadata.annotations, [STAMPS]: null };
  return { ...object, metadata: { ...object?.metadata, annotations, managedFields: null } };
}

/** One pass over a plan, in one direction, by the holder of its journal. */
export class Pass {
  private readonly cluster: Cluster;
  private readonly stamp: Stamp;
  private readonly writer: Writer;
  private readonly signal: AbortSignal;
  private readonly noticed = new Set<string>();
  private readonly release: ReleaseWatch;
  private readonly logbook: Logbook;
  private readonly stopped: StoppedWorkloads;
  private readonly manifests: Plan['objects'];
  private current: StepKey = 'open';

  constructor(
    cluster: Cluster,
    private readonly lease: Lease,
    private readonly course: Course,
    private readonly options: RunOptions,
  ) {
    const { planned, progress } = lease;
    this.signal = AbortSignal.any([options.signal, lease.lost.signal]);
    this.cluster = cluster.with({
      signal: this.signal,
      beforeWrite: () => lease.assertHeld(),
      onRetry: (cause) =>
        options.onEvent({ type: 'doing', step: this.current, text: `trying again: ${cause}` }),
    });
    this.stamp = stampFor(lease);
    this.manifests = { ...course.objects };
    this.writer = new Writer(this.cluster, lease, this.stamp, (draft) =>
      protectStatefulSet(draft, this.contextFor(this.current)),
    );
    const claims = course.steps
      .flatMap((step) => definitionOf(step).disks?.(step) ?? [])
      .flatMap((disk) => disk.claims);
    const confirmedStopped = options.confirmedStopped;
    this.release = new ReleaseWatch(
      this.cluster,
      { namespace: planned.namespace, claims: [...new Set(claims)], confirmedStopped },
      progress.sightings,
    );
    this.logbook = new Logbook(this.cluster, lease, course.direction, course.steps, this.release);
    this.stopped = new StoppedWorkloads(this.cluster);
  }

  async run(): Promise<Observation> {
    const { progress } = this.lease;
    try {
      await this.open();
      await this.takeSteps();
      this.options.onEvent({ type: 'began', step: 'close' });
      return await this.close();
    } finally {
      progress.sightings = progress.state === 'open' ? this.logbook.sightingsToKeep() : [];
    }
  }

  private async open(): Promise<void> {
    const { plan, progress } = this.lease;
    const { direction, steps, locks } = this.course;
    // Opened now, so that they are current by the time the downtime starts.
    for (const { verb, kind, namespace } of steps.flatMap((step) =>
      definitionOf(step).reads(step, plan.namespace),
    )) {
      if (verb === 'watch') this.cluster.live(kind, namespace);
    }
    if (progress.reached === undefined && direction === 'forward') await this.logbook.enter('prepare');
    if (progress.epoch > 1) await together(this.stampedObjects(), IN_BULK, (object) => this.fence(object));
    for (const lock of locks) {
      const assertSame = (live: KubeObject): void => {
        if (!isTarget(live, lock, this.stamp))
          throw new Failure(`${spell(lock)} has been replaced since the plan was made.`);
      };
      await this.writer.change(lock, assertSame, { adopt: true });
    }
    this.options.onEvent({ type: 'ended', step: 'open' });
  }

  /** Raising the epoch changes the object's version, so a write that an earlier run still has in flight fails. */
  private async fence(object: Ref): Promise<void> {
    const raised = this.writer.change(object, () => undefined);
    // A policy that denies every write may be the very reason for abandoning.
    await (this.course.direction === 'abandon' ? unless([403, 422], raised) : raised);
  }

  private stampedObjects(): Ref[] {
    const { plan, progress } = this.lease;
    const stamped = [...objectsStamped(plan, this.course.steps), ...this.course.locks];
    const protectedVolumes = Object.values(progress.protection ?? {})
      .flatMap(({ claims }) => Object.values(claims))
      .map(({ volume }) => ref('PersistentVolume', volume));
    return distinctBy([...stamped, ...protectedVolumes], refKey);
  }

  private async takeSteps(): Promise<void> {
    const { direction, steps, from } = this.course;
    const ahead = stepsFrom(steps, from);
    const firstRisk = ahead.find(({ stage }) => stage === 'stop' || stage === 'swap');
    let stage = ahead[0] && isBefore(ahead[0].stage, from) ? ahead[0].stage : from;
    for (const group of inGroups(ahead)) {
      const [first] = group;
      if (!first) continue;
      if (first === firstRisk) await this.lastLook(ahead, first);
      if (first.stage !== stage) await this.logbook.enter(first.stage);
      stage = first.stage;
      if (!isBefore(stage, 'start')) this.stopped.clear();
      this.writer.claiming = direction === 'forward' && !isBefore('swap', stage);
      await together(group, definitionOf(first), (step, failed) => this.perform(step, failed));
    }
  }

  /** Preparing can take hours, and so can the question before it. What fails here has stopped nothing. */
  private async lastLook(ahead: PlannedStep[], next: PlannedStep): Promise<void> {
    const { plan, progress } = this.lease;
    const index = ahead.indexOf(next);
    const filled = ahead.map((step) => fillStep(step, progress.names));
    const quiet = { ...this.contextFor(this.current), report: () => undefined };
    await together(filled.slice(0, index).filter(isPrecondition), IN_BULK, (step) =>
      definitionOf(step).run(step, quiet),
    );
    const left = {
      plan: { ...plan, objects: this.manifests },
      steps: filled.slice(index),
      stamp: this.stamp,
    };
    await this.course.recheck(this.cluster, left);
    if (next.stage !== 'stop') return;
    await until({ ...this.release.caughtUp(), timeoutMs: this.options.timeoutMs, signal: this.signal });
    await this.cluster.warmUp(CONNECTIONS_AT_START);
  }

  private async close(): Promise<Observation> {
    const { plan, progress } = this.lease;
    const { direction, steps } = this.course;
    if (direction === 'abandon') {
      progress.state = 'abandoned';
      return { policies: {} };
    }
    const undoing = direction === 'back';
    if (
      direction !== 'finish' &&
      (isDown(progress) || progress[undoing ? 'undoReached' : 'reached'] !== 'cleanup')
    )
      await this.logbook.enter('cleanup');
    this.writer.claiming = false;
    this.stopped.clear();
    this.current = 'close';
    const context = this.contextFor('close');
    // A rollback that has stopped and moved nothing promises nothing about the application.
    const isObserved = !undoing || progress.reached !== 'prepare';
    const started = steps.map((step) => fillStep(step, progress.names));
    const outcome =
      isObserved && direction !== 'finish' ? await observeOutcome(plan, started, context) : undefined;
    const stamped = this.stampedObjects();
    // For what the writer protected though no step had foreseen the need.
    for (const statefulSet of Object.keys(progress.protection ?? {}))
      await unprotectStatefulSet(statefulSet, context);
    for (const object of plan.handBack) await this.handBack(object);
    await together(undoing ? stamped : [], IN_BULK, (object) => this.unstamp(object));
    const policies = await observePolicies(plan, context);
    const awaitsFinish = direction === 'forward' && plan.steps.some(({ stage }) => stage === 'finish');
    progress.state = undoing ? 'rolled-back' : awaitsFinish ? 'parked' : 'completed';
    return { outcome, policies };
  }

  private async unstamp(object: Ref): Promise<void> {
    await this.writer.change(object, (draft) => {
      if (!stampOf(draft, this.stamp)) return;
      removeStamp(draft, this.stamp);
      recordStopped(draft, undefined);
    });
  }

  /** A field that we own would conflict with the next server-side apply that changes it. */
  private async handBack(object: Ref): Promise<void> {
    await this.writer.change(object, (draft) => {
      const { managedFields = [], namespace } = draft.metadata;
      if (namespace !== this.lease.planned.namespace && !stampOf(draft, this.stamp)) return;
      const others = managedFields.filter(({ manager }) => manager !== FIELD_MANAGER);
      // An object that we applied under its owner's name would lose the stamp with the owner's next apply.
      for (const entry of others)
        setAt(entry, ['fieldsV1', 'f:metadata', 'f:annotations', `f:${STAMPS}`], undefined);
      if (others.length > 0) draft.metadata.managedFields = others;
    });
  }

  private async perform(step: PlannedStep, neighbourFailed: AbortSignal): Promise<void> {
    const key = this.course.steps.indexOf(step);
    this.current = key;
    this.signal.throwIfAborted();
    this.options.onEvent({ type: 'began', step: key });
    const context = this.contextFor(key, AbortSignal.any([this.signal, neighbourFailed]));
    await definitionOf(step).run(fillStep(step, this.lease.progress.names), context);
    this.options.onEvent({ type: 'ended', step: key });
  }

  private async saveManifests(objects: Plan['objects']): Promise<void> {
    const { saved } = this.lease;
    const isNews = Object.entries(objects).some(
      ([key, object]) =>
        !sameJson(withoutBookkeeping(object), withoutBookkeeping(saved.revised[key] ?? saved.objects[key])),
    );
    if (isNews) await this.lease.revise(objects);
    Object.assign(this.manifests, objects);
  }

  private contextFor(step: StepKey, signal = this.signal): StepContext {
    const { cluster, stamp, writer, release, lease, manifests } = this;
    const { timeoutMs, onEvent } = this.options;
    const report = (text: string, transient?: boolean): void =>
      onEvent({ type: 'doing', step, text, transient });
    return {
      cluster,
      stamp,
      release,
      timeoutMs,
      report,
      namespace: lease.planned.namespace,
      undoing: this.course.direction === 'back' || this.course.direction === 'abandon',
      change: writer.change.bind(writer),
      create: (key, applyAs) => writer.create(key, manifests[key], applyAs),
      remove: writer.remove.bind(writer),
      manifests: { all: manifests, save: (objects) => this.saveManifests(objects) },
      protection: {
        all: (lease.progress.protection ??= {}),
        save: () => lease.save(),
        planned: () => storageOf(lease.plan),
      },
      keepStopped: (workload) => this.stopped.add(workload),
      names: { of: (key) => lease.progress.names?.[key], set: (key, name) => this.logbook.name(key, name) },
      until: (wait) => until({ timeoutMs, ...this.stopped.guarding(wait), signal, onWaiting: report }),
      recordRelease: (disks) => this.logbook.noteEvidence(release.settle(disks)),
      notice: (text, fix) => {
        if (!this.noticed.has(text)) onEvent({ type: 'notice', text, fix });
        this.noticed.add(text);
      },
    };
  }
}
