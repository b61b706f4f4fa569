import { randomUUID } from 'node:crypto';
import { deniedAmong } from '../cluster/access.ts';
import { ApiError, isOverQuota } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { asWarning, error, warning, type Finding } from '../model/findings.ts';
import { spell } from '../model/kinds.ts';
import { ordinalClaimName } from '../model/names.ts';
import type { Pod, StatefulSet } from '../model/objects.ts';
import { withTrialNames } from '../model/placeholders.ts';
import type { Plan } from '../model/plan.ts';
import { shell } from '../model/shell.ts';
import { startsPods } from './route.ts';

async function denial(request: Promise<unknown>): Promise<ApiError | undefined> {
  try {
    await request;
    return undefined;
  } catch (thrown) {
    if (thrown instanceof ApiError) return thrown;
    throw thrown;
  }
}

/** The pod that a StatefulSet's controller would create first, owner and all: some policies reject bare pods. */
function firstPod({ metadata, spec }: StatefulSet): Pod {
  const volumes = (spec.volumeClaimTemplates ?? []).map((template) => {
    const name = template.metadata?.name ?? '';
    return { name, persistentVolumeClaim: { claimName: ordinalClaimName(name, metadata.name, 0) } };
  });
  const others =
    spec.template.spec.volumes?.filter(({ name }) => !volumes.some((volume) => volume.name === name)) ?? [];
  const { labels, annotations } = spec.template.metadata ?? {};
  const name = `${metadata.name}-0`;
  const owner = { apiVersion: 'apps/v1', kind: 'StatefulSet', name: metadata.name, uid: randomUUID() };
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name,
      namespace: metadata.namespace,
      labels: { ...labels, 'statefulset.kubernetes.io/pod-name': name, 'apps.kubernetes.io/pod-index': '0' },
      annotations,
      ownerReferences: [{ ...owner, controller: true }],
    },
    spec: {
      ...spec.template.spec,
      hostname: name,
      subdomain: spec.serviceName,
      volumes: [...volumes, ...others],
    },
  };
}

async function podAdmission(cluster: Cluster, statefulSet: StatefulSet): Promise<Finding[]> {
  const pod = firstPod(statefulSet);
  const missing = await deniedAmong(cluster, [
    { verb: 'create', kind: 'Pod', namespace: pod.metadata.namespace },
  ]);
  if (missing.length > 0) {
    return [
      warning(
        'admission-untested',
        spell(pod),
        'You may not create pods, so admission of the new pod was not tried.',
        'Have someone who may run this with --dry-run=server.',
      ),
    ];
  }
  const denied = await denial(cluster.create(pod, { dryRun: true }));
  // The old pod still counts against the quota; the `quota` check judges it net of that.
  if (!denied || isOverQuota(denied) || denied.reason === 'AlreadyExists') return [];
  return [
    error(
      'admission',
      spell(pod),
      `The API server would reject the new pod: ${denied.message}`,
      'Change the pod template, or the policy that rejects it.',
    ),
  ];
}

function copyPodAdvice(namespace: string): string[] {
  const command = shell`kubectl label namespace ${namespace} --overwrite pod-security.kubernetes.io/enforce=baseline`;
  return [
    'The copy runs as root, to keep owners. Allow that for the length of the move; under Pod Security:',
    command,
  ];
}

/** Has the API server judge every object that the plan creates, and a new StatefulSet's pod, without storing them. */
export async function admission(cluster: Cluster, plan: Plan): Promise<Finding[]> {
  const trials = plan.steps.map(async (step): Promise<Finding[]> => {
    // The pod of a copy's final pass asks for all that its earlier ones do.
    const manifest =
      'manifest' in step && (step.action !== 'copy' || step.pass === 'final')
        ? plan.objects[step.manifest]
        : undefined;
    if (!manifest) return [];
    const object = withTrialNames(manifest);
    const [denied, podFindings] = await Promise.all([
      denial(cluster.create(object, { dryRun: true })),
      object.kind === 'StatefulSet' ? podAdmission(cluster, object as StatefulSet) : [],
    ]);
    const ofPod = startsPods(plan.steps) ? podFindings : podFindings.map(asWarning);
    const isExpected =
      step.action === 'create' &&
      step.replaces &&
      (isOverQuota(denied) || denied?.reason === 'AlreadyExists');
    if (!denied || isExpected) return ofPod;
    const fix =
      step.action === 'copy'
        ? copyPodAdvice(plan.namespace)
        : 'Change the object, or the policy or quota that rejects it.';
    return [
      error('admission', spell(object), `The API server would reject it: ${denied.message}`, fix),
      ...ofPod,
    ];
  });
  return (await Promise.all(trials)).flat();
}
