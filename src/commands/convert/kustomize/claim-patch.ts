import type { Claim, ClaimTemplate, KubeObject } from '../../../kube/objects/types.ts';
import { toClaimTemplate } from '../../../storage/manifests/claims.ts';
import { isRecord, valueAt } from '../../../lib/json.ts';
import { applied, leavesOf, nested, pathIn, pointer, put, type Operation } from './operations.ts';
import type { PatchBody } from './patches.ts';

// Turns a patch of a claim into a patch of its claim template. The result is always a JSON patch, because a merge
// patch would replace the whole list of templates.

export const TEMPLATES = ['spec', 'volumeClaimTemplates'];

/** The template for a claim as its file has it. The claim may be incomplete, because a patch may supply the rest. */
export function templateOf(claim: unknown, name: string): ClaimTemplate {
  const [metadata, spec] = ['metadata', 'spec'].map((field) => valueAt(claim, [field]));
  const whole = { metadata: isRecord(metadata) ? metadata : {}, spec: isRecord(spec) ? spec : {} };
  return toClaimTemplate(whole as Claim, name);
}

/**
 * The part of a claim's value at `path` that goes into its template. Undefined for a field that does not carry over,
 * such as the name or `volumeName`.
 */
export function heldByTemplate(path: string[], value: unknown, name: string): unknown {
  const isIdentity = path.length === 0 || ['/apiVersion', '/kind', '/metadata/name'].includes(pointer(path));
  return isIdentity ? undefined : valueAt(templateOf(nested(path, value), name), path);
}

function operationsOf(patch: KubeObject): Operation[] {
  return leavesOf(patch).map(({ path, value }) => ({
    op: value === null ? 'remove' : 'add',
    path: pointer(path),
    value,
  }));
}

function convertOperation(operation: Operation, template: unknown, name: string): Operation[] {
  const path = pathIn(operation);
  const isThere = (at: string[]): boolean => (valueAt(template, at) ?? null) !== null;
  if (operation.op === 'remove') return isThere(path) ? [{ op: 'remove', path: operation.path }] : [];
  const value = heldByTemplate(path, operation.value, name);
  if (value === undefined) return [];
  if (operation.op === 'test') return isThere(path) ? [operation] : [];
  const fits = isThere(operation.op === 'add' ? path.slice(0, -1) : path);
  return [fits ? { ...operation, value } : put(template, path, value)];
}

/**
 * Converts an operation so that it works whether or not an earlier patch has set the field: `add` also replaces a
 * field of a mapping, and a field can be removed once it has been added.
 */
function convertPortably(operation: Operation, template: unknown, name: string): Operation[] {
  const converted = convertOperation(operation, template, name);
  if (!isRecord(valueAt(template, pathIn(operation).slice(0, -1)))) return converted;
  const { op, path } = operation;
  if (op !== 'remove')
    return converted.map((each) => (each.op === 'replace' ? { ...each, op: 'add' } : each));
  const isHeld = converted.length > 0 || heldByTemplate(pathIn(operation), 'any', name) !== undefined;
  return isHeld
    ? [
        { op: 'add', path, value: '' },
        { op, path },
      ]
    : [];
}

/** Returns the operations that replace each operation of the patch, and the template after all of them are applied. */
export function convertClaimPatch(
  body: PatchBody,
  before: { value: unknown; name: string; index: number },
  { portable = false } = {},
): { operations: Operation[][]; value: unknown } {
  const prefix = pointer([...TEMPLATES, before.index]);
  const convert = portable ? convertPortably : convertOperation;
  let { value } = before;
  const operations = (Array.isArray(body) ? body : operationsOf(body)).map((original) =>
    convert(original, value, before.name).map((operation) => {
      value = applied(value, pathIn(operation), operation);
      return { ...operation, path: prefix + operation.path };
    }),
  );
  return { operations, value };
}
