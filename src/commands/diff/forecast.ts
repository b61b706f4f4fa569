// What applying a new version would do to each claim, if nothing else were done first.
import { matchPlaces, placesOf } from '../migrate/places.ts';
import type { Release } from '../migrate/release.ts';
import { all, volumeOf, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Workload, KubeObject, Claim, Volume } from '../../kube/objects/types.ts';
import {
  templateClaims,
  firstOrdinal,
  scalingDeletesClaims,
  policyOf,
  requestOf,
  replicaClaims,
} from '../../kube/objects/volumes.ts';
import { usesClaim, isOfAbsentReplica } from '../../kube/objects/workloads.ts';
import { isPathTaken, mountChange, type MountChange } from './hidden.ts';
import { rejectionsIn, type Rejection } from './rejections.ts';

/** `idle`: its workload starts without it. `unused`: its disk stays, and nothing takes its workload's place. */
export type Fate = 'kept' | 'grown' | 'unused' | 'hidden' | 'idle' | 'destroyed' | 'rejected';

/** How one workload that has the claim today will have it. */
export interface Succession {
  old: Workload;
  heir: KubeObject;
  /** The heir is a guess: nothing in the manifests links it to `old`. */
  isGuess: boolean;
  /** The heir starts without the claim. */
  isBlank: boolean;
  /** It has done so already, in an upgrade that failed halfway. */
  hasBegun?: boolean;
  /** The claim that the heir has in its place, if it has one. */
  instead?: string;
  /** The old pod's volumes for the claim. */
  volumes: string[];
  mount?: MountChange;
}

export interface ClaimForecast {
  claim: Claim;
  volume?: Volume;
  fate: Fate;
  /** Its fate once each rejected object has been deleted and created again, as people do next. */
  eventual: Fate;
  /** What deletes the claim, if anything does. */
  deletedBy?: 'pruning' | 'namespace' | 'owner' | 'scaling' | 'hook' | 'replacement';
  successions: Succession[];
  /** The rejection of the claim, or else of its workload. */
  rejection?: Rejection;
  newSize?: string;
}

export interface Forecast {
  release: Release;
  claims: ClaimForecast[];
  rejections: Rejection[];
}

export function isAtRisk({ eventual }: ClaimForecast): boolean {
  return ['hidden', 'idle', 'destroyed'].includes(eventual);
}

function ordinalIn(workload: Workload, claim: Claim): number {
  if (!isStatefulSet(workload)) return 0;
  return templateClaims(workload, [claim])[0]?.ordinal ?? firstOrdinal(workload);
}

/** Whether a new `ordinals.start` stops the claim's replica, and starts one on a claim that does not exist yet. */
function isRenumbered(release: Release, claim: string, old: Workload, heir: Workload): boolean {
  if (!isStatefulSet(old) || !isStatefulSet(heir) || firstOrdinal(old) === firstOrdinal(heir)) return false;
  const after = replicaClaims({
    ...heir,
    spec: { ...heir.spec, replicas: release.replicasAfter(old, heir) },
  });
  const startsBlank = after.some((name) => !named(release.state, 'PersistentVolumeClaim', name));
  return startsBlank && replicaClaims(old).includes(claim) && !after.includes(claim);
}

function successionOf(release: Release, old: Workload, claim: Claim): Succession[] {
  const ordinal = ordinalIn(old, claim);
  const before = placesOf(old, ordinal);
  const from = before.find((place) => place.claim === claim.metadata.name);
  const heir = release.heirOf(old);
  if (!from) return [];
  const { volumes } = from;
  if (!heir) {
    const [guess] = release.mounts(claim) ? [] : release.possibleHeirsOf(old);
    return guess ? [{ old, heir: guess, isGuess: true, isBlank: true, volumes }] : [];
  }
  if (isRenumbered(release, from.claim, old, heir))
    return [{ old, heir, isGuess: false, isBlank: true, volumes }];
  const to = matchPlaces(before, placesOf(heir, ordinal)).find((match) => match.from === from)?.to;
  // A backup job that gives up a claim, and gets nothing in its place, takes nothing from the application.
  if (!to && release.mounts(claim) && !isPathTaken(from, heir)) return [];
  const isBlank = to?.claim !== from.claim;
  const mount = to && mountChange(old, from, heir, to);
  return [{ old, heir, isGuess: false, isBlank, instead: isBlank ? to?.claim : undefined, volumes, mount }];
}

/** A StatefulSet with `whenScaled: Delete` deletes the claims of the replicas that the new version no longer has. */
function isScaledAway(release: Release, claim: Claim, { old, heir }: Succession): boolean {
  if (!isStatefulSet(heir) || kindName(heir) !== kindName(old)) return false;
  // A policy that the manifest does not mention may have been set by hand, and then stays.
  const deletes = scalingDeletesClaims(
    heir.spec.persistentVolumeClaimRetentionPolicy?.whenScaled ? heir : old,
  );
  return deletes && isOfAbsentReplica(heir, claim.metadata.name, release.replicasAfter(old, heir));
}

/** By default, Helm deletes the object of a hook before it creates it again. */
function isRemadeByHook(release: Release, claim: Claim): boolean {
  return release.hooks.some((hook) => {
    const policy = hook.metadata.annotations?.['helm.sh/hook-delete-policy'] ?? 'before-hook-creation';
    return kindName(hook) === kindName(claim) && policy.includes('before-hook-creation');
  });
}

function deleterOf(
  release: Release,
  claim: Claim,
  successions: Succession[],
  rejections: Rejection[],
): ClaimForecast['deletedBy'] {
  const isOwner = ({ metadata }: KubeObject): boolean =>
    claim.metadata.ownerReferences?.some(({ uid }) => uid === metadata.uid) ?? false;
  if (all(release.state, 'Namespace').some((namespace) => release.drops(namespace))) return 'namespace';
  if (isRemadeByHook(release, claim)) return 'hook';
  if (release.drops(claim)) return 'pruning';
  if (release.dropsOwnerOf(claim)) return 'owner';
  if (successions.some((one) => isScaledAway(release, claim, one))) return 'scaling';
  return rejections.some(({ live }) => live === claim || isOwner(live)) ? 'replacement' : undefined;
}

/** A volume that we may not read counts as one that is deleted with its claim. */
function outlivesClaim(release: Release, volume: Volume | undefined): boolean {
  const policy = volume && release.newVersionOfVolume(volume)?.spec.persistentVolumeReclaimPolicy;
  return volume !== undefined && (policy ?? policyOf(volume)) === 'Retain';
}

function eventualFate(release: Release, forecast: Omit<ClaimForecast, 'fate' | 'eventual'>): Fate {
  const { claim, volume, deletedBy, successions, newSize } = forecast;
  if (deletedBy && !outlivesClaim(release, volume)) return 'destroyed';
  const losesClaim = deletedBy !== undefined && deletedBy !== 'scaling' && release.mounts(claim);
  if (losesClaim || successions.some(({ isBlank }) => isBlank)) return 'idle';
  if (successions.some(({ mount }) => mount?.hides)) return 'hidden';
  const users = release.workloads.filter((one) => usesClaim(one, claim.metadata.name));
  const isLeft = users.length > 0 && !release.mounts(claim) && users.every((one) => release.drops(one));
  if (deletedBy || isLeft) return 'unused';
  return newSize ? 'grown' : 'kept';
}

function forecastClaim(
  release: Release,
  claim: Claim,
  rejections: Rejection[],
  stopsPruning: boolean,
): ClaimForecast {
  const users = release.workloads.filter((one) => usesClaim(one, claim.metadata.name));
  const begun = release.formerUsersOf(claim).flatMap((old) => successionOf(release, old, claim));
  const successions = [
    ...users.flatMap((old) => successionOf(release, old, claim)),
    ...begun.filter(({ isBlank }) => isBlank).map((one) => ({ ...one, hasBegun: true })),
  ];
  const wanted = release.newVersionOf(claim);
  const known = {
    claim,
    volume: volumeOf(release.state, claim),
    successions,
    deletedBy: deleterOf(release, claim, successions, rejections),
    rejection: [claim, ...users].flatMap((one) => rejections.filter(({ live }) => live === one))[0],
    newSize:
      wanted && quantity(requestOf(wanted)) > quantity(requestOf(claim)) ? requestOf(wanted) : undefined,
  };
  const eventual = eventualFate(release, known);
  if (known.rejection?.isForced === false) return { ...known, eventual, fate: 'rejected' };
  if (!stopsPruning || known.deletedBy === 'hook') return { ...known, eventual, fate: eventual };
  // Helm updates what it can, and then fails before it deletes anything. So a dropped workload runs on.
  const updated = successions.filter(({ old, heir }) => kindName(old) === kindName(heir));
  const waits =
    users.some((one) => release.drops(one)) ||
    (known.deletedBy === 'pruning' && !updated.some(({ isBlank }) => isBlank));
  const deletedBy = known.deletedBy === 'scaling' ? known.deletedBy : undefined;
  return { ...known, eventual, fate: waits ? 'rejected' : eventualFate(release, { ...known, deletedBy }) };
}

/** A claim whose volume has been given to another goes on showing as Bound for some seconds. */
function hasVolume(state: ClusterState, claim: Claim): boolean {
  const holder = volumeOf(state, claim)?.spec.claimRef?.name ?? claim.metadata.name;
  return claim.status?.phase === 'Bound' && holder === claim.metadata.name;
}

/** The forecast for each namespace that the new version changes. */
export function forecastOf(releases: Release[]): Forecast[] {
  const parts = releases.map((release) => ({ release, rejections: rejectionsIn(release) }));
  const fails = parts.some(({ rejections }) => rejections.some(({ isForced }) => !isForced));
  return parts.map(({ release, rejections }) => {
    // Argo CD goes on with the other objects. Helm and Flux prune only after all have been applied.
    const stopsPruning = fails && release.sources.some(({ kind }) => kind !== 'Application');
    const users = release.workloads.filter((one) => release.owns(one) || release.heirOf(one));
    const isConcerned = (claim: Claim): boolean =>
      release.owns(claim) ||
      release.newVersionOf(claim) !== undefined ||
      release.mounts(claim) ||
      users.some((one) => usesClaim(one, claim.metadata.name));
    const claims = all(release.state, 'PersistentVolumeClaim')
      .filter((claim) => hasVolume(release.state, claim))
      .map((claim) => forecastClaim(release, claim, rejections, stopsPruning))
      .filter(({ claim, deletedBy }) => deletedBy ?? isConcerned(claim));
    return { release, rejections, claims };
  });
}
