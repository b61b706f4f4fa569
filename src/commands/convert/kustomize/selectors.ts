import { apiGroup } from '../../../kube/objects/kinds.ts';
import { selects } from '../../../kube/objects/selectors.ts';
import type { KubeObject, LabelSelector } from '../../../kube/objects/types.ts';
import { textAt } from '../../../lib/json.ts';
import type { Layer } from './tree.ts';

/** The `target` of a patch, or the `source`, `select` or `reject` of a replacement. */
export type Selector = Record<string, unknown>;

export interface Identity {
  name: string;
  namespace?: string;
}

/** Where an object is written. A base that a build includes twice gives two origins for each of its objects. */
export interface Origin {
  object: KubeObject;
  layer: Layer;
}

/** What a selector can see of an object, at one point of a build. */
export interface Resource extends Identity {
  origin: Origin;
  apiVersion: string;
  kind: string;
  /** Its former names, oldest first. */
  earlier: Identity[];
  prefix: string;
  suffix: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

/** Kustomize reads these fields as regular expressions. A pattern that is valid only in Go matches nothing here. */
function matches(selector: Selector, field: string, value: string): boolean {
  const pattern = textAt(selector, [field]);
  try {
    return !pattern || new RegExp(`^(?:${pattern})$`).test(value);
  } catch {
    return false;
  }
}

/** Reads `a=b,c!=d,e in (f,g),!h`. */
function parseLabelSelector(text = ''): LabelSelector {
  const matchExpressions = (text.match(/(?:\([^)]*\)|[^,])+/g) ?? []).map((term) => {
    const [, absent, key = '', relation, values = ''] =
      /^\s*(!?)\s*([^\s!=]+)\s*(==?|!=|in|notin)?(.*)$/s.exec(term) ?? [];
    if (!relation) return { key, operator: absent ? 'DoesNotExist' : 'Exists' };
    const operator = ['!=', 'notin'].includes(relation) ? 'NotIn' : 'In';
    return { key, operator, values: values.replace(/[\s()]/g, '').split(',') };
  });
  return { matchExpressions };
}

function namespaceOf({ namespace }: Identity): string {
  return namespace || 'default';
}

/**
 * A patch can select an object by its original or its current name. A replacement can use any name that it has had.
 */
export function isSelected(selector: Selector, resource: Resource, by: 'patch' | 'replacement'): boolean {
  const { apiVersion, kind, earlier, labels, annotations } = resource;
  const identities = [...(by === 'patch' ? earlier.slice(0, 1) : earlier), resource];
  return (
    matches(selector, 'kind', kind) &&
    matches(selector, 'group', apiGroup(apiVersion)) &&
    matches(selector, 'version', apiVersion.slice(apiVersion.indexOf('/') + 1)) &&
    identities.some(({ name }) => matches(selector, 'name', name)) &&
    identities.some((identity) => matches(selector, 'namespace', namespaceOf(identity))) &&
    selects(parseLabelSelector(textAt(selector, ['labelSelector'])), labels) &&
    selects(parseLabelSelector(textAt(selector, ['annotationSelector'])), annotations)
  );
}

/** Whether a merge patch that has no target is for this resource. */
export function isNamedBy({ apiVersion, kind, metadata }: KubeObject, resource: Resource): boolean {
  return (
    kind === resource.kind &&
    apiVersion === resource.apiVersion &&
    [...resource.earlier, resource].some(
      (identity) => identity.name === metadata.name && namespaceOf(identity) === namespaceOf(metadata),
    )
  );
}

/**
 * A selector that matches only this resource. It uses the original name if it can, because an overlay's prefix does
 * not change that.
 */
export function selectorFor(resource: Resource, among: Resource[]): Selector {
  const { kind, name, namespace, earlier } = resource;
  const isUnique = (selector: Selector): boolean =>
    among.every((other) => other.origin === resource.origin || !isSelected(selector, other, 'replacement'));
  const first = { kind, name: earlier[0]?.name ?? name };
  return [first, { kind, name }].find(isUnique) ?? { kind, name, namespace };
}
