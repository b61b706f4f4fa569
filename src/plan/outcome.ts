import { kindName, ref, refKey, type Ref } from '../kube/objects/kinds.ts';
import type { ObservedWorkload } from '../steps/step.ts';
import type { Mount, PlannedStep, PublicPlan } from './plan.ts';

export interface Binding {
  claim: Ref<'PersistentVolumeClaim'>;
  volume: string;
}

/** What an operation promises, spelled as kubectl does. It is done only once this has been seen. */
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

export function workloadIn({ workload }: Mount, home: string): Ref<'Deployment' | 'StatefulSet'> | undefined {
  const [short, name] = workload?.split('/') ?? [];
  return name === undefined ? undefined : ref(short === 'sts' ? 'StatefulSet' : 'Deployment', name, home);
}

/** A plan that only sets policies shows mounts too, and promises nothing about their claims. */
export function movesData({ steps }: Pick<PublicPlan, 'steps'>): boolean {
  return steps.some(({ action }) => action === 'await-release');
}

/** The plan's mounts in the order of travel. */
export function mountsGoing(plan: PublicPlan, undoing: boolean): { from: Mount; to: Mount }[] {
  return (movesData(plan) ? plan.mounts : []).map(({ before, after, undone }) =>
    undoing ? { from: after, to: undone ?? before } : { from: before, to: after },
  );
}

export function bindingsOf(plan: PublicPlan, undoing: boolean): Binding[] {
  return mountsGoing(plan, undoing).flatMap(({ to }) => {
    const claim = claimIn(to, plan.namespace);
    return claim ? [{ claim, volume: volumeIn(to) }] : [];
  });
}

/** The names in the plan's namespace whose volume goes to a claim of another name. */
export function retiredClaims(plan: PublicPlan, undoing: boolean): string[] {
  const kept = new Set(bindingsOf(plan, undoing).map(({ claim }) => refKey(claim)));
  return mountsGoing(plan, undoing).flatMap(({ from, to }) => {
    const claim = claimIn(from, plan.namespace);
    return claim?.namespace === plan.namespace && to.claim && !kept.has(refKey(claim)) ? [claim.name] : [];
  });
}

/** The claims and volumes that the plan's own steps look after. */
export function storageOf(plan: PublicPlan): { claims: Set<string>; volumes: Set<string> } {
  const mounts = mountsGoing(plan, false).flatMap(({ from, to }) => [from, to]);
  const claims = mounts.flatMap((mount) => claimIn(mount, plan.namespace) ?? []);
  return {
    claims: new Set(claims.filter(({ namespace }) => namespace === plan.namespace).map(({ name }) => name)),
    volumes: new Set(mounts.map(volumeIn)),
  };
}

export function outcomeOf(plan: PublicPlan, steps: PlannedStep[], undoing: boolean): Outcome {
  return {
    workloads: steps
      .filter((step) => step.action === 'start')
      .map(({ workload, replicas, awaitReady }) => ({
        workload: kindName(workload),
        replicas,
        ready: awaitReady,
      })),
    claims: bindingsOf(plan, undoing).map(({ claim, volume }) => ({
      claim: kindName(claim),
      namespace: claim.namespace,
      volume: `pv/${volume}`,
    })),
  };
}
