// Reads what a Helm release or a repository has today, for a comparison with its new version.
import pLimit from 'p-limit';
import { repeatable } from '../../cli/flags.ts';
import { parseTarget, validName } from '../../cli/targets.ts';
import { namespacesOf, Release, type NewVersion } from '../migrate/release.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { type ClusterState, allObjects, allWorkloads, all } from '../../kube/objects/cluster-state.ts';
import { ref, type Kind, KINDS, kindName } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { isEphemeral } from '../../kube/objects/volumes.ts';
import { Failure, UsageError } from '../../lib/errors.ts';
import { canonical, sameJson } from '../../lib/json.ts';
import { distinctBy } from '../../lib/lists.ts';
import { readClusterState } from '../../planning/preflight/read-state.ts';
import { manifestsOfRevision } from '../../recovery/source-reader.ts';
import { revisionsOf } from '../../storage/owners/helm-release.ts';
import { type Source, INSTANCE } from '../../storage/owners/marks.ts';
import { allSourcesOf, reconcilerOf, inventoryOf } from '../../storage/owners/sources.ts';
import { hasKind } from '../../yaml/shapes.ts';
import { forecastOf, type Forecast } from './forecast.ts';

interface Comparison extends Omit<NewVersion, 'isWhole'> {
  /** The Helm release, if it is known. Otherwise the owners are those of the live objects that the manifests name. */
  release?: string;
  /** Whether the manifests are all that these owners have. */
  isWhole(owners: Source[]): boolean;
}

const KINDS_READ: Kind[] = ['CronJob', 'DaemonSet', 'Service', 'ConfigMap', 'StorageClass'];
const NEEDED: Kind[] = ['PersistentVolumeClaim', 'Deployment', 'StatefulSet'];

/** An owner that we may not read is known by its kind and name alone. */
async function readOwners(cluster: Cluster, state: ClusterState): Promise<Map<string, KubeObject>> {
  const { namespace } = state;
  const owners = new Map(
    allWorkloads(state).map((one): [string, KubeObject] => [one.metadata.uid ?? '', one]),
  );
  const line = new Set<KubeObject>(
    all(state, 'PersistentVolumeClaim').filter((claim) => !isEphemeral(claim)),
  );
  for (const { metadata } of line)
    for (const reference of metadata.ownerReferences ?? []) {
      const { apiVersion, kind, name, uid } = reference;
      const owner = owners.get(uid) ??
        (await ignoreStatus([403], cluster.getOwner(reference, namespace))) ?? {
          apiVersion,
          kind,
          metadata: { name, namespace, uid },
        };
      owners.set(uid, owner);
      line.add(owner);
    }
  return owners;
}

export async function readNamespace(cluster: Cluster, namespace: string): Promise<ClusterState> {
  const [state, own] = await Promise.all([
    readClusterState(cluster, {
      namespace,
      kinds: KINDS_READ,
      targets: [],
      allVolumes: true,
      allClaims: true,
    }),
    ignoreStatus([403], cluster.get(ref('Namespace', namespace))),
  ]);
  const unread = NEEDED.filter((kind) => state.unreadable.includes(kind)).map((kind) => KINDS[kind].plural);
  if (unread.length > 0)
    throw new Failure(
      `You may not list ${unread.join(', ')} in namespace ${namespace}, so nothing can be compared.`,
      ['Ask for that right. The built-in role view has it.'],
    );
  return {
    ...state,
    ownersByUid: await readOwners(cluster, state),
    objects: { ...state.objects, Namespace: own ? [own] : [] },
  };
}

/** The innermost source of each live object that the manifests name, or else that has their instance label. */
function ownersOf(states: ClusterState[], { manifests, home }: Comparison): Source[] {
  const named = new Set(
    manifests.map((one) => `${one.metadata?.namespace || home} ${one.kind}/${one.metadata?.name}`),
  );
  const instances = new Set(manifests.flatMap(({ metadata }) => metadata?.labels?.[INSTANCE] ?? []));
  const ownersWhere = (test: (one: KubeObject) => boolean): Source[] =>
    states.flatMap((state) =>
      allObjects(state)
        .filter((one) => one.metadata.namespace === state.namespace && test(one))
        .flatMap((one) => allSourcesOf(state, one).slice(0, 1)),
    );
  const byName = ownersWhere(({ kind, metadata }) =>
    named.has(`${metadata.namespace} ${kind}/${metadata.name}`),
  );
  const found =
    byName.length > 0
      ? byName
      : ownersWhere(({ metadata }) => instances.has(metadata.labels?.[INSTANCE] ?? ''));
  return distinctBy(found, canonical);
}

/** Helm prunes by its deployed revision. Without the right to read that, the objects' own marks have to do. */
async function deployedManifests(
  cluster: Cluster,
  owners: Source[],
  home: string,
): Promise<KubeObject[] | undefined> {
  const [owner, ...others] = owners;
  if (owner?.kind !== 'Helm' || others.length > 0) return undefined;
  const [deployed] = await revisionsOf(cluster, owner.name, owner.namespace ?? home, 'deployed');
  return deployed && manifestsOfRevision(deployed);
}

/** The namespaces that these owners have made. Pruning one deletes every claim in it, whoever made that. */
async function namespacesOwned(
  cluster: Cluster,
  [state]: ClusterState[],
  owners: Source[],
  previous?: KubeObject[],
): Promise<string[]> {
  const live =
    previous || owners.length === 0
      ? []
      : await ignoreStatus([403], cluster.list('Namespace', { metadataOnly: true }));
  const isOwned = (one: KubeObject): boolean =>
    state !== undefined &&
    allSourcesOf(state, one).some((source) => owners.some((own) => sameJson(source, own)));
  const made = [
    ...(previous ?? []).filter((one) => hasKind(one, 'Namespace')),
    ...(live ?? []).filter(isOwned),
  ];
  return made.map(({ metadata }) => metadata.name);
}

export async function readForecast(cluster: Cluster, comparison: Comparison): Promise<Forecast[]> {
  const { manifests, home, release, becomes, isRollback } = comparison;
  const read = (namespaces: string[]): Promise<ClusterState[]> =>
    pLimit(1).map(namespaces, (one) => readNamespace(cluster, one));
  const first = namespacesOf(manifests, home);
  const states = await read(first);
  const owners: Source[] = release
    ? [{ kind: 'Helm', name: release, namespace: home }]
    : ownersOf(states, comparison);
  const isWhole = comparison.isWhole(owners);
  const previous = comparison.previous ?? (await deployedManifests(cluster, owners, home));
  // The new version may have left a namespace altogether.
  const inventory = states
    .flatMap((state) => owners.flatMap((owner) => reconcilerOf(state, owner) ?? []))
    .flatMap(inventoryOf);
  const today = [
    ...namespacesOf(previous ?? [], home),
    ...(isWhole ? await namespacesOwned(cluster, states, owners, previous) : []),
    ...inventory.flatMap(
      ({ kind = '', namespace }) => ([...NEEDED, 'HelmRelease'].includes(kind) && namespace) || [],
    ),
  ];
  if (isWhole) states.push(...(await read([...new Set(today)].filter((one) => !first.includes(one)))));
  const version = { manifests, home, isWhole, previous, becomes, isRollback };
  const releases = states.map((state) => new Release(state, owners, version));
  assertHeirsExist(releases, becomes);
  return forecastOf(releases);
}

function assertHeirsExist(releases: Release[], becomes: Record<string, string> = {}): void {
  for (const [old, name] of Object.entries(becomes)) {
    const isMigrated = releases.some(
      ({ newWorkloads, workloads }) =>
        newWorkloads.some(({ metadata }) => metadata.name === name) &&
        workloads.some(({ metadata }) => metadata.name === name),
    );
    const isMatched = releases.some((release) =>
      release.workloads.some((one) => kindName(one) === old && release.heirOf(one)?.metadata.name === name),
    );
    if (!isMatched && !isMigrated)
      throw new UsageError(`--becomes ${old}=${name} does not fit.`, [
        `${old} must be a workload that the new version no longer has, and ${name} one that it has.`,
      ]);
  }
}

export const becomesFlag = repeatable(
  'Say which workload of the new version takes the place of an old one, where the manifests do not show it.',
  'KIND/OLD=NEW',
);

export function parseBecomes(values: string[] | undefined): Record<string, string> | undefined {
  const pairs = values?.map((value): [string, string] => {
    const [old = '', name] = value.split(/=(.*)/s);
    if (!name)
      throw new UsageError(`--becomes ${value} names no new workload.`, ['Write it like sts/db=postgres.']);
    return [kindName(parseTarget([old], ['Deployment', 'StatefulSet'], '', 'Deployment')), validName(name)];
  });
  return pairs && Object.fromEntries(pairs);
}
