import { deniedAmong } from '../cluster/access.ts';
import { ApiError, isOverQuota, unless } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { error, warning, type Finding } from '../model/findings.ts';
import { apiGroup, KINDS, spell } from '../model/kinds.ts';
import type { Pod, StatefulSet } from '../model/objects.ts';
import type { Permission, Plan } from '../model/plan.ts';
import { shell } from '../model/shell.ts';
import { findRival, isExclusive } from './rivals.ts';
import { objectsWritten } from './route.ts';

/** One finding for each resource, with all the verbs that are missing on it. */
export async function missingPermissions(cluster: Cluster, needed: Permission[]): Promise<Finding[]> {
  const groups = new Map<string, Permission[]>();
  for (const denied of await deniedAmong(cluster, needed)) {
    const key = `${denied.kind}/${denied.namespace}`;
    groups.set(key, [...(groups.get(key) ?? []), denied]);
  }
  return [...groups.values()].map((denied) => {
    const { kind, namespace } = denied[0]!;
    const { plural, apiVersion } = KINDS[kind];
    const resource = [plural, apiGroup(apiVersion)].filter(Boolean).join('.');
    const verbs = [...new Set(denied.map(({ verb }) => verb))];
    const message = `You may not ${verbs.join(', ')} ${plural}${namespace ? ` in namespace ${namespace}` : ''}.`;
    const role = namespace
      ? shell`role storage-${plural} -n ${namespace}`
      : shell`clusterrole storage-${plural}`;
    return error(
      'permission',
      resource,
      message,
      `Have this role bound to you: kubectl create ${role} --verb=${verbs.join(',')} --resource=${resource}`,
    );
  });
}

export async function rivalOperations(cluster: Cluster, plan: Plan): Promise<Finding[]> {
  const rivals = objectsWritten(plan.steps)
    .filter(isExclusive)
    .map(async (target) => {
      const live = await unless([403], cluster.get(target));
      return live && findRival(cluster, live);
    });
  return (await Promise.all(rivals)).filter((rival) => rival !== undefined);
}

async function denial(request: Promise<unknown>): Promise<ApiError | undefined> {
  try {
    await request;
    return undefined;
  } catch (thrown) {
    if (thrown instanceof ApiError) return thrown;
    throw thrown;
  }
}

/** The pod that a StatefulSet's controller would create first. */
function firstPod({ metadata, spec }: StatefulSet): Pod {
  const volumes = (spec.volumeClaimTemplates ?? []).map((template) => {
    const name = template.metadata?.name ?? '';
    return { name, persistentVolumeClaim: { claimName: `${name}-${metadata.name}-0` } };
  });
  const others =
    spec.template.spec.volumes?.filter(({ name }) => !volumes.some((volume) => volume.name === name)) ?? [];
  const { labels, annotations } = spec.template.metadata ?? {};
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name: `${metadata.name}-0`, namespace: metadata.namespace, labels, annotations },
    spec: { ...spec.template.spec, volumes: [...volumes, ...others] },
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

/** Has the API server judge every object that the plan creates, and a new StatefulSet's pod, without storing them. */
export async function admission(cluster: Cluster, plan: Plan): Promise<Finding[]> {
  const trials = plan.steps.map(async (step): Promise<Finding[]> => {
    const object = step.action === 'create' ? plan.objects[step.manifest] : undefined;
    if (step.action !== 'create' || !object) return [];
    const [denied, ofPod] = await Promise.all([
      denial(cluster.create(object, { dryRun: true })),
      object.kind === 'StatefulSet' ? podAdmission(cluster, object as StatefulSet) : [],
    ]);
    const isExpected = step.replaces && (isOverQuota(denied) || denied?.reason === 'AlreadyExists');
    if (!denied || isExpected) return ofPod;
    const fix = 'Change the object, or the policy or quota that rejects it.';
    return [
      error('admission', spell(object), `The API server would reject it: ${denied.message}`, fix),
      ...ofPod,
    ];
  });
  return (await Promise.all(trials)).flat();
}
