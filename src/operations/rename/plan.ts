import { wasMadeFor } from '../../bookkeeping/stamp.ts';
import { claimInTheWay } from '../../checks/binding.ts';
import { claimSettled } from '../../checks/claims.ts';
import { notFound } from '../../checks/existence.ts';
import { quotaShortfall } from '../../checks/quota.ts';
import { otherUsers } from '../../checks/users.ts';
import {
  diskOf,
  named,
  PLANNING_KINDS,
  usersOf,
  volumeOf,
  type ClusterState,
} from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, ref, type Ref } from '../../kube/objects/kinds.ts';
import { filterMarks } from '../../kube/objects/metadata.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import type { Claim, KubeObject, Workload } from '../../kube/objects/types.ts';
import { policyOf, requestOf, withRequest } from '../../kube/objects/volumes.ts';
import { error, warning, type Finding } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { isHelmMark } from '../../owners/marks.ts';
import { operationCommand } from '../../plan/advice.ts';
import type { Plan } from '../../plan/plan.ts';
import { mountOf, PlanBuilder, reversed } from '../../planning/builder.ts';
import { addDowntime } from '../../planning/downtime.ts';
import type { Planner } from '../../planning/planner.ts';
import { noteRetained, protectClaim } from '../../planning/protect.ts';
import { claimInPlaceOf, displace } from '../../planning/replace-claim.ts';
import { repointing } from '../../planning/repoint.ts';
import { snapshotKinds } from '../../planning/snapshots.ts';
import { askSourceToFollow, sourcesBehind } from '../../planning/source-change.ts';
import { successorOf, transferBeside, transferInPlace, transferOnto } from '../../planning/transfer.ts';
import type { Step } from '../../steps/index.ts';
import { checkRename, type Rename } from './checks.ts';
import { renameRequest, type RenameRequest } from './request.ts';

function renameTargets(request: RenameRequest, namespace: string): [Ref, Ref] {
  return [
    ref('PersistentVolumeClaim', request.claim, namespace),
    ref('PersistentVolumeClaim', request.to, request.toNamespace ?? namespace),
  ];
}

/** Marked so that the release adopts it, should its chart render the new name. */
function forItsRelease(successor: Claim, claim: Claim): Claim {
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
  occupant?: Claim,
): Rename | Finding[] {
  const isLeaving = request.toNamespace !== undefined;
  if (occupant && isLeaving)
    return [
      error(
        'name-taken',
        kindName(occupant),
        `It exists already in ${request.toNamespace}.`,
        'Choose another name.',
      ),
    ];
  if (occupant && !request.replace) return [claimInTheWay(occupant, ['rename', kindName(claim), request.to])];
  const [volume, displaced] = [volumeOf(state, claim), occupant && volumeOf(state, occupant)];
  if (!volume || (occupant && !displaced))
    return [claim, occupant ?? []].flat().flatMap((one) => claimSettled(state, one));
  const successor = successorOf(state, claim, volume, request.to, request.toNamespace);
  const local = occupant ? claimInPlaceOf(occupant, volume) : forItsRelease(successor, claim);
  return {
    request,
    claim,
    volume,
    isLeaving,
    to: isLeaving ? successor : local,
    occupied: occupant && displaced && { claim: occupant, displaced },
    workloads: usersOf(state, isLeaving ? [claim] : [claim, local]),
    shortfall: isLeaving || occupant ? undefined : quotaShortfall(state, [local]),
  };
}

function repoint(builder: PlanBuilder, workload: Workload, { claim, to }: Rename): void {
  const edit = repointing(workload, claim.metadata.name, to.metadata.name);
  if (!edit) return;
  builder.add('swap', edit);
  const back = reversed(edit, `Point ${kindName(workload)} at ${kindName(claim)}`);
  builder.addUndo('swap', { ...back, changes: back.changes.slice(1) }, { since: 'swap' });
}

/** Returns the step that deletes the old claim, unless that has been part of it. */
function moveVolume(
  builder: PlanBuilder,
  { volume, claim, to, occupied, shortfall }: Rename,
): Step | undefined {
  const transfer = { volume, from: claim, to };
  if (occupied) return transferOnto(builder, transfer, occupied);
  return shortfall ? void transferInPlace(builder, transfer) : transferBeside(builder, transfer, 'swap');
}

/** A claim that its source still has would come back empty, so it stays, Lost, until the source has changed. */
function retireOld(
  builder: PlanBuilder,
  state: ClusterState,
  rename: Rename,
  deletion: Step | undefined,
  changed: KubeObject[],
): void {
  const { claim, to, isLeaving } = rename;
  const [source] = sourcesBehind(state, [claim]);
  // Flux reads its source only once it is unpaused, so `finish` cannot tell whether the claim has left it.
  const isFlux = source?.kind === 'Kustomization' || source?.kind === 'HelmRelease';
  if (deletion && !isFlux) builder.add(source ? 'finish' : 'cleanup', deletion, { last: true });
  askSourceToFollow(builder, sourcesBehind(state, changed), {
    change: isLeaving
      ? `nothing left that names ${kindName(claim)}`
      : `${kindName(to)} in place of ${kindName(claim)}`,
    otherwise: 'may go back to the old name, on which no pod can start',
    finishing: source && !isFlux ? `delete ${kindName(claim)}, which is Lost` : undefined,
  });
  if (isFlux)
    builder.notes.push(
      'Once Flux has synced that, delete the old claim, which is Lost:',
      shell`kubectl delete ${kubectlArgs(claim)}`,
    );
}

function report(
  builder: PlanBuilder,
  { claim, volume, to, isLeaving }: Rename,
  [workload]: Workload[],
): void {
  const after = { ...mountOf(volume, to, workload), policy: 'Retain' };
  if (isLeaving) after.claim = `${kindName(to)} in ${to.metadata.namespace}`;
  builder.mounts.unshift({ before: mountOf(volume, claim, workload), after });
  if (policyOf(volume) !== 'Retain') noteRetained(builder, to);
  if (!isLeaving) return;
  const message = `Pods in ${to.metadata.namespace} are not seen or stopped from here.`;
  builder.undoWarnings.push(
    warning('users-elsewhere', kindName(to), message, 'Stop those that use it first.'),
  );
}

function addRenameSteps(builder: PlanBuilder, state: ClusterState, rename: Rename): void {
  const { request, claim, volume, to, isLeaving, occupied, workloads } = rename;
  const names = [claim, ...(isLeaving ? [] : [to])].map(({ metadata }) => metadata.name);
  const repointed = isLeaving
    ? []
    : workloads.filter(({ spec }) => claimsOf(spec.template.spec).includes(request.claim));
  const changed = [claim, ...repointed];
  addDowntime(builder, state, {
    workloads,
    claims: occupied ? [claim, occupied.claim] : [claim],
    volumes: occupied ? [volume, occupied.displaced] : [volume],
    disks: [
      diskOf(state, volume, names),
      ...(occupied ? [diskOf(state, occupied.displaced, [request.to])] : []),
    ],
    bindings: { [request.to]: volume.metadata.name },
    resumeAt: sourcesBehind(state, changed).length > 0 ? 'finish' : 'cleanup',
    sourcePaused: request.sourcePaused,
    snapshots: {
      className: request.snapshot,
      stage: 'swap',
      of: [rename],
      claimsGo: rename.shortfall !== undefined,
    },
    afterRelease() {
      protectClaim(builder, state, claim);
      if (occupied) displace(builder, state, occupied, volume);
      else if (!isLeaving) builder.findings.push(...otherUsers(state, to, workloads, true));
      const deletion = moveVolume(builder, rename);
      for (const workload of repointed) repoint(builder, workload, rename);
      retireOld(builder, state, rename, deletion, changed);
      report(builder, rename, repointed);
    },
  });
}

function wasRenamed(subject: Ref, claim: Claim | undefined, successor: Claim): boolean {
  const hasLeft = !claim || claim.spec.volumeName === successor.spec.volumeName;
  return hasLeft && wasMadeFor(successor, subject);
}

export function planRename(state: ClusterState, request: RenameRequest): Plan {
  const [subject, destination] = renameTargets(request, state.namespace);
  const builder = new PlanBuilder(request, subject, state.namespace);
  const claim = named(state, 'PersistentVolumeClaim', request.claim);
  const occupant = request.toNamespace
    ? state.claimsElsewhere?.[0]
    : named(state, 'PersistentVolumeClaim', request.to);
  const newName = `${kindName(destination)}${request.toNamespace ? ` in ${request.toNamespace}` : ''}`;
  if (occupant && wasRenamed(subject, claim, occupant)) {
    builder.notes.push(`${kindName(subject)} has been renamed to ${newName}.`);
    if (claim && sourcesBehind(state, [claim]).length > 0)
      builder.notes.push(
        'It stays, Lost, until its source has changed. Then:',
        operationCommand('finish', builder),
      );
  } else {
    const rename = claim ? describeRename(state, request, claim, occupant) : notFound(state, subject);
    builder.findings.push(...(Array.isArray(rename) ? rename : checkRename(state, rename)));
    if (!Array.isArray(rename)) addRenameSteps(builder, state, rename);
  }
  return builder.build(`Rename ${kindName(subject)} to ${newName}`);
}

export const renamePlanner: Planner<RenameRequest> = {
  request: renameRequest,
  kinds: (request) => [...PLANNING_KINDS, ...snapshotKinds(request)],
  subject: ({ claim }, namespace) => ref('PersistentVolumeClaim', claim, namespace),
  targets: renameTargets,
  plan: planRename,
};
