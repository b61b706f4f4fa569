import { quotaShortfall } from '../../checks/quota.ts';
import { planConversion } from '../../conversion/plan.ts';
import type { Conversion, ConversionInput } from '../../conversion/types.ts';
import { scales } from '../../kube/objects/autoscalers.ts';
import { all, diskOf, volumeOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { refOf } from '../../kube/objects/kinds.ts';
import { filterMarks } from '../../kube/objects/metadata.ts';
import { workloadKey, type Disk } from '../../kube/objects/release.ts';
import type { Claim, Deployment, KubeObject, Volume } from '../../kube/objects/types.ts';
import { isShared } from '../../kube/objects/volumes.ts';
import {
  HELM_NAMESPACE,
  HELM_RELEASE,
  INSTANCE,
  isGitOpsMark,
  MANAGED_BY,
  type Source,
} from '../../owners/marks.ts';
import { allSourcesOf } from '../../owners/sources.ts';
import { autoscalersOf } from '../../planning/autoscalers.ts';
import type { PlanInputs } from '../../planning/planner.ts';
import { successorOf } from '../../planning/transfer.ts';
import { applicationChanges } from './changes.ts';
import { describeDependencies, NO_DEPENDENCIES, servicesAfter, type Dependencies } from './dependencies.ts';
import { checkDependencies } from './dependency-checks.ts';
import { placed, planFromManifests, statefulSetIn } from './from-manifests.ts';
import type { MigrateRequest } from './request.ts';
import { variablesFilled } from './variables.ts';

interface ClaimTransfer {
  claim: Claim;
  volume: Volume;
  template?: string;
  /** The claim to create; absent for one that is kept or already has the right name. */
  successor?: Claim;
  disk: Disk;
}

export interface Migration extends Conversion {
  deployment: Deployment;
  request: MigrateRequest;
  transfers: ClaimTransfer[];
  /** What comes with the StatefulSet of `--to`. */
  dependencies: Dependencies;
  /** The charts and repositories that would recreate the Deployment. If there are any, it is parked, not deleted. */
  sources: Source[];
  autoscalers: KubeObject[];
  /** Why the old and the new claims cannot exist at once, if they cannot. */
  shortfall?: string;
}

/** Marks the object so that Helm adopts it, and Argo CD and Flux do not prune it before it is in Git. */
function markedForSource<T extends KubeObject>(
  object: T,
  deployment: Deployment,
  state: ClusterState,
  generated: boolean,
): T {
  const sources = allSourcesOf(state, deployment);
  const isArgoTracked = sources.some(({ kind }) => kind === 'Application');
  const marks = filterMarks(
    object.metadata,
    (key) => !generated || !(isGitOpsMark(key) || (isArgoTracked && key === INSTANCE)),
  );
  const release = sources.find(({ kind }) => kind === 'Helm');
  if (release) {
    marks.labels = { ...marks.labels, [MANAGED_BY]: 'Helm' };
    marks.annotations = {
      ...marks.annotations,
      [HELM_RELEASE]: release.name,
      [HELM_NAMESPACE]: release.namespace ?? state.namespace,
    };
  }
  return { ...object, metadata: { name: object.metadata.name, namespace: state.namespace, ...marks } };
}

function convertTo(
  state: ClusterState,
  input: ConversionInput,
  request: MigrateRequest,
  manifests: KubeObject[],
): Conversion & { dependencies: Dependencies } {
  const { deployment } = input;
  const statefulSet = statefulSetIn(manifests, deployment, request);
  const dependencies = describeDependencies(state, manifests, deployment, statefulSet);
  const services = servicesAfter(state, dependencies);
  const conversion = planFromManifests({ ...input, services }, manifests, request);
  const findings = [
    ...conversion.findings,
    ...variablesFilled(deployment, conversion, dependencies),
    ...applicationChanges(deployment, conversion),
    ...checkDependencies(state, manifests, statefulSet, dependencies),
  ];
  const missing = dependencies.missing.map((object) =>
    markedForSource(placed(object, state.namespace), deployment, state, false),
  );
  return { ...conversion, findings, dependencies: { ...dependencies, missing } };
}

function convert(
  state: ClusterState,
  deployment: Deployment,
  request: MigrateRequest,
  manifests?: KubeObject[],
): Conversion & { dependencies: Dependencies } {
  const input = {
    deployment,
    existingClaims: all(state, 'PersistentVolumeClaim'),
    services: all(state, 'Service'),
    autoscalers: autoscalersOf(state, deployment),
  };
  const conversion = manifests
    ? convertTo(state, input, request, manifests)
    : { ...planConversion(input, request), dependencies: NO_DEPENDENCIES };
  const { statefulSet, service } = conversion;
  // A chart leaves the count out when an autoscaler sets it, and the application should come back at full strength.
  const isAutoscaled = manifests?.some((object) => scales(object, refOf(statefulSet)));
  const replicas =
    deployment.spec.replicas === 0 || isAutoscaled ? deployment.spec.replicas : statefulSet.spec.replicas;
  const scaled = { ...statefulSet, spec: { ...statefulSet.spec, replicas } };
  return {
    ...conversion,
    statefulSet: markedForSource(scaled, deployment, state, !manifests),
    service: service && markedForSource(service, deployment, state, !manifests),
  };
}

export function describeMigration(
  state: ClusterState,
  deployment: Deployment,
  request: MigrateRequest,
  inputs: PlanInputs,
): Migration {
  const conversion = convert(state, deployment, request, inputs.manifests);
  const { statefulSet } = conversion;
  const transfers = conversion.claims.flatMap(({ claim, newName, template }) => {
    const volume = volumeOf(state, claim);
    if (!volume) return [];
    const successor =
      newName === claim.metadata.name ? undefined : successorOf(state, claim, volume, newName);
    const onlyPodsOf =
      isShared(claim) && !successor
        ? [deployment, statefulSet].map((workload) => workloadKey(refOf(workload)))
        : undefined;
    const disk = { ...diskOf(state, volume, [claim.metadata.name, newName]), onlyPodsOf };
    return { claim, volume, template, successor, disk };
  });
  const successors = transfers.flatMap(({ successor }) => successor ?? []);
  return {
    ...conversion,
    deployment,
    request,
    transfers,
    sources: allSourcesOf(state, deployment),
    autoscalers: autoscalersOf(state, deployment),
    shortfall:
      successors.length > 0
        ? quotaShortfall(state, [...(inputs.plannedClaims ?? []), ...successors])
        : undefined,
  };
}
