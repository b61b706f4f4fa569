import type { Protection } from '../bookkeeping/protection.ts';
import type { Stamp } from '../bookkeeping/stamp.ts';
import type { ClusterReader } from '../kube/client/cluster.ts';
import type { ReleaseWatch } from '../kube/client/release-watch.ts';
import type { Wait } from '../kube/client/until.ts';
import type { Kind, Permission, Ref, Target, Write } from '../kube/objects/kinds.ts';
import type { Disk } from '../kube/objects/release.ts';
import type { KubeObject, ObjectsByKind, Workload } from '../kube/objects/types.ts';

/** Enough to hide the round trips, and few enough for the API server's fair queuing. */
export const WRITES_AT_ONCE = 16;

/** What a step needs in order to tell whether it is done. */
export interface ReadContext {
  cluster: ClusterReader;
  stamp: Stamp;
}

export interface ChangeOptions<T> {
  /** The object as it was just read, which saves reading it again. */
  known?: T;
  /** Stamps the object, even if nothing else changes. */
  stamp?: boolean;
}

/** What a step runs with. Every write goes through it, so that each is fenced and has a precondition. */
export interface StepContext extends ReadContext {
  namespace: string;
  /** A rollback leaves alone what someone else has changed, where a forward run stops. */
  undoing: boolean;
  release: ReleaseWatch;
  timeoutMs: number;
  /**
   * Reads the object, lets `edit` change a copy, and writes the difference if the object has not moved meanwhile;
   * if it has, starts again. Resolves to the object as it then is, or undefined if there is none.
   */
  change<K extends Kind>(
    target: Ref<K>,
    edit: (draft: ObjectsByKind[K]) => void | Promise<void>,
    options?: ChangeOptions<ObjectsByKind[K]>,
  ): Promise<ObjectsByKind[K] | undefined>;
  /** Creates the plan's manifest of this key, stamped as made by this operation. */
  create(key: string, applyAs?: string): Promise<KubeObject>;
  /** Deletes the object if `confirm` agrees, as it was when it did. Resolves to what was deleted. */
  remove<K extends Kind>(
    target: Ref<K>,
    confirm: (live: ObjectsByKind[K]) => boolean | Promise<boolean>,
    propagation?: 'Orphan',
  ): Promise<KubeObject | undefined>;
  manifests: {
    /** By their keys. One that is set here lasts for this run. */
    all: Record<string, KubeObject>;
    /** Sets some for later runs too. */
    save(objects: Record<string, KubeObject>): Promise<void>;
  };
  /** The journal's record of how StatefulSets have been protected, by their names. */
  protection: {
    all: Record<string, Protection>;
    save(): Promise<void>;
    /** The claims and volumes that the plan's own steps look after. */
    planned(): { claims: Set<string>; volumes: Set<string> };
  };
  /** From now until the `start` stage, every wait fails if someone scales the workload up. */
  keepStopped(workload: Workload): void;
  /** What placeholders stand for. A name is in the journal, and in the steps that follow, once it is set. */
  names: {
    of(placeholder: string): string | undefined;
    set(placeholder: string, name: string): Promise<void>;
  };
  /** Waits, within the run's deadline unless given another, and tells the user for what. */
  until(wait: Pick<Wait, 'lists' | 'outstanding'> & { timeoutMs?: number }): Promise<void>;
  /** Writes the evidence for these disks into the audit record. */
  recordRelease(disks: Disk[]): void;
  /** Says what the step is doing now. A `transient` text is a progress bar, which a log can do without. */
  report(text: string, transient?: boolean): void;
  /** Says something that the plan did not. */
  notice(text: string, fix?: string[]): void;
}

export interface StartedWorkload {
  workload: Target<'Deployment' | 'StatefulSet'>;
  replicas: number;
  replaces?: Target;
}

export interface ObservedWorkload {
  workload: string;
  replicas: number;
  ready: boolean;
}

/** The engine knows a step only by these methods and traits. */
export interface StepDefinition<S> {
  describe(step: S): string;
  /** The same by hand. */
  kubectl(step: S, namespace: string): string[];
  writes(step: S): Write[];
  /** What it reads. Each object that it writes is also read, which goes without saying. */
  reads(step: S, namespace: string): Permission[];
  /** The disks whose pods must be followed from before the first step. */
  disks?(step: S): Disk[];
  /** From live state alone. Absent for a step that only waits. */
  isDone?(step: S, view: ReadContext): Promise<boolean>;
  /** How many neighbours of this kind, on different objects, run at once. One if absent. */
  atOnce?: number;
  /** Whether it runs to its end though a neighbour has failed. */
  outlastsFailures?: boolean;
  /** Whether it brings about a state that later stages count on and others can undo, so that a resumed swap repeats it. */
  isPrecondition?(step: S): boolean;
  /** The action that has work again, on the same object, once this step has run: `start` after `stop`. */
  makesWorkFor?: string;
  /** It stops or starts a workload. */
  scales?: boolean;
  /** It has no work in a run that neither scales nor swaps anything. */
  onlyForRestart?: boolean;
  /** It changes nothing but whether a controller is paused, so it may write to one in another namespace. */
  onlyPauses?: boolean;
  starts?(step: S): StartedWorkload;
  /** Reads, at the end of a run, what it has started. Fails if that is gone or mounts one of the `retired` claims. */
  observe?(step: S, retired: string[], context: StepContext): Promise<ObservedWorkload>;
  /** Makes in `draft` the change that it would make to an object that it patches, for a server dry run. */
  preview?(step: S, draft: KubeObject): void;
  /** Safe to repeat, and writes nothing if already done. */
  run(step: S, context: StepContext): Promise<void>;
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
