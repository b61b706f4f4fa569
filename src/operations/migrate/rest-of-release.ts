// What the upgrade that follows a migration would do to the claims that the migration does not take.
import { all, allWorkloads, named, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, sameRef, type Ref } from '../../kube/objects/kinds.ts';
import { isParked } from '../../kube/objects/pods.ts';
import { selects } from '../../kube/objects/selectors.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Claim, KubeObject, Workload } from '../../kube/objects/types.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { isWorkload, usesClaim } from '../../kube/objects/workloads.ts';
import { error, type Finding } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { isKeptByHelm, nameSource, type Source } from '../../owners/marks.ts';
import { allSourcesOf } from '../../owners/sources.ts';
import type { PlanInputs } from '../../planning/planner.ts';
import { sameJson } from '../../plumbing/json.ts';
import { counterparts, placesOf } from './from-statefulset/claims.ts';
import { runsSameProgram } from './mounts.ts';
import type { MigrateRequest } from './request.ts';

/** The Helm release or the repository that has the workload, as it is and as `--to` has it. */
class Release {
  private readonly rendered: KubeObject[];

  constructor(
    private readonly state: ClusterState,
    readonly source: Source,
    manifests: KubeObject[],
  ) {
    this.rendered = manifests.filter(
      ({ metadata }) => (metadata.namespace ?? state.namespace) === state.namespace,
    );
  }

  owns(object: KubeObject): boolean {
    return allSourcesOf(this.state, object).some((one) => sameJson(one, this.source));
  }

  get workloads(): Workload[] {
    return allWorkloads(this.state).filter((one) => this.owns(one) && !isParked(one.spec.template.spec));
  }

  private get newWorkloads(): Workload[] {
    return this.rendered.filter((object): object is Workload => isWorkload(object));
  }

  /** Helm renders a whole release. A file of a repository may be only a part, so what it lacks proves nothing. */
  drops(object: KubeObject): boolean {
    const isRendered = this.rendered.some((one) => kindName(one) === kindName(object));
    return this.source.kind === 'Helm' && this.owns(object) && !isRendered && !isKeptByHelm(object);
  }

  mounts({ metadata }: Claim): boolean {
    return this.newWorkloads.some((workload) => usesClaim(workload, metadata.name));
  }

  /** The workload of the new version that takes this one's place. */
  heirOf(old: Workload): Workload | undefined {
    const fresh = this.newWorkloads.filter((one) => !named(this.state, refOf(one).kind, one.metadata.name));
    return (
      this.newWorkloads.find((one) => kindName(one) === kindName(old)) ??
      fresh.find(({ metadata }) => metadata.name === old.metadata.name) ??
      (this.drops(old)
        ? (fresh.find(({ spec }) => selects(spec.selector, old.spec.template.metadata?.labels)) ??
          fresh.find((one) => runsSameProgram(one, old)))
        : undefined)
    );
  }
}

function releaseOf(
  state: ClusterState,
  original: Workload,
  manifests: KubeObject[] = [],
): Release | undefined {
  const [source] = allSourcesOf(state, original);
  return source && new Release(state, source, manifests);
}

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

/** A claim that its workload would no longer mount. */
interface Blanking {
  claim: Claim;
  old: Workload;
  heir: Workload;
  /** The claim that the heir has in its place, if it has one. */
  instead?: string;
}

function blankingsOf(release: Release, old: Workload, claims: Claim[]): Blanking[] {
  const heir = release.heirOf(old);
  if (!heir) return [];
  return claims
    .filter(({ metadata: { name } }) => usesClaim(old, name) && !usesClaim(heir, name))
    .map((claim) => {
      const places = placesOf(old, 0);
      const from = places.find(
        (place) => place.claim === claim.metadata.name.replace(/-\d+$/, place.template ? '-0' : '$&'),
      );
      const [to, ...others] = from ? counterparts(from, placesOf(heir, 0), {}) : [];
      return { claim, old, heir, instead: others.length === 0 ? to?.claim : undefined };
    });
}

function canBeMigrated({ old, heir }: Blanking): boolean {
  return isStatefulSet(old) || isStatefulSet(heir);
}

function commandForAll(
  subjects: Ref[],
  request: MigrateRequest,
  { manifestsFrom = '-' }: PlanInputs,
): string[] {
  const flags = [
    ...(request.leave ?? []).flatMap((value) => ['--leave', value]),
    ...(request.snapshot === undefined ? [] : [`--snapshot${request.snapshot && `=${request.snapshot}`}`]),
    ...(request.restoreReclaimPolicy ? ['--restore-reclaim-policy'] : []),
    ...(request.sourcePaused ? ['--source-paused'] : []),
  ];
  const names = [...new Set(subjects.map(kindName))];
  return [
    `To migrate them all before the upgrade${manifestsFrom === '-' ? ', pipe the same manifests into' : ''}:`,
    shell`kubectl storage migrate ${names} --to ${manifestsFrom} ${[...flags, '-n', subjects[0]?.namespace ?? '']}`,
  ];
}

function cure(blanking: Blanking, forAll: string[] | undefined): string[] {
  const { claim, old, instead } = blanking;
  const leave = shell`--leave ${kindName(claim)}`;
  if (canBeMigrated(blanking) && !forAll)
    return [`Pass ${leave}, and migrate ${kindName(old)} too before you upgrade.`];
  const rename = instead && [
    'To give it the name that the new version has:',
    shell`kubectl storage rename ${kindName(claim)} ${instead} -n ${claim.metadata.namespace ?? ''}`,
  ];
  const keep = (canBeMigrated(blanking) ? forAll : rename) || [
    'Render the new version with values that keep it.',
  ];
  return [...keep, `If its data is not needed, pass ${leave}.`];
}

function isDestroyed(state: ClusterState, release: Release, claim: Claim): boolean {
  const volume = volumeOf(state, claim);
  const goesWithOwner = release.workloads.some(
    (one) =>
      release.drops(one) && claim.metadata.ownerReferences?.some(({ uid }) => uid === one.metadata.uid),
  );
  const isRetained = volume !== undefined && policyOf(volume) === 'Retain';
  return (release.drops(claim) || goesWithOwner) && (!isRetained || release.mounts(claim));
}

/** Refuses a migration if the upgrade that must follow it would destroy another claim, or take one from its workload. */
export function otherClaimsSurvive(
  state: ClusterState,
  original: Workload,
  request: MigrateRequest,
  inputs: PlanInputs,
): Finding[] {
  const release = inputs.manifests && releaseOf(state, original, inputs.manifests);
  if (!release) return [];
  const subjects = inputs.together ?? [refOf(original)];
  const taken = allWorkloads(state).filter((one) => isAmong(one, subjects));
  const claims = all(state, 'PersistentVolumeClaim').filter(
    ({ metadata, status }) =>
      status?.phase === 'Bound' && !taken.some((one) => usesClaim(one, metadata.name)),
  );
  const needed = claims.filter((claim) => !request.leave?.includes(kindName(claim)));
  const blankings = release.workloads
    .filter((one) => !taken.includes(one))
    .flatMap((old) => blankingsOf(release, old, needed));
  const isForOne = request.name ?? request.templates;
  const more = blankings.filter(canBeMigrated).map(({ old }) => refOf(old));
  const forAll = isForOne ? undefined : commandForAll([...subjects, ...more], request, inputs);
  const change = `The new version of ${nameSource(release.source)}`;
  const blanked = blankings.map((blanking) => {
    const { claim, old, heir } = blanking;
    const fate = isDestroyed(state, release, claim) ? 'deletes it, and ' : '';
    const starts =
      kindName(heir) === kindName(old) ? kindName(old) : `${kindName(heir)}, in place of ${kindName(old)},`;
    const message = `${change} ${fate}starts ${starts} without its data.`;
    return error('upgrade-loses-claim', kindName(claim), message, cure(blanking, forAll));
  });
  const destroyed = claims
    .filter((claim) => isDestroyed(state, release, claim) && !blankings.some((one) => one.claim === claim))
    .map((claim) =>
      error('upgrade-loses-claim', kindName(claim), `${change} deletes it.`, [
        'If --to has only a part of the release, give it all. To keep the claim and its disk:',
        shell`kubectl storage retain ${kindName(claim)} -n ${state.namespace}`,
      ]),
    );
  return [...blanked, ...destroyed];
}
