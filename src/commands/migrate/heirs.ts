// Which workload of a new version takes the place of an old one.
import { claimsOf } from '../../kube/objects/pods.ts';
import { selects } from '../../kube/objects/selectors.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { podSpecOf, isWorkload } from '../../kube/objects/workloads.ts';

export type Sign = (old: Workload, fresh: Workload) => boolean;

/** The image of the first container, without its registry and version. */
function programOf({ spec }: Workload): string | undefined {
  return /([^/:@]+)(:[^/@]*)?(@.*)?$/.exec(spec.template.spec.containers[0]?.image ?? '')?.[1];
}

/** Charts have renamed these roles, and with them their workloads. */
const FORMER_ROLES = new Map([
  ['master', 'primary'],
  ['slave', 'replica'],
  ['secondary', 'replica'],
  ['read', 'replica'],
]);

function componentOf({ spec }: Workload): string | undefined {
  const labels = spec.template.metadata?.labels ?? {};
  const component = labels['app.kubernetes.io/component'] ?? labels.component ?? labels.role;
  return FORMER_ROLES.get(component ?? '') ?? component;
}

const mountsSameClaim: Sign = (old, fresh) =>
  claimsOf(podSpecOf(old)).some((claim) => claimsOf(podSpecOf(fresh)).includes(claim));

export const runsSameProgram: Sign = (old, fresh) =>
  programOf(old) !== undefined && programOf(old) === programOf(fresh);

export const selectsSamePods: Sign = (old, fresh) =>
  isWorkload(fresh) && selects(fresh.spec.selector, old.spec.template.metadata?.labels);

export const hasSameName: Sign = (old, fresh) => old.metadata.name === fresh.metadata.name;
export const isSameWorkload: Sign = (old, fresh) => old.kind === fresh.kind && hasSameName(old, fresh);
const playsSameRole: Sign = (old, fresh) =>
  runsSameProgram(old, fresh) && componentOf(old) === componentOf(fresh);

/** The signs that hold even if the old workload is not known to go away, the strongest first. */
export const SURE_SIGNS: Sign[] = [hasSameName, selectsSamePods];

/** Two applications may share a claim or run the same image, so these count only for a workload that goes away. */
export const LIKELY_SIGNS: Sign[] = [mountsSameClaim, playsSameRole, runsSameProgram];

/** Pairs each old workload with at most one new one. A sign counts only where it singles out both. */
export function matchWorkloads(
  before: Workload[],
  after: Workload[],
  signs: Sign[],
): Map<Workload, Workload> {
  const heirs = new Map<Workload, Workload>();
  for (const holds of signs) {
    const taken = new Set(heirs.values());
    const olds = before.filter((one) => !heirs.has(one));
    const news = after.filter((one) => !taken.has(one));
    for (const old of olds) {
      const [heir, ...others] = news.filter((one) => holds(old, one));
      if (heir && others.length === 0 && olds.every((one) => one === old || !holds(one, heir)))
        heirs.set(old, heir);
    }
  }
  return heirs;
}
