import { scales } from '../../kube/objects/autoscalers.ts';
import { all, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { refOf } from '../../kube/objects/kinds.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import { isStatefulSet } from '../../kube/objects/statefulsets.ts';
import type { Deployment, KubeObject, StatefulSet } from '../../kube/objects/types.ts';
import { claimsMountedBy } from '../../kube/objects/workloads.ts';
import { autoscalersOf } from '../../planning/autoscalers.ts';
import { planConversion } from '../../planning/conversion/plan.ts';
import type { Conversion, ConversionInput } from '../../planning/conversion/types.ts';
import { chosenFrom } from './choice.ts';
import { servicesAfter } from './dependencies.ts';
import type { Draft } from './draft.ts';
import { planFromManifests } from './from-manifests.ts';
import { checkDraft, leftAsTheyAre } from './from-statefulset/checks.ts';
import { mapClaims } from './from-statefulset/claims.ts';
import { keepsReplicas } from './from-statefulset/draft.ts';
import type { MigrateRequest } from './request.ts';

function inputOf(state: ClusterState, deployment: Deployment): ConversionInput {
  return {
    deployment,
    existingClaims: all(state, 'PersistentVolumeClaim'),
    services: all(state, 'Service'),
    autoscalers: autoscalersOf(state, deployment),
  };
}

/**
 * Keeps the live replica count if it is 0, or if the chart has an autoscaler. Such a chart omits the count, and the
 * application should come back with as many replicas as it had.
 */
function drafted(
  deployment: Deployment,
  { statefulSet, ...rest }: Conversion,
  manifests: KubeObject[] = [],
): Draft {
  const isAutoscaled = manifests.some((object) => scales(object, refOf(statefulSet)));
  const { replicas } = (deployment.spec.replicas === 0 || isAutoscaled ? deployment : statefulSet).spec;
  return {
    ...rest,
    replacement: { ...statefulSet, spec: { ...statefulSet.spec, replicas } },
    leftBehind: [],
  };
}

/** The Deployment without the volumes whose claims `--leave` names. */
function withoutLeftVolumes(deployment: Deployment, { leave = [] }: MigrateRequest): Deployment {
  const lean = structuredClone(deployment);
  const pod = lean.spec.template.spec;
  const left = claimsOf({ ...pod, volumes: pod.volumes?.filter(({ name }) => leave.includes(name)) });
  pod.volumes = pod.volumes?.filter(
    ({ persistentVolumeClaim: source }) => !source || !left.includes(source.claimName),
  );
  return lean;
}

function toGivenStatefulSet(
  state: ClusterState,
  original: Deployment,
  given: StatefulSet,
  request: MigrateRequest,
  manifests: KubeObject[],
): Draft {
  const input = {
    ...inputOf(state, withoutLeftVolumes(original, request)),
    services: servicesAfter(state, manifests, given),
  };
  const draft = drafted(original, planFromManifests(input, given, manifests, request), manifests);
  const leftBehind = claimsMountedBy(original, input.existingClaims).filter(
    (one) => !draft.claims.some(({ claim }) => claim === one),
  );
  return {
    ...draft,
    leftBehind,
    findings: [...draft.findings, ...leftAsTheyAre(state, { ...draft, leftBehind })],
  };
}

function toGivenDeployment(
  state: ClusterState,
  original: Deployment,
  given: Deployment,
  request: MigrateRequest,
): Draft {
  const replacement = { ...given, spec: { ...given.spec, replicas: original.spec.replicas } };
  const draft = { ...mapClaims(state, original, replacement, request), replacement };
  const findings = [
    ...keepsReplicas(original, given),
    ...checkDraft(state, { ...draft, original, request }),
    ...draft.findings,
  ];
  return { ...draft, findings };
}

export function draftFromDeployment(
  state: ClusterState,
  original: Deployment,
  request: MigrateRequest,
  manifests?: KubeObject[],
): Draft {
  if (!manifests) return drafted(original, planConversion(inputOf(state, original), request));
  const given = chosenFrom(manifests, state, original, request);
  return isStatefulSet(given)
    ? toGivenStatefulSet(state, original, given, request, manifests)
    : toGivenDeployment(state, original, given, request);
}
