import { PLANNING_KINDS } from '../../kube/objects/cluster-state.ts';
import { type Kind, ref } from '../../kube/objects/kinds.ts';
import { Refusal } from '../../lib/errors.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { planCopy } from './plan.ts';
import { reachLocal } from './reach-local.ts';
import { reachDestination } from './reach.ts';
import { recoverCopy } from './recover.ts';
import { copyRequest, type CopyRequest, isFar } from './request.ts';

export const KINDS_TO_READ: Kind[] = [...PLANNING_KINDS.filter((kind) => kind !== 'Service'), 'CSINode'];

export const copyOperation: OperationDefinition<CopyRequest> = {
  request: copyRequest,
  traits: { isIndependent: true, isFinal: true, keepsSource: true },
  kinds: ({ fromSnapshot }) => [...KINDS_TO_READ, ...(fromSnapshot ? ['VolumeSnapshotClass' as const] : [])],
  subject: ({ target }) => target,
  targets: (request, namespace) => [
    request.target,
    ...(request.claim && !isFar(request) ? [ref('PersistentVolumeClaim', request.claim, namespace)] : []),
  ],
  readsWhole: (_, __, namespace) => [ref('Namespace', namespace)],
  placesPods: true,
  readsStats: true,
  plan: planCopy,
  recoverWorkloads: recoverCopy,
  reach: async (session, operation, options) =>
    reachLocal(session, await reachDestination(session, operation, options), options),
  whyNotRepeatable: (request) =>
    !isFar(request) && !request.from && !request.to
      ? undefined
      : new Refusal('The copy ended before it had changed anything.', ['Run the same copy command again.']),
};
