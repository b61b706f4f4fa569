import { kindName } from '../../../kube/objects/kinds.ts';
import { isRecord, listAt, sameJson, valueAt } from '../../../lib/json.ts';
import { mayServeOthers, reaim, successorOf } from './aim.ts';
import { heldByTemplate, TEMPLATES } from './claim-patch.ts';
import { renamedIn } from './decisions.ts';
import type { Replay } from './replay.ts';
import { isSelected, type Resource, type Selector } from './selectors.ts';
import type { Step } from './trace.ts';
import { convertFieldPath } from './workload-patch.ts';

const DEFAULT_FIELD = 'metadata.name';

/** A replacement or a var that cannot be converted. */
export class Obstacle extends Error {}

/** A dot between brackets, or after a backslash, is part of a key. */
function stepsOf(fieldPath: string): string[] {
  return fieldPath.match(/\[[^\]]*\]|(?:\\\.|[^.])+/g) ?? [];
}

function isConverted({ origin }: Resource, { decisions }: Replay): boolean {
  return decisions.workloads.has(origin.object) || decisions.claims.has(origin.object);
}

function isAdopted({ origin }: Resource, { decisions }: Replay): boolean {
  return decisions.claims.get(origin.object)?.adopted ?? false;
}

/** Where fields of a converted Deployment or claim are now: a selector for the StatefulSet, and the paths in it. */
function moved(
  selector: Selector,
  fieldPaths: string[],
  hit: Resource,
  { hits, step, replay }: { hits: Resource[]; step: Step; replay: Replay },
): { selector: Selector; fieldPaths: string[] } {
  const context = {
    hits,
    resources: step.resources,
    decisions: replay.decisions,
    by: 'replacement' as const,
  };
  const workload = replay.workloadOf(hit);
  if (workload) {
    const paths = fieldPaths.map((path) =>
      convertFieldPath(stepsOf(path), replay.volumesOf(hit), workload.volumes),
    );
    return {
      selector: reaim(selector, hit, context),
      fieldPaths: paths.flatMap((path) => path?.join('.') ?? []),
    };
  }
  const place = replay.placeOf(hit, step);
  if (!place)
    throw new Obstacle(
      `This replacement uses ${kindName(hit)} in a kustomization that does not include its Deployment.`,
    );
  return {
    selector: reaim(undefined, place.workload, context),
    fieldPaths: fieldPaths
      .filter((path) => heldByTemplate(stepsOf(path), 'any', place.name) !== undefined)
      .map((path) => [...TEMPLATES, place.index, path].join('.')),
  };
}

function retargetTarget(target: unknown, step: Step, replay: Replay): unknown[] {
  const select = valueAt(target, ['select']);
  if (!isRecord(target) || !isRecord(select)) return [target];
  const rejected = listAt(target, ['reject']).filter(isRecord);
  const reaches = (resource: Resource): boolean =>
    isSelected(select, resource, 'replacement') &&
    !rejected.some((each) => isSelected(each, resource, 'replacement'));
  const hits = step.resources.filter(reaches);
  const given = listAt(target, ['fieldPaths']).filter((path) => typeof path === 'string');
  const paths = given.length > 0 ? given : [DEFAULT_FIELD];
  let stays =
    hits.length === 0 ||
    mayServeOthers(select, step.layer) ||
    hits.some((hit) => !isConverted(hit, replay) || isAdopted(hit, replay));
  const added = hits
    .filter((hit) => isConverted(hit, replay))
    .flatMap((hit) => {
      const { selector, fieldPaths } = moved(select, paths, hit, { hits, step, replay });
      const needsNothing = sameJson(fieldPaths, paths) && reaches(successorOf(hit, replay.decisions));
      stays ||= needsNothing;
      return needsNothing || fieldPaths.length === 0 ? [] : { ...target, select: selector, fieldPaths };
    });
  return stays ? [target, ...added] : added;
}

function retargetSource(source: unknown, step: Step, replay: Replay): unknown {
  if (!isRecord(source)) return source;
  const { fieldPath, options, ...selector } = source;
  const hit = step.resources.find((resource) => isSelected(selector, resource, 'replacement'));
  if (!hit || !isConverted(hit, replay) || isAdopted(hit, replay)) return source;
  const path = typeof fieldPath === 'string' ? fieldPath : DEFAULT_FIELD;
  const after = moved(selector, [path], hit, { hits: [hit], step, replay });
  const [newPath] = after.fieldPaths;
  if (newPath === undefined)
    throw new Obstacle(
      `This replacement reads ${path} of ${kindName(hit)}, which the StatefulSet does not have.`,
    );
  return { ...after.selector, fieldPath: newPath === path ? fieldPath : newPath, options };
}

/** The converted replacement for one build. Empty if none of the fields that it wrote to exists any more. */
export function retargetReplacement(
  replacement: Record<string, unknown>,
  step: Step,
  replay: Replay,
): unknown[] {
  const before = listAt(replacement, ['targets']);
  const targets = before.flatMap((target) => retargetTarget(target, step, replay));
  if (before.length > 0 && targets.length === 0) return [];
  return [{ ...replacement, source: retargetSource(replacement.source, step, replay), targets }];
}

/** Points an entry of `vars` at the StatefulSet, if it read from the Deployment. */
export function retargetVar(entry: Record<string, unknown>, step: Step, replay: Replay): unknown[] {
  const { objref } = entry;
  if (!isRecord(objref)) return [entry];
  const hit = step.resources.find((resource) => isSelected(objref, resource, 'replacement'));
  const workload = hit && replay.workloadOf(hit);
  if (!workload) return [entry];
  return [{ ...entry, objref: { ...objref, kind: 'StatefulSet', name: renamedIn(objref.name, workload) } }];
}

/** An entry of `replicas` names no kind, so it changes only if the StatefulSet gets a new name. */
export function retargetReplicas(entry: Record<string, unknown>, step: Step, replay: Replay): unknown[] {
  const { name } = entry;
  const hit = step.resources.find(
    (each) => replay.workloadOf(each) && isSelected({ name }, each, 'replacement'),
  );
  const workload = hit && replay.workloadOf(hit);
  return [workload ? { ...entry, name: renamedIn(name, workload) } : entry];
}
