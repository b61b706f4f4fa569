import { keyOf, type AuditIndex, type ClaimUsage } from '../../audit/audit-index.ts';
import { idleData } from '../../audit/checks/outcomes.ts';
import { endedAt, nameOperation, retirementsIn } from '../../audit/retired.ts';
import { Surroundings } from '../../bookkeeping/deletion-rules.ts';
import { retirementOf, WAS_EMPTY, type Retirement } from '../../bookkeeping/retirement.ts';
import { isTemporaryClaim, stampsOn } from '../../bookkeeping/stamp.ts';
import { hasEnded } from '../../journal/summary.ts';
import { capacityOf, isProvisioned, policyOf } from '../../kube/objects/volumes.ts';
import { displacedVolumes } from '../../plan/outcome.ts';
import { hasWayBack } from '../../plan/request.ts';
import { groupBy } from '../../plumbing/lists.ts';
import type { CleanupRequest } from './request.ts';

/** What our operations have left in one namespace. */
export interface Leftovers {
  namespace: string;
  request: CleanupRequest;
}

export interface Kept {
  namespace: string;
  volume: string;
  why: string;
}

interface Survey {
  storage: AuditIndex;
  /** Only what was left before this moment is taken. */
  before: number;
  retirements: Map<string, Retirement>;
  /** The journals, as `namespace/name`, of the operations that have not ended. */
  unfinished: Set<string>;
}

type Item<List extends 'volumes' | 'claims' | 'records'> = CleanupRequest[List][number] & {
  namespace: string;
};

/** Oldest first: a volume is deleted only while the one that took its place can still be followed to a Bound one. */
function retiredVolumes({ storage, before, retirements, unfinished }: Survey): {
  volumes: Item<'volumes'>[];
  kept: Kept[];
} {
  const {
    PersistentVolume = [],
    PersistentVolumeClaim: claims = [],
    VolumeAttachment: attachments = [],
  } = storage.objects;
  const surroundings = new Surroundings({ volumes: PersistentVolume, claims, attachments }, ({ metadata }) =>
    retirements.get(metadata.name),
  );
  const [volumes, kept]: [Item<'volumes'>[], Kept[]] = [[], []];
  for (const [name, { journal, command, at, claimUid, successor }] of [...retirements].sort(([, a], [, b]) =>
    a.at.localeCompare(b.at),
  )) {
    const volume = storage.volumes.get(name)!;
    const { namespace = '', name: claim = '' } = volume.spec.claimRef ?? {};
    if ((storage.namespace ?? namespace) !== namespace || Date.parse(at) > before) continue;
    const why = surroundings.whyKept(
      volume,
      surroundings.journalsOf(volume).filter((one) => unfinished.has(one)),
    );
    const [size, provisioned, unmarked] = [
      capacityOf(volume),
      isProvisioned(volume),
      !retirementOf(volume) || undefined,
    ];
    if (why) kept.push({ namespace, volume: name, why });
    else
      volumes.push({
        namespace,
        name,
        size,
        provisioned,
        claim,
        claimUid,
        successor,
        by: { journal, command, at },
        unmarked,
      });
  }
  return { volumes, kept };
}

/** An abandoned operation leaves them. Deleting one loses nothing, since its volume is Retain or has another claim. */
function temporaryClaim(
  { claim, volume, users, inOperation }: ClaimUsage,
  { storage, before, unfinished }: Survey,
): Item<'claims'>[] {
  const { name, namespace = '', uid = '', creationTimestamp = '', deletionTimestamp } = claim.metadata;
  const stamp = stampsOn(claim).find(({ made }) => made);
  if (!stamp || !isTemporaryClaim(claim) || unfinished.has(stamp.journal) || inOperation) return [];
  const journal = storage.journals?.find(({ progress }) => progress.id === stamp.id);
  const at = journal ? endedAt(journal) : creationTimestamp;
  const isSafe = users.length === 0 && !deletionTimestamp && (!volume || policyOf(volume) === 'Retain');
  if (!isSafe || Date.parse(at) > before) return [];
  const original =
    journal && displacedVolumes(journal.plan).find(({ successor }) => successor === volume?.metadata.name);
  const copy =
    original && volume?.metadata.annotations?.[WAS_EMPTY] === stamp.id
      ? { volume: original.successor, of: original.volume }
      : undefined;
  return [{ namespace, name, uid, by: { journal: stamp.journal, command: stamp.command, at }, copy }];
}

/** A record stays while a volume that it left does, and while `audit` needs it to report data that lies idle. */
function finishedRecords(
  { storage, before, retirements, unfinished }: Survey,
  going: Set<string>,
): Item<'records'>[] {
  const needed = new Set(idleData(storage).map(({ journal }) => journal));
  const left = groupBy(retirements, ([, { journal }]) => [journal]);
  return (storage.journals ?? []).flatMap((journal) => {
    const { name, namespace = '', uid = '', resourceVersion: version = '' } = journal.configMap.metadata;
    const by = { journal: keyOf(journal.ref), command: journal.plan.request.command, at: endedAt(journal) };
    const volumes = left.get(by.journal)?.map(([volume]) => volume) ?? [];
    const stays = unfinished.has(by.journal) || needed.has(by.journal) || Date.parse(by.at) > before;
    return stays || !volumes.every((volume) => going.has(volume))
      ? []
      : { namespace, name, uid, version, by, volumes };
  });
}

/** What may be deleted, by namespace, and the retired volumes that must stay. */
export function leftoversIn(
  storage: AuditIndex,
  olderThanMs: number,
): { leftovers: Leftovers[]; kept: Kept[] } {
  const survey: Survey = {
    storage,
    // The clock of whoever ran the operation may be ahead of ours.
    before: olderThanMs > 0 ? storage.now - olderThanMs : Infinity,
    retirements: retirementsIn(storage),
    unfinished: new Set(storage.operations.filter((operation) => !hasEnded(operation)).map(keyOf)),
  };
  const { volumes, kept } = retiredVolumes(survey);
  const claims = [...storage.usages.values()].flatMap((usage) => temporaryClaim(usage, survey));
  const records = finishedRecords(survey, new Set(volumes.map(({ name }) => name)));
  const reversible = new Set(
    storage.operations
      .filter((one) => one.status === 'completed' && hasWayBack(one) && !one.wayBackGone)
      .map(keyOf),
  );
  // A clean-up leaves a record of its own, which is no reason for the next one.
  const work = [...volumes, ...claims, ...records.filter(({ by }) => by.command !== 'cleanup')];
  const [volumesIn, claimsIn, recordsIn] = [byNamespace(volumes), byNamespace(claims), byNamespace(records)];
  const leftovers = [...new Set(work.map(({ namespace }) => namespace))].sort().map((namespace) => {
    const own = { volumes: volumesIn(namespace), claims: claimsIn(namespace), records: recordsIn(namespace) };
    const ended = [...own.volumes, ...own.records].filter(({ by }) => reversible.has(by.journal));
    const endsRollbackOf = [...new Set(ended.map(({ by }) => nameOperation(by)))];
    return { namespace, request: { command: 'cleanup' as const, ...own, endsRollbackOf } };
  });
  return { leftovers, kept };
}

function byNamespace<T extends { namespace: string }>(
  items: T[],
): (namespace: string) => Omit<T, 'namespace'>[] {
  const groups = groupBy(items, ({ namespace }) => [namespace]);
  return (namespace) => (groups.get(namespace) ?? []).map((item) => ({ ...item, namespace: undefined }));
}
