import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { copyableMarks, withLabels } from '../../kube/objects/metadata.ts';
import { containersOf } from '../../kube/objects/pods.ts';
import { selects } from '../../kube/objects/selectors.ts';
import { podSpecOfReplica } from '../../kube/objects/statefulsets.ts';
import type { PodTemplate, Workload } from '../../kube/objects/types.ts';
import { isRunning, isWorkload } from '../../kube/objects/workloads.ts';
import { warning } from '../../lib/findings.ts';
import { type Path, sameJson, setAt } from '../../lib/json.ts';
import { carryChanges } from '../../lib/merge.ts';
import { shell } from '../../lib/shell.ts';
import { editOf } from '../../planning/builder.ts';
import type { RecoveryContext, RevisedPlan } from '../../recovery/context.ts';
import { manifestsOf } from '../../recovery/sides.ts';
import type { Edit } from '../../steps/edit.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';

// If the replacement was edited after the migration, a rollback copies those edits to the original.

function isValid(original: Workload, template: PodTemplate): boolean {
  const { volumes } = podSpecOfReplica({ ...original, spec: { ...original.spec, template } }, 0);
  const uses = containersOf(template.spec).flatMap(({ volumeMounts = [], volumeDevices = [] }) => [
    ...volumeMounts,
    ...volumeDevices,
  ]);
  return (
    selects(original.spec.selector, template.metadata?.labels) &&
    uses.every((use) => volumes?.some(({ name }) => name === use.name))
  );
}

/** The step that copies the replacement's later edits to the original; `cannot` if they do not apply to it. */
function carryEditsBack(
  context: RecoveryContext,
  live: Workload,
  original: Workload,
): Edit | 'cannot' | undefined {
  const { plan, state, labels } = context;
  const manifest = manifestsOf(context).replacement;
  // If a chart or repository defines the original, that definition wins.
  const hasSource = plan.request.fromManifests || allSourcesOf(state, original).length > 0;
  if (!manifest || hasSource || isRunning(original)) return 'cannot';
  const template = carryChanges(manifest.spec.template, live.spec.template, original.spec.template);
  if (!isValid(original, template)) return 'cannot';
  const before = copyableMarks(withLabels(manifest, labels).metadata);
  const after = copyableMarks(live.metadata);
  const marks = (['labels', 'annotations'] as const).flatMap((field) =>
    Object.keys({ ...before[field], ...after[field] })
      .filter((key) => !sameJson(before[field]?.[key], after[field]?.[key]))
      .map((key): [Path, unknown] => [['metadata', field, key], after[field]?.[key]]),
  );
  return editOf(original, `Copy the edits of ${kindName(live)} to ${kindName(original)}`, [
    [['spec', 'template'], template],
    ...marks,
  ]);
}

/**
 * If the original has the replacement's name, it is only recreated after the replacement is deleted. The edits
 * therefore go into its saved manifest.
 */
function editManifest({ intent, plan }: RecoveryContext, revised: RevisedPlan, edit: Edit): void {
  const key = intent.workloads.replacement?.originalManifest ?? '';
  const manifest = structuredClone(plan.objects[key]!);
  for (const { path, to } of edit.changes) setAt(manifest, path, to);
  plan.objects[key] = manifest;
  revised.steps = revised.steps.map((step) =>
    step.action === 'delete' && isWorkload(step.object) ? { ...step, editsIn: key } : step,
  );
}

export function keepEdits(
  context: RecoveryContext,
  revised: RevisedPlan,
  { original, live }: { original: Workload; live: Workload },
  wasEdited: boolean,
): void {
  const edit = carryEditsBack(context, live, original);
  if (edit && edit !== 'cannot') {
    if (context.intent.workloads.replacement?.isInPlace) editManifest(context, revised, edit);
    else revised.steps.push({ ...edit, stage: 'prepare' });
  }
  if (!wasEdited) return;
  const mapping =
    edit === 'cannot'
      ? 'the rollback does not carry that back'
      : 'only its pod template, labels and annotations carry back';
  const fix = ['To keep a copy:', shell`kubectl get ${kubectlArgs(live)} -o yaml`];
  revised.findings.push(
    warning('edited-since', kindName(live), `It has been edited since it was started, and ${mapping}.`, fix),
  );
}
