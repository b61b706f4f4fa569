import type { PublicPlan } from '../../engine/plan/plan.ts';
import { engineWrites, type RunPlan } from '../../engine/run-plan.ts';
import { deniedAmong } from '../../kube/client/access.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { apiGroup, kindName, KINDS, refKey, type Kind, type Permission } from '../../kube/objects/kinds.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { distinctBy } from '../../lib/lists.ts';
import { shell } from '../../lib/shell.ts';
import { definitionOf } from '../../steps/index.ts';
import { operatorFor } from '../../storage/owners/operators.ts';
import { isReconciler } from '../../storage/owners/pause.ts';

/** The permission that `readClusterState` needs for this kind. */
export function permissionToRead(kind: Kind, namespace: string): Permission {
  return { verb: kind === 'PersistentVolume' ? 'get' : 'list', kind, namespace };
}

function askForRole(denied: Permission[], { kind, subresource, namespace }: Permission): Finding {
  const { apiVersion, namespaced } = KINDS[kind];
  const plural = [KINDS[kind].plural, subresource].filter(Boolean).join('/');
  const resource = [plural, apiGroup(apiVersion)].filter(Boolean).join('.');
  const verbs = [...new Set(denied.map(({ verb }) => verb))];
  const message = `You may not ${verbs.join(', ')} ${plural}${namespaced ? ` in namespace ${namespace}` : ''}.`;
  const role = namespaced
    ? ['role', `storage-${plural.replace('/', '-')}`, '-n', namespace ?? '']
    : ['clusterrole', `storage-${plural}`];
  const command = shell`kubectl create ${role} --verb=${verbs.join(',')} --resource=${resource}`;
  return error('permission', resource, message, ['Have this role bound to you:', command]);
}

/** Someone else can pause an Application or a Kustomization for a user who may not. */
function askToPause({ kind, name }: Permission, plan: PublicPlan | undefined): Finding | undefined {
  const pause = plan?.steps.find(
    (step) => step.action === 'pause' && step.object.kind === kind && step.object.name === name,
  );
  if (!pause || !name || !(isReconciler({ kind }) || operatorFor({ kind }))) return undefined;
  const fix = [
    'Have it paused, and run this again:',
    ...definitionOf(pause).kubectl(pause, plan?.namespace ?? ''),
  ];
  const message = 'It would undo the change, and you may not pause it.';
  return error('cannot-pause', kindName({ kind, name }), message, fix);
}

/** One finding for each resource, with all the verbs that are missing on it. */
export async function missingPermissions(
  cluster: Cluster,
  needed: Permission[],
  plan?: PublicPlan,
): Promise<Finding[]> {
  const denied = await deniedAmong(cluster, needed);
  const resourceOf = ({ kind, subresource, namespace }: Permission): string =>
    KINDS[kind].namespaced ? `${kind} ${subresource} ${namespace}` : kind;
  return distinctBy(denied, resourceOf).map((first) => {
    const onResource = denied.filter((other) => resourceOf(other) === resourceOf(first));
    return askToPause(first, plan) ?? askForRole(onResource, first);
  });
}

/** The permissions that a run needs. A new plan also needs those of its rollback. */
export function permissionsFor(runPlan: RunPlan): Permission[] {
  const { plan, journal, fresh, pending } = runPlan;
  const steps = fresh ? [...plan.steps, ...plan.undo] : pending;
  const { open, close } = engineWrites(runPlan);
  const writes = [...open, ...steps.flatMap((step) => definitionOf(step).writes(step)), ...close];
  const needed: Permission[] = [
    { verb: 'list', kind: 'ConfigMap', namespace: journal.namespace },
    // A create is authorised before its name is known.
    ...writes.flatMap((write): Permission[] => [
      write.verb === 'create' ? { ...write, name: undefined } : write,
      { ...write, verb: 'get', subresource: undefined },
    ]),
    ...steps.flatMap((step) => definitionOf(step).reads(step, plan.namespace)),
  ];
  return distinctBy(
    needed,
    ({ verb, subresource, name = '', ...object }) => `${verb} ${subresource} ${refKey({ ...object, name })}`,
  );
}
