import { type ClusterState, named } from '../../../kube/objects/cluster-state.ts';
import { kindName, refOf } from '../../../kube/objects/kinds.ts';
import { copyableMarks } from '../../../kube/objects/metadata.ts';
import { claimsOf, containersOf } from '../../../kube/objects/pods.ts';
import { selects } from '../../../kube/objects/selectors.ts';
import {
  claimTemplatesOf,
  isStatefulSet,
  podSpecOfReplica,
  templateNamesOf,
} from '../../../kube/objects/statefulsets.ts';
import type {
  Deployment,
  KubeObject,
  Metadata,
  PodTemplate,
  StatefulSet,
  Workload,
} from '../../../kube/objects/types.ts';
import { firstOrdinal } from '../../../kube/objects/volumes.ts';
import { isWorkload, podSpecOf } from '../../../kube/objects/workloads.ts';
import { UsageError } from '../../../lib/errors.ts';
import { placed } from '../from-manifests.ts';
import { runsSameProgram } from '../mounts.ts';
import type { MigrateRequest } from '../request.ts';

// The workload that replaces a StatefulSet: taken from `--to`, or made from the live one.

function withMountsRenamed(template: PodTemplate, rename: (volume: string) => string): PodTemplate {
  const pod = structuredClone(template);
  for (const { volumeMounts = [], volumeDevices = [] } of containersOf(pod.spec))
    for (const use of [...volumeMounts, ...volumeDevices]) use.name = rename(use.name);
  return pod;
}

function toStatefulSet(original: StatefulSet, metadata: Metadata, request: MigrateRequest): StatefulSet {
  const { apiVersion, kind, spec } = original;
  const renames = new Map(Object.entries(request.templates ?? {}));
  const rename = (volume: string): string =>
    (templateNamesOf(original).includes(volume) && renames.get(volume)) || volume;
  const templates = claimTemplatesOf(original).map((one) => ({
    ...one,
    status: undefined,
    metadata: { ...one.metadata, name: rename(one.metadata?.name ?? '') },
  }));
  const isRenamed = templateNamesOf(original).some((name) => rename(name) !== name);
  const template = { ...spec.template, spec: podSpecOf(original) };
  return {
    apiVersion,
    kind,
    metadata,
    spec: {
      ...spec,
      serviceName: request.service ?? spec.serviceName,
      podManagementPolicy: request.podManagementPolicy ?? spec.podManagementPolicy,
      template: isRenamed ? withMountsRenamed(template, rename) : spec.template,
      volumeClaimTemplates: spec.volumeClaimTemplates && templates,
    },
  };
}

/**
 * The Deployment's claims get new names by default, so that the StatefulSet cannot mount them if it is applied again.
 */
function toDeployment(original: StatefulSet, metadata: Metadata, request: MigrateRequest): Deployment {
  const { replicas, selector, minReadySeconds, revisionHistoryLimit, template } = original.spec;
  const spec = podSpecOfReplica(original, firstOrdinal(original));
  const volumes = spec.volumes?.map((volume) =>
    request.claims !== 'keep' && templateNamesOf(original).includes(volume.name)
      ? { ...volume, persistentVolumeClaim: { claimName: `${metadata.name}-${volume.name}` } }
      : volume,
  );
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata,
    spec: {
      replicas,
      selector,
      minReadySeconds,
      revisionHistoryLimit,
      template: { ...template, spec: { ...spec, volumes } },
    },
  };
}

export function derivedFrom(original: StatefulSet, request: MigrateRequest): Workload {
  const { name, namespace } = original.metadata;
  const metadata = { name: request.name ?? name, namespace, ...copyableMarks(original.metadata) };
  return (request.kind === 'deployment' ? toDeployment : toStatefulSet)(original, metadata, request);
}

/**
 * Picks the replacement from the manifests. Unless it has the expected name, a workload that already exists in the
 * cluster is assumed to be another part of the application.
 */
export function chosenFrom(
  manifests: KubeObject[],
  state: ClusterState,
  original: StatefulSet,
  { name, kind }: MigrateRequest,
): Workload {
  const candidates = manifests
    .filter((object): object is Workload => isWorkload(object))
    .filter((workload) => (kind ?? workload.kind.toLowerCase()) === workload.kind.toLowerCase());
  if (candidates.length === 0) {
    const wanted =
      kind === undefined ? 'StatefulSet or Deployment' : kind === 'deployment' ? 'Deployment' : 'StatefulSet';
    throw new UsageError(`The manifests given to --to hold no ${wanted}.`, [
      'Render the version of the chart that has one.',
    ]);
  }
  const byName = candidates.filter(({ metadata }) => metadata.name === (name ?? original.metadata.name));
  const fresh = candidates.filter((one) => !named(state, refOf(one).kind, one.metadata.name));
  const byPods = fresh.filter(({ spec }) => selects(spec.selector, original.spec.template.metadata?.labels));
  const withClaims = fresh.filter((one) => claimsOf(podSpecOfReplica(one, 0)).length > 0);
  const byImage = withClaims.filter((one) => runsSameProgram(one, original));
  const ways = [
    byName,
    byName.filter(isStatefulSet),
    ...(name ? [] : [byPods, withClaims, byImage, candidates]),
  ];
  const chosen = ways.find(({ length }) => length === 1)?.[0];
  if (chosen) return placed(chosen, state.namespace);
  throw new UsageError(`It is not clear which workload of --to replaces ${kindName(original)}.`, [
    `Pick one with --name: ${candidates.map(({ metadata }) => metadata.name).join(', ')}.`,
  ]);
}
