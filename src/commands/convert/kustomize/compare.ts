import { apiGroup } from '../../../kube/objects/kinds.ts';
import type { Claim, KubeObject } from '../../../kube/objects/types.ts';
import { marksForNewVolume } from '../../../storage/manifests/claims.ts';
import { isRecord, listAt, sameJson, setAt, textAt, valueAt } from '../../../lib/json.ts';
import { TEMPLATES } from './claim-patch.ts';
import type { Goal } from './goals.ts';
import { VOLUMES } from './workload-patch.ts';

export interface Difference {
  object: KubeObject;
  /** The path of the first field that differs, or whether the whole object is missing or extra. */
  field: string[] | 'missing' | 'extra';
}

export function identityOf({ apiVersion, kind, metadata }: KubeObject): string {
  return [apiGroup(apiVersion), kind, metadata.namespace, metadata.name].join('/');
}

function sortedBy(items: unknown[], path: string[]): unknown[] | undefined {
  const keyOf = (item: unknown): string => textAt(item, path) ?? '';
  return items.length > 0 ? items.toSorted((a, b) => keyOf(a).localeCompare(keyOf(b))) : undefined;
}

/**
 * Removes differences that Kubernetes ignores: the order of volumes and templates, empty lists, and default values.
 */
function comparable(statefulSet: KubeObject): KubeObject {
  const copy = structuredClone(statefulSet);
  const templates = listAt(copy, TEMPLATES).map((template) => {
    const claim = { metadata: {}, ...(template as object) } as Claim;
    // The conversion drops labels such as Helm's from a template, but commonLabels adds them back, so ignore them.
    return { ...claim, metadata: { name: claim.metadata.name, ...marksForNewVolume(claim) } };
  });
  setAt(copy, VOLUMES, sortedBy(listAt(copy, VOLUMES), ['name']));
  setAt(copy, TEMPLATES, sortedBy(templates, ['metadata', 'name']));
  if (templates.length === 0) setAt(copy, ['spec', 'persistentVolumeClaimRetentionPolicy'], undefined);
  if (valueAt(copy, ['spec', 'minReadySeconds']) === 0) setAt(copy, ['spec', 'minReadySeconds'], undefined);
  return copy;
}

function firstDifference(a: unknown, b: unknown): string[] {
  const alike =
    (isRecord(a) && isRecord(b)) || (Array.isArray(a) && Array.isArray(b) && a.length === b.length);
  if (!alike) return [];
  const differs = (key: string): boolean => !sameJson(valueAt(a, [key]), valueAt(b, [key]));
  const key = [...Object.keys(a as object), ...Object.keys(b as object)].find(differs);
  return key === undefined ? [] : [key, ...firstDifference(valueAt(a, [key]), valueAt(b, [key]))];
}

/** How the objects built from the rewritten files differ from the objects that the conversion should give. */
export function differences(goal: Goal, built: KubeObject[]): Difference[] {
  const wanted = goal.objects.flatMap((object) => goal.successors.get(object) ?? [object]);
  const statefulSets = new Set<KubeObject>(goal.converted.map(({ statefulSet }) => statefulSet));
  const services = new Set<KubeObject | undefined>(goal.converted.map(({ service }) => service));
  const remaining = new Map(built.map((object) => [identityOf(object), object]));
  const found = wanted.flatMap((object): Difference[] => {
    const actual = remaining.get(identityOf(object));
    remaining.delete(identityOf(object));
    if (!actual) return [{ object, field: 'missing' }];
    const [a, b] = [object, actual].map((each) => {
      // The new Service gets whatever labels and annotations the kustomization gives to all objects.
      if (services.has(object)) return { ...each, metadata: undefined };
      return statefulSets.has(object) ? comparable(each) : each;
    });
    return sameJson(a, b) ? [] : [{ object, field: firstDifference(a, b) }];
  });
  return [...found, ...[...remaining.values()].map((object): Difference => ({ object, field: 'extra' }))];
}
