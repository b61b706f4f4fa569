import { PLANNING_KINDS } from '../../kube/objects/cluster-state.ts';
import { ref } from '../../kube/objects/kinds.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { notMixed } from './half-swapped.ts';
import { planRestore } from './plan.ts';
import { type RestoreRequest, restoreRequest, pairsOf } from './request.ts';

export const restoreOperation: OperationDefinition<RestoreRequest> = {
  request: restoreRequest,
  traits: { fillsNewVolume: 'restored' },
  kinds: () => [...PLANNING_KINDS, 'CSINode', 'VolumeSnapshot', 'VolumeSnapshotClass'],
  subject: ({ claim }, namespace) => ref('PersistentVolumeClaim', claim, namespace),
  targets: (request, namespace) =>
    pairsOf(request).map(({ claim }) => ref('PersistentVolumeClaim', claim, namespace)),
  readsWhole: (_, __, namespace) => [ref('Namespace', namespace)],
  placesPods: true,
  plan: planRestore,
  checkResumeAfterServing: notMixed,
};
