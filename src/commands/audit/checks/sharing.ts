import { kindName, kubectlArgs, refOf } from '../../../kube/objects/kinds.ts';
import { MAX_STATEFULSET_NAME, statefulSetNameProblem } from '../../../kube/objects/names.ts';
import { belongsTo, claimsOf } from '../../../kube/objects/pods.ts';
import type { Deployment, Workload } from '../../../kube/objects/types.ts';
import { isShared, policyOf } from '../../../kube/objects/volumes.ts';
import { describeOtherClaim } from '../../../kube/objects/writers.ts';
import { error, info, warning, type Finding } from '../../../lib/findings.ts';
import { groupBy } from '../../../lib/lists.ts';
import { type Advice, shell } from '../../../lib/shell.ts';
import { retainFirst } from '../../../planning/checks/being-deleted.ts';
import {
  eachClaim,
  podSpecOfUser,
  eachWorkload,
  type NamespacedFinding,
  type Inventory,
  type ClaimUsage,
  type User,
} from '../../../workflow/inventory/inventory.ts';

const NOT_COVERED = 'Even Recreate does not cover eviction';
/** How many Deployments the folded note names. */
const NAMED = 10;

function isSingleNode({ claim, inOperation }: ClaimUsage): boolean {
  return !isShared(claim) && !inOperation;
}

/** Kubernetes never lets a second pod mount such a claim, even on the same node. */
function isForOnePod({ claim }: ClaimUsage): boolean {
  return claim.spec.accessModes?.includes('ReadWriteOncePod') ?? false;
}

function harmOfSharing(usages: ClaimUsage[], it = ''): string {
  return usages.some(isForOnePod)
    ? `only one pod can mount${it}: the others hang`
    : `only one node can mount${it}: they write side by side, or hang`;
}

function replicasOf(user: User): number {
  return (user as Workload).spec.replicas ?? 1;
}

function migration(deployment: Deployment, flags: string[] = []): Advice[] {
  const { name, namespace = '', ownerReferences } = deployment.metadata;
  const operator = ownerReferences?.find(({ controller }) => controller);
  if (operator)
    return [
      'Its operator would recreate the Deployment. Change the owner instead:',
      shell`kubectl edit ${kindName(operator)} -n ${namespace}`,
    ];
  const shorter = name.replaceAll('.', '-').slice(0, MAX_STATEFULSET_NAME).replace(/-+$/, '');
  const naming = statefulSetNameProblem(name) ? ['--name', shorter] : [];
  return [shell`kubectl storage migrate ${kubectlArgs(deployment)} ${[...naming, ...flags]}`];
}

function replicasShare(workload: User, usages: ClaimUsage[], claims: string): Finding {
  const message = `Its ${replicasOf(workload)} replicas share ${claims}, which ${harmOfSharing(usages)}.`;
  const canClone = usages.every(({ volume }) => volume?.spec.csi && volume.spec.storageClassName);
  const fix =
    workload.kind === 'Deployment'
      ? migration(workload as Deployment, ['--other-replicas', canClone ? 'clone' : 'empty'])
      : [shell`kubectl scale ${kubectlArgs(workload)} --replicas=1`];
  const protect = usages.flatMap(({ state, claim }) => retainFirst(state, [claim]));
  return error('replicas-share-claim', kindName(workload), message, [...protect, ...fix]);
}

function deploymentOnSingleNode(deployment: Deployment, usages: ClaimUsage[], claims: string): Finding {
  const object = kindName(deployment);
  const fix = migration(deployment);
  const { type, rollingUpdate } = deployment.spec.strategy ?? {};
  const pods = usages.flatMap(({ pods }) => pods).filter((pod) => belongsTo(pod, refOf(deployment)));
  const nodes = new Set(
    pods.flatMap(({ spec, metadata }) => (metadata.deletionTimestamp ? [] : (spec.nodeName ?? []))),
  );
  if (nodes.size > 1) {
    const message = `Its pods on ${[...nodes].join(' and ')} both want ${claims}, which only one node can mount (Multi-Attach error).`;
    return error('multi-attach', object, message, fix);
  }
  if (
    replicasOf(deployment) > 0 &&
    type !== 'Recreate' &&
    parseInt(String(rollingUpdate?.maxSurge ?? 1)) !== 0
  ) {
    const message = `A RollingUpdate can deadlock: the new pod waits for ${claims}, and the old pod for the new one.`;
    return warning('rollout-deadlock', object, message, fix);
  }
  const overlap = usages.some(isForOnePod)
    ? `is Pending until the old one has let go of ${claims}`
    : `starts at once, and may write to ${claims} beside the old one`;
  return info('eviction-overlap', object, `${NOT_COVERED}: the next pod ${overlap}.`, fix);
}

/** The remark on evictions is true of every healthy Deployment with a claim, so a namespace gets it once. */
function withOverlapsFolded(findings: NamespacedFinding[]): NamespacedFinding[] {
  const overlaps = findings.filter(({ id }) => id === 'eviction-overlap');
  const folded = [...groupBy(overlaps, ({ namespace = '' }) => [namespace])].map(([namespace, own]) => {
    const [first] = own;
    if (own.length === 1) return first;
    const names = own.map(({ object }) => object);
    const more = names.length > NAMED ? ` and ${names.length - NAMED} more` : '';
    const message = `${names.slice(0, NAMED).join(', ')}${more} have claims that only one node can mount. ${NOT_COVERED}: the next pod may write beside the old one, or wait for it.`;
    const fix = [`A StatefulSet never runs both. For ${first.object}:`, ...first.fix];
    return { ...first, ...info('eviction-overlap', `namespace/${namespace}`, message, fix) };
  });
  return [...findings.filter(({ id }) => id !== 'eviction-overlap'), ...folded];
}

function ownPodsCollide(workload: User, all: ClaimUsage[]): Finding[] {
  const mounted = claimsOf(podSpecOfUser(workload));
  const usages = all.filter((one) => isSingleNode(one) && mounted.includes(one.claim.metadata.name));
  if (usages.length === 0) return [];
  const claims = usages.map(({ claim }) => kindName(claim)).join(', ');
  if (replicasOf(workload) > 1) return [replicasShare(workload, usages, claims)];
  return workload.kind === 'Deployment'
    ? [deploymentOnSingleNode(workload as Deployment, usages, claims)]
    : [];
}

function workloadsShare(usage: ClaimUsage, sharedClass: string | undefined): Finding[] {
  const { claim, workloads } = usage;
  const stopped = new Set(workloads.filter((workload) => replicasOf(workload) === 0).map(kindName));
  const users = usage.users.filter((user) => !stopped.has(user));
  if (!isSingleNode(usage) || users.length < 2) return [];
  const lasting = users.filter((user) => !/^(cron)?job\//.test(user));
  const names =
    users.length > 3 ? `${users.slice(0, 2).join(', ')} and ${users.length - 2} others` : users.join(' and ');
  const fix = sharedClass
    ? [
        'If they are meant to share it:',
        shell`kubectl storage move ${kubectlArgs(claim)} --class ${sharedClass} --access-mode ReadWriteMany`,
      ]
    : [
        ...retainFirst(usage.state, [claim]),
        'Remove the claim from all workloads but one, such as:',
        shell`kubectl edit ${users.at(-1) ?? ''} -n ${usage.namespace}`,
      ];
  const message = `${names} share it, and ${harmOfSharing([usage], ' it')}.`;
  return [(lasting.length > 1 ? error : warning)('workloads-share-claim', kindName(claim), message, fix)];
}

function storageShared({ claim, volume, others, inOperation }: ClaimUsage): Finding[] {
  const [first, ...more] = others.filter(({ certain }) => certain);
  if (!volume || !first || inOperation) return [];
  const message = `${describeOtherClaim(first)}${more.length > 0 ? `, and ${more.length} more share it` : ''}.`;
  if (policyOf(volume) === 'Retain') return [info('storage-shared', kindName(claim), message)];
  const harm = `With policy ${policyOf(volume)}, deleting this claim can destroy files of the other.`;
  const fix = shell`kubectl storage retain ${kubectlArgs(claim)}`;
  return [warning('storage-shared', kindName(claim), `${message} ${harm}`, fix)];
}

/** Pods that would share a volume that only one node can mount, and claims that share storage. */
export function checkSharing(storage: Inventory): NamespacedFinding[] {
  // A class does not say which access modes it supports, but a volume that it has made does.
  const shared = [...storage.volumes.values()].find(
    ({ spec }) =>
      spec.csi &&
      spec.accessModes?.includes('ReadWriteMany') &&
      storage.classes.has(spec.storageClassName ?? ''),
  );
  const sharedClass = shared?.spec.storageClassName;
  return [
    ...eachClaim(storage, (usage) => workloadsShare(usage, sharedClass)),
    ...withOverlapsFolded(eachWorkload(storage, ownPodsCollide)),
    ...eachClaim(storage, storageShared),
  ];
}
