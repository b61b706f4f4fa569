import pLimit from 'p-limit';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { type ClusterState, ALL_NAMESPACES } from '../../kube/objects/cluster-state.ts';
import { KINDS, ref, type Kind } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { Refusal } from '../../lib/errors.ts';
import { WRITES_AT_ONCE } from '../../steps/step.ts';
import { KINDS_OF_CLUSTER, KINDS_OF_NAMESPACE, Sight } from '../../storage/sight.ts';
import { Succession } from '../../storage/succession.ts';
import type { Inventory } from '../../workflow/inventory/inventory.ts';
import { readLeanState, USER_KINDS } from '../../workflow/inventory/lean-state.ts';
import { readInventory } from '../../workflow/inventory/read.ts';
import { retirementsIn } from '../../workflow/inventory/retired.ts';
import { isDeletedByClass } from './folders.ts';
import type { Survey } from './leftovers.ts';

/** Includes every kind of workload, since any of them could be using a temporary claim. */
const KINDS_READ = [...new Set<Kind>([...KINDS_OF_CLUSTER, ...KINDS_OF_NAMESPACE, ...USER_KINDS])];

/** `more` has the objects of other namespaces than that of `storage`. */
export function sightOf(storage: Inventory, more: ClusterState[] = []): Sight {
  const objects = [storage, ...more].flatMap((one) => Object.values<KubeObject[]>(one.objects).flat());
  const seen = new Set([storage, ...more].map(({ namespace }) => namespace));
  return new Sight(objects, (namespace) => seen.has(ALL_NAMESPACES) || seen.has(namespace ?? ALL_NAMESPACES));
}

/** The namespaces that the retired volumes' claims were in, and those that their data has gone to since. */
function namespacesOfRetired(storage: Inventory): { own: Set<string>; later: Set<string> } {
  const retirements = retirementsIn(storage);
  const succession = new Succession(sightOf(storage), ({ metadata }) => retirements.get(metadata.name));
  const own = new Set<string>();
  const later = new Set<string>();
  for (const name of retirements.keys()) {
    const line = succession.lineOf(storage.volumes.get(name)!);
    const [first, last] = [line[0], line.at(-1)].map((volume) => volume?.spec.claimRef?.namespace);
    if (!first || (storage.namespace || first) !== first) continue;
    own.add(first);
    if (storage.namespace && last && last !== first) later.add(last);
  }
  return { own, later };
}

async function isGone(cluster: Cluster, namespace: string): Promise<boolean> {
  const reading = cluster.get(ref('Namespace', namespace));
  const answer = reading.then((live) => !live || live.metadata.deletionTimestamp !== undefined);
  return (await ignoreStatus([403], answer)) ?? false;
}

async function hostsFor(cluster: Cluster, namespaces: Set<string>): Promise<Map<string, string>> {
  const found = await pLimit(WRITES_AT_ONCE).map(namespaces, async (namespace) =>
    (await isGone(cluster, namespace)) ? [namespace] : [],
  );
  const gone = found.flat();
  // Kubernetes refuses to delete the namespace `default`.
  const host = gone.length > 0 && (await isGone(cluster, cluster.namespace)) ? 'default' : cluster.namespace;
  return new Map(gone.map((namespace) => [namespace, host]));
}

/** Reads one namespace, or all. */
export async function readSurvey(cluster: Cluster, namespace: string | undefined): Promise<Survey> {
  const storage = await readInventory(cluster, namespace, KINDS_READ);
  if (storage.unreadable.length > 0) {
    const kinds = storage.unreadable.map((kind) => KINDS[kind].plural).sort();
    throw new Refusal(`You may not list ${kinds.join(', ')}, so nothing is known to be safe to delete.`, [
      'Ask a cluster administrator for that permission.',
    ]);
  }
  const { own, later } = namespacesOfRetired(storage);
  const more = await pLimit(1).map(later, (other) => readLeanState(cluster, other, [...KINDS_OF_NAMESPACE]));
  const readable = more.filter(({ unreadable }) => unreadable.length === 0);
  const needsClasses = [...storage.volumes.values()].some(isDeletedByClass);
  const classes = needsClasses ? await ignoreStatus([403], cluster.list('StorageClass')) : undefined;
  return { storage, sight: sightOf(storage, readable), hosts: await hostsFor(cluster, own), classes };
}
