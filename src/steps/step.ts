import type { Readable, Writable } from 'node:stream';
import type * as z from 'zod/mini';
import type { ClusterReader } from '../kube/client/cluster.ts';
import type { ReleaseWatch } from '../kube/client/release-watch.ts';
import type { Wait } from '../kube/client/until.ts';
import type { Kind, Permission, Ref, Target, Write } from '../kube/objects/kinds.ts';
import type { Disk } from '../kube/objects/release.ts';
import type { KubeObject, ObjectsByKind, Pod, Workload, Volume } from '../kube/objects/types.ts';
import type { Advice } from '../lib/shell.ts';
import type { Protection } from '../storage/protection.ts';
import type { Stamp } from '../storage/stamp.ts';
import type { LocalPath } from './copying/archives/partial.ts';
import type { CopyResult, Estimate } from './copying/protocol.ts';

/** Enough to hide network latency, and few enough for the API server's fair queuing. */
export const WRITES_AT_ONCE = 16;

/** What a step needs in order to tell whether it is done. */
export interface ReadContext {
  cluster: ClusterReader;
  stamp: Stamp;
}

export interface MaintenanceWindow {
  /** The time given with `--until`, if it applies. */
  readonly end: number | undefined;
  /** The limit given with `--max-downtime`, if there is one. A rollback has none. */
  readonly maxDowntimeMs: number | undefined;
  /** Throws `WindowEnded` if no outage may begin any more. */
  assertOpen(): void;
}

export interface SendOptions<T> {
  /** Called with the object as read, just before the write is sent and before each retry. It throws to prevent that. */
  beforeSend?: (live: T) => void;
}

export interface EvictOptions extends SendOptions<Pod> {
  dryRun?: boolean;
}

export interface ChangeOptions<T> extends SendOptions<T> {
  /** The object as it was just read, which saves reading it again. */
  known?: T;
  /** Stamps the object, even if nothing else changes. */
  stamp?: boolean;
}

/** What a run may read or write on this machine. It comes from the user, and never from a journal alone. */
export interface LocalEnds {
  from?: LocalPath | { kind: 'stream'; stream: Readable };
  to?: LocalPath | { kind: 'stream'; stream: Writable };
}

/**
 * The context of a running step. All writes go through it, so each has a precondition and is refused once a newer run
 * has taken over.
 */
export interface StepContext extends ReadContext {
  namespace: string;
  /** True in a rollback, which keeps other people's changes where a forward run would fail on them. */
  rollingBack: boolean;
  release: ReleaseWatch;
  timeoutMs: number;
  window: MaintenanceWindow;
  /**
   * Reads the object, lets `edit` change a copy, and patches the difference. On a conflict it starts again.
   * Resolves to the resulting object, or undefined if the object does not exist.
   */
  change<K extends Kind>(
    target: Ref<K>,
    edit: (draft: ObjectsByKind[K]) => void | Promise<void>,
    options?: ChangeOptions<ObjectsByKind[K]>,
  ): Promise<ObjectsByKind[K] | undefined>;
  /** Creates the plan's manifest of this key, stamped as made by this operation. */
  create(key: string, applyAs?: string): Promise<KubeObject>;
  /**
   * Creates a volume, stamped. The journal is no authority for where a disk is, so after the first run the step must
   * take that from a live volume.
   */
  createVolume(volume: Volume): Promise<Volume>;
  /** Deletes another operation's journal, if it still has this uid and this resourceVersion. */
  removeJournal(journal: Target<'ConfigMap'>, version: string): Promise<void>;
  /** Deletes the exact version of the object that `confirm` accepted. Resolves to the deleted object. */
  remove<K extends Kind>(
    target: Ref<K>,
    confirm: (live: ObjectsByKind[K]) => boolean | Promise<boolean>,
    propagation?: 'Orphan',
  ): Promise<KubeObject | undefined>;
  /** Evicts the exact version of the pod that `confirm` accepted. */
  evict(pod: Ref<'Pod'>, confirm: (live: Pod) => boolean, options?: EvictOptions): Promise<void>;
  manifests: {
    /** By manifest key. A manifest that is assigned here lasts for this run only. */
    all: Record<string, KubeObject>;
    /** Also stores the manifests in the journal, for later runs. */
    save(objects: Record<string, KubeObject>): Promise<void>;
  };
  /** The journal's record of how StatefulSets have been protected, by their names. */
  protection: {
    all: Record<string, Protection>;
    save(): Promise<void>;
    /** The claims and volumes that the plan's own steps protect. */
    planned(): { claims: Set<string>; volumes: Set<string> };
  };
  /** From now until the `start` stage, every wait fails if someone scales the workload up. */
  keepStopped(workload: Workload): void;
  /** How many of its replicas were Ready when this run stopped it. Undefined if this run found it stopped. */
  servingAtStop(workload: Ref): number | undefined;
  /** The real names of placeholders. `set` saves a name in the journal, and later steps use it. */
  names: {
    of(placeholder: string): string | undefined;
    set(placeholder: string, name: string): Promise<void>;
  };
  /** The journal's estimates of the final passes, by the claim's name. They are saved with its next write. */
  estimates: Record<string, Estimate>;
  /** The journal's record of how each source of a `copy` was verified. A pass unsets it before it writes. */
  verified: {
    all: Record<string, Verification>;
    set(source: string, verification: Verification | undefined): Promise<void>;
  };
  /** The same run, in the namespace and the cluster that a `copy` goes to. */
  destination(): StepContext;
  local: LocalEnds;
  /** Waits, by default for the run's timeout, and tells the user what it is waiting for. */
  until(wait: Pick<Wait, 'informers' | 'outstanding'> & { timeoutMs?: number }): Promise<void>;
  /** Records in the journal the evidence that these volumes were unmounted. */
  recordRelease(disks: Disk[]): void;
  /** Saves in the journal the replica count that a rollback gives back to a workload that is left stopped. */
  recordLeftStopped(workload: Ref, replicas: number): Promise<void>;
  /** Whether another operation, named by its journal as `namespace/name`, may still go on. */
  isUnfinished(journal: string): Promise<boolean>;
  /** Says what the step is doing now. A `transient` text is a progress bar, which a log can do without. */
  report(text: string, transient?: boolean): void;
  /** Prints a line that stays on the screen, and is no warning. */
  say(text: string): void;
  /** Tells the user something that the plan did not show. */
  notice(text: string, fix?: Advice[]): void;
  /** Asks the user, once in a run for each question. `--yes` answers it. */
  ask(question: string): Promise<boolean>;
}

export interface StartedWorkload {
  workload: Target<'Deployment' | 'StatefulSet'>;
  replicas: number;
}

export interface ObservedWorkload {
  workload: string;
  replicas: number;
  /** All its replicas are Ready. */
  ready: boolean;
  /** If not all were Ready before: how many were, and are again. */
  serving?: number;
}

/** How a claim's copy was compared with its original. */
export interface Verification extends Omit<CopyResult, 'digest'> {
  claim: string;
  /** Where `copy` has put it. */
  to?: string;
}

/** The engine knows a step only by these methods and traits. */
export interface StepDefinition<S> {
  describe(step: S): string;
  /** The equivalent kubectl commands. */
  kubectl(step: S, namespace: string): Advice[];
  writes(step: S): Write[];
  /** The permissions that the step needs besides its writes. `get` on each written object is implied. */
  reads(step: S, namespace: string): Permission[];
  /** What the step writes and needs through `context.destination()`. The engine leaves that to the operation's `reach`. */
  atDestination?(step: S): { writes: Write[]; reads: Permission[] };
  /** The step needs `context.local`. */
  isLocal?: boolean;
  /** This step of a rollback only clears away what the operation made, so `abandon` takes it too. */
  clearsUp?: boolean;
  /** The disks whose pods must be watched from the start of the run. */
  disks?(step: S): Disk[];
  /** Judged from live state alone. Absent for a step that only waits. */
  isDone?(step: S, view: ReadContext): Promise<boolean>;
  /** How many consecutive steps of this action, on different objects, may run at once. Default: 1. */
  atOnce?: number;
  /** The step keeps running when a concurrent step fails. */
  outlastsFailures?: boolean;
  /**
   * Whether later stages rely on the step's result. Someone may have undone that result, so a run that resumes at the
   * swap repeats the step.
   */
  isPrecondition?(step: S): boolean;
  /** The actions that must run again on the same object after this step: `start` after `stop`. */
  makesWorkFor?: string[];
  /** The step stops or starts a workload. */
  scales?: boolean;
  /** Whether the step has taken pods down that only the rest of the run brings back. */
  hasBegunOutage?(step: S, view: ReadContext): Promise<boolean>;
  /** How long the step should keep the application down, for `--max-downtime`. Infinity if that cannot be told. */
  estimateMs?(step: S, context: StepContext): number | undefined;
  /** Takes back what the step has prepared for an outage that the end of the window has prevented. */
  postpone?(step: S, context: StepContext): Promise<void>;
  /** Whether the step also runs when an outage is postponed, which may be for days. A resume does its reverse again. */
  runsOnPostponing?(step: S): boolean;
  /** The step is skipped in a run that neither scales nor swaps anything. */
  onlyForRestart?: boolean;
  /** The step only pauses or unpauses a controller, so it may write to one in another namespace. */
  onlyPauses?: boolean;
  /** While such a step is left for `finish`, the end of a run gives no StatefulSet its retention policy back. */
  unprotects?: boolean;
  starts?(step: S): StartedWorkload;
  /** Reads the started workload at the end of a run. Fails if it is gone or mounts one of `oldClaims`. */
  observe?(step: S, oldClaims: string[], context: StepContext): Promise<ObservedWorkload>;
  /** Reads, at the end of a forward run, how the step's copy was verified. */
  verification?(step: S, view: ReadContext): Promise<Verification | undefined>;
  /** Applies the step's patch to `draft`, for a server dry run. */
  preview?(step: S, draft: KubeObject): void;
  /** Safe to repeat, and writes nothing if already done. */
  run(step: S, context: StepContext): Promise<void>;
}

export function defineStep<Schema extends z.ZodMiniType>(
  schema: Schema,
  definition: StepDefinition<z.infer<Schema>>,
): StepDefinition<z.infer<Schema>> & { schema: Schema } {
  return { ...definition, schema };
}

export function watching(kinds: Kind[], namespace?: string): Permission[] {
  return kinds.flatMap((kind): Permission[] => [
    { verb: 'list', kind, namespace },
    { verb: 'watch', kind, namespace },
  ]);
}

export function writing(verb: Write['verb'], { kind, namespace, name }: Ref): Write {
  return { verb, kind, namespace, name };
}
