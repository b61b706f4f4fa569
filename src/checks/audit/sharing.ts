import { error, warning, type Finding } from '../../model/findings.ts';
import { address, refOf, spell } from '../../model/kinds.ts';
import { MAX_STATEFULSET_NAME, statefulSetNameProblem } from '../../model/names.ts';
import type { Deployment, Workload } from '../../model/objects.ts';
import { belongsTo, claimsOf } from '../../model/pods.ts';
import { shell } from '../../model/shell.ts';
import { isShared } from '../../model/volumes.ts';
import { retainFirst } from '../being-deleted.ts';
import { eachHolding, holdingsByWorkload, podSpecOf, within } from './estate.ts';
import type { AuditFinding, Estate, Holding, User } from './estate.ts';

function isSingleNode({ claim, inOperation }: Holding): boolean {
  return !isShared(claim) && !inOperation;
}

function replicasOf(user: User): number {
  return (user as Workload).spec.replicas ?? 1;
}

function migration(deployment: Deployment, flags: string[] = []): string[] {
  const { name, namespace = '', ownerReferences } = deployment.metadata;
  const operator = ownerReferences?.find(({ controller }) => controller);
  if (operator)
    return [
      'Its operator would undo a migration. Change it there:',
      shell`kubectl edit ${spell(operator)} -n ${namespace}`,
    ];
  const shorter = name.replaceAll('.', '-').slice(0, MAX_STATEFULSET_NAME).replace(/-+$/, '');
  const naming = statefulSetNameProblem(name) ? ['--name', shorter] : [];
  return [shell`kubectl storage migrate ${address(deployment)} ${[...naming, ...flags]}`];
}

function replicasShare(workload: User, holdings: Holding[], claims: string): Finding {
  const message = `Its ${replicasOf(workload)} replicas share ${claims}, which only one node can mount: they write side by side, or hang.`;
  const canClone = holdings.every(({ volume }) => volume?.spec.csi && volume.spec.storageClassName);
  const fix =
    workload.kind === 'Deployment'
      ? migration(workload as Deployment, ['--other-replicas', canClone ? 'clone' : 'empty'])
      : [shell`kubectl scale ${address(workload)} --replicas=1`];
  const protect = holdings.flatMap(({ snapshot, claim }) => retainFirst(snapshot, [claim]));
  return error('replicas-share-claim', spell(workload), message, [...protect, ...fix]);
}

function deploymentOnSingleNode(deployment: Deployment, holdings: Holding[], claims: string): Finding {
  const [object, fix] = [spell(deployment), migration(deployment)];
  const { type, rollingUpdate } = deployment.spec.strategy ?? {};
  const pods = holdings.flatMap(({ pods }) => pods).filter((pod) => belongsTo(pod, refOf(deployment)));
  const nodes = new Set(
    pods.flatMap(({ spec, metadata }) => (metadata.deletionTimestamp ? [] : (spec.nodeName ?? []))),
  );
  if (nodes.size > 1) {
    const message = `Its pods on ${[...nodes].join(' and ')} both want ${claims}, which only one node can mount (Multi-Attach error).`;
    return error('multi-attach', object, message, fix);
  }
  if (type !== 'Recreate' && parseInt(String(rollingUpdate?.maxSurge ?? 1)) !== 0) {
    const message = `A RollingUpdate can deadlock: the new pod waits for ${claims}, and the old pod for the new one.`;
    return warning('rollout-deadlock', object, message, fix);
  }
  const message = `${type === 'Recreate' ? type : 'maxSurge: 0'} does not cover eviction: the next pod starts at once, and may write to ${claims} beside the old one.`;
  return warning('eviction-overlap', object, message, fix);
}

function ownPodsCollide(workload: User, all: Holding[]): Finding[] {
  const mounted = claimsOf(podSpecOf(workload));
  const holdings = all.filter((one) => isSingleNode(one) && mounted.includes(one.claim.metadata.name));
  if (holdings.length === 0) return [];
  const claims = holdings.map(({ claim }) => spell(claim)).join(', ');
  if (replicasOf(workload) > 1) return [replicasShare(workload, holdings, claims)];
  return workload.kind === 'Deployment'
    ? [deploymentOnSingleNode(workload as Deployment, holdings, claims)]
    : [];
}

function workloadsShare(holding: Holding, sharedClass: string | undefined): Finding[] {
  const { claim, workloads } = holding;
  const stopped = new Set(workloads.filter((workload) => replicasOf(workload) === 0).map(spell));
  const users = holding.users.filter((user) => !stopped.has(user));
  if (!isSingleNode(holding) || users.length < 2) return [];
  const lasting = users.filter((user) => !/^(cron)?job\//.test(user));
  const names =
    users.length > 3 ? `${users.slice(0, 2).join(', ')} and ${users.length - 2} others` : users.join(' and ');
  const fix = sharedClass
    ? [
        'If they are meant to share it:',
        shell`kubectl storage move ${address(claim)} --class ${sharedClass} --access-mode ReadWriteMany`,
      ]
    : [
        ...retainFirst(holding.snapshot, [claim]),
        'Take it out of all but one, such as:',
        shell`kubectl edit ${users.at(-1) ?? ''} -n ${holding.namespace}`,
      ];
  const message = `${names} share it, and only one node can mount it: they write side by side, or hang.`;
  return [(lasting.length > 1 ? error : warning)('workloads-share-claim', spell(claim), message, fix)];
}

/** Pods that would meet on a volume that only one node can mount. */
export function checkSharing(estate: Estate): AuditFinding[] {
  // A class does not say which access modes it supports, but a volume that it has made does.
  const shared = [...estate.volumes.values()].find(
    ({ spec }) =>
      spec.csi &&
      spec.accessModes?.includes('ReadWriteMany') &&
      estate.classes.has(spec.storageClassName ?? ''),
  );
  const sharedClass = shared?.spec.storageClassName;
  return [
    ...eachHolding(estate, (holding) => workloadsShare(holding, sharedClass)),
    ...[...holdingsByWorkload(estate)].flatMap(([workload, holdings]) =>
      within(workload.metadata.namespace, ownPodsCollide(workload, holdings)),
    ),
  ];
}
