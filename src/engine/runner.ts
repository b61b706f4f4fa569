import { setMaxListeners } from 'node:events';
import { ignoreStatus } from '../kube/client/api-error.ts';
import { FIELD_MANAGER, type Cluster } from '../kube/client/cluster.ts';
import { ReleaseWatch } from '../kube/client/release-watch.ts';
import { until } from '../kube/client/until.ts';
import { ref, refKey, sameRef, type Ref } from '../kube/objects/kinds.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import type { Policy } from '../kube/objects/volumes.ts';
import { recordStopped } from '../kube/objects/workloads.ts';
import { Postponed } from '../lib/errors.ts';
import { sameJson, setAt } from '../lib/json.ts';
import { distinctBy } from '../lib/lists.ts';
import { definitionOf } from '../steps/index.ts';
import { protectStatefulSet, unprotectStatefulSet } from '../steps/shared/statefulset-protection.ts';
import type { StepContext, Verification, LocalEnds } from '../steps/step.ts';
import { assertIsTarget, removeStamp, stampOf, STAMPS, type Stamp } from '../storage/stamp.ts';
import { excessOf } from './downtime-limit.ts';
import { IN_BULK, inGroups, together } from './groups.ts';
import { isUnfinished } from './journal/conflicts.ts';
import { isDown } from './journal/format.ts';
import type { JournalLock } from './journal/lock.ts';
import { stampFor } from './journal/read.ts';
import { type OtherSide, otherSideOf } from './other-side.ts';
import { objectsStamped, objectsWritten } from './plan/objects.ts';
import { storageOf, type Outcome } from './plan/outcome.ts';
import { isBefore, isDowntime, isStopOrSwap, type Plan, type PlannedStep } from './plan/plan.ts';
import { fillStep } from './plan/references.ts';
import { ProgressRecorder } from './progress-recorder.ts';
import { preconditionsOf } from './resume.ts';
import { type RunEvent, type RunPlan, type StepKey, stepsOf } from './run-plan.ts';
import { ServingWatch } from './serving-watch.ts';
import { StoppedWorkloads } from './stopped.ts';
import { observeOutcome, observePolicies, observeVerifications } from './verify.ts';
import { RunWindow } from './window.ts';
import { Writer } from './writer.ts';

/** Connections needed just before the scale-up: four reads and the journal's heartbeat. Watches occupy the others. */
const CONNECTIONS_AT_START = 5;

/** What a run may reach outside its namespace. */
export interface Elsewhere {
  /** In the namespace that the run may write to. */
  cluster?: Cluster;
  local?: LocalEnds;
  /** The steps whose place is out of reach. They are not run. */
  leftOut?: PlannedStep[];
}

export interface RunOptions {
  elsewhere?: Elsewhere;
  timeoutMs: number;
  confirmedStopped: string[];
  labels?: Record<string, string>;
  /** The end of the maintenance window (`--until`). No running workload is stopped after this time. */
  until?: number;
  /** Replaces the operation's `--max-downtime`, for this run and later ones. Infinity lifts it. */
  maxDowntimeMs?: number;
  /** The id of the saved plan that is being applied. */
  savedPlan?: string;
  /** Aborted, with an `Interrupted`, when the user asks us to stop. */
  signal: AbortSignal;
  onEvent: (event: RunEvent) => void;
  ask: (question: string) => Promise<boolean>;
}

/** A run's plan, with the manifests and the check that it needs. */
export interface RunInput extends RunPlan {
  objects: Plan['objects'];
  /**
   * Throws if the steps that are left are no longer safe, and throws `excess` if they would stop something that runs. It
   * is called just before anything is stopped.
   */
  recheck(
    cluster: Cluster,
    left: { plan: Plan; steps: PlannedStep[]; stamp: Stamp; until?: number; excess?: Postponed },
  ): Promise<void>;
}

/** What a run saw at its end. */
export interface Observation {
  outcome?: Outcome;
  /** By `pv/NAME`, for the volumes that were not to stay Retain. */
  policies: Record<string, Policy>;
  verified?: Verification[];
}

function withoutBookkeeping(object: KubeObject | undefined): unknown {
  const annotations = { ...object?.metadata.annotations, [STAMPS]: null };
  return { ...object, metadata: { ...object?.metadata, annotations, managedFields: null } };
}

/** Runs a plan in one direction, while holding the journal's lock. */
export class Runner {
  private readonly cluster: Cluster;
  private readonly stamp: Stamp;
  private readonly writer: Writer;
  private readonly signal: AbortSignal;
  private readonly noticed = new Set<string>();
  private readonly answers = new Map<string, Promise<boolean>>();
  private readonly release: ReleaseWatch;
  private readonly recorder: ProgressRecorder;
  private readonly stopped: StoppedWorkloads;
  private readonly serving: ServingWatch;
  private readonly window: RunWindow;
  private readonly manifests: Plan['objects'];
  private readonly otherSide?: OtherSide;
  private current: StepKey = 'open';

  constructor(
    cluster: Cluster,
    private readonly lock: JournalLock,
    private readonly input: RunInput,
    private readonly options: RunOptions,
  ) {
    const { planned, progress } = lock;
    this.signal = AbortSignal.any([options.signal, lock.lost.signal]);
    // Each request in flight listens to it.
    setMaxListeners(0, this.signal);
    const policy = {
      signal: this.signal,
      beforeWrite: () => lock.assertHeld(),
      onRetry: (cause: string) => options.onEvent({ type: 'retrying', step: this.current, cause }),
    };
    this.cluster = cluster.with(policy);
    this.stamp = stampFor(lock);
    const other = options.elsewhere?.cluster?.with({ ...policy, retryForMs: options.timeoutMs });
    this.otherSide = other && otherSideOf(other, lock, input.objects);
    this.manifests = { ...input.objects };
    this.writer = new Writer(this.cluster, lock, this.stamp, (draft, orphans) =>
      protectStatefulSet(draft, this.contextFor(this.current), { orphans }),
    );
    const disks = input.steps.flatMap((step) => definitionOf(step).disks?.(step) ?? []);
    const { confirmedStopped } = options;
    const scope = { namespace: planned.namespace, disks, confirmedStopped };
    this.release = new ReleaseWatch(this.cluster, scope, progress.sightings);
    this.recorder = new ProgressRecorder(this.cluster, lock, input.direction, input.steps, this.release);
    this.stopped = new StoppedWorkloads(this.cluster);
    this.window = new RunWindow(
      options.until,
      input.direction === 'forward' ? progress.maxDowntimeMs : undefined,
    );
    this.serving = new ServingWatch(this.cluster, lock);
  }

  async run(): Promise<Observation> {
    const { progress } = this.lock;
    try {
      await this.open();
      await this.runSteps();
      this.options.onEvent({ type: 'began', step: 'close' });
      return await this.close();
    } finally {
      progress.sightings = progress.state === 'open' ? this.recorder.observedPodsToKeep() : [];
    }
  }

  private async open(): Promise<void> {
    const { plan, progress } = this.lock;
    const { direction, steps, locks } = this.input;
    // Start the watches here, so that they have synced before the downtime starts.
    const reads = steps.flatMap((step) => definitionOf(step).reads(step, plan.namespace));
    for (const { verb, kind, namespace } of reads)
      if (verb === 'watch') this.cluster.informer(kind, namespace);
    if (this.input.steps.some(({ stage }) => isDowntime(stage))) this.serving.start();
    if (progress.reached === undefined && direction === 'forward') await this.recorder.enter('prepare');
    if (progress.epoch > 1) await together(this.stampedObjects(), IN_BULK, (object) => this.fence(object));
    for (const workload of locks)
      await this.writer.change(workload, (live) => assertIsTarget(live, workload, this.stamp), {
        stamp: true,
      });
    this.options.onEvent({ type: 'ended', step: 'open' });
  }

  /** Raising the epoch changes the object's version, so a write that an earlier run still has in flight fails. */
  private async fence(object: Ref): Promise<void> {
    const raised = this.writer.change(object, () => undefined);
    // An admission policy that denies every write may be the reason why the operation is abandoned.
    await (this.input.direction === 'abandon' ? ignoreStatus([403, 422], raised) : raised);
  }

  private stampedObjects(): Ref[] {
    const { plan, progress } = this.lock;
    const stamped = [...objectsStamped(plan, this.input.steps), ...this.input.locks];
    const protectedVolumes = Object.values(progress.protection ?? {})
      .flatMap(({ claims }) => Object.values(claims))
      .map(({ volume }) => ref('PersistentVolume', volume));
    return distinctBy([...stamped, ...protectedVolumes], refKey);
  }

  private async runSteps(): Promise<void> {
    const { direction, ahead, from } = this.input;
    const disruptive = ahead.filter(({ stage }) => isStopOrSwap(stage));
    const outages = distinctBy(disruptive, ({ phase }) => `${phase}`);
    let stage = ahead[0] && isBefore(ahead[0].stage, from) ? ahead[0].stage : from;
    let phase: number | undefined;
    for (const group of inGroups(ahead)) {
      const [first] = group;
      if (!first) continue;
      if (phase !== undefined && first.phase !== phase) this.recorder.endDowntime();
      if (outages.includes(first))
        await this.inWindow(first, () => this.checkBeforeStop(ahead, first, first === outages[0]));
      if (first.stage !== stage || first.phase !== phase) {
        if (direction === 'rollback' && isStopOrSwap(first.stage)) this.serving.holdRollback();
        await this.recorder.enter(first.stage, first.phase);
      } else if (stage === 'stop') {
        // A proof or a snapshot follows the unmount in the same stage, and can take minutes.
        await this.recorder.saveEvidence();
      }
      ({ stage, phase } = first);
      if (!isBefore(stage, 'start')) this.stopped.clear();
      this.writer.stampsOnFirstTouch = direction === 'forward' && !isBefore('swap', stage);
      await this.inWindow(first, () =>
        together(group, definitionOf(first), (step, failed) => this.runStep(step, failed)),
      );
    }
  }

  /** Does work for the step `next`, unless that would begin an outage that `--until` or `--max-downtime` forbids. */
  private async inWindow(next: PlannedStep, work: () => Promise<void>): Promise<void> {
    const steps = this.input.ahead.filter(({ stage, phase }) => stage === next.stage && phase === next.phase);
    try {
      await this.window.guard(steps, this.contextFor(this.current), work);
    } catch (error) {
      if (!(error instanceof Postponed)) throw error;
      this.recorder.cancelDowntime();
      for (const step of this.input.ahead.filter((one) => definitionOf(one).runsOnPostponing?.(one)))
        await definitionOf(step).run(step, this.contextFor(this.current));
      throw error;
    }
  }

  /** Preparation and the user's confirmation can take hours, so check again while nothing has been stopped. */
  private async checkBeforeStop(ahead: PlannedStep[], next: PlannedStep, isFirst: boolean): Promise<void> {
    const { plan, progress } = this.lock;
    const index = ahead.indexOf(next);
    const filled = ahead.map((step) => fillStep(step, progress.names));
    const quiet = { ...this.contextFor(this.current), report: () => undefined };
    await together(preconditionsOf(filled, filled[index]!), IN_BULK, (step) =>
      definitionOf(step).run(step, quiet),
    );
    // Check all phases before the first, and then only the next one. Checking all remaining phases each time would take
    // quadratic time.
    const steps = filled.slice(index).filter(({ phase }) => isFirst || phase === next.phase);
    const outage = steps.filter(({ phase }) => phase === next.phase);
    await this.input.recheck(this.cluster, {
      plan: { ...plan, objects: this.manifests },
      steps,
      stamp: this.stamp,
      until: this.window.end,
      excess: this.window.isCompleting ? undefined : excessOf(outage, quiet),
    });
    if (next.stage !== 'stop') return;
    await until({ ...this.release.caughtUp(), timeoutMs: this.options.timeoutMs, signal: this.signal });
    await this.cluster.warmUp(CONNECTIONS_AT_START);
  }

  private async close(): Promise<Observation> {
    const { plan, progress } = this.lock;
    const { direction, steps } = this.input;
    if (direction === 'abandon') {
      progress.state = 'abandoned';
      return { policies: {} };
    }
    const rollingBack = direction === 'rollback';
    const reached = rollingBack ? progress.undoReached : progress.reached;
    if (direction !== 'finish' && (isDown(progress) || reached !== 'cleanup'))
      await this.recorder.enter('cleanup');
    this.writer.stampsOnFirstTouch = false;
    this.stopped.clear();
    this.current = 'close';
    const context = this.contextFor('close');
    // A rollback that stopped and moved nothing has no outcome to verify.
    const isObserved = !rollingBack || progress.reached !== 'prepare';
    const started = steps.map((step) => fillStep(step, progress.names));
    const outcome =
      isObserved && direction !== 'finish' ? await observeOutcome(plan, started, context) : undefined;
    const stamped = this.stampedObjects();
    const left = direction === 'forward' ? stepsOf(plan, 'finish') : (this.input.deferred?.steps ?? []);
    const keepsClaims = left.some((step) => definitionOf(step).unprotects);
    // The Writer may have protected StatefulSets for which the plan has no step.
    for (const statefulSet of Object.keys(progress.protection ?? {}))
      await unprotectStatefulSet(statefulSet, context, keepsClaims);
    for (const object of plan.handBack) await this.releaseFields(object);
    const isUndone = progress.undoReached !== undefined;
    // `finish` needs the stamp to write outside the namespace, and to know a StatefulSet that was created again.
    const needed = objectsWritten(
      left.filter((step) => definitionOf(step).onlyPauses ?? definitionOf(step).unprotects),
    );
    const released = stamped.filter((object) => !needed.some((one) => sameRef(one, object)));
    await together(isUndone ? released : [], IN_BULK, (object) => this.unstamp(object));
    const policies = await observePolicies(plan, context);
    const verified = direction === 'forward' ? await observeVerifications(plan, context) : [];
    if (isUndone) progress.state = 'rolled-back';
    else progress.state = left.length > 0 ? 'parked' : 'completed';
    return { outcome, policies, verified };
  }

  private async unstamp(object: Ref): Promise<void> {
    await this.writer.change(object, (draft) => {
      if (!stampOf(draft, this.stamp)) return;
      removeStamp(draft, this.stamp);
      recordStopped(draft, undefined);
    });
  }

  /** Gives up our field ownership, which would conflict with the next server-side apply that changes the field. */
  private async releaseFields(object: Ref): Promise<void> {
    await this.writer.change(object, (draft) => {
      const { managedFields = [], namespace } = draft.metadata;
      if (namespace !== this.lock.planned.namespace && !stampOf(draft, this.stamp)) return;
      const others = managedFields.filter(({ manager }) => manager !== FIELD_MANAGER);
      // If we applied the object as its source's field manager, that manager owns our stamp, and its next apply would
      // remove the stamp.
      for (const entry of others)
        setAt(entry, ['fieldsV1', 'f:metadata', 'f:annotations', `f:${STAMPS}`], undefined);
      if (others.length > 0) draft.metadata.managedFields = others;
    });
  }

  private async runStep(step: PlannedStep, groupFailed: AbortSignal): Promise<void> {
    if (this.options.elsewhere?.leftOut?.includes(step)) return;
    const key = this.input.steps.indexOf(step);
    this.current = key;
    this.signal.throwIfAborted();
    this.options.onEvent({ type: 'began', step: key });
    const context = this.contextFor(key, AbortSignal.any([this.signal, groupFailed]));
    await definitionOf(step).run(fillStep(step, this.lock.progress.names), context);
    this.options.onEvent({ type: 'ended', step: key });
  }

  private async saveManifests(objects: Plan['objects']): Promise<void> {
    const { saved } = this.lock;
    const hasChanged = Object.entries(objects).some(
      ([key, object]) =>
        !sameJson(withoutBookkeeping(object), withoutBookkeeping(saved.revised[key] ?? saved.objects[key])),
    );
    if (hasChanged) await this.lock.revise(objects);
    Object.assign(this.manifests, objects);
  }

  private contextFor(step: StepKey, signal = this.signal): StepContext {
    const { cluster, stamp, writer, release, lock, manifests } = this;
    const { timeoutMs, onEvent } = this.options;
    const report = (text: string, transient?: boolean): void =>
      onEvent({ type: 'doing', step, text, transient });
    return {
      cluster,
      stamp,
      release,
      timeoutMs,
      window: this.window,
      report,
      namespace: lock.planned.namespace,
      rollingBack: this.input.direction === 'rollback' || this.input.direction === 'abandon',
      change: writer.change.bind(writer),
      create: (key, applyAs) => writer.create(key, manifests[key], applyAs),
      createVolume: writer.createVolume.bind(writer),
      remove: writer.remove.bind(writer),
      removeJournal: writer.removeJournal.bind(writer),
      evict: writer.evict.bind(writer),
      manifests: { all: manifests, save: (objects) => this.saveManifests(objects) },
      protection: {
        all: (lock.progress.protection ??= {}),
        save: () => lock.save(),
        planned: () => storageOf(lock.plan),
      },
      estimates: (lock.progress.estimates ??= {}),
      verified: {
        all: (lock.progress.verified ??= {}),
        set: (source, verification) => this.recorder.recordVerification(source, verification),
      },
      destination: () => ({ ...this.contextFor(step, signal), ...this.otherSide }),
      local: this.options.elsewhere?.local ?? {},
      say: (text) => onEvent({ type: 'said', text }),
      keepStopped: (workload) => this.stopped.add(workload),
      servingAtStop: (workload) => this.stopped.servingAtStop(workload),
      names: {
        of: (key) => lock.progress.names?.[key],
        set: (key, name) => this.recorder.recordName(key, name),
      },
      until: (wait) => {
        const isPause = (wait.timeoutMs ?? timeoutMs) < timeoutMs;
        return until({ timeoutMs, ...this.stopped.guarding(wait), isPause, signal, onWaiting: report });
      },
      recordRelease: (disks) => this.recorder.recordEvidence(release.settle(disks)),
      recordLeftStopped: (workload, replicas) => this.recorder.recordLeftStopped(workload, replicas),
      isUnfinished: async (journal) => journal !== stamp.journal && isUnfinished(cluster, journal),
      ask: (question) => {
        const answer = this.answers.get(question) ?? this.options.ask(question);
        this.answers.set(question, answer);
        return answer;
      },
      notice: (text, fix) => {
        if (!this.noticed.has(text)) onEvent({ type: 'notice', text, fix });
        this.noticed.add(text);
      },
    };
  }
}
