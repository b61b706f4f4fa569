// The fields in which steps and plans refer to objects. Nothing else in them is ever rewritten.
import type { Target } from '../../kube/objects/kinds.ts';
import type { Disk } from '../../kube/objects/release.ts';
import { mapAdvice } from '../../lib/shell.ts';
import type { Step } from '../../steps/index.ts';
import { fillText, type Names } from '../../storage/placeholders.ts';
import { claimIn, volumeIn } from './outcome.ts';
import type { Mount, PublicPlan } from './plan.ts';

const TARGET_FIELDS = ['object', 'workload', 'statefulSet', 'replaces', 'parked', 'claim', 'from', 'to'];
const TARGET_LISTS = ['unlessRunning', 'whileRunning'];

export function mapTargets<S extends Step>(step: S, map: (target: Target) => Target): S {
  const fields = Object.entries(step).map(([key, value]: [string, unknown]) => {
    if (typeof value !== 'object' || value === null) return [key, value];
    if (TARGET_LISTS.includes(key)) return [key, (value as Target[]).map(map)];
    return [key, TARGET_FIELDS.includes(key) ? map(value as Target) : value];
  });
  return Object.fromEntries(fields) as S;
}

function mapDisks<S extends Step>(step: S, map: (disk: Disk) => Disk): S {
  if ('disks' in step) return { ...step, disks: step.disks.map(map) };
  return 'disk' in step ? { ...step, disk: map(step.disk) } : step;
}

/** New names, by old name, for volumes and for claims in the plan's namespace. */
export interface Renames {
  volumes?: Names;
  claims?: Names;
}

function nameIn(names: Names = {}, name: string): string {
  return Object.hasOwn(names, name) ? (names[name] ?? name) : name;
}

/** Only for text that we wrote, which names objects in kubectl's form. */
function renameInText(text: string, { volumes, claims }: Renames): string {
  return text.replace(
    /\b(pvc?)\/([\w.-]*\w)/g,
    (_, kind: string, name: string) => `${kind}/${nameIn(kind === 'pv' ? volumes : claims, name)}`,
  );
}

export function renameInStep<S extends Step>(original: S, renames: Renames, namespace: string): S {
  const volume = (name: string): string => nameIn(renames.volumes, name);
  const claim = (name: string): string => nameIn(renames.claims, name);
  const step: Step = mapDisks(
    mapTargets(original, (target) => {
      if (target.kind === 'PersistentVolume') return { ...target, name: volume(target.name) };
      const isOurs = target.kind === 'PersistentVolumeClaim' && target.namespace === namespace;
      return isOurs ? { ...target, name: claim(target.name) } : target;
    }),
    (disk) => ({ ...disk, volume: volume(disk.volume), claims: disk.claims.map(claim) }),
  );
  if ('volume' in step) step.volume = volume(step.volume);
  if ('successor' in step && step.successor) step.successor = volume(step.successor);
  if ('remark' in step && step.remark) step.remark = renameInText(step.remark, renames);
  if (step.action === 'start' || step.action === 'await-replica' || step.action === 'roll')
    step.claims = Object.fromEntries(
      Object.entries(step.claims).map(([name, on]) => [claim(name), volume(on)]),
    );
  return step as S;
}

export function renameInPlan(plan: PublicPlan, renames: Renames): PublicPlan {
  const { namespace } = plan;
  const mount = (one: Mount): Mount => {
    const claim = claimIn(one, namespace);
    return {
      ...one,
      ...(claim?.namespace === namespace && { claim: `pvc/${nameIn(renames.claims, claim.name)}` }),
      volume: `pv/${nameIn(renames.volumes, volumeIn(one))}`,
    };
  };
  return {
    ...plan,
    steps: plan.steps.map((step) => renameInStep(step, renames, namespace)),
    undo: plan.undo.map((step) => renameInStep(step, renames, namespace)),
    mounts: plan.mounts.map(({ before, after, undone }) => ({
      before: mount(before),
      after: mount(after),
      ...(undone && { undone: mount(undone) }),
    })),
    undoWarnings: plan.undoWarnings.map((one) => ({ ...one, message: renameInText(one.message, renames) })),
  };
}

export function fillStep<S extends Step>(step: S, names: Names | undefined): S {
  return names ? renameInStep(step, { volumes: names }, '') : step;
}

/** The plan with its placeholders replaced by the real names. */
export function filledIn(plan: PublicPlan, names: Names | undefined): PublicPlan {
  if (!names) return plan;
  return {
    ...renameInPlan(plan, { volumes: names }),
    notes: plan.notes.map((note) => mapAdvice(note, (text) => fillText(text, names))),
  };
}
