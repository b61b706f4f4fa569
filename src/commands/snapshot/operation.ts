import { PLANNING_KINDS } from '../../kube/objects/cluster-state.ts';
import { recoverOutage } from '../../recovery/outage.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { planSnapshot } from './plan.ts';
import { type SnapshotRequest, snapshotRequest } from './request.ts';

export const snapshotOperation: OperationDefinition<SnapshotRequest> = {
  request: snapshotRequest,
  traits: { isIndependent: true, isFinal: true, rollsBackOnFailure: true },
  kinds: ({ stop }) => [...(stop ? PLANNING_KINDS : (['Pod'] as const)), 'VolumeSnapshotClass'],
  subject: ({ target }) => target,
  targets: ({ target }) => [target],
  plan: planSnapshot,
  recoverWorkloads: recoverOutage,
};
