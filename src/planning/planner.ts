import type { Plan, PublicPlan } from '../engine/plan/plan.ts';
import type { Request } from '../engine/plan/request.ts';
import { usedBytesOf, type ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName, type Kind, type Ref } from '../kube/objects/kinds.ts';
import { quantity } from '../kube/objects/quantity.ts';
import type { Claim, KubeObject } from '../kube/objects/types.ts';
import { sizeOfClaim } from '../kube/objects/volumes.ts';
import { sum } from '../lib/lists.ts';

export interface PlanInputs {
  /** What `migrate --to` named. */
  manifests?: KubeObject[];
  /** The value of `--to`. */
  manifestsFrom?: string;
  /** The subjects of all the command's operations. */
  together?: Ref[];
  /** The command has checked what the upgrade does to the rest of the Helm release or repository. */
  isReleaseChecked?: boolean;
  /** Claims that other plans of the same command create, which share the quota. */
  plannedClaims?: Claim[];
  /** For `copy`: the namespace that it goes to, if that is not the source's. */
  destination?: ClusterState;
  /** For `copy`: the room that a local folder or archive needs on a volume. */
  localBytes?: number;
}

/** An operation as one row of a batch's plan. */
export interface Overview {
  claims: string[];
  /** The total size of the claims' volumes, and the bytes in use if that is known for every claim. */
  bytes: number;
  usedBytes?: number;
  method: string;
}

export function overviewOf(state: ClusterState, claims: Claim[], method: string): Overview {
  const used = claims.flatMap((claim) => usedBytesOf(state, claim) ?? []);
  return {
    claims: claims.map(kindName),
    bytes: sum(claims.map((claim) => quantity(sizeOfClaim(claim)))),
    usedBytes: used.length === claims.length ? sum(used) : undefined,
    method,
  };
}

/** What to read for a request, and how to plan it. */
export interface Planner<R extends Request = Request> {
  /** What to list besides claims, Deployments and StatefulSets. */
  kinds(request: R): Kind[];
  /** The operation's name, for `status`, `resume` and `rollback`. */
  subject(request: R, namespace: string): Ref;
  /** The objects whose volumes and owners must be read. */
  targets(request: R, namespace: string): Ref[];
  /** Objects to read in full, because the plan needs their content and their kind is listed with metadata only. */
  readsWhole?(request: R, inputs: PlanInputs, namespace: string): Ref[];
  /** The other namespaces whose storage the plan judges. */
  otherNamespaces?(state: ClusterState, request: R, inputs: PlanInputs): string[];
  /** Whether the plan also needs volumes that are not bound to its targets' claims. */
  readsAllVolumes?(request: R): boolean;
  /** The plan chooses nodes for the pods, so it needs all the volumes that they mount. */
  placesPods?: boolean;
  /** The pods are to run elsewhere than now, so the choice of a node depends on the pods of all namespaces. */
  relocatesPods?(request: R): boolean;
  /** The plan depends on how full the claims are. */
  readsStats?: boolean;
  plan(state: ClusterState, request: R, inputs: PlanInputs): Plan;
  /** For a command whose batches are shown as a table. The plan may be refused, or under way. */
  overview?(state: ClusterState, request: R, plan: PublicPlan): Overview;
}
