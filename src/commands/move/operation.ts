import { ref } from '../../kube/objects/kinds.ts';
import { kindsToRead } from '../../planning/snapshots.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { moveBack } from './move-back.ts';
import { planMove, overviewOfMove } from './plan.ts';
import { recoverMove } from './recovery.ts';
import { type MoveRequest, moveRequest, targetsOf, isPlaced } from './request.ts';

export const moveOperation: OperationDefinition<MoveRequest> = {
  request: moveRequest,
  traits: { fillsNewVolume: 'copy' },
  kinds: (request) => [...kindsToRead(request), 'CSINode'],
  readsWhole: (_, __, namespace) => [ref('Namespace', namespace)],
  placesPods: true,
  relocatesPods: isPlaced,
  recoverWorkloads: recoverMove,
  undoKeepingWrites: moveBack,
  subject: ({ target }) => target,
  targets: targetsOf,
  readsStats: true,
  plan: planMove,
  overview: overviewOfMove,
  needsChangeInSource: (step) => step.action === 'create' && step.replaces === true,
};
