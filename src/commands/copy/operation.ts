import type { PlannedStep } from '../../engine/plan/plan.ts';
import { PLANNING_KINDS, named } from '../../kube/objects/cluster-state.ts';
import { type Kind, ref } from '../../kube/objects/kinds.ts';
import { workloadKey } from '../../kube/objects/release.ts';
import { Refusal } from '../../lib/errors.ts';
import type { RecoveryContext, RevisedPlan, WorkloadRecovery } from '../../recovery/context.ts';
import { removalOfCopyPods } from '../../recovery/copy-pods.ts';
import type { OperationDefinition } from '../../workflow/operation.ts';
import { recoverSnapshot } from '../snapshot/plan.ts';
import { planCopy } from './plan.ts';
import { reachLocal } from './reach-local.ts';
import { reachDestination } from './reach.ts';
import { copyRequest, type CopyRequest, isFar } from './request.ts';

export const KINDS_TO_READ: Kind[] = [...PLANNING_KINDS.filter((kind) => kind !== 'Service'), 'CSINode'];

/**
 * A source that is left stopped may have run, and been stopped again, since the run that made the final pass. So a
 * resume makes that pass again, as soon as it has seen that the source is still stopped.
 */
function repeatFinalPass(context: RecoveryContext, revised: RevisedPlan, stored: PlannedStep[]): void {
  const { steps } = revised;
  const sources = stored.flatMap((step) => ('source' in step ? step.source.claim : []));
  // Without its source, the copy is all that is left, and must still get its name.
  if (
    sources.some(({ name, uid }) => named(context.state, 'PersistentVolumeClaim', name)?.metadata.uid !== uid)
  )
    return;
  const passes = [
    ...removalOfCopyPods(context, revised),
    ...stored.filter(({ action, stage }) => action === 'await-release' || stage === 'swap'),
  ];
  const place = steps.findLastIndex(({ action }) => action === 'leave-stopped') + 1;
  steps.splice(place, 0, ...passes.map((step) => ({ ...step, stage: 'cleanup' as const })));
}

/** Stops the application again only while the final pass is still to come. */
const recoverCopy: WorkloadRecovery = async (context, revised, inputs) => {
  const { leaveStopped, to } = copyRequest.parse(context.plan.request);
  // A workload that is left stopped no longer has its replica count on it.
  const planned = context.intent.workloads.starts.rollback.map(
    ({ workload, replicas }) => [workloadKey(workload), replicas] as const,
  );
  const replicasToRestore = {
    ...(leaveStopped && Object.fromEntries(planned)),
    ...context.replicasToRestore,
  };
  const swaps = await recoverSnapshot({ ...context, replicasToRestore }, revised, inputs);
  revised.leavesStopped = leaveStopped && !context.rollingBack;
  if (revised.leavesStopped && context.reached === 'cleanup' && to?.kind !== 'stream')
    repeatFinalPass(context, revised, inputs.steps);
  // A pod on a destination that hangs may never go, and must not keep the application down. An outage has its own wait.
  const wait = !context.intent.storage.movesData;
  revised.steps.unshift(...removalOfCopyPods(context, revised).map((step) => ({ ...step, wait })));
  return swaps;
};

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
