import {
  claimsOfTarget,
  named,
  usersOf,
  volumeOf,
  type ClusterState,
} from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refOf } from '../../kube/objects/kinds.ts';
import { LAST_APPLIED } from '../../kube/objects/metadata.ts';
import type { Claim, KubeObject, Volume, Workload } from '../../kube/objects/types.ts';
import { isEphemeral, policyOf } from '../../kube/objects/volumes.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { type Invocation, type Advice, shell, script } from '../../lib/shell.ts';
import { STAMPS } from '../../storage/stamp.ts';
import { BOUND_BY_CONTROLLER } from '../../kube/objects/spare-volumes.ts';

const MAX_NAME = 253;
const COPY_SUFFIX = '-restored';

export function isBeingDeleted({ metadata }: KubeObject): boolean {
  return metadata.deletionTimestamp !== undefined;
}

/**
 * Advice to retain the disks. Give it before any advice that removes a pod, because a Terminating or ephemeral claim is
 * deleted with its last pod.
 */
export function retainFirst(state: ClusterState, claims: Claim[]): Advice[] {
  const exposed = claims.filter(({ metadata }) => {
    const live = named(state, 'PersistentVolumeClaim', metadata.name);
    if (!live?.spec.volumeName || !(isBeingDeleted(live) || isEphemeral(live))) return false;
    const volume = volumeOf(state, live);
    return !volume || policyOf(volume) !== 'Retain';
  });
  if (exposed.length === 0) return [];
  return [
    'Protect the disk before the pod stops and the deletion goes through:',
    shell`kubectl storage retain ${exposed.map(kindName)} -n ${state.namespace}`,
  ];
}

/** The workload's Terminating claims, which are deleted as soon as its pods stop. */
export function claimsBeingDeleted(state: ClusterState, workload: KubeObject): Claim[] {
  return claimsOfTarget(state, refOf(workload)).filter(
    (claim) => isBeingDeleted(claim) && claim.spec.volumeName,
  );
}

function rebindCommand({ metadata: { name, namespace = '' }, spec }: Claim): Invocation {
  return shell`kubectl storage rebind ${`pv/${spec.volumeName}`} ${name} -n ${namespace}`;
}

/**
 * Advice for several Terminating claims. A single `rebind` is not enough: it restores one claim, and the workload could
 * not start again without the others.
 */
function restoreSeveral(workloads: Workload[], claims: Claim[]): Advice[] {
  const volumes = claims.map(({ spec }) => `pv/${spec.volumeName}`);
  return [
    `${claims.map(kindName).join(' and ')} will be deleted when the pods stop. Protect the disks, stop the pods, and put each claim back:`,
    ...workloads.map((workload) => shell`kubectl storage retain ${kubectlArgs(workload)}`),
    ...workloads.map((workload) => shell`kubectl scale ${kubectlArgs(workload)} --replicas=0`),
    shell`kubectl wait ${volumes} --for=jsonpath={.status.phase}=Released --timeout=10m`,
    ...claims.map(rebindCommand),
    ...workloads.map((one) => shell`kubectl scale ${kubectlArgs(one)} --replicas=${one.spec.replicas ?? 1}`),
  ];
}

function restoreClaim(state: ClusterState, claim: Claim): Advice[] {
  if (!claim.spec.volumeName)
    return [
      'The claim has no volume. See which pod keeps it from being deleted:',
      shell`kubectl describe ${kubectlArgs(claim)}`,
    ];
  const workloads = usersOf(state, [claim]);
  const claims = [...new Set(workloads.flatMap((workload) => claimsBeingDeleted(state, workload)))];
  if (claims.length > 1) return restoreSeveral(workloads, claims);
  return [
    ...retainFirst(state, [claim]),
    'Put the claim back on the same disk, with one restart:',
    rebindCommand(claim),
  ];
}

export function claimBeingDeleted(state: ClusterState, claim: Claim): Finding {
  const message = 'It is being deleted, and lasts only while a pod or a finalizer holds it.';
  return error('being-deleted', kindName(claim), message, restoreClaim(state, claim));
}

/** The command that copies the PersistentVolume object. The copy's `claimRef` keeps other claims from taking it. */
function copyCommand(volume: Volume, name: string, claimRef: { name: string; namespace: string }): Advice {
  const unset = (keys: string[]): Record<string, null> => Object.fromEntries(keys.map((key) => [key, null]));
  const annotations = [STAMPS, LAST_APPLIED, BOUND_BY_CONTROLLER];
  const patch = JSON.stringify({
    metadata: {
      name,
      ...unset(['uid', 'resourceVersion', 'deletionTimestamp', 'finalizers']),
      annotations: unset(annotations),
    },
    spec: {
      persistentVolumeReclaimPolicy: 'Retain',
      claimRef: { ...claimRef, ...unset(['uid', 'resourceVersion']) },
    },
  });
  const print = shell`kubectl patch ${kindName(volume)} --dry-run=client -o yaml --type=merge -p ${patch}`;
  return script`${print} | ${shell`kubectl create -f -`}`;
}

/**
 * A deletion cannot be cancelled, so the disk needs another PersistentVolume. `isTaken` means that the claim exists.
 */
export function volumeBeingDeleted(
  volume: Volume,
  claim: { name: string; namespace: string },
  isTaken: boolean,
): Finding {
  const stem = volume.metadata.name.slice(0, MAX_NAME - COPY_SUFFIX.length).replace(/\.$/, '');
  const copy = stem + COPY_SUFFIX;
  const held = isTaken ? `, and is held only by pvc/${claim.name}. A new pod may be unable to attach it` : '';
  return error('being-deleted', kindName(volume), `It is being deleted${held}.`, [
    ...(policyOf(volume) === 'Retain'
      ? []
      : [
          'Protect the disk before the deletion goes through:',
          shell`kubectl storage retain ${kindName(volume)} -n ${claim.namespace}`,
        ]),
    `Make a new PersistentVolume for the same disk, and put the claim on it${isTaken ? ', with one restart' : ''}:`,
    copyCommand(volume, copy, claim),
    shell`kubectl storage rebind ${`pv/${copy}`} ${claim.name} ${isTaken ? ['--replace'] : []} -n ${claim.namespace}`,
  ]);
}

/** Reports the volume in preference to the claim, since the fix for the volume restores the claim too. */
export function beingDeleted(state: ClusterState, claim: Claim): Finding[] {
  const volume = volumeOf(state, claim);
  if (volume && isBeingDeleted(volume) && volume.spec.claimRef?.uid === claim.metadata.uid)
    return [volumeBeingDeleted(volume, { name: claim.metadata.name, namespace: state.namespace }, true)];
  return isBeingDeleted(claim) ? [claimBeingDeleted(state, claim)] : [];
}
