import { endedAt } from '../../engine/journal/read.ts';
import { hasEnded } from '../../engine/journal/summary.ts';
import { displacedVolumes } from '../../engine/plan/outcome.ts';
import { ref, refKey, refOf, type Ref, sameRef } from '../../kube/objects/kinds.ts';
import type { Volume, StorageClass } from '../../kube/objects/types.ts';
import { capacityOf, policyOf, wasProvisioned } from '../../kube/objects/volumes.ts';
import { usesClaim } from '../../kube/objects/workloads.ts';
import { groupBy } from '../../lib/lists.ts';
import { DeletionRules } from '../../storage/deletion-rules.ts';
import { asReturned } from '../../storage/loan.ts';
import { describeHolding, type Retirement, retirementOf, WAS_EMPTY } from '../../storage/retirement.ts';
import type { Sight } from '../../storage/sight.ts';
import { isTemporaryClaim, stampsOn } from '../../storage/stamp.ts';
import { traitsOf } from '../../storage/traits.ts';
import { idleData } from '../../workflow/inventory/idle-data.ts';
import { keyOf, type Inventory, type ClaimUsage } from '../../workflow/inventory/inventory.ts';
import { nameOperation, retirementsIn } from '../../workflow/inventory/retired.ts';
import { whyUndeletable, keepsFolder } from './folders.ts';
import { onlyCopy, type Kept } from './kept.ts';
import type { CleanupRequest } from './request.ts';

/** What our operations have left in one namespace. */
export interface Leftovers {
  namespace: string;
  request: CleanupRequest;
}

/** Which leftovers a command line asks for. */
export interface Wanted {
  olderThanMs: number;
  /** Volumes, claims and workloads. Absent if all leftovers are wanted. */
  targets?: Ref[];
  discardData?: boolean;
  only?: CleanupRequest['only'];
}

/** The cluster state that decides what may be deleted. */
export interface Survey {
  storage: Inventory;
  sight: Sight;
  /** Maps each deleted or Terminating namespace to the namespace that holds its clean-up's journal instead. */
  hosts?: Map<string, string>;
  /** Read only if the deletion of a volume depends on its class, and absent if they may not be read. */
  classes?: StorageClass[];
}

interface Search extends Survey {
  /** Only what was left before this moment is taken. */
  before: number;
  retirements: Map<string, Retirement>;
  /** The journals, as `namespace/name`, of the operations that have not ended. */
  unfinished: Set<string>;
  /** Whether the command line asks for any of these objects. */
  asksFor: (objects: Ref[]) => boolean;
  targets?: Ref[];
}

type Item<List extends 'volumes' | 'claims' | 'records'> = CleanupRequest[List][number] & {
  namespace: string;
};

/** Builds the test of whether the command line asks for one of some objects, or for a workload that uses one. */
function matcherOf({ objects }: Inventory, targets: Ref[] | undefined): Search['asksFor'] {
  if (!targets) return () => true;
  const keys = new Set(targets.map(refKey));
  const workloads = [...(objects.Deployment ?? []), ...(objects.StatefulSet ?? [])].filter((workload) =>
    keys.has(refKey(refOf(workload))),
  );
  const byNamespace = groupBy(workloads, ({ metadata }) => [metadata.namespace]);
  const isUsed = ({ kind, name, namespace }: Ref): boolean =>
    kind === 'PersistentVolumeClaim' && !!byNamespace.get(namespace)?.some((one) => usesClaim(one, name));
  return (some) => some.some((object) => keys.has(refKey(object)) || isUsed(object));
}

/**
 * The objects by which a user can ask for this volume: the volume itself, its last claim, and the claims of the
 * volumes that replaced it (the claim may have been renamed since).
 */
function namesFor(volume: Volume, { succession }: DeletionRules): Ref[] {
  const claims = succession
    .lineOf(volume)
    .map(({ spec }) => ref('PersistentVolumeClaim', spec.claimRef?.name ?? '', spec.claimRef?.namespace));
  return [refOf(volume), ...claims];
}

/**
 * Splits the retired volumes into those to delete and those to keep. The oldest is deleted first, because each
 * deletion checks that the chain of the volume's successors still leads to a Bound volume.
 */
function retiredVolumes(search: Search, discardData = false): { volumes: Item<'volumes'>[]; kept: Kept[] } {
  const { storage, sight, hosts, classes, before, retirements, unfinished, asksFor } = search;
  const rules = new DeletionRules(sight, ({ metadata }) => retirements.get(metadata.name));
  const predecessors = groupBy(retirements, ([, { successor }]) => [successor.name]);
  const volumes = new Map<string, Item<'volumes'>>();
  const kept: Kept[] = [];
  for (const [name, stored] of [...retirements].sort(([, a], [, b]) => a.at.localeCompare(b.at))) {
    const volume = storage.volumes.get(name)!;
    const mark = rules.succession.markOf(volume) ?? stored;
    const { journal, command, at, claimUid, successor } = mark;
    const { namespace = '', name: claim = '' } = volume.spec.claimRef ?? {};
    if ((storage.namespace || namespace) !== namespace || Date.parse(at) > before) continue;
    if (!asksFor(namesFor(volume, rules))) continue;
    const open = rules.journalsOf(volume).filter((one) => unfinished.has(one));
    const hazard = rules.whyKept(volume, open) ?? whyUndeletable(volume, classes);
    const doubt = rules.succession.doubtAbout(volume);
    const holds = describeHolding(mark, volume);
    if (hazard) kept.push({ namespace, volume: name, why: hazard, holds });
    else if (doubt && !discardData) kept.push(onlyCopy(namespace, name, holds, doubt));
    else {
      const staying = (predecessors.get(name) ?? [])
        .map(([earlier]) => earlier)
        .filter((earlier) => !volumes.has(earlier))
        .filter((earlier) => storage.volumes.get(earlier)?.spec.claimRef?.namespace === namespace);
      volumes.set(name, {
        namespace: hosts?.get(namespace) ?? namespace,
        name,
        size: capacityOf(volume),
        provisioned: wasProvisioned(volume),
        keepsFolder: keepsFolder(volume, classes) || undefined,
        claim,
        claimUid,
        successor: successor.name,
        by: { journal, command, at },
        unmarked: !retirementOf(volume) || undefined,
        discards: doubt && holds,
        deletedNamespace: hosts?.has(namespace) ? namespace : undefined,
        predecessors: staying.length > 0 && !hosts?.has(namespace) ? staying : undefined,
      });
    }
  }
  return { volumes: [...volumes.values()], kept };
}

/**
 * A temporary claim that an abandoned operation left, if it is safe to delete: nothing uses it, and its volume is
 * Retain or belongs to another claim.
 */
function temporaryClaim(
  { claim, volume, users, inOperation }: ClaimUsage,
  { storage, hosts, before, unfinished, asksFor, targets = [] }: Search,
): Item<'claims'>[] {
  const { name, namespace = '', uid = '', creationTimestamp = '', deletionTimestamp } = claim.metadata;
  const stamp = stampsOn(claim).find(({ made }) => made);
  if (!stamp || !isTemporaryClaim(claim) || unfinished.has(stamp.journal) || inOperation) return [];
  const journal = storage.journals?.find(({ progress }) => progress.id === stamp.id);
  // The journal of a copy may be in another namespace or cluster, where the copy may still go on.
  const isNamed = targets.some((target) => sameRef(target, refOf(claim)));
  if (!journal && traitsOf(stamp).keepsSource && !isNamed) return [];
  const at = journal ? endedAt(journal) : creationTimestamp;
  const isSafe = users.length === 0 && !deletionTimestamp && (!volume || policyOf(volume) === 'Retain');
  const isWanted = asksFor([refOf(claim), ...(journal ? [journal.plan.subject] : [])]);
  if (!isSafe || !isWanted || hosts?.has(namespace) || Date.parse(at) > before) return [];
  const original =
    journal && displacedVolumes(journal.plan).find(({ successor }) => successor === volume?.metadata.name);
  const copy =
    original && volume?.metadata.annotations?.[WAS_EMPTY] === stamp.id
      ? { volume: original.successor, of: original.volume }
      : undefined;
  return [{ namespace, name, uid, by: { journal: stamp.journal, command: stamp.command, at }, copy }];
}

/**
 * The journals that can be deleted. A journal is kept while a volume that its operation retired is kept or is lent
 * to a copy, and while `audit` needs it to report unused data.
 */
function finishedRecords(
  { storage, hosts, before, retirements, unfinished, asksFor }: Search,
  going: Set<string>,
): Item<'records'>[] {
  const lent = [...storage.volumes.values()].flatMap((volume) => asReturned(volume) ?? []);
  const needed = new Set([...idleData(storage), ...lent.map(retirementOf)].map((one) => one?.journal));
  const left = groupBy(retirements, ([, { journal }]) => [journal]);
  return (storage.journals ?? []).flatMap((journal) => {
    const { name, namespace = '', uid = '', resourceVersion: version = '' } = journal.configMap.metadata;
    const by = { journal: keyOf(journal.ref), command: journal.plan.request.command, at: endedAt(journal) };
    const volumes = left.get(by.journal)?.map(([volume]) => volume) ?? [];
    const stays = unfinished.has(by.journal) || needed.has(by.journal) || Date.parse(by.at) > before;
    const isDue =
      volumes.length > 0 ? volumes.every((one) => going.has(one)) : asksFor([journal.plan.subject]);
    return stays || !isDue || hosts?.has(namespace) ? [] : { namespace, name, uid, version, by, volumes };
  });
}

/** What may be deleted, by namespace, and the retired volumes that must stay. */
export function leftoversIn(
  survey: Survey,
  { olderThanMs, targets, discardData, only }: Wanted,
): { leftovers: Leftovers[]; kept: Kept[] } {
  const { storage } = survey;
  const search: Search = {
    ...survey,
    asksFor: matcherOf(storage, targets),
    targets,
    // The clock of whoever ran the operation may be ahead of ours.
    before: olderThanMs > 0 ? storage.now - olderThanMs : Infinity,
    retirements: retirementsIn(storage),
    unfinished: new Set(storage.operations.filter((operation) => !hasEnded(operation)).map(keyOf)),
  };
  const { volumes, kept } = retiredVolumes(search, discardData);
  const claims = [...storage.usages.values()].flatMap((usage) => temporaryClaim(usage, search));
  const records = finishedRecords(search, new Set(volumes.map(({ name }) => name)));
  const reversible = new Set(
    storage.operations
      .filter((one) => one.status === 'completed' && !traitsOf(one).isFinal && !one.wayBackGone)
      .map(keyOf),
  );
  // The journal of an earlier clean-up does not count as work, or every clean-up would call for another.
  const work = [...volumes, ...claims, ...records.filter(({ by }) => by.command !== 'cleanup')];
  const volumesIn = byNamespace(volumes);
  const claimsIn = byNamespace(claims);
  const recordsIn = byNamespace(records);
  const leftovers = [...new Set(work.map(({ namespace }) => namespace))].sort().map((namespace) => {
    const own = { volumes: volumesIn(namespace), claims: claimsIn(namespace), records: recordsIn(namespace) };
    const ended = [...own.volumes, ...own.records].filter(({ by }) => reversible.has(by.journal));
    const endsRollbackOf = [...new Set(ended.map(({ by }) => nameOperation(by)))];
    return { namespace, request: { command: 'cleanup' as const, only, ...own, endsRollbackOf } };
  });
  return { leftovers, kept };
}

function byNamespace<T extends { namespace: string }>(
  items: T[],
): (namespace: string) => Omit<T, 'namespace'>[] {
  const groups = groupBy(items, ({ namespace }) => [namespace]);
  return (namespace) => (groups.get(namespace) ?? []).map((item) => ({ ...item, namespace: undefined }));
}
