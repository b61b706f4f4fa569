import {
  byStage,
  isBefore,
  isDowntime,
  type Mount,
  type Plan,
  type PlannedStep,
  type RollbackStep,
  type Stage,
  type PlannedStepOf,
} from '../engine/plan/plan.ts';
import type { Request } from '../engine/plan/request.ts';
import { kindName, KINDS, refOf, sameRef, targetOf, type Ref } from '../kube/objects/kinds.ts';
import type { KubeObject, Volume } from '../kube/objects/types.ts';
import { capacityOf, policyOf } from '../kube/objects/volumes.ts';
import { bySeverity, type Finding } from '../lib/findings.ts';
import { canonical, sameJson, valueAt, type Path } from '../lib/json.ts';
import { distinctBy } from '../lib/lists.ts';
import type { Advice } from '../lib/shell.ts';
import type { Edit } from '../steps/edit.ts';
import type { Step, StepOf } from '../steps/index.ts';

type When = Pick<RollbackStep, 'since' | 'before'>;
type OwnerChange = Pick<StepOf<'set-owners'>, 'remove' | 'add'>;
type CreateOptions = Omit<StepOf<'create'>, 'action' | 'object' | 'manifest'>;

export function manifestKey({ kind, name }: Ref, variant?: string): string {
  return [KINDS[kind].short, name, variant].filter(Boolean).join('-');
}

export function mountOf(volume: Volume, claim?: KubeObject, workload?: KubeObject): Mount {
  const names = {
    workload: workload && kindName(workload),
    claim: claim && kindName(claim),
    volume: kindName(volume),
  };
  return { ...names, policy: policyOf(volume), size: capacityOf(volume) };
}

/** The step that sets these fields of the object; undefined if they have these values already. */
export function editOf(object: KubeObject, purpose: string, fields: [Path, unknown][]): Edit | undefined {
  const changes = fields
    .map(([path, to]) => ({ path, from: valueAt(object, path) ?? null, to: to ?? null }))
    .filter(({ from, to }) => !sameJson(from, to));
  return changes.length > 0 ? { action: 'edit', object: refOf(object), purpose, changes } : undefined;
}

export function setOwners(object: KubeObject, { remove = [], add = [] }: Partial<OwnerChange>): Step {
  return { action: 'set-owners', object: refOf(object), remove, add };
}

export function reversed(edit: Edit, purpose: string): Edit {
  const changes = edit.changes.map(({ path, from, to }) => ({ path, from: to, to: from }));
  return { ...edit, purpose, changes };
}

/**
 * Collects the steps of a plan. Within a stage, the order is:
 * 1. the pauses;
 * 2. the other steps, in the order in which they were added;
 * 3. the unpauses, in reverse order;
 * 4. the steps added as `last`.
 * The `cleanup` stage of a rollback runs in reverse order.
 */
export class PlanBuilder {
  readonly findings: Finding[] = [];
  readonly undoWarnings: Finding[] = [];
  readonly notes: Advice[] = [];
  readonly mounts: Plan['mounts'] = [];
  readonly locks: Plan['locks'] = [];
  private readonly steps: PlannedStep[] = [];
  private readonly lastSteps: PlannedStep[] = [];
  private readonly rollbackSteps: RollbackStep[] = [];
  private readonly lastRollbackSteps: RollbackStep[] = [];
  private readonly objects: Plan['objects'] = {};
  private readonly handBack: Ref[] = [];
  private readonly finishers: ((steps: PlannedStep[]) => void)[] = [];
  private readonly revisions: ((steps: PlannedStep[]) => PlannedStep[])[] = [];
  private phases?: { forward: number; rollback: number; from: Stage };

  constructor(
    readonly request: Request,
    readonly subject: Ref,
    readonly namespace: string,
  ) {}

  add(stage: Stage, step: Step, { last = false } = {}): void {
    const { phases } = this;
    const planned: PlannedStep = { ...step, stage };
    if (phases && !isBefore(stage, phases.from) && isBefore(stage, 'cleanup')) planned.phase = phases.forward;
    (last ? this.lastSteps : this.steps).push(planned);
  }

  /** Adds a step to the rollback. The operation may have stopped anywhere, so the step may find nothing to do. */
  addRollback(stage: Stage, step: Step, when: When = {}, { last = false } = {}): void {
    const planned: RollbackStep = { ...step, stage, ...when };
    if (this.phases && isDowntime(stage)) planned.phase = this.phases.rollback;
    (last ? this.lastRollbackSteps : this.rollbackSteps).push(planned);
  }

  /** Calls `addSteps` for each item. Each item's steps form one phase (one outage). A rollback reverses the phases. */
  inPhases<T>(items: T[], addSteps: (item: T) => void): void {
    for (const [index, item] of items.entries()) {
      this.phases = { forward: index, rollback: items.length - 1 - index, from: 'prepare' };
      addSteps(item);
    }
    this.phases = undefined;
  }

  /** From now on, every step from `stop` to `start` belongs to one phase. */
  makeDowntimeOnePhase(): void {
    this.phases = { forward: 0, rollback: 0, from: 'stop' };
  }

  /** Adds a step at the start of its stage, outside any phase. */
  addFirst(stage: Stage, step: Step): void {
    this.steps.unshift({ ...step, stage });
  }

  /** Has `finisher` add what depends on all the other steps, once those are known. */
  atEnd(finisher: (steps: PlannedStep[]) => void): void {
    this.finishers.push(finisher);
  }

  /** Has `revise` change the finished list of steps. */
  reviseAtEnd(revise: (steps: PlannedStep[]) => PlannedStep[]): void {
    this.revisions.push(revise);
  }

  /** The unpauses, in the order in which they run within a stage. */
  get unpauses(): PlannedStepOf<'unpause'>[] {
    return [...this.steps.toReversed(), ...this.lastSteps].filter((step) => step.action === 'unpause');
  }

  /** What stays paused until `finish`. */
  get leftPaused(): Ref[] {
    return this.unpauses.filter(({ stage }) => stage === 'finish').map(({ object }) => object);
  }

  /** Moves an unpause to the very end of `finish`. */
  unpauseLast(unpause: PlannedStepOf<'unpause'>): void {
    for (const steps of [this.steps, this.lastSteps].filter((some) => some.includes(unpause)))
      steps.splice(steps.indexOf(unpause), 1);
    this.add('finish', unpause, { last: true });
  }

  /** Records that the plan changes the object, so that its server-side apply managers get their fields back later. */
  touches(object: KubeObject): void {
    if (object.metadata.managedFields?.some(({ operation }) => operation === 'Apply'))
      this.addHandBack(refOf(object));
  }

  /** Adds a step that sets fields of the object. If a `rollbackPurpose` is given, a rollback sets them back. */
  edit(
    stage: Stage,
    object: KubeObject,
    [purpose, rollbackPurpose]: [string, string?],
    fields: [Path, unknown][],
  ): void {
    const edit = editOf(object, purpose, fields);
    if (!edit) return;
    this.touches(object);
    this.add(stage, edit);
    if (rollbackPurpose) this.addRollback('cleanup', reversed(edit, rollbackPurpose));
  }

  /** Stores a manifest in the plan. Returns the steps that create the object and that delete it again. */
  manifest(
    object: KubeObject,
    options: CreateOptions & { original?: KubeObject; variant?: string } = {},
  ): {
    key: string;
    create: StepOf<'create'>;
    remove: StepOf<'delete'>;
  } {
    const { original, variant = original && 'original', ...rest } = options;
    const target = refOf(object);
    const key = manifestKey(target, variant);
    this.objects[key] = object;
    if (rest.applyAs || rest.managers) this.addHandBack(target);
    return {
      key,
      create: { action: 'create', object: original ? targetOf(original) : target, manifest: key, ...rest },
      remove: { action: 'delete', object: target, made: key },
    };
  }

  /** Gives up our ownership of the object's fields at the end, so that a server-side apply meets no conflict. */
  addHandBack(object: Ref): void {
    if (!this.handBack.some((other) => sameRef(object, other))) this.handBack.push(object);
  }

  build(title: string): Plan {
    for (const finisher of this.finishers.splice(0)) finisher([...this.steps, ...this.lastSteps]);
    const { request, subject, namespace, locks, handBack, mounts, notes, undoWarnings, objects } = this;
    const findings = bySeverity(distinctBy(this.findings, (finding) => JSON.stringify(finding)));
    const having = (action: string): PlannedStep[] => this.steps.filter((step) => step.action === action);
    const others = this.steps.filter(({ action }) => action !== 'pause' && action !== 'unpause');
    const ordered = byStage([
      ...having('pause'),
      ...others,
      ...having('unpause').reverse(),
      ...this.lastSteps,
    ]);
    const steps = this.revisions.reduce((some, revise) => revise(some), ordered);
    const isCleanup = ({ stage }: RollbackStep): boolean => stage === 'cleanup';
    const undo = byStage([
      ...distinctBy(
        this.rollbackSteps.filter((step) => !isCleanup(step)),
        canonical,
      ),
      ...this.lastRollbackSteps,
      ...this.rollbackSteps.filter(isCleanup).reverse(),
    ]);
    return {
      request,
      subject,
      namespace,
      title,
      findings,
      locks,
      steps,
      undo,
      handBack,
      mounts,
      notes,
      undoWarnings,
      objects,
    };
  }
}
