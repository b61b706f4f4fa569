import { kindName, ref, refKey, type Ref } from '../../kube/objects/kinds.ts';
import { groupBy } from '../../lib/lists.ts';
import type { ObservedWorkload } from '../../steps/step.ts';
import type { Mount, PlannedStep, PlannedStepOf, PublicPlan } from './plan.ts';

export interface Binding {
  claim: Ref<'PersistentVolumeClaim'>;
  volume: string;
}

/** The state that an operation must reach, with names in kubectl's form. Success is reported only once it is seen. */
export interface Outcome {
  workloads: ObservedWorkload[];
  claims: { claim: string; namespace?: string; volume: string }[];
}

/** A mount holds names as they are printed: `pv/disk`, and `pvc/data` or `pvc/data in shop`. */
export function volumeIn({ volume }: Mount): string {
  return volume.slice('pv/'.length);
}

export function claimIn({ claim }: Mount, home: string): Ref<'PersistentVolumeClaim'> | undefined {
  const [name, namespace = home] = claim?.slice('pvc/'.length).split(' in ') ?? [];
  return name === undefined ? undefined : ref('PersistentVolumeClaim', name, namespace);
}

/**
 * Whether the plan waits for volumes to be unmounted. Other plans list mounts too, but their claims' bindings are not
 * verified at the end.
 */
export function movesData({ steps }: Pick<PublicPlan, 'steps'>): boolean {
  return steps.some(({ action }) => action === 'await-release');
}

/** Each mount's source and destination, in the direction of the run. */
export function mountsInDirection(plan: PublicPlan, rollingBack: boolean): { from: Mount; to: Mount }[] {
  return (movesData(plan) ? plan.mounts : []).map(({ before, after, undone }) =>
    rollingBack ? { from: after, to: undone ?? before } : { from: before, to: after },
  );
}

export function bindingsOf(plan: PublicPlan, rollingBack: boolean): Binding[] {
  return mountsInDirection(plan, rollingBack).flatMap(({ to }) => {
    const claim = claimIn(to, plan.namespace);
    return claim ? [{ claim, volume: volumeIn(to) }] : [];
  });
}

/** The claims in the plan's namespace whose volume moves to a claim of another name. */
export function replacedClaims(plan: PublicPlan, rollingBack: boolean): string[] {
  const kept = new Set(bindingsOf(plan, rollingBack).map(({ claim }) => refKey(claim)));
  return mountsInDirection(plan, rollingBack).flatMap(({ from, to }) => {
    const claim = claimIn(from, plan.namespace);
    return claim?.namespace === plan.namespace && to.claim && !kept.has(refKey(claim)) ? [claim.name] : [];
  });
}

/** By its name before the run, the name after it of each claim whose volume stays in the plan's namespace. */
export function claimRenames(plan: PublicPlan, rollingBack: boolean): Map<string, string> {
  return renamesAmong(mountsInDirection(plan, rollingBack), plan.namespace);
}

export function renamesAmong(moves: { from: Mount; to: Mount }[], namespace: string): Map<string, string> {
  const pairs = moves.flatMap((move): [string, string][] => {
    const from = claimIn(move.from, namespace);
    const to = claimIn(move.to, namespace);
    const isRenamed = from?.namespace === namespace && to?.namespace === namespace && from.name !== to.name;
    return isRenamed ? [[from.name, to.name]] : [];
  });
  return new Map(pairs);
}

/** The volumes that the plan leaves without a claim. `successor` is the volume that the claim gets instead. */
export function displacedVolumes(plan: PublicPlan): { volume: string; claim: string; successor: string }[] {
  const mounts = mountsInDirection(plan, false);
  const inUse = new Set(mounts.flatMap(({ to }) => (to.claim ? to.volume : [])));
  const successors = new Map(mounts.map(({ to }) => [to.claim, to]));
  return mounts.flatMap(({ from }) => {
    const claim = claimIn(from, plan.namespace);
    const successor = successors.get(from.claim);
    return claim && successor && !inUse.has(from.volume)
      ? { volume: volumeIn(from), claim: claim.name, successor: volumeIn(successor) }
      : [];
  });
}

export interface NewBinding extends Binding {
  /** The volume that the claim had before, if it had one. */
  older?: string;
}

/** The claims that get a new volume. A rollback takes that volume away again, along with anything written to it. */
export function newBindings(plan: PublicPlan): NewBinding[] {
  const displaced = new Map(displacedVolumes(plan).map(({ successor, volume }) => [successor, volume]));
  return mountsInDirection(plan, true).flatMap(({ from, to }) => {
    const claim = claimIn(from, plan.namespace);
    const volume = volumeIn(from);
    const older = displaced.get(volume);
    const isKept = from.claim === to.claim && from.volume === to.volume;
    return claim && !isKept && (older ?? !to.claim) ? { claim, volume, older } : [];
  });
}

/** The claims and volumes that the plan's own steps protect. */
export function storageOf(plan: PublicPlan): { claims: Set<string>; volumes: Set<string> } {
  const mounts = mountsInDirection(plan, false).flatMap(({ from, to }) => [from, to]);
  const claims = mounts.flatMap((mount) => claimIn(mount, plan.namespace) ?? []);
  return {
    claims: new Set(claims.filter(({ namespace }) => namespace === plan.namespace).map(({ name }) => name)),
    volumes: new Set(mounts.map(volumeIn)),
  };
}

export type Starting = PlannedStepOf<'start' | 'await-replica'>;

/** The steps after which pods run: of a whole workload, or of one replica. */
export function startingSteps(steps: PlannedStep[]): Starting[] {
  return steps.filter((step) => step.action === 'start' || step.action === 'await-replica');
}

/**
 * One starting step for each workload. A rolling move has one per replica; if any of them does not wait for Ready, that
 * step is chosen.
 */
export function oneForEachWorkload(steps: PlannedStep[]): Starting[] {
  const byWorkload = groupBy(startingSteps(steps), ({ workload }) => [refKey(workload)]);
  return [...byWorkload.values()].map((own) => own.find(({ awaitReady }) => !awaitReady) ?? own[0]);
}

export function outcomeOf(plan: PublicPlan, steps: PlannedStep[], rollingBack: boolean): Outcome {
  return {
    workloads: oneForEachWorkload(steps).map(({ workload, replicas, awaitReady }) => ({
      workload: kindName(workload),
      replicas,
      ready: awaitReady,
    })),
    claims: bindingsOf(plan, rollingBack).map(({ claim, volume }) => ({
      claim: kindName(claim),
      namespace: claim.namespace,
      volume: `pv/${volume}`,
    })),
  };
}
