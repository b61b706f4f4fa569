import { finishCommand } from '../../engine/plan/advice.ts';
import type { Plan } from '../../engine/plan/plan.ts';
import { diskOf, named, usersOf, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, ref, type Ref } from '../../kube/objects/kinds.ts';
import { filterMarks } from '../../kube/objects/metadata.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import type { Claim, KubeObject, Workload } from '../../kube/objects/types.ts';
import { policyOf, requestOf, withRequest } from '../../kube/objects/volumes.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { mountOf, PlanBuilder, reversed } from '../../planning/builder.ts';
import { claimNameTaken } from '../../planning/checks/binding.ts';
import { pinnedByPods } from '../../planning/checks/claim-deletion.ts';
import { claimSettled } from '../../planning/checks/claims.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { quotaShortfall } from '../../planning/checks/quota.ts';
import { otherUsers } from '../../planning/checks/users.ts';
import { addDowntime } from '../../planning/downtime.ts';
import { noteRetained, protectClaim, staysRetained } from '../../planning/protect.ts';
import { claimInPlaceOf, prepareReplacement } from '../../planning/replace-claim.ts';
import { repointing } from '../../planning/repoint.ts';
import { adviseSourceChange, outermostSources } from '../../planning/source-change.ts';
import {
  successorOf,
  transferDeletingOldClaim,
  transferToExistingClaim,
  transferToNewClaim,
} from '../../planning/transfer.ts';
import type { Step } from '../../steps/index.ts';
import { isFlux, isHelmMark } from '../../storage/owners/marks.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { wasMadeFor } from '../../storage/stamp.ts';
import { checkRename, type Rename } from './checks.ts';
import { type RenameRequest, renameCommand } from './request.ts';

export function renameTargets(request: RenameRequest, namespace: string): [Ref, Ref] {
  return [
    ref('PersistentVolumeClaim', request.claim, namespace),
    ref('PersistentVolumeClaim', request.to, request.toNamespace ?? namespace),
  ];
}

/** Copies Helm's labels and annotations, so that Helm adopts the new claim once the chart renders that name. */
function markedForRelease(successor: Claim, claim: Claim): Claim {
  const { metadata } = successor;
  const { labels, annotations } = filterMarks(claim.metadata, isHelmMark);
  if (!annotations) return successor;
  const marks = {
    labels: { ...metadata.labels, ...labels },
    annotations: { ...metadata.annotations, ...annotations },
  };
  return withRequest({ ...successor, metadata: { ...metadata, ...marks } }, requestOf(claim));
}

function describeRename(
  state: ClusterState,
  request: RenameRequest,
  claim: Claim,
  existing?: Claim,
): Rename | Finding[] {
  const isLeaving = request.toNamespace !== undefined;
  if (existing && isLeaving) {
    const message = `It exists already in ${request.toNamespace}.`;
    return [error('name-taken', kindName(existing), message, 'Choose another name.')];
  }
  if (existing && !request.replace)
    return [claimNameTaken(existing, renameCommand({ ...request, replace: true }, state.namespace))];
  const volume = volumeOf(state, claim);
  const oldVolume = existing && volumeOf(state, existing);
  if (!volume || (existing && !oldVolume))
    return [claim, existing ?? []].flat().flatMap((one) => claimSettled(state, one));
  const successor = successorOf(state, claim, volume, request.to, request.toNamespace);
  const local = existing ? claimInPlaceOf(existing, volume) : markedForRelease(successor, claim);
  return {
    request,
    claim,
    volume,
    isLeaving,
    to: isLeaving ? successor : local,
    replaced: existing && oldVolume && { claim: existing, oldVolume },
    workloads: usersOf(state, isLeaving ? [claim] : [claim, local]),
    shortfall: isLeaving || existing ? undefined : quotaShortfall(state, [local]),
  };
}

function repoint(builder: PlanBuilder, workload: Workload, { claim, to }: Rename): void {
  const edit = repointing(workload, claim.metadata.name, to.metadata.name);
  if (!edit) return;
  builder.add('swap', edit);
  const back = reversed(edit, `Point ${kindName(workload)} at ${kindName(claim)}`);
  builder.addRollback('swap', { ...back, changes: back.changes.slice(1) }, { since: 'swap' });
}

/** Returns the step that deletes the old claim, unless the transfer has deleted it already. */
function moveVolume(
  builder: PlanBuilder,
  { volume, claim, to, replaced, shortfall }: Rename,
): Step | undefined {
  const transfer = { volume, from: claim, to };
  if (replaced) return transferToExistingClaim(builder, transfer, replaced);
  return shortfall
    ? void transferDeletingOldClaim(builder, transfer)
    : transferToNewClaim(builder, transfer, 'swap');
}

/** A chart or repository would recreate the old claim, empty, so the claim stays Lost until its source has changed. */
function deleteOldClaim(
  builder: PlanBuilder,
  state: ClusterState,
  rename: Rename,
  deletion: Step | undefined,
  changed: KubeObject[],
): void {
  const { claim, to, isLeaving } = rename;
  const [source] = outermostSources(state, [claim]);
  // Flux reads its source only once it is unpaused, so `finish` cannot tell whether the claim has left it.
  const isUnseen = source !== undefined && isFlux(source);
  if (deletion && !isUnseen) builder.add(source ? 'finish' : 'cleanup', deletion, { last: true });
  adviseSourceChange(builder, outermostSources(state, changed), {
    instruction: isLeaving
      ? `remove everything that names ${kindName(claim)}`
      : `replace ${kindName(claim)} with ${kindName(to)}`,
    change: isLeaving
      ? `nothing left that names ${kindName(claim)}`
      : `${kindName(to)} in place of ${kindName(claim)}`,
    otherwise: 'may go back to the old name, on which no pod can start',
    finishing: source && !isUnseen ? `delete ${kindName(claim)}, which is Lost` : undefined,
  });
  if (isUnseen && deletion) builder.findings.push(...pinnedByPods(state, claim, false));
  if (isUnseen)
    builder.notes.push(
      'Once Flux has synced that, delete the old claim, which is Lost:',
      shell`kubectl delete ${kubectlArgs(claim)}`,
    );
}

/** A rollback cannot see a commit that has the new name, and its sync would prune the claim. */
function isInRepository(state: ClusterState, claim: Claim): boolean {
  return allSourcesOf(state, claim).some(({ kind }) => kind !== 'Helm');
}

function report(
  builder: PlanBuilder,
  state: ClusterState,
  { claim, volume, to, isLeaving }: Rename,
  [workload]: Workload[],
): void {
  const after = { ...mountOf(volume, to, workload), policy: 'Retain' };
  if (isLeaving) after.claim = `${kindName(to)} in ${to.metadata.namespace}`;
  const before = mountOf(volume, claim, workload);
  const undone = isInRepository(state, claim) ? { ...before, policy: 'Retain' } : undefined;
  builder.mounts.unshift({ before, after, ...(undone && { undone }) });
  if (undone) builder.undoWarnings.push(staysRetained(claim));
  if (policyOf(volume) !== 'Retain') noteRetained(builder, to);
  if (!isLeaving) return;
  const message = `Pods in ${to.metadata.namespace} are not stopped from here. The rollback waits until none has it.`;
  builder.undoWarnings.push(
    warning('users-elsewhere', kindName(to), message, 'Stop those that use it first.'),
  );
}

function addRenameSteps(builder: PlanBuilder, state: ClusterState, rename: Rename): void {
  const { request, claim, volume, to, isLeaving, replaced, workloads } = rename;
  const names = [claim, ...(isLeaving ? [] : [to])].map(({ metadata }) => metadata.name);
  const repointed = isLeaving
    ? []
    : workloads.filter((workload) => claimsOf(podSpecOf(workload)).includes(request.claim));
  const changed = [claim, ...repointed];
  addDowntime(builder, state, {
    workloads,
    claims: replaced ? [claim, replaced.claim] : [claim],
    volumes: replaced ? [volume, replaced.oldVolume] : [volume],
    disks: [
      diskOf(state, volume, names),
      ...(replaced ? [diskOf(state, replaced.oldVolume, [request.to])] : []),
    ],
    mends: replaced ? workloads : [],
    leavesNamespace: isLeaving,
    bindings: { [request.to]: volume.metadata.name },
    resumeAt: outermostSources(state, changed).length > 0 ? 'finish' : 'cleanup',
    sourcePaused: request.sourcePaused,
    snapshots: {
      className: request.snapshot,
      stage: 'swap',
      last: !isLeaving,
      of: [{ volume, claim: isLeaving ? claim : to }],
    },
  });
  protectClaim(builder, state, claim, { permanent: isInRepository(state, claim) });
  if (replaced) prepareReplacement(builder, state, replaced, volume);
  else if (!isLeaving) builder.findings.push(...otherUsers(state, to, workloads));
  const deletion = moveVolume(builder, rename);
  for (const workload of repointed) repoint(builder, workload, rename);
  deleteOldClaim(builder, state, rename, deletion, changed);
  report(builder, state, rename, repointed);
}

function wasRenamed(subject: Ref, claim: Claim | undefined, successor: Claim): boolean {
  const hasLeft = !claim || claim.spec.volumeName === successor.spec.volumeName;
  return hasLeft && wasMadeFor(successor, subject);
}

export function planRename(state: ClusterState, request: RenameRequest): Plan {
  const [subject, destination] = renameTargets(request, state.namespace);
  const builder = new PlanBuilder(request, subject, state.namespace);
  const claim = named(state, 'PersistentVolumeClaim', request.claim);
  const existing = request.toNamespace
    ? state.claimsElsewhere?.[0]
    : named(state, 'PersistentVolumeClaim', request.to);
  const newName = `${kindName(destination)}${request.toNamespace ? ` in ${request.toNamespace}` : ''}`;
  if (existing && wasRenamed(subject, claim, existing)) {
    builder.notes.push(`${kindName(subject)} has been renamed to ${newName}.`);
    if (claim && outermostSources(state, [claim]).length > 0)
      builder.notes.push('It stays, Lost, until its source has changed. Then:', finishCommand(builder));
  } else {
    const rename = claim ? describeRename(state, request, claim, existing) : notFound(state, subject);
    builder.findings.push(...(Array.isArray(rename) ? rename : checkRename(state, rename)));
    if (!Array.isArray(rename)) addRenameSteps(builder, state, rename);
  }
  return builder.build(`Rename ${kindName(subject)} to ${newName}`);
}
