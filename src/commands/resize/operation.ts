import { PLANNING_KINDS } from '../../kube/objects/cluster-state.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { planResize, overviewOfResize } from './plan.ts';
import { type ResizeRequest, resizeRequest } from './request.ts';

export const resizeOperation: OperationDefinition<ResizeRequest> = {
  request: resizeRequest,
  traits: { leavesPodsAlone: true },
  kinds: () => PLANNING_KINDS,
  subject: ({ target }) => target,
  targets: ({ target }) => [target],
  plan: planResize,
  overview: overviewOfResize,
  needsChangeInSource: (step) =>
    (step.action === 'create' && step.replaces === true) ||
    (step.action === 'edit' && step.object.kind === 'PersistentVolumeClaim'),
};
