import { filterMarks, copyableMarks } from '../../kube/objects/metadata.ts';
import { containersOf } from '../../kube/objects/pods.ts';
import type { ImmutableField } from '../../kube/objects/statefulsets.ts';
import type {
  Claim,
  ClaimTemplate,
  Deployment,
  PodSpec,
  PodTemplate,
  Service,
  StatefulSet,
} from '../../kube/objects/types.ts';
import { RETAIN_CLAIMS, retainsClaims } from '../../kube/objects/volumes.ts';
import { toClaimTemplate } from './claims.ts';

interface StatefulSetOptions {
  name: string;
  serviceName: string;
  podManagementPolicy?: string;
  /** The claims that become templates. The pod keeps mounting any other by name. */
  templates: { claim: Claim; template: string }[];
}

/** By the name of a pod's volume, the claim template that takes its place. */
export type ReplacedVolumes = Map<string, { template: string; readOnly?: boolean }>;

export function replacedVolumes(spec: PodSpec, templates: StatefulSetOptions['templates']): ReplacedVolumes {
  return new Map(
    (spec.volumes ?? []).flatMap(({ name, persistentVolumeClaim: source }) => {
      const template = templates.find(({ claim }) => claim.metadata.name === source?.claimName)?.template;
      return template === undefined ? [] : [[name, { template, readOnly: source?.readOnly }] as const];
    }),
  );
}

/** The pod template without the volumes of templated claims, which the StatefulSet controller adds itself. */
function withoutTemplatedVolumes(
  original: PodTemplate,
  templates: StatefulSetOptions['templates'],
): PodTemplate {
  // Not structuredClone: a mount that two containers share through a YAML anchor must become two objects.
  const pod = JSON.parse(JSON.stringify(original)) as PodTemplate;
  const replaced = replacedVolumes(pod.spec, templates);
  for (const container of containersOf(pod.spec)) {
    for (const mount of container.volumeMounts ?? []) {
      // A claim template's volume is always writable, so readOnly has to move to the mount.
      if (replaced.get(mount.name)?.readOnly) mount.readOnly = true;
    }
    for (const use of [...(container.volumeMounts ?? []), ...(container.volumeDevices ?? [])]) {
      use.name = replaced.get(use.name)?.template ?? use.name;
    }
  }
  pod.spec.volumes = pod.spec.volumes?.filter(({ name }) => !replaced.has(name));
  if (!pod.spec.volumes?.length) delete pod.spec.volumes;
  return pod;
}

export function toStatefulSet({ metadata, spec }: Deployment, options: StatefulSetOptions): StatefulSet {
  const { name, serviceName, podManagementPolicy, templates } = options;
  const { replicas, minReadySeconds, revisionHistoryLimit } = spec;
  return {
    apiVersion: 'apps/v1',
    kind: 'StatefulSet',
    metadata: {
      name,
      ...(metadata.namespace && { namespace: metadata.namespace }),
      ...copyableMarks(metadata),
    },
    spec: {
      serviceName,
      ...(typeof replicas === 'number' && { replicas }),
      ...(podManagementPolicy && { podManagementPolicy }),
      ...(minReadySeconds && { minReadySeconds }),
      ...(typeof revisionHistoryLimit === 'number' && { revisionHistoryLimit }),
      selector: spec.selector,
      template: withoutTemplatedVolumes(spec.template, templates),
      ...(templates.length > 0 && {
        persistentVolumeClaimRetentionPolicy: { ...RETAIN_CLAIMS },
        volumeClaimTemplates: templates.map(({ claim, template }) => toClaimTemplate(claim, template)),
      }),
    },
  };
}

export function headlessService({ metadata, spec }: StatefulSet, name: string): Service {
  const { matchLabels, matchExpressions } = spec.selector;
  return {
    apiVersion: 'v1',
    kind: 'Service',
    metadata: {
      name,
      ...(metadata.namespace && { namespace: metadata.namespace }),
      ...(metadata.labels && { labels: metadata.labels }),
    },
    // A Service cannot select by expression, so it uses the pod's labels, which satisfy every expression.
    spec: {
      clusterIP: 'None',
      selector: matchExpressions?.length ? spec.template.metadata?.labels : matchLabels,
    },
  };
}

/**
 * The manifest that recreates a StatefulSet with other claim templates, which are immutable. It retains its claims
 * while the operation runs. The stamps of earlier operations stay, because they order the rollbacks.
 */
export function withClaimTemplates(
  statefulSet: StatefulSet,
  templates: ClaimTemplate[] | undefined,
): StatefulSet {
  const { apiVersion, kind, metadata, spec } = statefulSet;
  return {
    apiVersion,
    kind,
    metadata: { name: metadata.name, namespace: metadata.namespace, ...filterMarks(metadata, () => true) },
    spec: {
      ...spec,
      ...(!retainsClaims(statefulSet) && { persistentVolumeClaimRetentionPolicy: RETAIN_CLAIMS }),
      volumeClaimTemplates: templates,
    },
  };
}

/** Like `withClaimTemplates`, but takes the claim templates and the listed immutable `fields` from `wanted`. */
export function withFieldsOf(
  statefulSet: StatefulSet,
  wanted: StatefulSet,
  fields: ImmutableField[] = [],
): StatefulSet {
  const taken = Object.fromEntries(fields.map((field) => [field, wanted.spec[field]]));
  const changed = { ...statefulSet, spec: { ...statefulSet.spec, ...taken } };
  return withClaimTemplates(changed, wanted.spec.volumeClaimTemplates);
}
