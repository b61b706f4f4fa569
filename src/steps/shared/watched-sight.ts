import { retirementOf } from '../../storage/retirement.ts';
import { KINDS_OF_CLUSTER, KINDS_OF_NAMESPACE, Sight } from '../../storage/sight.ts';
import { Succession } from '../../storage/succession.ts';
import { hasStatus, ignoreStatus } from '../../kube/client/api-error.ts';
import type { ClusterReader } from '../../kube/client/cluster.ts';
import type { Informer } from '../../kube/client/informer.ts';
import { refKey, refOf, type Kind, type Permission } from '../../kube/objects/kinds.ts';
import { sharedStorageFinder } from '../../kube/objects/shared-storage.ts';
import type { KubeObject, Volume } from '../../kube/objects/types.ts';
import { watching, type StepContext } from '../step.ts';

/** What a run remembers from one deletion to the next. */
interface Memory {
  /** The volume that it deleted last. */
  deleted?: Volume;
  /**
   * A cached lookup of shared storage. A volume's storage never changes, so the lookup is rebuilt only when a new
   * volume appears.
   */
  sharers?: { uids: Set<string | undefined>; find: ReturnType<typeof sharedStorageFinder> };
}
const memories = new WeakMap<ClusterReader, Memory>();

function memoryOf({ cluster }: StepContext): Memory {
  const memory = memories.get(cluster) ?? {};
  memories.set(cluster, memory);
  return memory;
}

export function sightReads(namespace: string): Permission[] {
  const reread: Kind[] = ['PersistentVolumeClaim', 'Deployment', 'StatefulSet'];
  return [
    ...watching([...KINDS_OF_CLUSTER]),
    ...watching([...KINDS_OF_NAMESPACE], namespace),
    ...reread.map((kind): Permission => ({ verb: 'get', kind, namespace })),
  ];
}

/**
 * Makes the next `sightBefore` wait until the watch has reported this deletion. Events arrive in order, so by then the
 * watch has every earlier change to a volume too.
 */
export function noteDeletion(volume: Volume, context: StepContext): void {
  memoryOf(context).deleted = volume;
}

/** Undefined if the kind may not be watched. An add-on that is not installed has no objects. */
async function watched(
  kind: Kind,
  namespace: string | undefined,
  context: StepContext,
): Promise<KubeObject[] | undefined> {
  const informer: Informer<KubeObject> = context.cluster.informer(kind, namespace);
  await ignoreStatus([403, 404], context.until({ informers: [informer], outstanding: () => undefined }));
  return hasStatus(informer.failure, 403) ? undefined : informer.items;
}

async function watchedVolumes(context: StepContext): Promise<Volume[]> {
  const volumes = context.cluster.informer('PersistentVolume');
  const { metadata } = memoryOf(context).deleted ?? {};
  const outstanding = (): string | undefined => {
    const live = metadata && volumes.find(metadata.name);
    const isBehind =
      live && live.metadata.uid === metadata.uid && retirementOf(live) && !retirementOf(live)?.deleting;
    return isBehind ? 'the watch of volumes to catch up' : undefined;
  };
  await context.until({ informers: [volumes], outstanding });
  return volumes.items;
}

function sharersAmong(volumes: Volume[], memory: Memory): ReturnType<typeof sharedStorageFinder> {
  const { sharers } = memory;
  if (sharers && volumes.every(({ metadata }) => sharers.uids.has(metadata.uid))) return sharers.find;
  const uids = new Set(volumes.map(({ metadata }) => metadata.uid));
  memory.sharers = { uids, find: sharedStorageFinder(volumes) };
  return memory.sharers.find;
}

async function objectsOf(
  kinds: readonly Kind[],
  namespace: string | undefined,
  context: StepContext,
): Promise<KubeObject[] | undefined> {
  const lists = await Promise.all(kinds.map((kind) => watched(kind, namespace, context)));
  return lists.every((list) => list !== undefined) ? lists.flat() : undefined;
}

/**
 * The state of the cluster just before a volume is deleted; undefined if we may not read it. Most of it comes from
 * watches, which cost no request per volume. The successors, the claim and its workloads are read fresh from the API
 * server.
 */
export async function sightBefore(volume: Volume, context: StepContext): Promise<Sight | undefined> {
  const volumes = await watchedVolumes(context);
  const line = new Succession(new Sight(volumes, () => false), retirementOf).lineOf(volume);
  const namespaces = [
    ...new Set([volume, line.at(-1)].flatMap((one) => one?.spec.claimRef?.namespace ?? [])),
  ];
  const [ofCluster, allClaims = [], ...ofNamespaces] = await Promise.all([
    objectsOf(KINDS_OF_CLUSTER, undefined, context),
    watched('PersistentVolumeClaim', undefined, context),
    ...namespaces.map((namespace) => objectsOf(KINDS_OF_NAMESPACE, namespace, context)),
  ]);
  if (!ofCluster) return undefined;
  const seen = new Set<string | undefined>(namespaces.filter((_, index) => ofNamespaces[index]));
  const sees = (namespace: string | undefined): boolean => seen.has(namespace);
  const objects = [
    ...ofCluster,
    ...allClaims.filter(({ metadata }) => !sees(metadata.namespace)),
    ...ofNamespaces.flatMap((list) => list ?? []),
  ];
  const evidence = new Succession(new Sight(objects, sees), retirementOf).evidenceFor(volume);
  const fresh = await ignoreStatus([403], Promise.all(evidence.map((one) => context.cluster.get(one))));
  if (!fresh) return undefined;
  const stale = new Set(evidence.map(refKey));
  const current = [
    ...objects.filter((object) => !stale.has(refKey(refOf(object)))),
    ...fresh.filter((object) => object !== undefined),
  ];
  const all = ofCluster.filter((object): object is Volume => object.kind === 'PersistentVolume');
  return new Sight(current, sees, sharersAmong(all, memoryOf(context)));
}
