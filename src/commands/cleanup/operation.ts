import { ref } from '../../kube/objects/kinds.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { planCleanup } from './plan.ts';
import { type CleanupRequest, cleanupRequest } from './request.ts';

export const cleanupOperation: OperationDefinition<CleanupRequest> = {
  request: cleanupRequest,
  traits: { isIndependent: true, isFinal: true, leavesPodsAlone: true },
  kinds: () => [],
  subject: (_, namespace) => ref('Namespace', namespace),
  targets: () => [],
  plan: planCleanup,
};
