import type { KubeObject } from '../../../kube/objects/types.ts';
import type { ReplacedVolumes } from '../../../storage/manifests/statefulsets.ts';
import { isRecord, listAt, textAt, valueAt } from '../../../lib/json.ts';
import { applied, pathIn, pointer, startsWith, type Operation } from './operations.ts';
import { deletes } from './patches.ts';

// Turns a patch of a Deployment into a patch of its StatefulSet. In this file, `volumes` is always the Deployment's
// list of volumes just before the patch is applied.

export const VOLUMES = ['spec', 'template', 'spec', 'volumes'];
const DEPLOYMENT_ONLY = ['strategy', 'progressDeadlineSeconds', 'paused'];
const MOUNT_LISTS = ['volumeMounts', 'volumeDevices'];

function isDeploymentOnly([top, field = '']: string[]): boolean {
  return top === 'spec' && DEPLOYMENT_ONLY.includes(field);
}

function nameOf(item: unknown): string {
  return textAt(item, ['name']) ?? '';
}

/** Whether a claim template replaces this volume. The name is not enough: another overlay may make it an emptyDir. */
function isReplaced(volume: unknown, replaced: ReplacedVolumes): boolean {
  return replaced.has(nameOf(volume)) && isRecord(valueAt(volume, ['persistentVolumeClaim']));
}

/** The value at a path of the Deployment, as the StatefulSet has it. */
export function converted(value: unknown, path: string[], replaced: ReplacedVolumes): unknown {
  const isIn = (offset: number): boolean => MOUNT_LISTS.includes(path.at(offset) ?? '');
  if (typeof value === 'string' && path.at(-1) === 'name' && isIn(-3))
    return replaced.get(value)?.template ?? value;
  if (Array.isArray(value)) {
    if (pointer(path) === pointer(VOLUMES)) return value.filter((volume) => !isReplaced(volume, replaced));
    return value.map((item, index) => converted(item, [...path, String(index)], replaced));
  }
  if (!isRecord(value)) return value;
  const fields = Object.entries(value)
    .filter(([key]) => !isDeploymentOnly([...path, key]))
    .map(([key, child]): [string, unknown] => [key, converted(child, [...path, key], replaced)]);
  const readOnly = path.at(-2) === 'volumeMounts' && replaced.get(nameOf(value))?.readOnly;
  return { ...Object.fromEntries(fields), ...(readOnly && { readOnly }) };
}

function indexAfter(volumes: unknown[], step: string, replaced: ReplacedVolumes): string {
  if (!/^\d+$/.test(step)) return step;
  return String(volumes.slice(0, Number(step)).filter((volume) => !isReplaced(volume, replaced)).length);
}

function volumeOperation(
  operation: Operation,
  volumes: unknown[],
  after: unknown[],
  replaced: ReplacedVolumes,
): Operation[] {
  const [step = '', ...within] = pathIn(operation).slice(VOLUMES.length);
  const index = step === '-' ? volumes.length : Number(step);
  const was = operation.op === 'add' && within.length === 0 ? undefined : volumes[index];
  const will = operation.op === 'remove' && within.length === 0 ? undefined : after[index];
  const [had, has] = [was, will].map((volume) => volume !== undefined && !isReplaced(volume, replaced));
  const at = [...VOLUMES, indexAfter(volumes, step, replaced)];
  if (had && has) return [{ ...operation, path: pointer([...at, ...within]) }];
  if (had) return [{ op: 'remove', path: pointer(at) }];
  return has ? [{ op: 'add', path: pointer(at), value: will }] : [];
}

/** Converts one operation of a JSON patch. Also returns the Deployment's volumes after that operation. */
export function convertOperation(
  operation: Operation,
  volumes: unknown[],
  replaced: ReplacedVolumes,
): { operations: Operation[]; volumes: unknown[] } {
  const path = pathIn(operation);
  if (isDeploymentOnly(path)) return { operations: [], volumes };
  const before = { spec: { template: { spec: { volumes } } } };
  const after = listAt(applied(before, path, operation), VOLUMES);
  const operations =
    startsWith(path, VOLUMES) && path.length > VOLUMES.length
      ? volumeOperation(operation, volumes, after, replaced)
      : [{ ...operation, value: converted(operation.value, path, replaced) }];
  return { operations, volumes: after };
}

/** Kustomize merges volumes by name, and puts those of the patch first. */
function mergedVolumes(volumes: unknown[], items: unknown[]): unknown[] {
  const kept = items.some((item) => !nameOf(item) && valueAt(item, ['$patch']) === 'replace') ? [] : volumes;
  const merged = items
    .filter((item) => nameOf(item) && !deletes(item))
    .map((item): unknown => {
      const old = valueAt(item, ['$patch']) === 'replace' ? undefined : withName(kept, nameOf(item));
      return Object.assign({}, old, item);
    });
  return [...merged, ...kept.filter((volume) => !withName(items, nameOf(volume)))];
}

function withName(volumes: unknown[], name: string): unknown {
  return volumes.find((volume) => nameOf(volume) === name);
}

/** Sets a field, or removes it together with the mappings that held nothing else. */
function withField(root: unknown, path: string[], value: unknown): unknown {
  const result = applied(root, path, { op: value === undefined ? 'remove' : 'add', path: '', value });
  const parent = path.slice(0, -1);
  const isEmpty = Object.values(valueAt(result, parent) ?? {}).every((field) => field === undefined);
  return isEmpty && parent.length > 0 ? withField(result, parent, undefined) : result;
}

/** A merge patch for the StatefulSet, and the Deployment's volumes after it. Its kind and name are left as they are. */
export function convertMergePatch(
  patch: KubeObject,
  volumes: unknown[],
  replaced: ReplacedVolumes,
): { patch: KubeObject; volumes: unknown[] } {
  const items = listAt(patch, VOLUMES);
  const after = mergedVolumes(volumes, items);
  const kept = items.flatMap((item) => {
    const was = withName(volumes, nameOf(item));
    const will = withName(after, nameOf(item));
    const had = was !== undefined && !isReplaced(was, replaced);
    if (isReplaced(will, replaced)) return had ? [{ name: nameOf(item), $patch: 'delete' }] : [];
    return deletes(item) && !had ? [] : [item];
  });
  let result = converted(patch, [], replaced);
  if (items.length > 0) result = withField(result, VOLUMES, kept.length > 0 ? kept : undefined);
  if (Object.keys(valueAt(result, ['spec']) ?? {}).length === 0)
    result = withField(result, ['spec'], undefined);
  return { patch: result as KubeObject, volumes: after };
}

/** The path of a replacement's field in the StatefulSet, if it has that field. */
export function convertFieldPath(
  path: string[],
  volumes: unknown[],
  replaced: ReplacedVolumes,
): string[] | undefined {
  if (isDeploymentOnly(path)) return undefined;
  const byName = (step = ''): string => /^\[name=(.*)\]$/.exec(step)?.[1] ?? '';
  const step = path[VOLUMES.length];
  if (step !== undefined && startsWith(path, VOLUMES)) {
    const volume = valueAt(volumes, [step]) ?? withName(volumes, byName(step));
    return isReplaced(volume, replaced)
      ? undefined
      : path.with(VOLUMES.length, indexAfter(volumes, step, replaced));
  }
  return path.map((each, index) => {
    const template = MOUNT_LISTS.includes(path[index - 1] ?? '') && replaced.get(byName(each))?.template;
    return template ? `[name=${template}]` : each;
  });
}
