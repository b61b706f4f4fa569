import { ref, type Kind, type Ref } from '../model/kinds.ts';
import type { Plan } from '../model/plan.ts';
import { MIGRATION_KINDS, type Snapshot } from '../model/snapshot.ts';
import { planMigrate, type MigrateInputs } from './migrate.ts';
import { planMove } from './move.ts';
import { planRebind, rebindTargets } from './rebind.ts';
import { planRename, renameTargets } from './rename.ts';
import type { Request, RequestFor } from '../model/request.ts';
import { planResize } from './resize.ts';
import { planRetain, retainSubject } from './retain.ts';
import { snapshotKinds } from './snapshots.ts';

export type PlanInputs = MigrateInputs;

export interface Planner<R> {
  /** What the snapshot must list besides claims, Deployments and StatefulSets. */
  kinds(request: R): Kind[];
  /** The operation's name, for `status`, `resume` and `rollback`. */
  subject(request: R, namespace: string): Ref;
  /** The objects whose volumes and owners the snapshot must hold. */
  targets(request: R, namespace: string): Ref[];
  plan(snapshot: Snapshot, request: R, inputs: PlanInputs): Plan;
}

const PLANNERS: { [Command in Request['command']]: Planner<RequestFor<Command>> } = {
  migrate: {
    kinds: (request) => [...MIGRATION_KINDS, ...snapshotKinds(request)],
    subject: ({ deployment }, namespace) => ref('Deployment', deployment, namespace),
    targets: ({ deployment }, namespace) => [ref('Deployment', deployment, namespace)],
    plan: planMigrate,
  },
  move: {
    kinds: (request) => [...MIGRATION_KINDS, ...snapshotKinds(request)],
    subject: ({ target }) => target,
    targets: ({ target }) => [target],
    plan: planMove,
  },
  rebind: {
    kinds: () => MIGRATION_KINDS,
    subject: ({ volume }) => ref('PersistentVolume', volume),
    targets: rebindTargets,
    plan: planRebind,
  },
  rename: {
    kinds: (request) => [...MIGRATION_KINDS, ...snapshotKinds(request)],
    subject: ({ claim }, namespace) => ref('PersistentVolumeClaim', claim, namespace),
    targets: renameTargets,
    plan: planRename,
  },
  resize: {
    kinds: () => MIGRATION_KINDS,
    subject: ({ target }) => target,
    targets: ({ target }) => [target],
    plan: planResize,
  },
  retain: { kinds: () => [], subject: retainSubject, targets: ({ targets }) => targets, plan: planRetain },
};

export function plannerFor(request: Request): Planner<Request> {
  return PLANNERS[request.command];
}
