import { type ClusterState, usersOf, named } from '../../kube/objects/cluster-state.ts';
import { kindName, ref } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes, writesTo } from '../../kube/objects/pods.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { classOfClaim } from '../../kube/objects/volumes.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import type { Advice, Invocation } from '../../lib/shell.ts';
import { claimFits } from '../../planning/checks/binding.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { provisionable } from '../../planning/checks/provisioning.ts';
import { mayBeUsedElsewhere } from '../../planning/checks/shared-storage.ts';
import { canBeSnapshotted } from '../../planning/checks/snapshots.ts';
import { noSpareVolume } from '../../planning/checks/spare-volumes.ts';
import { podsNaming } from '../../planning/checks/users.ts';
import type { Identity } from '../../planning/copy-pods/copy-identity.ts';
import { snapshotsAreWhole, snapshotClassOf, whyNotRestorable } from '../../planning/snapshot-method.ts';
import { type CopyRequest, copyCommand } from './request.ts';
import type { Reading } from './sources.ts';

function writerOf(state: ClusterState, { claim, volume }: Reading): string | undefined {
  const pod = podsNaming(state, claim).find(
    (one) => mayHoldVolumes(one) && writesTo(one, [claim.metadata.name]),
  );
  if (pod) return kindName(pod);
  return mayBeUsedElsewhere(state, volume.metadata.name)
    ? 'A pod of another volume on the same storage'
    : undefined;
}

function waysToCopy(state: ClusterState, readings: Reading[], request: CopyRequest): Advice[] {
  const plain = { ...request, fromSnapshot: undefined, snapshotClass: undefined };
  const again = (change: Partial<CopyRequest>): Invocation =>
    copyCommand({ ...plain, ...change }, state.namespace);
  const canStop =
    usersOf(
      state,
      readings.map(({ claim }) => claim),
    ).length > 0;
  const canSnapshot =
    !request.fromSnapshot &&
    readings.length === 1 &&
    readings[0]?.volume.spec.csi &&
    request.target.kind !== 'PersistentVolume';
  return [
    ...(canStop ? ['For a consistent copy, with one short outage:', again({ stop: true })] : []),
    ...(canSnapshot
      ? ['For what a power cut would leave, if the driver has snapshots:', again({ fromSnapshot: true })]
      : []),
    'To accept a copy that may be torn:',
    copyCommand({ ...request, live: true }, state.namespace),
  ];
}

/** A copy is consistent, or the user has said that it need not be. */
export function isConsistent(state: ClusterState, readings: Reading[], request: CopyRequest): Finding[] {
  const [writer] = readings.flatMap((one) => writerOf(state, one) ?? []);
  const object = kindName(request.target);
  const { stop, live, fromSnapshot } = request;
  const isOneMoment = readings.length === 1 && !readings.some(({ volume }) => snapshotsAreWhole(volume));
  // Only a direct copy watches for a writer that starts later.
  const isSafeWhileIdle = fromSnapshot ? isOneMoment : !live;
  if (stop || (!writer && isSafeWhileIdle)) return [];
  if (fromSnapshot && isOneMoment)
    return [info('snapshot-in-use', object, 'It is in use, so the copy holds what a power cut would leave.')];
  const harm = fromSnapshot ? 'its snapshots would hold files of different moments' : 'the copy may be torn';
  if (live)
    return [
      warning(
        'may-be-torn',
        object,
        `With --live, ${harm}. A database may not start from it.`,
        'For a consistent copy, pass --stop instead.',
      ),
    ];
  if (!writer)
    return [
      error(
        'snapshot-method',
        object,
        `If a pod started to write to it meanwhile, ${harm}.`,
        'Nothing writes to it now, so leave out --from-snapshot.',
      ),
    ];
  return [
    error(
      'writer-running',
      object,
      `${writer} writes to it, so ${harm}.`,
      waysToCopy(state, readings, request),
    ),
  ];
}

function canBeRestored(
  state: ClusterState,
  { volume, claim, restored }: Reading,
  { snapshotClass = '' }: CopyRequest,
): Finding[] {
  if (!restored) return [];
  if (!snapshotClassOf(state, volume, snapshotClass))
    return canBeSnapshotted(state, volume, snapshotClass, '--snapshot-class');
  const className = classOfClaim(restored) ?? '';
  const why =
    !className || notFound(state, ref('StorageClass', className)).length > 0
      ? 'It has no class in which its snapshot could be restored.'
      : whyNotRestorable(state, volume, { className });
  if (why) return [error('snapshot-method', kindName(claim), why, 'Pass --stop instead.')];
  const provisioning = {
    temporary: restored,
    storageClass: named(state, 'StorageClass', className),
    namesakes: [claim.metadata.name],
  };
  return [
    ...noSpareVolume(state, restored),
    ...claimFits(state, restored, []),
    ...provisionable(state, provisioning),
  ];
}

export function isFilesystem(claim: Claim, object: string): Finding[] {
  if (claim.spec.volumeMode !== 'Block') return [];
  return [
    error(
      'block-mode',
      object,
      'It is a raw block device, and copy copies files.',
      "Use the application's own tools.",
    ),
  ];
}

export function ownerIsGiven({ container }: Identity, object: string): Finding[] {
  if (!container.runAsNonRoot || container.runAsUser) return [];
  const fix =
    'Leave out --copy-as-owner, or set runAsUser in the pod template of a workload that names the claim.';
  return [error('owner-unknown', object, 'No workload shows a user other than root to copy it as.', fix)];
}

/** Whether the copy begins while the application runs, so that little is left for the outage. */
export function hasFirstPass({ pods, hindrance }: Reading, { stop, cold, to }: CopyRequest): boolean {
  return stop === true && !cold && pods.length > 0 && !hindrance && (!to || to.kind === 'folder');
}

function canBeRead(reading: Reading, request: CopyRequest): Finding[] {
  const { label, pods, hindrance } = reading;
  if (hindrance && !request.stop)
    return [
      error(
        'claim-in-use',
        label,
        `${hindrance}, so no second pod can read it.`,
        'Pass --stop or --from-snapshot.',
      ),
    ];
  if (!request.stop || request.cold || pods.length === 0 || hasFirstPass(reading, request)) return [];
  const message = `${hindrance ?? 'An archive is written in one go'}, so all of it is copied in the downtime.`;
  return [warning('no-first-pass', label, message, 'For no outage, pass --from-snapshot instead.')];
}

function fitsDestination(readings: Reading[], { target, claim, to }: CopyRequest): Finding[] {
  if (readings.length < 2 || (!claim && (to?.kind ?? 'folder') === 'folder')) return [];
  const fix =
    'Name one of the claims. Or copy them all to a folder, or under their own names to another namespace or cluster.';
  return [
    error(
      'several-claims',
      kindName(target),
      `It has ${readings.length} claims, and the destination takes one.`,
      fix,
    ),
  ];
}

export function checkSources(state: ClusterState, readings: Reading[], request: CopyRequest): Finding[] {
  return [
    ...fitsDestination(readings, request),
    ...(readings.length > 0 ? isConsistent(state, readings, request) : []),
    ...readings.flatMap((one) => [
      ...isFilesystem(one.claim, one.label),
      ...ownerIsGiven(one.identity, one.label),
      ...canBeRead(one, request),
      ...canBeRestored(state, one, request),
    ]),
  ];
}
