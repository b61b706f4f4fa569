import type { KubeObject } from '../../../kube/objects/types.ts';
import { listAt, sameJson, textAt, valueAt } from '../../../lib/json.ts';
import { atNewService, atStatefulSet } from './aim.ts';
import { TEMPLATES } from './claim-patch.ts';
import { identityOf } from './compare.ts';
import type { Decisions } from './decisions.ts';
import type { Goal } from './goals.ts';
import { pointer, type Operation } from './operations.ts';
import type { NewPatch } from './retarget.ts';
import { selectorFor, type Resource, type Selector } from './selectors.ts';

function settings(wanted: unknown, actual: unknown, paths: string[][], prefix: string[] = []): Operation[] {
  return paths.flatMap((path) => {
    const value = valueAt(wanted, path);
    const isRight = value === undefined || sameJson(value, valueAt(actual, path));
    return isRight ? [] : { op: 'add', path: pointer([...prefix, ...path]), value };
  });
}

/** `commonAnnotations`, and `labels` by default, reach a claim but not a claim template. */
function templateMarks(wanted: KubeObject, actual: KubeObject | undefined): Operation[] {
  const nameOf = (template: unknown): string | undefined => textAt(template, ['metadata', 'name']);
  return listAt(actual, TEMPLATES).flatMap((template, index) => {
    const goal = listAt(wanted, TEMPLATES).find((each) => nameOf(each) === nameOf(template));
    const marks = ['labels', 'annotations'].map((field) => ['metadata', field]);
    return settings(goal, template, marks, [...TEMPLATES, String(index)]);
  });
}

/**
 * Patches for the fields whose right value depends on the overlay, and so cannot be written in the base:
 * - the labels and annotations of a claim template;
 * - the selector of the new Service;
 * - the claimRef and reclaim policy of a volume.
 * Any other difference is reported as an error, and never patched.
 */
export function completionsFor(goal: Goal, built: KubeObject[], decisions: Decisions): NewPatch[] {
  const actual = new Map(built.map((object) => [identityOf(object), object]));
  const { resources = [] } = goal.steps.findLast(({ at }) => at === 'labels') ?? {};
  const patch = (
    old: KubeObject,
    aim: (resource: Resource) => Selector,
    operations: Operation[],
  ): NewPatch[] => {
    const resource = resources.find(({ origin }) => origin === goal.resources.get(old)?.origin);
    return resource && operations.length > 0 ? [{ layer: goal.root, target: aim(resource), operations }] : [];
  };
  const fieldsOf = (wanted: KubeObject | undefined, ...fields: string[]): Operation[] =>
    settings(
      wanted,
      wanted && actual.get(identityOf(wanted)),
      fields.map((field) => ['spec', field]),
    );
  return [
    ...goal.converted.flatMap(({ deployment, statefulSet, service }) => [
      ...patch(
        deployment,
        (resource) => atStatefulSet(resource, resources, decisions),
        templateMarks(statefulSet, actual.get(identityOf(statefulSet))),
      ),
      ...patch(
        deployment,
        (resource) => atNewService(resource, resources, decisions),
        fieldsOf(service, 'selector'),
      ),
    ]),
    ...[...goal.successors]
      .filter(([{ kind }]) => kind === 'PersistentVolume')
      .flatMap(([old, [volume]]) =>
        patch(
          old,
          (resource) => selectorFor(resource, resources),
          fieldsOf(volume, 'claimRef', 'persistentVolumeReclaimPolicy'),
        ),
      ),
  ];
}
