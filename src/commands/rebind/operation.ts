import { PLANNING_KINDS } from '../../kube/objects/cluster-state.ts';
import { ref } from '../../kube/objects/kinds.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { rebindTargets, planRebind } from './plan.ts';
import { type RebindRequest, rebindRequest } from './request.ts';

export const rebindOperation: OperationDefinition<RebindRequest> = {
  request: rebindRequest,
  traits: {},
  kinds: () => PLANNING_KINDS,
  subject: ({ volume }) => ref('PersistentVolume', volume),
  targets: rebindTargets,
  plan: planRebind,
};
