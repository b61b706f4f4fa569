import type { Journal } from '../../engine/journal/read.ts';
import type { OperationSummary } from '../../engine/journal/summary.ts';
import type { Mount } from '../../engine/plan/plan.ts';
import { workloadsUsing, type ClusterState, ALL_NAMESPACES } from '../../kube/objects/cluster-state.ts';
import { kindName, type Kind } from '../../kube/objects/kinds.ts';
import { claimsOf, isParked, mayHoldVolumes, workloadOf } from '../../kube/objects/pods.ts';
import type {
  Claim,
  CronJob,
  KubeObject,
  ObjectsByKind,
  Pod,
  PodSpec,
  StatefulSet,
  StorageClass,
  Volume,
} from '../../kube/objects/types.ts';
import { areBound, templateClaims } from '../../kube/objects/volumes.ts';
import { podSpecOf } from '../../kube/objects/workloads.ts';
import { otherClaimsFinder, type OtherClaim } from '../../kube/objects/writers.ts';
import type { Finding } from '../../lib/findings.ts';
import { groupBy } from '../../lib/lists.ts';
import { stampsOn } from '../../storage/stamp.ts';
import { USER_KINDS } from './lean-state.ts';

/** Where a finished operation moved a claim's data from, and to. */
export interface Placement {
  journal: { namespace: string; name: string };
  canRollBack: boolean;
  from: Mount;
  to: Mount;
}

export type User = ObjectsByKind[(typeof USER_KINDS)[number]];

/** A finding about something cluster-wide has no namespace. */
export interface NamespacedFinding extends Finding {
  namespace?: string;
}

/** A claim with its volume, workloads and pods. */
export interface ClaimUsage {
  namespace: string;
  claim: Claim;
  /** Set only if the claim and the volume are bound to each other. */
  volume?: Volume;
  /** The workloads that would start a pod on it; a parked one would not. */
  workloads: User[];
  /** The pods that have it mounted, or wait to. */
  pods: Pod[];
  /** The workloads, and the owners of any other pods, as `deploy/web`. */
  users: string[];
  /** The claims, in any namespace, that reach its storage through other volumes. */
  others: OtherClaim[];
  /** Only this claim's objects, so that checks shared with the planners stay fast in a large namespace. */
  state: ClusterState;
  /** An unfinished operation is working on the claim, which explains any odd state. */
  inOperation: boolean;
}

/** The cluster as read, indexed once, so that no check searches a list for each claim. */
export interface Inventory extends ClusterState {
  operations: OperationSummary[];
  placements: Placement[];
  now: number;
  /** Keyed by `keyOf(claim.metadata)`. */
  usages: Map<string, ClaimUsage>;
  /** By name, in the whole cluster. */
  volumes: Map<string, Volume>;
  classes: Map<string, StorageClass>;
  /** The volumes in scope that are bound to no claim and are not part of an unfinished operation. */
  unboundVolumes: Volume[];
  /** The journals of the operations that are completed, parked, rolled back or abandoned. */
  journals?: Journal[];
}

export function keyOf({ namespace, name }: { namespace?: string; name?: string }): string {
  return `${namespace}/${name}`;
}

export function inNamespace(namespace: string | undefined, findings: Finding[]): NamespacedFinding[] {
  return findings.map((finding) => ({ ...finding, namespace }));
}

/** The StatefulSet and template that the claim comes from, if any. */
export function originOf({
  claim,
  workloads,
}: ClaimUsage): { statefulSet: StatefulSet; template: string } | undefined {
  return (workloads as StatefulSet[]).flatMap((statefulSet) =>
    templateClaims(statefulSet, [claim]).map(({ template }) => ({ statefulSet, template })),
  )[0];
}

/** Runs a check on every claim. */
export function eachClaim(
  storage: Inventory,
  check: (usage: ClaimUsage, storage: Inventory) => Finding[],
): NamespacedFinding[] {
  return [...storage.usages.values()].flatMap((usage) => inNamespace(usage.namespace, check(usage, storage)));
}

/** Each workload, with its claims. */
export function usagesByWorkload({ usages }: Inventory): Map<User, ClaimUsage[]> {
  return groupBy(usages.values(), ({ workloads }) => workloads);
}

/** Runs a check on every workload that has claims. */
export function eachWorkload(
  storage: Inventory,
  check: (workload: User, usages: ClaimUsage[], storage: Inventory) => Finding[],
): NamespacedFinding[] {
  return [...usagesByWorkload(storage)].flatMap(([workload, usages]) =>
    inNamespace(workload.metadata.namespace, check(workload, usages, storage)),
  );
}

export function podSpecOfUser(user: User): PodSpec {
  return podSpecOf(
    user.kind === 'CronJob' ? (user as CronJob).spec.jobTemplate : (user as Exclude<User, CronJob>),
  );
}

/** The other claims that are known to be on its storage, as `namespace/name`; undefined if there are none. */
export function sharedWith({ others }: ClaimUsage): string[] | undefined {
  const claims = others.filter(({ certain }) => certain).map(keyOf);
  return claims.length > 0 ? claims : undefined;
}

export function byName<T extends KubeObject>(objects: T[] = []): Map<string, T> {
  return new Map(objects.map((object) => [object.metadata.name, object]));
}

/** The claims that a workload mounts by name, and the prefix of each template's claims, such as `data-web-`. */
function claimKeys(user: User): string[] {
  const { namespace, name } = user.metadata;
  const stems = ((user as StatefulSet).spec.volumeClaimTemplates ?? []).map(
    ({ metadata }) => `${metadata?.name}-${name}-`,
  );
  return [...claimsOf(podSpecOfUser(user)), ...stems].map((claim) => keyOf({ namespace, name: claim }));
}

function usersOf(workloads: User[], candidates: User[], pods: Pod[]): string[] {
  const jobs = byName(candidates.filter(({ kind }) => kind === 'Job'));
  const ownerOf = (pod: Pod): string => {
    const owner = workloadOf(pod);
    const job = owner?.kind === 'Job' ? jobs.get(owner.name) : undefined;
    return kindName(job?.metadata.ownerReferences?.find(({ kind }) => kind === 'CronJob') ?? owner ?? pod);
  };
  return [...new Set([...workloads.map(kindName), ...pods.map(ownerOf)])];
}

function operationTest(operations: OperationSummary[]): (object: KubeObject | undefined) => boolean {
  const unfinished = new Set(
    operations.filter(({ status }) => !['completed', 'rolled-back', 'abandoned'].includes(status)).map(keyOf),
  );
  return (object) =>
    unfinished.size > 0 && !!object && stampsOn(object).some(({ journal }) => unfinished.has(journal));
}

export function buildInventory(
  read: ClusterState,
  operations: OperationSummary[],
  now: number,
  placements: Placement[] = [],
): Inventory {
  const { objects, unreadable } = read;
  const volumes = byName(objects.PersistentVolume);
  const isInOperation = operationTest(operations);
  const podsByClaim = groupBy((objects.Pod ?? []).filter(mayHoldVolumes), ({ metadata, spec }) =>
    claimsOf(spec).map((name) => keyOf({ namespace: metadata.namespace, name })),
  );
  const usersByClaim = groupBy(
    USER_KINDS.flatMap((kind): User[] => objects[kind] ?? []).filter(
      (user) => !isParked(podSpecOfUser(user)),
    ),
    claimKeys,
  );
  const otherClaimsOn = otherClaimsFinder([...volumes.values()]);
  const usageOf = (claim: Claim): ClaimUsage => {
    const key = keyOf(claim.metadata);
    const { namespace = '' } = claim.metadata;
    const named = volumes.get(claim.spec.volumeName ?? '');
    const pods = podsByClaim.get(key) ?? [];
    const candidates = [...new Set([key, key.replace(/\d+$/, '')])].flatMap((k) => usersByClaim.get(k) ?? []);
    const near = groupBy<KubeObject>([claim, ...(named ? [named] : []), ...candidates], ({ kind }) => [kind]);
    const own = { Node: objects.Node, ...(Object.fromEntries(near) as Partial<Record<Kind, never>>) };
    const state: ClusterState = { namespace, objects: own, unreadable };
    const workloads = workloadsUsing(state, claim) as User[];
    const volume = named && areBound(named, claim) ? named : undefined;
    const users = usersOf(workloads, candidates, pods);
    const inOperation = [claim, named].some(isInOperation);
    const others = volume ? otherClaimsOn(volume) : [];
    return { namespace, claim, volume, workloads, pods, users, others, state, inOperation };
  };
  const usages = new Map((objects.PersistentVolumeClaim ?? []).map((c) => [keyOf(c.metadata), usageOf(c)]));
  const unboundVolumes = [...volumes.values()].filter(
    (volume) =>
      (read.namespace === ALL_NAMESPACES || volume.spec.claimRef?.namespace === read.namespace) &&
      usages.get(keyOf(volume.spec.claimRef ?? {}))?.volume !== volume &&
      !isInOperation(volume),
  );
  const classes = byName(objects.StorageClass);
  return { ...read, operations, placements, now, usages, volumes, classes, unboundVolumes };
}
