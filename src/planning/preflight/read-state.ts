import pLimit from 'p-limit';
import { hasStatus, ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster, ListOptions } from '../../kube/client/cluster.ts';
import { readVolumeStats } from '../../kube/client/volume-stats.ts';
import {
  all,
  allWorkloads,
  claimsOfTarget,
  type ClusterState,
  METADATA_KINDS,
  named,
  usersOf,
  workloadsUsing,
} from '../../kube/objects/cluster-state.ts';
import { podSpecOfCronJob } from '../../kube/objects/jobs.ts';
import { ref, refKey, refOf, type Kind, type Ref, sameRef } from '../../kube/objects/kinds.ts';
import { mayHoldVolumes, claimsOf } from '../../kube/objects/pods.ts';
import type { Claim, KubeObject, ObjectsByKind, Workload } from '../../kube/objects/types.ts';
import { claimsAtRisk } from '../../kube/objects/volumes.ts';
import { claimNamed, usesClaim } from '../../kube/objects/workloads.ts';
import { distinctBy } from '../../lib/lists.ts';
import { podsNaming } from '../checks/users.ts';
import { missingOwners } from '../../steps/shared/owners.ts';
import { INSTANCE, isFlux, isPausable, sourcesOf } from '../../storage/owners/marks.ts';
import { pausableOwnerOf, operatorFor } from '../../storage/owners/operators.ts';
import { allSourcesOf, generatorOf, reconcilerOf } from '../../storage/owners/sources.ts';
import { readOtherVolumes } from './other-volumes.ts';
import { readUnwritable } from './unwritable.ts';

/** Past this many, one list of the cluster's volumes is cheaper than a request for each. */
const MAX_SINGLE_READS = 20;
/** Each concurrent request needs its own connection, and a TLS handshake costs more than a small list. */
const READS_AT_ONCE = 4;
const ARGO_NAMESPACE = 'argocd';

const STORAGE_KINDS: Kind[] = ['PersistentVolumeClaim', 'Deployment', 'StatefulSet'];

interface StateScope {
  namespace: string;
  /** What to list besides claims, Deployments and StatefulSets. */
  kinds: Kind[];
  /** The objects whose volumes and owners are read. */
  targets: Ref[];
  /** Also read the other volumes of the workloads that use the targets. */
  placesPods?: boolean;
  /** Read every volume whose `claimRef` is in the namespace, including Released ones. */
  allVolumes?: boolean;
  /** Every claim of the namespace is a target, and every workload's owners are read. */
  allClaims?: boolean;
  /** Also ask the kubelets how full the claims are. */
  readsStats?: boolean;
  /** Also search the cluster's volumes for those on the same storage, and for spare ones. */
  readsOtherVolumes?: boolean;
}

class StateReader {
  readonly state: ClusterState;
  private readonly asked = new Set<string>();
  private applications?: Promise<unknown>;

  constructor(
    private readonly cluster: Cluster,
    namespace: string,
  ) {
    this.state = { namespace, objects: {}, unreadable: [] };
  }

  private async keep<K extends Kind>(
    kind: K,
    reading: Promise<ObjectsByKind[K][]>,
  ): Promise<ObjectsByKind[K][]> {
    try {
      const objects = await reading;
      Object.assign(this.state.objects, { [kind]: [...all(this.state, kind), ...objects] });
      return objects;
    } catch (error) {
      if (!hasStatus(error, 403)) throw error;
      if (!this.state.unreadable.includes(kind)) this.state.unreadable.push(kind);
      return [];
    }
  }

  list<K extends Kind>(kind: K, options: ListOptions = {}): Promise<ObjectsByKind[K][]> {
    return this.keep(kind, this.cluster.list(kind, options));
  }

  get<K extends Kind>(target: Ref<K>): Promise<ObjectsByKind[K][]> {
    const reading = this.cluster.get(target).then((object) => (object ? [object] : []));
    return this.keep(target.kind, reading);
  }

  async volumes(names: string[], withReleased: boolean): Promise<void> {
    if (withReleased || names.length > MAX_SINGLE_READS) {
      const listed = await ignoreStatus([403], this.cluster.list('PersistentVolume'));
      this.state.objects.PersistentVolume = listed?.filter(
        ({ metadata, spec }) =>
          names.includes(metadata.name) || spec.claimRef?.namespace === this.state.namespace,
      );
      if (listed) return;
    }
    await pLimit(MAX_SINGLE_READS).map(names, (name) => this.get(ref('PersistentVolume', name)));
  }

  async owners(objects: KubeObject[]): Promise<void> {
    const references = objects.flatMap(({ metadata }) => metadata.ownerReferences ?? []);
    const owners = new Map(references.map((owner) => [owner.uid, owner]));
    this.state.missingOwners = await missingOwners(this.cluster, [...owners.values()], this.state.namespace);
  }

  /** Only a plan that has to pause an operator needs its resource, and that plan says so if it is unreadable. */
  async operatorResources(targets: Ref[]): Promise<KubeObject[]> {
    const read = distinctBy(targets, refKey).map(async (target) => {
      const resource = await ignoreStatus([403], this.cluster.get(target));
      return resource ? this.keep(target.kind, Promise.resolve([resource])) : [];
    });
    return (await Promise.all(read)).flat();
  }

  /** Reads the Argo CD and Flux objects that manage these objects, and their own managers. */
  async reconcilers(objects: KubeObject[]): Promise<void> {
    // A set is iterated in the order of insertion, so the loop also reaches what it adds.
    const managed = new Set(objects);
    for (const object of managed) {
      const mayBeArgo =
        object.metadata.labels?.[INSTANCE] ?? sourcesOf(object).some(({ kind }) => kind === 'Application');
      if (mayBeArgo) await (this.applications ??= this.listApplications());
      const generator = generatorOf(object);
      for (const set of generator ? await this.getOnce(generator) : []) managed.add(set);
      for (const source of allSourcesOf(this.state, object).filter(isPausable)) {
        if (isFlux(source))
          await this.getOnce(ref(source.kind, source.name, source.namespace ?? this.state.namespace));
        const reconciler = reconcilerOf(this.state, source);
        if (reconciler) managed.add(reconciler);
      }
    }
  }

  /** Resolves to nothing for an object that has been asked for before. */
  async getOnce(target: Ref): Promise<KubeObject[]> {
    if (this.asked.has(refKey(target))) return [];
    this.asked.add(refKey(target));
    return this.get(target);
  }

  private async listApplications(): Promise<unknown> {
    const everywhere = await ignoreStatus([403], this.cluster.list('Application'));
    return everywhere
      ? this.keep('Application', Promise.resolve(everywhere))
      : this.list('Application', { namespace: ARGO_NAMESPACE });
  }
}

/** The other claims of the StatefulSets that use the targets, whose volumes a stop must protect. */
function siblingClaims(state: ClusterState, targets: Ref[], claims: Claim[]): Claim[] {
  const names = [
    ...claims.map(({ metadata }) => metadata.name),
    ...targets.filter(({ kind }) => kind === 'PersistentVolumeClaim').map(({ name }) => name),
  ];
  return all(state, 'StatefulSet')
    .filter((statefulSet) => names.some((name) => usesClaim(statefulSet, name)))
    .flatMap((statefulSet) => claimsAtRisk(statefulSet, all(state, 'PersistentVolumeClaim')));
}

function isAmong(object: KubeObject, targets: Ref[]): boolean {
  return targets.some((target) => sameRef(target, refOf(object)));
}

/** Reads the operators' resources, and the Argo CD and Flux objects, that manage the storage and its users. */
async function readManagers(reader: StateReader, scope: StateScope, claims: Claim[]): Promise<void> {
  const { state } = reader;
  const { targets } = scope;
  // Any workload may be waiting for a claim that does not exist yet.
  const isAwaited = targets.some(
    ({ kind, name }) => kind === 'PersistentVolumeClaim' && !named(state, kind, name),
  );
  const workloads =
    isAwaited || scope.allClaims
      ? allWorkloads(state)
      : [
          ...allWorkloads(state).filter((one) => isAmong(one, targets)),
          ...claims.flatMap((claim) => workloadsUsing(state, claim)),
        ];
  // So may a CronJob.
  const isAtStake = (name: string): boolean => {
    const claim = named(state, 'PersistentVolumeClaim', name);
    return !claim || claims.includes(claim);
  };
  const cronJobs = all(state, 'CronJob').filter(
    (one) => isAmong(one, targets) || claimsOf(podSpecOfCronJob(one)).some(isAtStake),
  );
  const operated = scope.allClaims ? [] : workloads.flatMap((one) => pausableOwnerOf(one) ?? []);
  const resources = await reader.operatorResources([...operated, ...targets.filter(operatorFor)]);
  const volumes = all(state, 'PersistentVolume');
  await reader.reconcilers([...workloads, ...cronJobs, ...resources, ...claims, ...volumes]);
}

export async function readClusterState(cluster: Cluster, scope: StateScope): Promise<ClusterState> {
  const { namespace } = scope;
  const isElsewhere = (target: Ref): target is Ref<'PersistentVolumeClaim'> =>
    target.kind === 'PersistentVolumeClaim' && target.namespace !== namespace;
  const targets = scope.targets.filter((target) => !isElsewhere(target));
  const reader = new StateReader(cluster, namespace);
  const { state } = reader;
  await pLimit(READS_AT_ONCE).map([...STORAGE_KINDS, ...scope.kinds], (kind) =>
    reader.list(kind, { namespace, metadataOnly: METADATA_KINDS.includes(kind) }),
  );
  const claims = scope.allClaims
    ? all(state, 'PersistentVolumeClaim')
    : [...new Set(targets.flatMap((target) => claimsOfTarget(state, target)))];
  const namedClaims = targets.flatMap(({ kind, name }) =>
    kind === 'PersistentVolumeClaim' ? claimNamed(name) : [],
  );
  const mountedBeside = (scope.placesPods ? usersOf(state, [...claims, ...namedClaims]) : []).flatMap(
    (workload) => claimsOfTarget(state, refOf(workload)),
  );
  const volumeNames = new Set([
    ...targets.filter(({ kind }) => kind === 'PersistentVolume').map(({ name }) => name),
    ...[
      ...claims,
      ...mountedBeside,
      ...(scope.kinds.includes('Pod') ? siblingClaims(state, targets, claims) : []),
    ].flatMap(({ spec }) => spec.volumeName ?? []),
  ]);
  // The data of a deleted Deployment may be on a Released volume, which no claim names.
  const isGone = targets.some(({ kind, name }) => kind === 'Deployment' && !named(state, kind, name));
  // The same goes for the data that a Pending claim waits for.
  const hasPending = scope.placesPods === true && claims.some(({ spec }) => !spec.volumeName);
  const isInvolved = (one: Workload): boolean =>
    isAmong(one, targets) || claims.some(({ metadata }) => usesClaim(one, metadata.name));
  await Promise.all([
    readUnwritable(cluster, state),
    reader.volumes([...volumeNames], isGone || hasPending || scope.allVolumes === true),
    reader.owners([...claims, ...all(state, 'StatefulSet').filter(isInvolved)]),
  ]);
  const elsewhere = scope.targets.filter(isElsewhere).map((claim) => ignoreStatus([403], cluster.get(claim)));
  state.claimsElsewhere = (await Promise.all(elsewhere)).filter((claim) => claim !== undefined);
  await readManagers(reader, { ...scope, targets }, claims);
  if (scope.readsOtherVolumes)
    Object.assign(state, await readOtherVolumes(cluster, namespace, all(state, 'PersistentVolume')));
  if (scope.readsStats) {
    const pods = claims.flatMap((claim) => podsNaming(state, claim)).filter(mayHoldVolumes);
    state.stats = await readVolumeStats(cluster, pods, all(state, 'Node'));
  }
  for (const target of targets) if (target.kind === 'ApplicationSet') await reader.getOnce(target);
  return state;
}
