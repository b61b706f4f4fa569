import type { MigrateRequest } from '../request.ts';
import { copyableMarks } from '../../../kube/objects/metadata.ts';
import { containersOf } from '../../../kube/objects/pods.ts';
import { claimTemplatesOf, podSpecOfReplica, templateNamesOf } from '../../../kube/objects/statefulsets.ts';
import type {
  Deployment,
  Metadata,
  PodTemplate,
  StatefulSet,
  Workload,
} from '../../../kube/objects/types.ts';
import { firstOrdinal } from '../../../kube/objects/volumes.ts';
import { podSpecOf } from '../../../kube/objects/workloads.ts';

// The workload that replaces a StatefulSet without `--to`. It is made from the live one.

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
