import { type ClusterState, usersOf, volumeOf, named } from '../../kube/objects/cluster-state.ts';
import { kindName, ref } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes } from '../../kube/objects/pods.ts';
import { quantity, formatBytes } from '../../kube/objects/quantity.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { sizeOfClaim, requestOf, isPending } from '../../kube/objects/volumes.ts';
import { isRunning } from '../../kube/objects/workloads.ts';
import { error, info, warning, type Finding, hasErrors } from '../../lib/findings.ts';
import { shell, type Invocation } from '../../lib/shell.ts';
import { claimSettled } from '../../planning/checks/claims.ts';
import { notFound } from '../../planning/checks/existence.ts';
import { provisionable } from '../../planning/checks/provisioning.ts';
import { quotaShortfall, withinLimitRange } from '../../planning/checks/quota.ts';
import { volumeInSource } from '../../planning/checks/sources.ts';
import { noSpareVolume } from '../../planning/checks/spare-volumes.ts';
import { podsNaming } from '../../planning/checks/users.ts';
import { metadataSurvives } from '../../planning/copy-pods/metadata.ts';
import { isUnpinnedFolder } from '../../planning/placement/replicas.ts';
import { stampsOn } from '../../storage/stamp.ts';
import { traitsOf } from '../../storage/traits.ts';
import { isFilesystem, ownerIsGiven } from './checks.ts';
import type { Filling } from './filling.ts';
import { type CopyRequest, copyCommand } from './request.ts';
import { atDestination } from './there.ts';

function whyNotEmpty(there: ClusterState, { existing, reading }: Filling): string | undefined {
  if (!existing) return undefined;
  const [user] = [
    ...podsNaming(there, existing).filter(mayHoldVolumes),
    ...usersOf(there, [existing]).filter(isRunning),
  ];
  const filler = existing.spec.dataSource ?? existing.spec.dataSourceRef;
  if (existing.metadata.uid === reading?.claim.metadata.uid) return 'It is the source.';
  if (stampsOn(existing).some((stamp) => stamp.made && traitsOf(stamp).keepsSource))
    return 'It holds an earlier copy.';
  if (filler) return `It is filled from ${kindName(filler)}.`;
  return user && `${kindName(user)} uses it, and may have written to it.`;
}

/** Whether it holds files, only a pod can tell. That is the first step of the run. */
function existingSuits(
  there: ClusterState,
  filling: Filling,
  existing: Claim,
  request: CopyRequest,
): Finding[] {
  const object = kindName(existing);
  const volume = volumeOf(there, existing);
  const why = whyNotEmpty(there, filling);
  if (why)
    return [
      error(
        'destination-in-use',
        object,
        why,
        'Copy to another name, or to a claim that is empty and unused.',
      ),
    ];
  if ((request.className ?? request.size ?? request.accessMode) !== undefined)
    return [
      error(
        'name-taken',
        object,
        'It exists already, so it keeps its class, size and access modes.',
        'Leave out those flags, or choose another name.',
      ),
    ];
  if (volume && isUnpinnedFolder(there, volume))
    return [
      error(
        'host-path-unknown',
        kindName(volume),
        'It is a hostPath folder with no node affinity, so the copy could land on any node.',
        'Give it a node affinity.',
      ),
    ];
  return [
    ...(isPending(existing) ? [] : claimSettled(there, existing)),
    ...isFilesystem(existing, object),
    ...(volume ? volumeInSource(there, volume, 'Take claimRef out of its source first.') : []),
    info(
      'destination-exists',
      object,
      'It exists. If a pod finds files on it, nothing is copied. During the copy it is Lost, so nothing can start on it.',
    ),
  ];
}

function newSuits(
  there: ClusterState,
  { className, temporary, final }: Filling,
  request: CopyRequest,
): Finding[] {
  const object = kindName(final);
  if (!className)
    return [
      error('no-class', object, 'No class is known for it, and there is no default class.', 'Pass --class.'),
    ];
  if (request.from?.kind === 'stream' && !request.size)
    return [error('does-not-fit', object, 'The size of a stream is not known beforehand.', 'Pass --size.')];
  const storageClass = named(there, 'StorageClass', className);
  return [
    ...notFound(there, ref('StorageClass', className)),
    ...noSpareVolume(there, temporary),
    ...provisionable(there, { temporary, storageClass, namesakes: [final.metadata.name] }),
  ];
}

function hasRoom({ existing, final }: Filling, bytes: number | undefined): Finding[] {
  const size = existing ? sizeOfClaim(existing) : requestOf(final);
  if (bytes === undefined || bytes <= quantity(size)) return [];
  return [
    error(
      'does-not-fit',
      kindName(final),
      `The source holds ${formatBytes(bytes)}, which does not fit in ${size}.`,
      'Pass a larger --size, or name a larger claim.',
    ),
  ];
}

function quotaAllows(there: ClusterState, fillings: Filling[]): Finding[] {
  const claims = fillings.flatMap(({ existing, temporary, final }) =>
    existing ? [temporary] : [temporary, final],
  );
  const shortfall = quotaShortfall(there, claims);
  const fix = ['Raise it for the length of the copy:', shell`kubectl edit quota -n ${there.namespace}`];
  return shortfall
    ? [error('quota', '', `There is no room for the copy and its temporary claim: ${shortfall}.`, fix)]
    : [];
}

/** `namespace` is the source's. `bytesOf` gives what a claim's source holds, if that is known. */
export function checkFillings(
  there: ClusterState,
  fillings: Filling[],
  request: CopyRequest,
  namespace: string,
  bytesOf: (filling: Filling) => number | undefined,
): Finding[] {
  const accepting = (discardMetadata: CopyRequest['discardMetadata']): Invocation =>
    copyCommand({ ...request, discardMetadata }, namespace);
  const ofEach = fillings.flatMap((one) => {
    const { existing, final, obstacle, identity } = one;
    const findings = existing ? existingSuits(there, one, existing, request) : newSuits(there, one, request);
    if (hasErrors(findings)) return findings;
    const noNode =
      obstacle &&
      error(
        'no-common-node',
        kindName(final),
        `No node could mount it: ${obstacle}.`,
        'Choose another class.',
      );
    const owner = identity.container.runAsNonRoot && identity.container.runAsUser;
    return [
      ...findings,
      ...(noNode ? [noNode] : []),
      ...metadataSurvives(
        final,
        named(there, 'StorageClass', one.className),
        request,
        request.from ? undefined : accepting,
      ),
      ...hasRoom(one, bytesOf(one)),
      ...withinLimitRange(there, one.temporary),
      ...ownerIsGiven(identity, kindName(final)),
      ...(owner
        ? [warning('owner-changes', '', `Every file of the copy will belong to user ${owner}.`)]
        : []),
    ];
  });
  return [...ofEach, ...quotaAllows(there, fillings)].map((found) => atDestination(request, found));
}
