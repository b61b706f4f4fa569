// What the upgrade that follows a migration would do to the claims that the migration does not take.
import { all, allWorkloads, named, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, sameRef, type Ref } from '../../kube/objects/kinds.ts';
import { isParked } from '../../kube/objects/pods.ts';
import { selects } from '../../kube/objects/selectors.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Claim, CronJob, KubeObject, Workload } from '../../kube/objects/types.ts';
import { policyOf } from '../../kube/objects/volumes.ts';
import { isWorkload, usesClaim } from '../../kube/objects/workloads.ts';
import { error, warning, type Finding } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { isKeptByHelm, nameSource, type Source } from '../../owners/marks.ts';
import { allSourcesOf } from '../../owners/sources.ts';
import type { PlanInputs } from '../../planning/planner.ts';
import { sameJson } from '../../plumbing/json.ts';
import { counterparts, placesOf } from './from-statefulset/claims.ts';
import { runsSameProgram } from './mounts.ts';
import type { MigrateRequest } from './request.ts';

/** A CronJob or DaemonSet in the shape of a workload, since it needs its claim as much as one does. */
function asWorkloads(objects: KubeObject[]): Workload[] {
  return objects.flatMap((object) => {
    if (object.kind === 'CronJob')
      return { ...object, spec: (object as CronJob).spec.jobTemplate.spec } as Workload;
    return isWorkload(object) || object.kind === 'DaemonSet' ? (object as Workload) : [];
  });
}

/** The Helm release or the repository that has the workload, as it is and as `--to` has it. */
class Release {
  private readonly rendered: KubeObject[];

  constructor(
    readonly state: ClusterState,
    readonly source: Source,
    manifests: KubeObject[],
    /** The namespace of the manifests that name none. */
    home: string,
  ) {
    this.rendered = manifests.filter(({ metadata }) => (metadata.namespace ?? home) === state.namespace);
  }

  owns(object: KubeObject): boolean {
    return allSourcesOf(this.state, object).some((one) => sameJson(one, this.source));
  }

  get workloads(): Workload[] {
    return this.withParked.filter((one) => !isParked(one.spec.template.spec));
  }

  get withParked(): Workload[] {
    const others = [...all(this.state, 'CronJob'), ...all(this.state, 'DaemonSet')];
    return asWorkloads([...allWorkloads(this.state), ...others]).filter((one) => this.owns(one));
  }

  private get newWorkloads(): Workload[] {
    return asWorkloads(this.rendered);
  }

  private get addedWorkloads(): Workload[] {
    return this.newWorkloads.filter(
      (one) => isWorkload(one) && !named(this.state, refOf(one).kind, one.metadata.name),
    );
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
    const fresh = isWorkload(old) ? this.addedWorkloads : [];
    return (
      this.newWorkloads.find((one) => kindName(one) === kindName(old)) ??
      fresh.find(({ metadata }) => metadata.name === old.metadata.name) ??
      (this.drops(old)
        ? (fresh.find(({ spec }) => selects(spec.selector, old.spec.template.metadata?.labels)) ??
          fresh.find((one) => runsSameProgram(one, old)))
        : undefined)
    );
  }

  /** For a dropped workload with no heir: a new one that has claims, and that takes no other's place. */
  possibleHeirOf(old: Workload): Workload | undefined {
    if (!this.drops(old)) return undefined;
    const heirs = this.withParked.map((one) => this.heirOf(one));
    return this.addedWorkloads.find((one) => !heirs.includes(one) && placesOf(one, 0).length > 0);
  }
}

/** The other namespaces in which the upgrade changes something. */
export function otherNamespacesOf(state: ClusterState, subject: Ref, manifests: KubeObject[] = []): string[] {
  const original = allWorkloads(state).find((one) => isAmong(one, [subject]));
  const [source] = original ? allSourcesOf(state, original) : [];
  if (!source) return [];
  const home = homeOf(source, state);
  const withStorage = [
    ...asWorkloads(manifests),
    ...manifests.filter(({ kind }) => kind === 'PersistentVolumeClaim'),
  ];
  const namespaces = [home, ...withStorage.map(({ metadata }) => metadata.namespace ?? home)];
  return [...new Set(namespaces)].filter((one) => one !== state.namespace);
}

function homeOf(source: Source, state: ClusterState): string {
  return (source.kind === 'Helm' && source.namespace) || state.namespace;
}

function releaseOf(
  state: ClusterState,
  original: Workload,
  manifests: KubeObject[] = [],
): Release | undefined {
  const [source] = allSourcesOf(state, original);
  return source && new Release(state, source, manifests, homeOf(source, state));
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

/** Whether another workload of the same source is parked for the upgrade, or is about to be. */
export function sharesUpgrade(state: ClusterState, original: Workload, { together }: PlanInputs): boolean {
  const others = releaseOf(state, original)?.withParked.filter((one) => one !== original) ?? [];
  return others.some((one) => isParked(one.spec.template.spec) || isAmong(one, together));
}

/** A claim that its workload would no longer mount. */
interface Blanking {
  claim: Claim;
  old: Workload;
  heir: Workload;
  /** The claim that the heir has in its place, if it has one. */
  instead?: string;
  /** Nothing in the manifests links the two, so `migrate` must be told the heir's name. */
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
  const { claim, old, heir, instead, isGuess } = blanking;
  const leave = shell`--leave ${kindName(claim)}`;
  const how = isGuess ? shell`, with --name ${heir.metadata.name},` : '';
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

function isDestroyed(release: Release, claim: Claim): boolean {
  const volume = volumeOf(release.state, claim);
  const goesWithOwner = release.workloads.some(
    (one) =>
      release.drops(one) && claim.metadata.ownerReferences?.some(({ uid }) => uid === one.metadata.uid),
  );
  const isRetained = volume !== undefined && policyOf(volume) === 'Retain';
  return (release.drops(claim) || goesWithOwner) && (!isRetained || release.mounts(claim));
}

/** For the part of the release that is in one namespace. The command migrates `subjects`. */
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
  const blankings = release.workloads
    .filter((one) => !taken.includes(one))
    .flatMap((old) => blankingsOf(release, old, needed));
  // One command works in one namespace, and some of its flags are for one workload.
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
        'If --to has only a part of the release, give it all. To keep the claim and its disk:',
        shell`kubectl storage retain ${kindName(claim)} -n ${state.namespace}`,
      ]),
    );
  return [...blanked, ...destroyed];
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
