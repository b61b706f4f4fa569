import type { OperationSummary } from '../../engine/summary.ts';
import type { Finding } from '../../model/findings.ts';
import { USER_KINDS, type Inventory } from '../../model/inventory.ts';
import { spell, type Kind } from '../../model/kinds.ts';
import { groupBy } from '../../model/lists.ts';
import type { Claim, CronJob, KubeObject, ObjectsByKind, Pod, PodSpec } from '../../model/objects.ts';
import type { StatefulSet, StorageClass, Volume } from '../../model/objects.ts';
import { claimsOf, isParked, mayHoldVolumes, workloadOf } from '../../model/pods.ts';
import { workloadsUsing, type Snapshot } from '../../model/snapshot.ts';
import { stampsOn } from '../../model/stamp.ts';
import { areBound } from '../../model/volumes.ts';
import type { Placement } from './outcomes.ts';

export type User = ObjectsByKind[(typeof USER_KINDS)[number]];

/** A finding about something cluster-wide has no namespace. */
export interface AuditFinding extends Finding {
  namespace?: string;
}

/** A claim and all that hangs on it. */
export interface Holding {
  namespace: string;
  claim: Claim;
  /** Only if the two are bound to each other. */
  volume?: Volume;
  /** The workloads that would start a pod on it; a parked one would not. */
  workloads: User[];
  /** The pods that have it mounted, or wait to. */
  pods: Pod[];
  /** Those workloads and the owners of any other such pod, as kubectl spells them. */
  users: string[];
  /** Just these objects, so that a check shared with the planners costs the same in a namespace of any size. */
  snapshot: Snapshot;
  /** An unfinished operation explains whatever state it is in. */
  inOperation: boolean;
}

/** An inventory, indexed once, so that no check searches a list for each claim. */
export interface Estate extends Inventory {
  operations: OperationSummary[];
  placements: Placement[];
  now: number;
  /** By `keyOf` the claim. */
  holdings: Map<string, Holding>;
  /** By name, in the whole cluster. */
  volumes: Map<string, Volume>;
  classes: Map<string, StorageClass>;
  /** The volumes in scope that no claim is bound to, and no operation is at work on. */
  loose: Volume[];
}

export function keyOf({ namespace, name }: { namespace?: string; name?: string }): string {
  return `${namespace}/${name}`;
}

export function within(namespace: string | undefined, findings: Finding[]): AuditFinding[] {
  return findings.map((finding) => ({ ...finding, namespace }));
}

/** Makes a check of the whole estate from a check of one claim. */
export function eachHolding(
  estate: Estate,
  check: (holding: Holding, estate: Estate) => Finding[],
): AuditFinding[] {
  return [...estate.holdings.values()].flatMap((holding) =>
    within(holding.namespace, check(holding, estate)),
  );
}

/** Each workload, with its claims. */
export function holdingsByWorkload({ holdings }: Estate): Map<User, Holding[]> {
  return groupBy(holdings.values(), ({ workloads }) => workloads);
}

export function podSpecOf(user: User): PodSpec {
  const { spec } =
    user.kind === 'CronJob' ? (user as CronJob).spec.jobTemplate : (user as Exclude<User, CronJob>);
  return spec.template.spec;
}

export function byName<T extends KubeObject>(objects: T[] = []): Map<string, T> {
  return new Map(objects.map((object) => [object.metadata.name, object]));
}

/** The claims that it names, and the stem of each template's claims, such as `data-web-`. */
function claimKeys(user: User): string[] {
  const { namespace, name } = user.metadata;
  const stems = ((user as StatefulSet).spec.volumeClaimTemplates ?? []).map(
    ({ metadata }) => `${metadata?.name}-${name}-`,
  );
  return [...claimsOf(podSpecOf(user)), ...stems].map((claim) => keyOf({ namespace, name: claim }));
}

function usersOf(workloads: User[], candidates: User[], pods: Pod[]): string[] {
  const jobs = byName(candidates.filter(({ kind }) => kind === 'Job'));
  const ownerOf = (pod: Pod): string => {
    const owner = workloadOf(pod);
    const job = owner?.kind === 'Job' ? jobs.get(owner.name) : undefined;
    return spell(job?.metadata.ownerReferences?.find(({ kind }) => kind === 'CronJob') ?? owner ?? pod);
  };
  return [...new Set([...workloads.map(spell), ...pods.map(ownerOf)])];
}

function operationTest(operations: OperationSummary[]): (object: KubeObject | undefined) => boolean {
  const unfinished = new Set(
    operations.filter(({ status }) => !['completed', 'rolled-back', 'abandoned'].includes(status)).map(keyOf),
  );
  return (object) =>
    unfinished.size > 0 && !!object && stampsOn(object).some(({ journal }) => unfinished.has(journal));
}

export function indexEstate(
  inventory: Inventory,
  operations: OperationSummary[],
  now: number,
  placements: Placement[] = [],
): Estate {
  const { objects, unreadable } = inventory;
  const volumes = byName(objects.PersistentVolume);
  const isInOperation = operationTest(operations);
  const podsByClaim = groupBy((objects.Pod ?? []).filter(mayHoldVolumes), ({ metadata, spec }) =>
    claimsOf(spec).map((name) => keyOf({ namespace: metadata.namespace, name })),
  );
  const usersByClaim = groupBy(
    USER_KINDS.flatMap((kind): User[] => objects[kind] ?? []).filter((user) => !isParked(podSpecOf(user))),
    claimKeys,
  );
  const holdingOf = (claim: Claim): Holding => {
    const [key, namespace = ''] = [keyOf(claim.metadata), claim.metadata.namespace];
    const named = volumes.get(claim.spec.volumeName ?? '');
    const pods = podsByClaim.get(key) ?? [];
    const candidates = [...new Set([key, key.replace(/\d+$/, '')])].flatMap((k) => usersByClaim.get(k) ?? []);
    const near = groupBy<KubeObject>([claim, ...(named ? [named] : []), ...candidates], ({ kind }) => [kind]);
    const own = { Node: objects.Node, ...(Object.fromEntries(near) as Partial<Record<Kind, never>>) };
    const snapshot: Snapshot = { namespace, objects: own, unreadable, missingOwners: [] };
    const workloads = workloadsUsing(snapshot, claim) as User[];
    const volume = named && areBound(named, claim) ? named : undefined;
    const [users, inOperation] = [usersOf(workloads, candidates, pods), [claim, named].some(isInOperation)];
    return { namespace, claim, volume, workloads, pods, users, snapshot, inOperation };
  };
  const holdings = new Map(
    (objects.PersistentVolumeClaim ?? []).map((c) => [keyOf(c.metadata), holdingOf(c)]),
  );
  const loose = [...volumes.values()].filter(
    (volume) =>
      (inventory.namespace === undefined || volume.spec.claimRef?.namespace === inventory.namespace) &&
      holdings.get(keyOf(volume.spec.claimRef ?? {}))?.volume !== volume &&
      !isInOperation(volume),
  );
  return {
    ...inventory,
    operations,
    placements,
    now,
    holdings,
    volumes,
    classes: byName(objects.StorageClass),
    loose,
  };
}
