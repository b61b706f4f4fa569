import type { LabelSelector, Node, Service, Volume } from './objects.ts';

type Labels = Record<string, string> | undefined;
type Requirement = { key: string; operator: string; values?: string[] };

function meets(labels: Labels, { key, operator, values = [] }: Requirement): boolean {
  const value = labels?.[key];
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

export function canReach(node: Node, volume: Volume): boolean {
  const terms = volume.spec.nodeAffinity?.required?.nodeSelectorTerms;
  return (
    terms?.some(
      ({ matchExpressions, matchFields }) =>
        selects({ matchExpressions }, node.metadata.labels) &&
        selects({ matchExpressions: matchFields }, { 'metadata.name': node.metadata.name }),
    ) ?? true
  );
}
