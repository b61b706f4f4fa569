import type {
  Deployment,
  KubeObject,
  PodTemplate,
  StatefulSet,
  Volume,
} from '../../../kube/objects/types.ts';
import { targetPath } from '../../../kube/objects/autoscalers.ts';
import { RETAIN_CLAIMS } from '../../../kube/objects/volumes.ts';
import { hasKind } from '../../../yaml/shapes.ts';
import { headlessService, toStatefulSet } from '../../../storage/manifests/statefulsets.ts';
import { isRecord, listAt, sameJson, setAt, textAt, valueAt } from '../../../lib/json.ts';
import { groupBy } from '../../../lib/lists.ts';
import { retargeted as withTarget } from '../plan.ts';
import type { ConvertOptions } from '../selection.ts';
import { sourceOf } from './builds.ts';
import { renamedIn, type Decisions, type Workload } from './decisions.ts';
import type { Goal } from './goals.ts';
import type { Retargeted } from './retarget.ts';
import { converted, VOLUMES } from './workload-patch.ts';

/** The Deployment in the file may be incomplete, so its pod template is converted field by field, like a patch. */
function statefulSetOf(workload: Workload, retargeted: Retargeted, options: ConvertOptions): StatefulSet {
  const { source, name, service, volumes } = workload;
  const spec = valueAt(source, ['spec']);
  const bare = { ...source, spec: { ...(isRecord(spec) && spec), template: { spec: {} } } } as Deployment;
  const { podManagementPolicy } = options;
  const statefulSet = toStatefulSet(bare, {
    name,
    serviceName: service.name,
    podManagementPolicy,
    templates: [],
  });
  const pod = ['spec', 'template'];
  statefulSet.spec.template = converted(valueAt(source, pod), pod, volumes) as PodTemplate;
  if (listAt(statefulSet, VOLUMES).length === 0) {
    setAt(statefulSet, VOLUMES, retargeted.needVolumes.has(source) ? [] : undefined);
  }
  // If all templates are added by patches, the list is empty, but it must exist for those patches to add to.
  const templates = retargeted.templates.get(source);
  if (templates) {
    statefulSet.spec.persistentVolumeClaimRetentionPolicy = { ...RETAIN_CLAIMS };
    statefulSet.spec.volumeClaimTemplates = templates;
  }
  return statefulSet;
}

function successorsOfWorkload(
  workload: Workload,
  retargeted: Retargeted,
  options: ConvertOptions,
): KubeObject[] {
  const statefulSet = statefulSetOf(workload, retargeted, options);
  if (!workload.service.isNew) return [statefulSet];
  const { selector, template } = statefulSet.spec;
  const spec = { ...statefulSet.spec, selector: selector ?? {}, template: template ?? {} };
  return [statefulSet, headlessService({ ...statefulSet, spec }, workload.service.name)];
}

/**
 * A claimRef needs the claim's final name and namespace, which overlays can change. It is written in the volume's file
 * if all builds agree on it. Otherwise each overlay gets a patch.
 */
function volumeSuccessors(goals: Goal[]): [KubeObject, KubeObject[]][] {
  const changes = goals.flatMap((goal) =>
    goal.objects
      .filter((built) => hasKind(built, 'PersistentVolume'))
      .map((built) => ({
        source: sourceOf(goal, built),
        built,
        after: goal.successors.get(built)?.[0] as Volume | undefined,
      })),
  );
  return [...groupBy(changes, ({ source }) => (source ? [source] : []))].flatMap(([source, uses]) => {
    if (uses.every(({ after }) => !after)) return [];
    const volume = structuredClone(source);
    setAt(volume, ['spec', 'persistentVolumeReclaimPolicy'], 'Retain');
    const [{ built, after }] = uses;
    const claimRef = after?.spec.claimRef;
    const agreed = uses.every((use) => sameJson(use.after?.spec.claimRef, claimRef));
    if (claimRef && agreed && !sameJson(built.spec.claimRef, claimRef))
      setAt(volume, ['spec', 'claimRef'], claimRef);
    return [[source, [volume]]];
  });
}

/** What takes the place of each object of the files that changes. */
export function sourceSuccessors(
  goals: Goal[],
  { workloads, claims, autoscalers }: Decisions,
  retargeted: Retargeted,
  options: ConvertOptions,
): Map<KubeObject, KubeObject[]> {
  const successors = new Map(volumeSuccessors(goals));
  for (const [source, workload] of workloads)
    successors.set(source, successorsOfWorkload(workload, retargeted, options));
  for (const [source, { adopted }] of claims) if (!adopted) successors.set(source, []);
  for (const [source, workload] of autoscalers) {
    const reference = textAt(source, [...targetPath(source), 'name']) ?? workload.source.metadata.name;
    successors.set(source, [withTarget(source, String(renamedIn(reference, workload)))]);
  }
  return successors;
}
