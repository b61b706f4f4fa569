import { textAt } from '../../lib/json.ts';
import type { LabelSelector, Node, Service, Volume } from './types.ts';

type Labels = Record<string, string> | undefined;
type Requirement = { key: string; operator: string; values?: string[] };

function meets(labels: Labels, { key, operator, values = [] }: Requirement): boolean {
  const value = textAt(labels, [key]);
  if (operator === 'DoesNotExist') return value === undefined;
  if (operator === 'NotIn') return value === undefined || !values.includes(value);
  if (value === undefined) return false;
  if (operator === 'Gt') return Number(value) > Number(values[0]);
  if (operator === 'Lt') return Number(value) < Number(values[0]);
  return operator === 'Exists' || values.includes(value);
}

export function selects({ matchLabels, matchExpressions }: LabelSelector, labels: Labels): boolean {
  return (
    Object.entries(matchLabels ?? {}).every(([key, value]) => labels?.[key] === value) &&
    (matchExpressions ?? []).every((requirement) => meets(labels, requirement))
  );
}

/** A Service with no selector selects nothing. */
export function serviceSelects(service: Service, labels: Labels): boolean {
  const matchLabels = service.spec.selector ?? {};
  return Object.keys(matchLabels).length > 0 && selects({ matchLabels }, labels);
}

type NodeSelector = NonNullable<Volume['spec']['nodeAffinity']>['required'];

/** An absent selector matches every node. */
export function selectsNode(selector: NodeSelector, { metadata }: Node): boolean {
  return (
    selector?.nodeSelectorTerms.some(
      ({ matchExpressions, matchFields }) =>
        selects({ matchExpressions }, metadata.labels) &&
        selects({ matchExpressions: matchFields }, { 'metadata.name': metadata.name }),
    ) ?? true
  );
}

export function matchesNodeAffinity(node: Node, volume: Volume): boolean {
  return selectsNode(volume.spec.nodeAffinity?.required, node);
}
