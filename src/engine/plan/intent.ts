// The one place that works out from an operation's stored steps what the operation was meant to do.
import { type Ref, type Kind, sameRef } from '../../kube/objects/kinds.ts';
import type { Disk } from '../../kube/objects/release.ts';
import { isWorkload } from '../../kube/objects/workloads.ts';
import { type Step, definitionOf, isFinalPass } from '../../steps/index.ts';
import {
  type Binding,
  type NewBinding,
  displacedVolumes,
  movesData,
  mountsInDirection,
  bindingsOf,
  replacedClaims,
  newBindings,
  storageOf,
  startingSteps,
} from './outcome.ts';
import { type Mount, type PlannedStepOf, type PlannedStep, type PublicPlan, hasPhases } from './plan.ts';

interface ByDirection<T> {
  forward: T;
  rollback: T;
}

/** What becomes of the claims and volumes. */
interface StorageIntent {
  /** False for an operation that leaves every claim on its volume, and stops nothing. */
  movesData: boolean;
  /** Where the data of each claim goes. */
  moves: ByDirection<{ from: Mount; to: Mount }[]>;
  /** The volume that each claim has in the end. */
  bindings: ByDirection<Binding[]>;
  /** The bindings that a rollback takes away again, with whatever has been written to their volumes. */
  newBindings: NewBinding[];
  displaced: ReturnType<typeof displacedVolumes>;
  /** The names of the claims and volumes that the operation works on, both old and new. */
  claims: Set<string>;
  volumes: Set<string>;
  /** The disks that no pod may have mounted during the swap. */
  disks: Disk[];
  /** The volumes that are created again under their names, for the same disks. */
  redescribed: Set<string>;
  /** The old and the new volume both have the data, once the copy is complete. */
  copies: boolean;
  finalPasses: PlannedStep[];
  /** Whether a rollback gives any volume a claim of another name. */
  renamesBack: boolean;
  /** There is a `swap` stage. */
  swaps: boolean;
  /** How a rollback creates each of the original claims again. */
  originalClaims: PlannedStepOf<'create'>[];
  /** The claims, volumes and StatefulSets that the operation creates. */
  created: Ref[];
}

/** A workload that the operation creates: a migration's new one, or a StatefulSet with other claim templates. */
export interface Replacement {
  object: Ref<'Deployment' | 'StatefulSet'>;
  /** The keys in `Plan['objects']` of its manifest, and of the one from which a rollback creates the original again. */
  manifest: string;
  originalManifest?: string;
  /** The replacement has the same kind and name as the original, so only one of them can exist at a time. */
  isInPlace: boolean;
  /** The original is stopped for good, and does not hand its running pods over. */
  stopsOriginal: boolean;
  /** The fingerprint of the original at planning, which shows whether it has been edited since. */
  originalFingerprint?: string;
}

interface WorkloadIntent {
  /** The workloads that are started, with their replica counts at planning. */
  starts: ByDirection<PlannedStepOf<'start'>[]>;
  /** The operation does not go on to its clean-up before it has seen a pod Ready. */
  awaitsReady: boolean;
  /** The replicas are taken down one at a time. */
  isRolling: boolean;
  /** The workloads whose pod template gets another claim name. */
  repointed: Ref[];
  /** The steps that give CronJobs the new name of a claim. */
  repointedCronJobs: PlannedStepOf<'repoint'>[];
  deleted: Ref[];
  replacement?: Replacement;
  /** The edits of ConfigMaps and Services that are made while no pod runs. */
  settings: PlannedStepOf<'edit'>[];
  /** The Services that are deleted, and created again with other immutable fields. */
  services: Ref[];
  /** The edits that point autoscalers at the replacement. */
  autoscalers: PlannedStepOf<'edit'>[];
  /** What the original owns and the replacement is to own. Deleting their owner deletes them too. */
  dependents: Ref[];
  /** Further replicas start on clones of the volume. */
  clones: boolean;
}

interface PauseIntent {
  /** How each paused CronJob, operator, or Argo CD, Flux or KEDA object is unpaused. */
  unpauses: PlannedStepOf<'unpause'>[];
  /** The steps that are left for `finish`, and do nothing but unpause, or wait until an operator may be. */
  leftForFinish: PlannedStep[];
  /** The ApplicationSets in which one Application is exempted from syncing. */
  applicationSets: Ref[];
}

/** What an operation was meant to do. A resume or a rollback reads this, and the cluster as it is now. */
export interface Intent {
  storage: StorageIntent;
  workloads: WorkloadIntent;
  pauses: PauseIntent;
}

const CREATED_STORAGE: Kind[] = ['PersistentVolumeClaim', 'PersistentVolume', 'StatefulSet'];

function only<Action extends Step['action']>(action: Action, steps: PlannedStep[]): PlannedStepOf<Action>[] {
  return steps.filter((step): step is PlannedStepOf<Action> => step.action === action);
}

/** Whether the step gives a workload's pod template another claim name. */
export function isRepointing(step: PlannedStep): boolean {
  return step.action === 'edit' && step.stage === 'swap' && isWorkload(step.object);
}

function storageIntent(plan: PublicPlan): StorageIntent {
  const { steps, undo } = plan;
  return {
    movesData: movesData(plan),
    moves: { forward: mountsInDirection(plan, false), rollback: mountsInDirection(plan, true) },
    bindings: { forward: bindingsOf(plan, false), rollback: bindingsOf(plan, true) },
    newBindings: newBindings(plan),
    displaced: displacedVolumes(plan),
    ...storageOf(plan),
    disks: only('await-release', steps).flatMap(({ disks }) => disks),
    copies: steps.some(isFinalPass),
    finalPasses: steps.filter(isFinalPass),
    redescribed: new Set(only('replace-volume', steps).map(({ volume }) => volume)),
    renamesBack: replacedClaims(plan, true).length > 0,
    swaps: steps.some(({ stage }) => stage === 'swap'),
    originalClaims: only('create', undo).filter(({ object }) => object.kind === 'PersistentVolumeClaim'),
    created: only('create', steps)
      .map(({ object }) => object)
      .filter(({ kind }) => CREATED_STORAGE.includes(kind)),
  };
}

function replacementIn({ steps, undo, subject }: PublicPlan): Replacement | undefined {
  const creation = only('create', steps).find(({ object }) => isWorkload(object));
  const recreation = only('create', undo).find(({ object }) => isWorkload(object));
  if (!creation) return undefined;
  const stops = only('stop', steps);
  return {
    object: creation.object as Replacement['object'],
    manifest: creation.manifest,
    originalManifest: recreation?.manifest,
    isInPlace: sameRef(creation.object, subject),
    stopsOriginal: stops.some(({ park }) => park),
    originalFingerprint: stops[0]?.fingerprint,
  };
}

function workloadIntent(plan: PublicPlan): WorkloadIntent {
  const { steps, undo } = plan;
  const edits = only('edit', steps);
  const deleted = only('delete', steps).map(({ object }) => object);
  return {
    starts: { forward: only('start', steps), rollback: only('start', undo) },
    awaitsReady: startingSteps(steps).some(({ awaitReady }) => awaitReady),
    isRolling: hasPhases(steps),
    repointed: edits.filter(isRepointing).map(({ object }) => object),
    repointedCronJobs: only('repoint', steps),
    deleted: deleted.filter((object) => isWorkload(object)),
    replacement: replacementIn(plan),
    settings: edits.filter(({ beforeStart }) => beforeStart),
    services: deleted.filter(({ kind }) => kind === 'Service'),
    autoscalers: edits.filter(({ changes }) =>
      changes[0]?.path.some((key) => /[tT]argetRef$/.test(String(key))),
    ),
    dependents: only('set-owners', steps)
      .filter(({ add }) => add.some((owner) => isWorkload(owner)))
      .map(({ object }) => object),
    clones: only('create', steps).some(({ awaitBound }) => awaitBound),
  };
}

function pauseIntent({ steps }: PublicPlan): PauseIntent {
  return {
    unpauses: only('unpause', steps),
    leftForFinish: steps.filter(
      (step) => step.stage === 'finish' && (definitionOf(step).onlyPauses ?? step.action === 'await-owner'),
    ),
    applicationSets: only('pause', steps).flatMap((step) => (step.only ? [step.object] : [])),
  };
}

export function intentOf(plan: PublicPlan): Intent {
  return { storage: storageIntent(plan), workloads: workloadIntent(plan), pauses: pauseIntent(plan) };
}

/** Whether the step starts a workload, or lets a controller do so. */
export function isRestart({ action }: PlannedStep): boolean {
  return action === 'start' || action === 'unpause';
}
