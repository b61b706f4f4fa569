// A migration is followed by an upgrade of the whole Helm release or repository. This file checks what that upgrade
// would do to the claims of the workloads that are not migrated.
import { all, allWorkloads, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, sameRef, type Ref } from '../../kube/objects/kinds.ts';
import { isParked } from '../../kube/objects/pods.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Claim, Workload } from '../../kube/objects/types.ts';
import { firstOrdinal, policyOf, templateClaims } from '../../kube/objects/volumes.ts';
import { isWorkload, usesClaim } from '../../kube/objects/workloads.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { type Advice, shell, asRepeat, mentioning } from '../../lib/shell.ts';
import type { PlanInputs } from '../../planning/planner.ts';
import { nameSource } from '../../storage/owners/marks.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { counterparts, placesOf } from './places.ts';
import { compareMounts } from './mounts.ts';
import { homeOf, Release, releaseOf } from './release.ts';
import { type MigrateRequest, flagsBesideManifests } from './request.ts';

function isAmong(workload: Workload, some: Ref[] = []): boolean {
  return some.some((one) => sameRef(one, refOf(workload)));
}

/** The workloads of the same source that the same command has yet to migrate. */
export function stillToMigrate(
  state: ClusterState,
  original: Workload,
  { together }: PlanInputs,
): Workload[] {
  const others = releaseOf(state, original)?.workloads.filter((one) => one !== original) ?? [];
  return others.filter((one) => isAmong(one, together));
}

/** Whether another workload of the same source is parked for the upgrade, or is about to be. */
export function sharesUpgrade(state: ClusterState, original: Workload, { together }: PlanInputs): boolean {
  const others = releaseOf(state, original)?.withParked.filter((one) => one !== original) ?? [];
  return others.some((one) => isParked(one.spec.template.spec) || isAmong(one, together));
}

/** A claim that its workload would no longer mount after the upgrade, so that the workload starts without its data. */
interface Blanking {
  claim: Claim;
  old: Workload;
  heir: Workload;
  /** The claim that the heir has in its place, if it has one. */
  instead?: string;
  /** The heir is a guess: nothing in the manifests links it to `old`, so `migrate` would need `--name`. */
  isGuess: boolean;
}

function blankingsOf(release: Release, old: Workload, claims: Claim[]): Blanking[] {
  const certain = release.heirOf(old);
  const heir = certain ?? release.possibleHeirOf(old);
  if (!heir) return [];
  return claims
    .filter(({ metadata: { name } }) => usesClaim(old, name) && !usesClaim(heir, name))
    .filter((claim) => certain ?? !release.mounts(claim))
    .map((claim) => {
      const places = placesOf(old, 0);
      const from = places.find(
        (place) => place.claim === claim.metadata.name.replace(/-\d+$/, place.template ? '-0' : '$&'),
      );
      const [to, ...others] = from ? counterparts(from, placesOf(heir, 0), {}) : [];
      return { claim, old, heir, isGuess: !certain, instead: others.length === 0 ? to?.claim : undefined };
    });
}

function canBeMigrated({ old, heir }: Blanking): boolean {
  return isWorkload(old) && (isStatefulSet(old) || isStatefulSet(heir));
}

function commandForAll(
  subjects: Ref[],
  request: MigrateRequest,
  { manifestsFrom = '-' }: PlanInputs,
): Advice[] {
  const flags = flagsBesideManifests(request);
  const names = [...new Set(subjects.map(kindName))];
  return [
    `To migrate them all before the upgrade${manifestsFrom === '-' ? ', pipe the same manifests into' : ''}:`,
    asRepeat(
      shell`kubectl storage migrate ${names} --to ${manifestsFrom} ${[...flags, '-n', subjects[0]?.namespace ?? '']}`,
    ),
  ];
}

function cure(blanking: Blanking, forAll: Advice[] | undefined): Advice[] {
  const { claim, old, heir, instead, isGuess } = blanking;
  const leave = mentioning`--leave ${kindName(claim)}`;
  const how = isGuess ? mentioning`, with --name ${heir.metadata.name},` : '';
  if (canBeMigrated(blanking) && (isGuess || !forAll))
    return [`Pass ${leave}. If its data is needed, migrate ${kindName(old)} too${how} before you upgrade.`];
  const rename = instead && [
    'To give it the name that the new version has:',
    shell`kubectl storage rename ${kindName(claim)} ${instead} -n ${claim.metadata.namespace ?? ''}`,
  ];
  const keep = (canBeMigrated(blanking) ? forAll : rename) || [
    'Render the new version with values that keep it.',
  ];
  return [...keep, `If its data is not needed, pass ${leave}.`];
}

/** A StatefulSet with `whenScaled: Delete` deletes the claims of the replicas that the new version no longer has. */
function isScaledAway(release: Release, claim: Claim): boolean {
  return release.workloads.some((old) => {
    const heir = release.heirOf(old);
    if (
      !heir ||
      !isStatefulSet(heir) ||
      kindName(heir) !== kindName(old) ||
      !usesClaim(old, claim.metadata.name)
    )
      return false;
    const { replicas, persistentVolumeClaimRetentionPolicy: retention } = heir.spec;
    const isBeyond = ({ ordinal }: { ordinal: number }): boolean =>
      ordinal < firstOrdinal(heir) || ordinal >= firstOrdinal(heir) + (replicas ?? Infinity);
    return retention?.whenScaled === 'Delete' && templateClaims(heir, [claim]).some(isBeyond);
  });
}

/** A workload that keeps its claim may still look for its data in another place. */
function mountChanges(release: Release, old: Workload, claims: Claim[]): Finding[] {
  const heir = release.heirOf(old);
  const after = heir ? placesOf(heir, 0) : [];
  return placesOf(old, 0).flatMap((from) => {
    const to = after.find(({ claim }) => claim === from.claim);
    const claim = claims.find(({ metadata }) => metadata.name === from.claim);
    return claim && to ? compareMounts(claim, undefined, [from.uses, to.uses]) : [];
  });
}

function isDestroyed(release: Release, claim: Claim): boolean {
  const volume = volumeOf(release.state, claim);
  const goesWithOwner = release.workloads.some(
    (one) =>
      release.drops(one) && claim.metadata.ownerReferences?.some(({ uid }) => uid === one.metadata.uid),
  );
  const isRetained = volume !== undefined && policyOf(volume) === 'Retain';
  if (!isRetained && isScaledAway(release, claim)) return true;
  return (release.drops(claim) || goesWithOwner) && (!isRetained || release.mounts(claim));
}

/** Reports the claims in one namespace that the upgrade would delete or leave unused. `subjects` are being migrated. */
function lostClaims(
  release: Release,
  subjects: Ref[],
  request: MigrateRequest,
  inputs: PlanInputs,
): Finding[] {
  const { state } = release;
  const taken = allWorkloads(state).filter((one) => isAmong(one, subjects));
  const claims = all(state, 'PersistentVolumeClaim').filter(({ status }) => status?.phase === 'Bound');
  const needed = claims.filter((claim) => !request.leave?.includes(kindName(claim)));
  const others = release.workloads.filter((one) => !taken.includes(one));
  const blankings = others.flatMap((old) => blankingsOf(release, old, needed));
  // Suggest one command for all the workloads only if they are in the command's namespace, and if no flag was given
  // that applies to a single workload (--name, --template).
  const isForOne = taken.length === 0 || (request.name ?? request.templates);
  const more = blankings.filter((one) => canBeMigrated(one) && !one.isGuess).map(({ old }) => refOf(old));
  const forAll = isForOne ? undefined : commandForAll([...subjects, ...more], request, inputs);
  const where = taken.length === 0 ? `, in namespace ${state.namespace},` : '';
  const change = `The new version of ${nameSource(release.source)}${where}`;
  const isLost = (claim: Claim): boolean =>
    !taken.some((one) => usesClaim(one, claim.metadata.name)) && isDestroyed(release, claim);
  const blanked = blankings.map((blanking) => {
    const { claim, old, heir } = blanking;
    const fate = isLost(claim) ? 'deletes it, and ' : '';
    const starts =
      kindName(heir) === kindName(old) ? kindName(old) : `${kindName(heir)}, in place of ${kindName(old)},`;
    const message = `${change} ${fate}starts ${starts} without its data.`;
    return error('upgrade-loses-claim', kindName(claim), message, cure(blanking, forAll));
  });
  const destroyed = claims
    .filter((claim) => isLost(claim) && !blankings.some((one) => one.claim === claim))
    .map((claim) =>
      error('upgrade-loses-claim', kindName(claim), `${change} deletes it.`, [
        'If --to has only a part of the release, pass all of its manifests. To keep the claim and its disk:',
        shell`kubectl storage retain ${kindName(claim)} -n ${state.namespace}`,
      ]),
    );
  return [...blanked, ...destroyed, ...others.flatMap((old) => mountChanges(release, old, needed))];
}

/** Refuses a migration if the upgrade that must follow it would destroy another claim, or take one from its workload. */
export function otherClaimsSurvive(
  state: ClusterState,
  original: Workload,
  request: MigrateRequest,
  inputs: PlanInputs,
): Finding[] {
  const [{ manifests }, [source]] = [inputs, allSourcesOf(state, original)];
  if (!manifests || !source) return [];
  const subjects = inputs.together ?? [refOf(original)];
  return [state, ...(state.otherNamespaces ?? [])].flatMap((part) => {
    if (!part.unreadable.includes('PersistentVolumeClaim'))
      return lostClaims(
        new Release(part, source, manifests, homeOf(source, state)),
        subjects,
        request,
        inputs,
      );
    const message = `The upgrade also changes namespace ${part.namespace}, whose claims you may not list.`;
    return warning('checks-incomplete', '', message, 'Have someone who may run this command with --dry-run.');
  });
}
