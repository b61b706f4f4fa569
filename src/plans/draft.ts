import { bySeverity, type Finding } from '../model/findings.ts';
import { sameJson, valueAt, type Path } from '../model/json.ts';
import { KINDS, refOf, sameRef, spell, type Kind, type Ref } from '../model/kinds.ts';
import type { KubeObject, Volume } from '../model/objects.ts';
import {
  byStage,
  type Mount,
  type Plan,
  type PlannedStep,
  type Stage,
  type Target,
  type UndoStep,
} from '../model/plan.ts';
import { capacityOf, policyOf } from '../model/volumes.ts';
import type { Edit } from '../steps/edit.ts';
import type { Step } from '../steps/index.ts';
import type { Request } from '../model/request.ts';

type When = Pick<UndoStep, 'since' | 'before'>;
type CreateOptions = Omit<Extract<Step, { action: 'create' }>, 'action' | 'object' | 'manifest'>;

export function targetOf<K extends Kind = Kind>(object: KubeObject): Target<K> {
  return { ...refOf<K>(object), uid: object.metadata.uid };
}

export function mountOf(volume: Volume, claim?: KubeObject, workload?: KubeObject): Mount {
  const names = {
    workload: workload && spell(workload),
    claim: claim && spell(claim),
    volume: spell(volume),
  };
  return { ...names, policy: policyOf(volume), size: capacityOf(volume) };
}

/** The step that sets these fields of the object; undefined if they are so already. */
export function editOf(object: KubeObject, purpose: string, fields: [Path, unknown][]): Edit | undefined {
  const changes = fields
    .map(([path, to]) => ({ path, from: valueAt(object, path) ?? null, to: to ?? null }))
    .filter(({ from, to }) => !sameJson(from, to));
  return changes.length > 0 ? { action: 'edit', object: refOf(object), purpose, changes } : undefined;
}

export function reversed(edit: Edit, purpose: string): Edit {
  return {
    ...edit,
    purpose,
    changes: edit.changes.map(({ path, from, to }) => ({ path, from: to, to: from })),
  };
}

/** A plan in the making. Within a stage, steps run in the order in which they were added. */
export class Draft {
  readonly findings: Finding[] = [];
  readonly undoWarnings: Finding[] = [];
  readonly notes: string[] = [];
  readonly mounts: Plan['mounts'] = [];
  readonly locks: Plan['locks'] = [];
  private readonly steps: PlannedStep[] = [];
  private readonly deferred: PlannedStep[] = [];
  private readonly undoSteps: UndoStep[] = [];
  private readonly reverts: UndoStep[] = [];
  private readonly objects: Plan['objects'] = {};
  private readonly handBack: Ref[] = [];

  constructor(
    private readonly request: Request,
    readonly subject: Ref,
    readonly namespace: string,
  ) {}

  add(stage: Stage, step: Step): void {
    this.steps.push({ ...step, stage });
  }

  /** Adds a step to the end of its stage. Deferred steps run in reverse order, as nested brackets close. */
  defer(stage: Stage, step: Step): void {
    this.deferred.unshift({ ...step, stage });
  }

  /** Adds a step behind all that its stage has so far, deferred steps too. */
  addAfterDeferred(stage: Stage, step: Step): void {
    this.deferred.push({ ...step, stage });
  }

  /** What stays paused until `finish`. */
  get leftPaused(): Ref[] {
    return this.deferred.flatMap((step) =>
      step.action === 'unpause' && step.stage === 'finish' ? [step.object] : [],
    );
  }

  /** Adds a step to the rollback. It runs wherever the operation stopped, so it must cope with nothing to undo. */
  onUndo(stage: Stage, step: Step, when: When = {}): void {
    this.undoSteps.push({ ...step, stage, ...when });
  }

  /** Adds a step to the rollback's last stage, ahead of those added before it. */
  revert(step: Step, when: When = {}): void {
    this.reverts.unshift({ ...step, stage: 'cleanup', ...when });
  }

  /** Adds steps that a rollback does not revert. */
  lasting(addSteps: () => void): void {
    const earlier = this.reverts.length;
    addSteps();
    this.reverts.splice(0, this.reverts.length - earlier);
  }

  /** Notes that an existing object is changed, so that its own managers get their fields back afterwards. */
  touches(object: KubeObject): void {
    if (object.metadata.managedFields?.some(({ operation }) => operation === 'Apply'))
      this.returnFields(refOf(object));
  }

  /** Sets fields, and has a rollback set them back. */
  edit(
    stage: Stage,
    object: KubeObject,
    purposes: [string, string],
    fields: [Path, unknown][],
  ): Edit | undefined {
    const edit = editOf(object, purposes[0], fields);
    if (!edit) return undefined;
    this.touches(object);
    this.add(stage, edit);
    this.revert(reversed(edit, purposes[1]));
    return edit;
  }

  /** Keeps a manifest, and gives the steps that create it and that delete what they created. */
  manifest(
    object: KubeObject,
    options: CreateOptions & { original?: KubeObject; variant?: string } = {},
  ): { key: string; create: Step; remove: Extract<Step, { action: 'delete' }> } {
    const { original, variant = original && 'original', ...rest } = options;
    const target = refOf(object);
    const key = [KINDS[target.kind].short, target.name, variant].filter(Boolean).join('-');
    this.objects[key] = object;
    if (rest.applyAs || rest.managers) this.returnFields(target);
    return {
      key,
      create: { action: 'create', object: original ? targetOf(original) : target, manifest: key, ...rest },
      remove: { action: 'delete', object: target, made: key },
    };
  }

  private returnFields(object: Ref): void {
    if (!this.handBack.some((other) => sameRef(object, other))) this.handBack.push(object);
  }

  build(title: string): Plan {
    const { request, subject, namespace, locks, handBack, mounts, notes, undoWarnings, objects } = this;
    const findings = bySeverity([
      ...new Map(this.findings.map((finding) => [JSON.stringify(finding), finding])).values(),
    ]);
    const [steps, undo] = [
      byStage([...this.steps, ...this.deferred]),
      byStage([...this.undoSteps, ...this.reverts]),
    ];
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
