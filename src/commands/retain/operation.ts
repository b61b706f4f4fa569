import type { OperationDefinition } from '../../workflow/operation.ts';
import { retainSubject, planRetain, followRetention } from './plan.ts';
import { type RetainRequest, retainRequest } from './request.ts';

export const retainOperation: OperationDefinition<RetainRequest> = {
  request: retainRequest,
  traits: { isIndependent: true, leavesPodsAlone: true, keepsVolumesRetained: true, onlySetsPolicies: true },
  kinds: () => [],
  subject: retainSubject,
  targets: ({ targets }) => targets,
  plan: planRetain,
  recoverWorkloads: followRetention,
};
