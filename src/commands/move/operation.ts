import { PLANNING_KINDS } from '../../kube/objects/cluster-state.ts';
import { ref, ADVISORY_KINDS } from '../../kube/objects/kinds.ts';
import { withDowntimeLimit } from '../../planning/copy-pods/downtime-limit.ts';
import { isPlaced } from '../../planning/placement/replicas.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { moveBack } from './move-back.ts';
import { planMove, overviewOfMove } from './plan.ts';
import { recoverMove } from './recovery.ts';
import { type MoveRequest, moveRequest, targetsOf } from './request.ts';
import { staleVolumes } from './snapshot-recovery.ts';

export const moveOperation: OperationDefinition<MoveRequest> = {
  request: moveRequest,
  traits: { fillsNewVolume: 'copy' },
  kinds: () => [...PLANNING_KINDS, 'CSINode', ...ADVISORY_KINDS],
  readsWhole: (_, __, namespace) => [ref('Namespace', namespace)],
  placesPods: true,
  relocatesPods: isPlaced,
  recoverWorkloads: recoverMove,
  namesToForget: staleVolumes,
  undoKeepingWrites: moveBack,
  subject: ({ target }) => target,
  targets: targetsOf,
  readsStats: true,
  plan: (state, request) => withDowntimeLimit(state, planMove(state, request)),
  overview: overviewOfMove,
  needsChangeInSource: (step) => step.action === 'create' && step.replaces === true,
};
