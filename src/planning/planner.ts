import * as z from 'zod/mini';
import type { ClusterState } from '../kube/objects/cluster-state.ts';
import type { Kind, Ref } from '../kube/objects/kinds.ts';
import type { Claim, KubeObject } from '../kube/objects/types.ts';
import type { Plan } from '../plan/plan.ts';
import type { Request } from '../plan/request.ts';
import type { WorkloadRecovery } from './recovery/context.ts';

export interface PlanInputs {
  /** What `migrate --to` named. */
  manifests?: KubeObject[];
  /** Claims that other plans of the same command create, which share the quota. */
  plannedClaims?: Claim[];
}

/** All that the shared code needs to know of an operation. */
export interface Planner<R extends Request = Request> {
  request: z.ZodMiniType<R>;
  /** What to list besides claims, Deployments and StatefulSets. */
  kinds(request: R): Kind[];
  /** The operation's name, for `status`, `resume` and `rollback`. */
  subject(request: R, namespace: string): Ref;
  /** The objects whose volumes and owners must be read. */
  targets(request: R, namespace: string): Ref[];
  /** Objects whose content the plan depends on, where a list of their kind gives only names. */
  readsWhole?(inputs: PlanInputs, namespace: string): Ref[];
  /** The plan chooses nodes for the pods, so it needs all the volumes that they mount. */
  placesPods?: boolean;
  plan(state: ClusterState, request: R, inputs: PlanInputs): Plan;
  /** The operation restarts no pod, so "nothing to do" does not claim that the application runs. */
  leavesPodsAlone?: boolean;
  /** For an operation that replaces a workload. The default stops and starts whatever uses the claims. */
  recoverWorkloads?: WorkloadRecovery;
}
