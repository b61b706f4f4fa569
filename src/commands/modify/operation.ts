import { PLANNING_KINDS } from '../../kube/objects/cluster-state.ts';
import { ref } from '../../kube/objects/kinds.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { planModify, overviewOfModify } from './plan.ts';
import { recoverModify } from './recovery.ts';
import { type ModifyRequest, modifyRequest, givesAddress, modifyTargets } from './request.ts';

export const modifyOperation: OperationDefinition<ModifyRequest> = {
  request: modifyRequest,
  traits: { makesTwins: true },
  kinds: ({ attributesClass, toCsi }) => [
    ...PLANNING_KINDS,
    ...(attributesClass ? (['VolumeAttributesClass'] as const) : []),
    ...(toCsi ? (['CSINode'] as const) : []),
  ],
  readsWhole: (_, __, namespace) => [ref('Namespace', namespace)],
  readsAllVolumes: givesAddress,
  placesPods: true,
  relocatesPods: ({ node }) => node !== undefined,
  recoverWorkloads: recoverModify,
  subject: ({ target }) => target,
  targets: modifyTargets,
  plan: planModify,
  overview: overviewOfModify,
  needsChangeInSource: (step) =>
    step.action === 'set-attributes' ||
    step.action === 'replace-volume' ||
    (step.action === 'create' && step.replaces === true),
};
