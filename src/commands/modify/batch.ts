import { type Kind, sameRef, type Ref, refOf, refKey } from '../../kube/objects/kinds.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Workload, KubeObject } from '../../kube/objects/types.ts';
import { sameJson } from '../../lib/json.ts';
import { groupBy } from '../../lib/lists.ts';
import type { ClaimUsage } from '../../workflow/inventory/inventory.ts';
import { workloadsOf, type Candidates, selectedClaims, selectedWorkloads } from '../../workflow/selection.ts';
import { type Changes, type ModifyRequest, modifyRequest, modifyTargets } from './request.ts';
import { hasWork, modificationOf, isOfClass, whyOutOfScope, hasOutdatedTemplates } from './scope.ts';

/** The kinds that must be read, besides the claims, to decide what has work to be done. */
export function kindsToChoose({ node, attributesClass }: Changes): Kind[] {
  const ofAttributes: Kind[] = attributesClass ? ['StorageClass', 'VolumeAttributesClass'] : [];
  return ['PersistentVolume', ...ofAttributes, ...(node ? (['Node'] as const) : [])];
}

/** The unfinished operations of the same command. In the middle of a swap, their claims are missing or look done. */
function underWay({ unfinished, matched }: Candidates, changes: Changes): ModifyRequest[] {
  const named = changes.selector === undefined ? matched : undefined;
  return unfinished
    .flatMap(({ plan }) => modifyRequest.safeParse(plan.request).data ?? [])
    .filter((request) => sameJson({ ...request, command: null, target: null, targets: null }, changes))
    .filter(
      (request) =>
        named?.some((one) => modifyTargets(request).some((target) => sameRef(one, target))) ?? true,
    );
}

/** Groups the claims that share workloads, directly or through other claims, so that each workload restarts once. */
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

/** A selected workload is named in place of its claims. StatefulSets come first: only the first target's templates change. */
function targetsFor(group: ClaimUsage[], selected: Set<Workload>): Ref[] {
  const whole = [...new Set(group.flatMap(workloadsOf))]
    .filter((workload) => selected.has(workload))
    .sort((a, b) => b.kind.localeCompare(a.kind) || a.metadata.name.localeCompare(b.metadata.name));
  const single = group.filter((usage) => !workloadsOf(usage).some((workload) => selected.has(workload)));
  return [...whole, ...single.map(({ claim }) => claim)].map((object) => refOf(object));
}

/** One request for each outage. A target that the user named gets one even if it has no work, so that its plan says why. */
export function modifyRequests(candidates: Candidates, changes: Changes): ModifyRequest[] {
  const { storage, matched } = candidates;
  const isByName = matched !== undefined && changes.selector === undefined;
  const resumed = underWay(candidates, changes);
  const taken = new Set(resumed.flatMap(modifyTargets).map(refKey));
  const isFree = (object: KubeObject): boolean => !taken.has(refKey(refOf(object)));
  const usages = selectedClaims(candidates).filter(
    ({ claim, volume, workloads }) =>
      volume &&
      [claim, ...workloads].every(isFree) &&
      isOfClass(claim, changes) &&
      !whyOutOfScope(volume, changes) &&
      hasWork(modificationOf(storage, claim, volume, changes)),
  );
  const selected = new Set(selectedWorkloads(candidates, isByName).filter(isFree));
  const busy = new Set(usages.flatMap(workloadsOf));
  const templatesOnly = [...selected].filter(
    (one) => !busy.has(one) && isStatefulSet(one) && hasOutdatedTemplates(storage, one, [], changes),
  );
  const objects = [...usages.map(({ claim }) => claim), ...busy, ...templatesOnly];
  const covered = new Set([...taken, ...objects.map((object) => refKey(refOf(object)))]);
  const groups = [
    ...sharingAnOutage(usages).map((group) => targetsFor(group, selected)),
    ...templatesOnly.map((one) => [refOf(one)]),
    ...(isByName ? matched : []).filter((target) => !covered.has(refKey(target))).map((target) => [target]),
  ];
  return [
    ...resumed,
    ...groups.map((targets) => ({
      command: 'modify' as const,
      target: targets[0]!,
      targets: targets.length > 1 ? targets : undefined,
      ...changes,
    })),
  ];
}
