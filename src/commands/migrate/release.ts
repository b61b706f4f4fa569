import { all, allWorkloads, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, refOf, sameRef, type Ref } from '../../kube/objects/kinds.ts';
import { isParked } from '../../kube/objects/pods.ts';
import { selects } from '../../kube/objects/selectors.ts';
import type { Claim, CronJob, KubeObject, Workload } from '../../kube/objects/types.ts';
import { isWorkload, usesClaim } from '../../kube/objects/workloads.ts';
import { isKeptByHelm, type Source } from '../../storage/owners/marks.ts';
import { allSourcesOf } from '../../storage/owners/sources.ts';
import { sameJson } from '../../lib/json.ts';
import { placesOf } from './places.ts';
import { runsSameProgram } from './mounts.ts';

/**
 * The workloads among `objects`. CronJobs and DaemonSets are treated as workloads here, since they need their claims
 * too.
 */
function asWorkloads(objects: KubeObject[]): Workload[] {
  return objects.flatMap((object) => {
    if (object.kind === 'CronJob')
      return { ...object, spec: (object as CronJob).spec.jobTemplate.spec } as Workload;
    return isWorkload(object) || object.kind === 'DaemonSet' ? (object as Workload) : [];
  });
}

/** The Helm release or repository that contains a workload. Compares what is live with the new version in `--to`. */
export class Release {
  /** Its live workloads, parked ones included. */
  readonly withParked: Workload[];
  readonly workloads: Workload[];
  private readonly rendered: KubeObject[];
  private readonly newWorkloads: Workload[];
  private readonly addedWorkloads: Workload[];

  constructor(
    readonly state: ClusterState,
    readonly source: Source,
    manifests: KubeObject[] = [],
    /** The namespace of the manifests that name none. */
    home = state.namespace,
  ) {
    const live = [...allWorkloads(state), ...all(state, 'CronJob'), ...all(state, 'DaemonSet')];
    this.withParked = asWorkloads(live).filter((one) => this.owns(one));
    this.workloads = this.withParked.filter((one) => !isParked(one.spec.template.spec));
    this.rendered = manifests.filter(({ metadata }) => (metadata.namespace ?? home) === state.namespace);
    this.newWorkloads = asWorkloads(this.rendered);
    this.addedWorkloads = this.newWorkloads.filter(
      (one) => isWorkload(one) && !named(state, refOf(one).kind, one.metadata.name),
    );
  }

  private owns(object: KubeObject): boolean {
    return allSourcesOf(this.state, object).some((one) => sameJson(one, this.source));
  }

  /**
   * Whether the upgrade deletes the object. This is only known for Helm, which renders the whole release. Manifests
   * from a repository may be only a part of it, so a missing object proves nothing.
   */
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
    const unnamed = fresh.filter(
      ({ metadata }) => !this.withParked.some((one) => one.metadata.name === metadata.name),
    );
    return (
      this.newWorkloads.find((one) => kindName(one) === kindName(old)) ??
      fresh.find(({ metadata }) => metadata.name === old.metadata.name) ??
      (this.drops(old)
        ? (unnamed.find(({ spec }) => selects(spec.selector, old.spec.template.metadata?.labels)) ??
          unnamed.find((one) => runsSameProgram(one, old)))
        : undefined)
    );
  }

  /** A guess for a dropped workload that has no clear heir: a new workload that has claims and replaces no other. */
  possibleHeirOf(old: Workload): Workload | undefined {
    if (!this.drops(old)) return undefined;
    const heirs = this.withParked.map((one) => this.heirOf(one));
    return this.addedWorkloads.find((one) => !heirs.includes(one) && placesOf(one, 0).length > 0);
  }
}

/** The other namespaces in which the upgrade changes something. */
export function otherNamespacesOf(state: ClusterState, subject: Ref, manifests: KubeObject[]): string[] {
  const original = allWorkloads(state).find((one) => sameRef(refOf(one), subject));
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

export function homeOf(source: Source, state: ClusterState): string {
  return (source.kind === 'Helm' && source.namespace) || state.namespace;
}

export function releaseOf(state: ClusterState, original: Workload): Release | undefined {
  const [source] = allSourcesOf(state, original);
  return source && new Release(state, source);
}
