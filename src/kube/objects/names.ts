import { distance } from 'fastest-levenshtein';

/** A pod's `controller-revision-hash` label is the name plus 11 characters, and a label holds 63. */
export const MAX_STATEFULSET_NAME = 52;
const MAX_LABEL = 63;
const MAX_OBJECT_NAME = 253;
const DNS_LABEL = /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/;

export function isDnsLabel(name: string): boolean {
  return name.length <= MAX_LABEL && DNS_LABEL.test(name);
}

export function isObjectName(name: string): boolean {
  return name.length <= MAX_OBJECT_NAME && name.split('.').every((part) => DNS_LABEL.test(part));
}

/** Why a StatefulSet cannot have this name, or undefined. The API server accepts some names that then get no pod. */
export function statefulSetNameProblem(name: string): string | undefined {
  if (name.length > MAX_STATEFULSET_NAME) {
    return `has ${name.length} characters, and a StatefulSet with more than ${MAX_STATEFULSET_NAME} cannot create pods`;
  }
  return isDnsLabel(name) ? undefined : 'must consist of lower-case letters, digits and inner hyphens';
}

export function ordinalClaimName(template: string, statefulSet: string, ordinal: number): string {
  return `${template}-${statefulSet}-${ordinal}`;
}

/** The ordinal for which a StatefulSet would use this claim, if any. */
export function ordinalOf(claim: string, template: string, statefulSet: string): number | undefined {
  const prefix = `${template}-${statefulSet}-`;
  const rest = claim.slice(prefix.length);
  return claim.startsWith(prefix) && /^(0|[1-9]\d*)$/.test(rest) ? Number(rest) : undefined;
}

/** Up to three candidates of which `name` may be a typo, best first. */
export function nearest(name: string, candidates: string[]): string[] {
  const typed = name.toLowerCase();
  const tolerance = Math.max(2, Math.floor(typed.length / 3));
  return candidates
    .map((candidate) => ({ candidate, edits: distance(typed, candidate) }))
    .filter(({ candidate, edits }) => edits <= tolerance || (typed.length > 2 && candidate.includes(typed)))
    .sort((a, b) => a.edits - b.edits)
    .slice(0, 3)
    .map(({ candidate }) => candidate);
}

export function didYouMean(name: string, candidates: string[]): string | undefined {
  const near = nearest(name, candidates);
  return near.length > 0 ? `Did you mean ${near.join(' or ')}?` : undefined;
}

/** `name-suffix`, with `name` cut short if the result would be too long for an object name. */
export function suffixed(name: string, suffix: string): string {
  return `${name.slice(0, MAX_OBJECT_NAME - suffix.length - 1).replace(/[.-]+$/, '')}-${suffix}`;
}
