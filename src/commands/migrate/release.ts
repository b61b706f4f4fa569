import { all, allWorkloads, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { apiGroup, isKind, kindName, type Ref, sameRef, refOf } from '../../kube/objects/kinds.ts';
import { LAST_APPLIED } from '../../kube/objects/metadata.ts';
import { isParked } from '../../kube/objects/pods.ts';
import type { Workload, KubeObject, Volume, Claim } from '../../kube/objects/types.ts';
import { usesClaim } from '../../kube/objects/workloads.ts';
import { canonical, valueAt, sameJson, parseJson } from '../../lib/json.ts';
import { type Source, isKeptByHelm } from '../../storage/owners/marks.ts';
import { allSourcesOf, reconcilerOf, prunes, creatorsOf } from '../../storage/owners/sources.ts';
import { wasMadeByUs } from '../../storage/stamp.ts';
import { hasKind } from '../../yaml/shapes.ts';
import { LIKELY_SIGNS, matchWorkloads, SURE_SIGNS, type Sign, isSameWorkload, hasSameName } from './heirs.ts';
import { placesOf } from './places.ts';
import { hooksOf } from './manifests.ts';

/** A new version of what a Helm release or a repository contains. */
export interface NewVersion {
  manifests: KubeObject[];
  /** The namespace of the manifests that name none. */
  home: string;
  /** Whether these are all of its manifests. Otherwise a missing object proves nothing. */
  isWhole: boolean;
  /** The manifests of the deployed Helm revision, if they could be read. */
  previous?: KubeObject[];
  /** Helm gets there by a rollback, which has hooks of its own. */
  isRollback?: boolean;
  /** `--becomes`: the name of a workload's heir, by the kind and name of that workload. */
  becomes?: Record<string, string>;
}

/** CronJobs and DaemonSets are treated as workloads here, since they need their claims too. */
function asWorkloads(objects: KubeObject[]): Workload[] {
  return objects.flatMap((object): Workload | [] => {
    if (hasKind(object, 'CronJob')) {
      const { template } = object.spec.jobTemplate.spec;
      return { ...object, spec: { template, selector: {} } } as unknown as Workload;
    }
    const kinds = ['Deployment', 'StatefulSet', 'DaemonSet'] as const;
    return kinds.some((kind) => hasKind(object, kind)) ? (object as Workload) : [];
  });
}

/** A custom resource for which an operator will make claims. */
function asksForStorage(object: KubeObject): boolean {
  const isCustom = apiGroup(object.apiVersion).includes('.');
  return (
    isCustom && /"(storage|persistence|volumeClaimTemplates?)":/.test(canonical(valueAt(object, ['spec'])))
  );
}

function byName(objects: KubeObject[]): Map<string, KubeObject> {
  // Other API groups reuse the names of kinds, and must not pass for the objects that we read.
  const isKnown = (one: KubeObject): boolean => !isKind(one.kind) || hasKind(one, one.kind);
  return new Map(objects.filter(isKnown).map((one) => [kindName(one), one]));
}

/** What a Helm release or a repository has in one namespace, beside what its new version has. */
export class Release {
  /** Its live workloads, parked ones included. */
  readonly withParked: Workload[];
  readonly workloads: Workload[];
  readonly newWorkloads: Workload[];
  /** The hooks that Helm will run. */
  readonly hooks: KubeObject[];
  private readonly rendered: Map<string, KubeObject>;
  private readonly previous?: Map<string, KubeObject>;
  private readonly heirs: Map<Workload, Workload>;

  /** With no `sources`, the manifests are applied by hand, and any workload of the namespace may be meant. */
  constructor(
    readonly state: ClusterState,
    readonly sources: Source[],
    private readonly version: NewVersion = { manifests: [], home: state.namespace, isWhole: false },
  ) {
    const here = (objects: KubeObject[]): KubeObject[] =>
      objects.filter(
        ({ metadata }) => metadata?.name && (metadata.namespace || version.home) === state.namespace,
      );
    const manifests = here(version.manifests);
    const event = version.isRollback ? '-rollback' : '-upgrade';
    this.hooks = manifests.filter((one) => hooksOf(one).some((hook) => hook.endsWith(event)));
    this.rendered = byName(manifests.filter((one) => hooksOf(one).length === 0));
    this.previous = version.previous && byName(here(version.previous));
    this.newWorkloads = asWorkloads([...this.rendered.values()]);
    const live = [...allWorkloads(state), ...all(state, 'CronJob'), ...all(state, 'DaemonSet')];
    this.withParked = asWorkloads(live).filter(
      (one) => this.owns(one) || this.newVersionOf(one) || sources.length === 0,
    );
    this.workloads = this.withParked.filter((one) => !isParked(one.spec.template.spec));
    this.heirs = this.findHeirs();
  }

  private findHeirs(): Map<Workload, Workload> {
    const heirs = matchWorkloads(this.workloads, this.newWorkloads, [isSameWorkload]);
    const gone = this.workloads.filter((one) => !heirs.has(one));
    const likely = LIKELY_SIGNS.map(
      (holds): Sign =>
        (old, fresh) =>
          this.leaves(old) && holds(old, fresh),
    );
    // An upgrade that failed halfway may have created the heir already, beside the workload that it replaces.
    const isNamesake: Sign = (old, fresh) =>
      this.leaves(old) && !this.previous?.has(kindName(fresh)) && hasSameName(old, fresh);
    const ifAdded =
      (holds: Sign): Sign =>
      (old, fresh) =>
        this.adds(fresh) && holds(old, fresh);
    const asAsked: Sign = (old, { metadata }) => this.version.becomes?.[kindName(old)] === metadata.name;
    const signs = [asAsked, isNamesake, ...[...SURE_SIGNS, ...likely].map(ifAdded)];
    return new Map([...heirs, ...matchWorkloads(gone, this.newWorkloads, signs)]);
  }

  /** The one of this release's sources that has the object. */
  sourceOf(object: KubeObject): Source | undefined {
    return allSourcesOf(this.state, object).find((one) => this.sources.some((own) => sameJson(one, own)));
  }

  owns(object: KubeObject): boolean {
    return this.sourceOf(object) !== undefined || this.previous?.has(kindName(object)) === true;
  }

  newVersionOf<T extends KubeObject>(live: T): T | undefined {
    return this.rendered.get(kindName(live)) as T | undefined;
  }

  newVersionOfVolume({ metadata }: Volume): Volume | undefined {
    return this.version.manifests.find(
      (one): one is Volume => hasKind(one, 'PersistentVolume') && one.metadata.name === metadata.name,
    );
  }

  /** An apply removes a replica count that the last manifest had and the new one lacks, and Kubernetes then takes 1. */
  replicasAfter(live: Workload, heir: Workload): number {
    const wasApplied = this.previous
      ? valueAt(this.previous.get(kindName(live)), ['spec', 'replicas']) !== undefined
      : valueAt(parseJson(live.metadata.annotations?.[LAST_APPLIED]), ['spec', 'replicas']) !== undefined ||
        creatorsOf(live).some(({ fieldsV1 }) => valueAt(fieldsV1, ['f:spec', 'f:replicas']));
    return heir.spec.replicas ?? (wasApplied ? 1 : (live.spec.replicas ?? 1));
  }

  private adds(fresh: KubeObject): boolean {
    const live = this.workloads.find((one) => kindName(one) === kindName(fresh));
    const hasPods = this.newWorkloads.some((one) => one === fresh);
    if (hasPods && !live) return true;
    const isMigrated = live && wasMadeByUs(live);
    return this.previous ? !isMigrated && !this.previous.has(kindName(fresh)) : !hasPods;
  }

  /** Whether the upgrade or sync deletes the object, or the Flux or Argo CD object that would take it along. */
  drops(object: KubeObject): boolean {
    const sources = allSourcesOf(this.state, object);
    const isGone = (source: Source): boolean => {
      const reconciler = reconcilerOf(this.state, source);
      return reconciler !== undefined && reconciler.kind === 'HelmRelease' && this.omits(reconciler);
    };
    return this.omits(object) || (sources.some(isGone) && !isKeptByHelm(object));
  }

  /** Whether the workload is dropped, or has left its source and is only kept from being pruned. */
  private leaves(old: Workload): boolean {
    return this.drops(old) || (this.version.isWhole && this.owns(old) && !this.newVersionOf(old));
  }

  private omits(object: KubeObject): boolean {
    const { manifests, isWhole } = this.version;
    const isRendered =
      object.metadata.namespace === this.state.namespace
        ? this.newVersionOf(object) !== undefined
        : manifests.some(
            ({ kind, metadata }) => kind === object.kind && metadata?.name === object.metadata.name,
          );
    if (!isWhole || isRendered) return false;
    if (this.previous && object.metadata.namespace === this.state.namespace)
      return this.previous.has(kindName(object)) && !isKeptByHelm(object);
    const source = this.sourceOf(object);
    return source !== undefined && prunes(this.state, source, object);
  }

  /** Whether the garbage collector takes the object along with an owner, or an owner's owner, that is dropped. */
  dropsOwnerOf(object: KubeObject): boolean {
    // A set is iterated in the order of insertion, so the loop also reaches what it adds.
    const line = new Set([object]);
    for (const { metadata } of line)
      for (const { uid } of metadata.ownerReferences ?? []) {
        const owner =
          this.withParked.find((one) => one.metadata.uid === uid) ?? this.state.ownersByUid?.get(uid);
        if (owner) line.add(owner);
      }
    return [...line].slice(1).some((owner) => this.drops(owner));
  }

  /** The workloads that have the claim in the deployed revision, and that an upgrade which failed has taken off it. */
  formerUsersOf({ metadata: { name } }: Claim): Workload[] {
    if (this.withParked.some((one) => usesClaim(one, name))) return [];
    return asWorkloads([...(this.previous?.values() ?? [])]).filter(
      (one) => usesClaim(one, name) && this.workloads.some((live) => kindName(live) === kindName(one)),
    );
  }

  mounts({ metadata }: Claim): boolean {
    return this.newWorkloads.some((workload) => usesClaim(workload, metadata.name));
  }

  /** The workload of the new version that takes this one's place. */
  heirOf(old: Workload): Workload | undefined {
    return this.heirs.get(old) ?? this.newWorkloads.find((one) => kindName(one) === kindName(old));
  }

  /** Guesses for a dropped workload that has no clear heir: whatever is new, has storage, and replaces no other. */
  possibleHeirsOf(old: Workload): KubeObject[] {
    if (!this.leaves(old)) return [];
    const taken = new Set(this.heirs.values());
    const workloads = this.newWorkloads.filter((one) => !taken.has(one) && placesOf(one, 0).length > 0);
    return [...workloads, ...[...this.rendered.values()].filter(asksForStorage)].filter((one) =>
      this.adds(one),
    );
  }
}

/** The namespaces in which these manifests have a workload or a claim. */
export function namespacesOf(manifests: KubeObject[], home: string): string[] {
  const withStorage = [
    ...asWorkloads(manifests),
    ...manifests.filter((one) => hasKind(one, 'PersistentVolumeClaim')),
  ];
  return [...new Set([home, ...withStorage.map(({ metadata }) => metadata.namespace || home)])];
}

/** The other namespaces in which the upgrade changes something. */
export function otherNamespacesOf(state: ClusterState, subject: Ref, manifests: KubeObject[]): string[] {
  const original = allWorkloads(state).find((one) => sameRef(refOf(one), subject));
  const [source] = original ? allSourcesOf(state, original) : [];
  return source
    ? namespacesOf(manifests, homeOf(source, state)).filter((one) => one !== state.namespace)
    : [];
}

export function homeOf(source: Source, state: ClusterState): string {
  return (source.kind === 'Helm' && source.namespace) || state.namespace;
}

export function releaseOf(state: ClusterState, original: Workload): Release | undefined {
  const [source] = allSourcesOf(state, original);
  return source && new Release(state, [source]);
}
