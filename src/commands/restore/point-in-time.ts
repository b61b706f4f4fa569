// Checks that a restore takes the application to one point in time, and only once.
import { isMadeByRestore, isRestoredFrom, restoredInto, wasFilledByRestore } from './history.ts';
import { setOf } from '../../storage/snapshot-set.ts';
import { claimOfSnapshot, sourceOfSnapshot } from '../../storage/snapshot-source.ts';
import { all, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { Claim, Custom, Volume } from '../../kube/objects/types.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { distinctBy } from '../../lib/lists.ts';
import { commandOf, pairsOf, type Pair, type RestoreRequest } from './request.ts';
import type { Restoration } from './restoration.ts';

/**
 * Pairs the snapshot with the claim that it was taken of. If a rename or migration has changed that claim's name, the
 * claim is found by its volume.
 */
export function inPlace(state: ClusterState, snapshot: Custom): Pair {
  const former = claimOfSnapshot(snapshot) ?? '';
  const volume = sourceOfSnapshot(snapshot)?.volume;
  const heir =
    named(state, 'PersistentVolumeClaim', former) ??
    all(state, 'PersistentVolumeClaim').find(({ spec }) => volume && spec.volumeName === volume);
  return { snapshot: snapshot.metadata.name, claim: heir?.metadata.name ?? former };
}

/** Whether the restore affects an application. Restoring into a new claim that no workload names does not. */
function isLive({ claim, workloads }: Restoration): boolean {
  return claim !== undefined || workloads.length > 0;
}

/**
 * Refuses `--replace` with the former name of a renamed claim. The user means the application's claim, but would get
 * a new claim that nothing uses.
 */
function claimsKeepTheirNames(
  state: ClusterState,
  restorations: Restoration[],
  request: RestoreRequest,
): Finding[] {
  const pairs = restorations.map((one) => {
    const asked = { snapshot: one.snapshot.metadata.name, claim: one.successor.metadata.name };
    const isFormerName = request.replace && !isLive(one) && asked.claim === claimOfSnapshot(one.snapshot);
    // After a move, the renamed claim cannot be found by the snapshot's volume. Any claim that is newer than the
    // snapshot could then be the renamed one.
    const isCandidate = (claim: Claim): boolean =>
      !restorations.some((other) => other.claim === claim) &&
      (claim.metadata.creationTimestamp ?? '') >= (one.snapshot.metadata.creationTimestamp ?? '');
    const mayBeRenamed = isFormerName && all(state, 'PersistentVolumeClaim').some(isCandidate);
    return { asked, mayBeRenamed, meant: isFormerName ? inPlace(state, one.snapshot) : asked };
  });
  const untraced = pairs.filter(
    ({ asked, meant, mayBeRenamed }) => mayBeRenamed && asked.claim === meant.claim,
  );
  const otherwise =
    untraced.length === pairs.length
      ? 'leave out --replace'
      : 'pass a new name, and rename that claim afterwards';
  if (untraced.length > 0)
    return untraced.map(({ asked }) =>
      error('claim-renamed', `pvc/${asked.claim}`, 'It no longer exists, and no workload names it.', [
        `To restore into a new claim, ${otherwise}. Otherwise name the claim that the application has now:`,
        shell`kubectl get pvc -n ${state.namespace}`,
      ]),
    );
  const command = commandOf(
    request,
    state.namespace,
    pairs.map(({ meant }) => meant),
  );
  return pairs
    .filter(({ asked, meant }) => asked.claim !== meant.claim)
    .map(({ asked, meant }) =>
      error('claim-renamed', `pvc/${asked.claim}`, `It has become pvc/${meant.claim}.`, [
        'To restore into that claim:',
        command,
      ]),
    );
}

function setIsWhole(
  state: ClusterState,
  { snapshot, workloads }: Restoration,
  live: Restoration[],
  request: RestoreRequest,
): Finding[] {
  const set = setOf(snapshot, all(state, 'VolumeSnapshot'));
  const size = Math.max(set.length, sourceOfSnapshot(snapshot)?.setSize ?? 1);
  const isStopped = workloads.every(({ spec }) => spec.replicas === 0);
  const left = set.filter((member) => {
    const claim = named(state, 'PersistentVolumeClaim', inPlace(state, member).claim);
    const wasRestoredFirst = isStopped && claim && isRestoredFrom(claim, member);
    return !live.some((one) => one.snapshot === member) && !wasRestoredFirst;
  });
  const lost = size - set.length;
  if (size === 1 || left.length + lost === 0) return [];
  const lacks = [
    ...left.map(kindName),
    ...(lost > 0 ? [`${lost} that no longer exist${lost > 1 ? '' : 's'}`] : []),
  ];
  const message = `It is of a set of ${size} snapshots. Without ${lacks.join(', ')}, the claims hold data of different moments.`;
  // While the workloads are scaled to 0, the user can still restore the rest before anything runs.
  if (request.alone || isStopped) return [warning('part-of-set', kindName(snapshot), message)];
  const whole = distinctBy(
    [
      ...left.map((member) => inPlace(state, member)),
      ...pairsOf(request).filter((pair) => !left.some(({ metadata }) => metadata.name === pair.snapshot)),
    ],
    ({ claim }) => claim,
  ).toSorted((a, b) => a.claim.localeCompare(b.claim));
  const areThere = left.every((member) =>
    named(state, 'PersistentVolumeClaim', inPlace(state, member).claim),
  );
  const together = areThere
    ? ['To restore the set, in one outage:', commandOf({ ...request, replace: true }, state.namespace, whole)]
    : ['Name each snapshot of the set, followed by the claim that is to have its data.'];
  const fix = [...(lost > 0 ? [] : together), 'If the claims do not depend on each other, pass --alone.'];
  return [error('part-of-set', kindName(snapshot), message, fix)];
}

function whyRepeated(claim: Claim, volume: Volume | undefined, snapshot: Custom): string | undefined {
  const uids = restoredInto(claim);
  if (uids.includes(snapshot.metadata.uid ?? ''))
    return `It has been restored from ${kindName(snapshot)} before`;
  // A restored claim may have no record of its snapshot: version 0.1 wrote none, and the annotation is lost when the
  // claim is deleted. Any snapshot from before that restore may then be the one that was restored.
  const filled = volume && wasFilledByRestore(volume) ? volume : undefined;
  const restored = isMadeByRestore(claim) ? claim : filled;
  const isOlder =
    restored && (snapshot.metadata.creationTimestamp ?? '') <= (restored.metadata.creationTimestamp ?? '');
  return uids.length === 0 && isOlder
    ? `It has been restored before, perhaps from ${kindName(snapshot)}`
    : undefined;
}

function notRepeated({ claim, volume, snapshot }: Restoration, { discardWrites }: RestoreRequest): Finding[] {
  const why = claim && !discardWrites && whyRepeated(claim, volume, snapshot);
  if (!why) return [];
  const fix = 'To go back to the snapshot again, pass --discard-writes.';
  return [error('already-restored', kindName(claim), `${why}, and may have newer writes.`, fix)];
}

export function checkPointInTime(
  state: ClusterState,
  restorations: Restoration[],
  request: RestoreRequest,
): Finding[] {
  const renamed = claimsKeepTheirNames(state, restorations, request);
  if (renamed.length > 0) return renamed;
  const live = restorations.filter(isLive);
  const ofSets = live.flatMap((one) => setIsWhole(state, one, live, request));
  return [
    ...distinctBy(ofSets, ({ severity, message }) => `${severity} ${message}`),
    ...live.flatMap((one) => notRepeated(one, request)),
  ];
}
