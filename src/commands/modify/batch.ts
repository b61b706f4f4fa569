import { type Kind, sameRef } from '../../kube/objects/kinds.ts';
import { sameJson } from '../../lib/json.ts';
import { outagesOf } from '../../workflow/outages.ts';
import type { Candidates } from '../../workflow/selection.ts';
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

/** One request for each outage. */
export function modifyRequests(candidates: Candidates, changes: Changes): ModifyRequest[] {
  const { storage, matched } = candidates;
  const resumed = underWay(candidates, changes);
  const outages = outagesOf(candidates, {
    isByName: matched !== undefined && changes.selector === undefined,
    resumed: resumed.flatMap(modifyTargets),
    ofClaim: ({ claim, volume }) =>
      volume !== undefined &&
      isOfClass(claim, changes) &&
      !whyOutOfScope(volume, changes) &&
      hasWork(modificationOf(storage, claim, volume, changes)),
    ofTemplates: (statefulSet) => hasOutdatedTemplates(storage, statefulSet, [], changes),
  });
  return [
    ...resumed,
    ...outages.map(({ target, targets }) => ({ command: 'modify' as const, target, targets, ...changes })),
  ];
}
