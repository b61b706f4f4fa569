// How a batch divides its claims among operations, so that each workload restarts once.
import { type Ref, refOf, refKey } from '../kube/objects/kinds.ts';
import { isStatefulSet } from '../kube/objects/statefulsets.ts';
import type { Workload, StatefulSet, KubeObject } from '../kube/objects/types.ts';
import { groupBy } from '../lib/lists.ts';
import type { ClaimUsage } from './inventory/inventory.ts';
import { workloadsOf, type Candidates, selectedClaims, selectedWorkloads } from './selection.ts';

/** Groups the claims that share workloads, directly or through other claims. */
function sharingAnOutage(usages: ClaimUsage[]): ClaimUsage[][] {
  const byWorkload = groupBy(usages, workloadsOf);
  const left = new Set(usages);
  return usages.flatMap((first) => {
    if (!left.delete(first)) return [];
    const group = [first];
    // The loop also reaches what it appends.
    for (const usage of group)
      group.push(
        ...workloadsOf(usage)
          .flatMap((one) => byWorkload.get(one) ?? [])
          .filter((other) => left.delete(other)),
      );
    return [group];
  });
}

export interface Outage {
  target: Ref;
  /** Absent if `target` is the only one. */
  targets?: Ref[];
  /** Absent for a target that the user has named, and that has no work. Its plan says why. */
  workloads?: Workload[];
}

/** A selected workload is named in place of its claims. StatefulSets come first: only the first target's templates change. */
function outageOf(group: ClaimUsage[], selected: Set<Workload>): Outage {
  const workloads = [...new Set(group.flatMap(workloadsOf))];
  const whole = workloads
    .filter((workload) => selected.has(workload))
    .sort((a, b) => b.kind.localeCompare(a.kind) || a.metadata.name.localeCompare(b.metadata.name));
  const single = group.filter((usage) => !workloadsOf(usage).some((workload) => selected.has(workload)));
  const targets = [...whole, ...single.map(({ claim }) => claim)].map((object) => refOf(object));
  return { target: targets[0]!, targets: targets.length > 1 ? targets : undefined, workloads };
}

interface Work {
  isByName: boolean;
  /** The targets of the unfinished operations that the batch resumes. */
  resumed: Ref[];
  ofClaim(usage: ClaimUsage): boolean;
  ofTemplates(statefulSet: StatefulSet): boolean;
}

export function outagesOf(candidates: Candidates, work: Work): Outage[] {
  const taken = new Set(work.resumed.map(refKey));
  const isFree = (object: KubeObject): boolean => !taken.has(refKey(refOf(object)));
  const usages = selectedClaims(candidates).filter(
    (usage) => [usage.claim, ...usage.workloads].every(isFree) && work.ofClaim(usage),
  );
  const selected = new Set(selectedWorkloads(candidates, work.isByName).filter(isFree));
  const busy = new Set(usages.flatMap(workloadsOf));
  const templatesOnly = [...selected].filter(
    (one) => !busy.has(one) && isStatefulSet(one) && work.ofTemplates(one),
  );
  const objects = [...usages.map(({ claim }) => claim), ...busy, ...templatesOnly];
  const covered = new Set([...taken, ...objects.map((object) => refKey(refOf(object)))]);
  const named = work.isByName ? (candidates.matched ?? []) : [];
  return [
    ...sharingAnOutage(usages).map((group) => outageOf(group, selected)),
    ...templatesOnly.map((one) => ({ target: refOf(one), workloads: [one] })),
    ...named.filter((target) => !covered.has(refKey(target))).map((target) => ({ target })),
  ];
}
