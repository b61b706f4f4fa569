import { claimSettled } from '../checks/claims.ts';
import { notFound } from '../checks/existence.ts';
import { quotaShortfall } from '../checks/quota.ts';
import { claimInTheWay } from '../checks/rebinding.ts';
import { checkRename } from '../checks/rename.ts';
import { otherUsers } from '../checks/users.ts';
import { error, warning, type Finding } from '../model/findings.ts';
import { address, ref, spell, type Ref } from '../model/kinds.ts';
import { filterMarks, isHelmMark } from '../model/marks.ts';
import type { Claim, KubeObject, Volume, Workload } from '../model/objects.ts';
import { operationCommand } from '../model/operation.ts';
import type { Plan } from '../model/plan.ts';
import { claimsOf } from '../model/pods.ts';
import { shell } from '../model/shell.ts';
import { diskOf, named, volumeOf, type Snapshot } from '../model/snapshot.ts';
import { wasMadeFor } from '../model/stamp.ts';
import { policyOf, requestOf, withRequest } from '../model/volumes.ts';
import type { Step } from '../steps/index.ts';
import { claimInPlaceOf, displace, type Occupied } from './displacement.ts';
import { Draft, mountOf, reversed } from './draft.ts';
import { noteRetained, protectClaim } from './protect.ts';
import type { RequestFor } from '../model/request.ts';
import { repointing } from './repoint.ts';
import { restartAround, usersOf } from './restart.ts';
import { takeSnapshots } from './snapshots.ts';
import { askSourceToFollow, sourcesBehind } from './source-change.ts';
import { successorOf, transferBeside, transferInPlace, transferOnto } from './transfer.ts';

export interface Rename {
  request: RequestFor<'rename'>;
  claim: Claim;
  volume: Volume;
  /** The manifest of the claim to create. */
  to: Claim;
  /** Whether that is in another namespace. */
  isLeaving: boolean;
  occupied?: Occupied;
  /** Those that use either name. */
  workloads: Workload[];
  /** Why the old and the new claim cannot exist at once, if they cannot. */
  shortfall?: string;
}

export function renameTargets(request: RequestFor<'rename'>, namespace: string): [Ref, Ref] {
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
  snapshot: Snapshot,
  request: RequestFor<'rename'>,
  claim: Claim,
  occupant?: Claim,
): Rename | Finding[] {
  const isLeaving = request.toNamespace !== undefined;
  if (occupant && isLeaving)
    return [
      error(
        'name-taken',
        spell(occupant),
        `It exists already in ${request.toNamespace}.`,
        'Choose another name.',
      ),
    ];
  if (occupant && !request.replace) return [claimInTheWay(occupant, ['rename', spell(claim), request.to])];
  const [volume, displaced] = [volumeOf(snapshot, claim), occupant && volumeOf(snapshot, occupant)];
  if (!volume || (occupant && !displaced))
    return [claim, occupant ?? []].flat().flatMap((one) => claimSettled(snapshot, one));
  const successor = successorOf(snapshot, claim, volume, request.to, request.toNamespace);
  const local = occupant ? claimInPlaceOf(occupant, volume) : forItsRelease(successor, claim);
  return {
    request,
    claim,
    volume,
    isLeaving,
    to: isLeaving ? successor : local,
    occupied: occupant && displaced && { claim: occupant, displaced },
    workloads: usersOf(snapshot, isLeaving ? [claim] : [claim, local]),
    shortfall: isLeaving || occupant ? undefined : quotaShortfall(snapshot, [local]),
  };
}

function repoint(draft: Draft, workload: Workload, { claim, to }: Rename): void {
  const edit = repointing(workload, claim.metadata.name, to.metadata.name);
  if (!edit) return;
  draft.add('swap', edit);
  const back = reversed(edit, `Point ${spell(workload)} at ${spell(claim)}`);
  draft.onUndo('swap', { ...back, changes: back.changes.slice(1) }, { since: 'swap' });
}

/** Returns the step that deletes the old claim, unless that has been part of it. */
function moveVolume(draft: Draft, { volume, claim, to, occupied, shortfall }: Rename): Step | undefined {
  const transfer = { volume, from: claim, to };
  if (occupied) return transferOnto(draft, transfer, occupied);
  return shortfall ? void transferInPlace(draft, transfer) : transferBeside(draft, transfer, 'swap');
}

/** A claim that its source still has would come back empty, so it stays, Lost, until the source has changed. */
function retireOld(
  draft: Draft,
  snapshot: Snapshot,
  rename: Rename,
  deletion: Step | undefined,
  changed: KubeObject[],
): void {
  const { claim, to, isLeaving } = rename;
  const [source] = sourcesBehind(snapshot, [claim]);
  // Flux reads its source only once it is unpaused, so `finish` cannot tell whether the claim has left it.
  const isFlux = source?.kind === 'Kustomization' || source?.kind === 'HelmRelease';
  if (deletion && !isFlux) draft.addAfterDeferred(source ? 'finish' : 'cleanup', deletion);
  askSourceToFollow(draft, sourcesBehind(snapshot, changed), {
    change: isLeaving
      ? `nothing left that names ${spell(claim)}`
      : `${spell(to)} in place of ${spell(claim)}`,
    otherwise: 'may go back to the old name, on which no pod can start',
    finishing: source && !isFlux ? `delete ${spell(claim)}, which is Lost` : undefined,
  });
  if (isFlux)
    draft.notes.push(
      'Once Flux has synced that, delete the old claim, which is Lost:',
      shell`kubectl delete ${address(claim)}`,
    );
}

function report(draft: Draft, { claim, volume, to, isLeaving }: Rename, [workload]: Workload[]): void {
  const after = { ...mountOf(volume, to, workload), policy: 'Retain' };
  if (isLeaving) after.claim = `${spell(to)} in ${to.metadata.namespace}`;
  draft.mounts.unshift({ before: mountOf(volume, claim, workload), after });
  if (policyOf(volume) !== 'Retain') noteRetained(draft, to);
  if (!isLeaving) return;
  const message = `Pods in ${to.metadata.namespace} are not seen or stopped from here.`;
  draft.undoWarnings.push(warning('users-elsewhere', spell(to), message, 'Stop those that use it first.'));
}

function addRenameSteps(draft: Draft, snapshot: Snapshot, rename: Rename): void {
  const { request, claim, volume, to, isLeaving, occupied, workloads } = rename;
  const names = [claim, ...(isLeaving ? [] : [to])].map(({ metadata }) => metadata.name);
  const repointed = isLeaving
    ? []
    : workloads.filter(({ spec }) => claimsOf(spec.template.spec).includes(request.claim));
  const changed = [claim, ...repointed];
  restartAround(draft, snapshot, {
    workloads,
    claims: occupied ? [claim, occupied.claim] : [claim],
    volumes: occupied ? [volume, occupied.displaced] : [volume],
    disks: [
      diskOf(snapshot, volume, names),
      ...(occupied ? [diskOf(snapshot, occupied.displaced, [request.to])] : []),
    ],
    bindings: { [request.to]: volume.metadata.name },
    resumeAt: sourcesBehind(snapshot, changed).length > 0 ? 'finish' : 'cleanup',
    sourcePaused: request.sourcePaused,
  });
  protectClaim(draft, snapshot, claim);
  if (occupied) displace(draft, snapshot, occupied, volume);
  else if (!isLeaving) draft.findings.push(...otherUsers(snapshot, to, workloads, true));
  const claimsGo = rename.shortfall !== undefined;
  takeSnapshots(draft, snapshot, { className: request.snapshot, stage: 'swap', of: [rename], claimsGo });
  const deletion = moveVolume(draft, rename);
  for (const workload of repointed) repoint(draft, workload, rename);
  retireOld(draft, snapshot, rename, deletion, changed);
  report(draft, rename, repointed);
}

function wasRenamed(subject: Ref, claim: Claim | undefined, successor: Claim): boolean {
  const hasLeft = !claim || claim.spec.volumeName === successor.spec.volumeName;
  return hasLeft && wasMadeFor(successor, subject);
}

export function planRename(snapshot: Snapshot, request: RequestFor<'rename'>): Plan {
  const [subject, destination] = renameTargets(request, snapshot.namespace);
  const draft = new Draft(request, subject, snapshot.namespace);
  const claim = named(snapshot, 'PersistentVolumeClaim', request.claim);
  const occupant = request.toNamespace
    ? snapshot.claimsElsewhere?.[0]
    : named(snapshot, 'PersistentVolumeClaim', request.to);
  const newName = `${spell(destination)}${request.toNamespace ? ` in ${request.toNamespace}` : ''}`;
  if (occupant && wasRenamed(subject, claim, occupant)) {
    draft.notes.push(`${spell(subject)} has been renamed to ${newName}.`);
    if (claim && sourcesBehind(snapshot, [claim]).length > 0)
      draft.notes.push(
        'It stays, Lost, until its source has changed. Then:',
        operationCommand('finish', draft),
      );
  } else {
    const rename = claim ? describeRename(snapshot, request, claim, occupant) : notFound(snapshot, subject);
    draft.findings.push(...(Array.isArray(rename) ? rename : checkRename(snapshot, rename)));
    if (!Array.isArray(rename)) addRenameSteps(draft, snapshot, rename);
  }
  return draft.build(`Rename ${spell(subject)} to ${newName}`);
}
