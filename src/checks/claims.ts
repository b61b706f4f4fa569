import { error, info, warning, type Finding } from '../model/findings.ts';
import { address, spell } from '../model/kinds.ts';
import type { Claim, Volume } from '../model/objects.ts';
import { isReady } from '../model/pods.ts';
import { quantity } from '../model/quantity.ts';
import { canReach } from '../model/selectors.ts';
import { shell } from '../model/shell.ts';
import { all, isAttachable, named, volumeOf, type Snapshot } from '../model/snapshot.ts';
import { areBound, capacityOf, requestOf } from '../model/volumes.ts';

/** The claim is Bound, and nothing is happening to it or its volume. */
export function claimSettled(snapshot: Snapshot, claim: Claim): Finding[] {
  const volume = volumeOf(snapshot, claim);
  const describe = shell`kubectl describe ${address(claim)}`;
  const dying = [claim, volume].find((object) => object?.metadata.deletionTimestamp);
  if (dying) {
    const fix = `Protect the disk before the pod stops and the deletion goes through:\n${shell`kubectl storage retain ${address(claim)}`}`;
    return [error('being-deleted', spell(dying), 'It is being deleted, and is held only by its pod.', fix)];
  }
  const isKnown = !snapshot.unreadable.includes('PersistentVolume');
  if (claim.status?.phase !== 'Bound' || (isKnown && !(volume && areBound(volume, claim)))) {
    const state =
      claim.status?.phase === 'Bound'
        ? 'no longer bound to its volume'
        : `${claim.status?.phase ?? 'Pending'}, not Bound`;
    return [error('claim-not-bound', spell(claim), `It is ${state}.`, `Find out why:\n${describe}`)];
  }
  const isResizing =
    quantity(requestOf(claim)) > quantity(claim.status.capacity?.storage) ||
    claim.status.conditions?.some(({ type, status }) => type.includes('Resiz') && status === 'True');
  return isResizing
    ? [error('resize-in-progress', spell(claim), 'It is being resized.', `Let that finish:\n${describe}`)]
    : [];
}

/** What a rename means for a claim that is out of the ordinary. */
export function claimRenamable(snapshot: Snapshot, claim: Claim, volume: Volume): Finding[] {
  const findings: Finding[] = [];
  const className = volume.spec.storageClassName;
  const isProvisioned = volume.metadata.annotations?.['pv.kubernetes.io/provisioned-by'] !== undefined;
  if (quantity(requestOf(claim)) < quantity(capacityOf(volume))) {
    findings.push(
      info(
        'claim-smaller',
        spell(claim),
        `It asks for ${requestOf(claim)}; its volume has ${capacityOf(volume)}, and keeps it.`,
      ),
    );
  }
  if (
    isProvisioned &&
    !named(snapshot, 'StorageClass', className) &&
    !snapshot.unreadable.includes('StorageClass')
  ) {
    findings.push(
      warning(
        'class-gone',
        spell(claim),
        `Its class, ${className}, is gone. This volume works; a further replica would get none.`,
      ),
    );
  }
  if (!isProvisioned) {
    const selector = claim.spec.selector ? ', and the selector does not carry over' : '';
    findings.push(
      info(
        'static-volume',
        spell(volume),
        `It was made by hand: a further replica needs one of its own${selector}.`,
      ),
    );
  }
  return findings;
}

export function releaseEvidence(snapshot: Snapshot, volume: Volume): Finding[] {
  if (isAttachable(snapshot, volume)) return [];
  return [
    info(
      'never-attached',
      spell(volume),
      "It is never attached, so the pod's graceful end is the only evidence of release.",
    ),
  ];
}

/** The replacement must be able to run where the volume is. */
export function volumeReachable(snapshot: Snapshot, volume: Volume): Finding[] {
  const { hostPath, nodeAffinity } = volume.spec;
  if (hostPath && !nodeAffinity && all(snapshot, 'Node').length > 1) {
    const message = `It is the folder ${hostPath.path} of whichever node runs the pod. On another node the new pod finds it empty.`;
    return [
      warning('host-path', spell(volume), message, 'Pin the pod to its node with a nodeSelector first.'),
    ];
  }
  if (!nodeAffinity || snapshot.unreadable.includes('Node')) return [];
  const nodes = all(snapshot, 'Node').filter((node) => canReach(node, volume));
  if (nodes.some((node) => isReady(node) && !node.spec.unschedulable)) return [];
  const cordoned = nodes.find(isReady);
  if (cordoned) {
    const message = `It is tied to ${spell(cordoned)}, which is cordoned, so the new pod could not start.`;
    return [
      error('node-unavailable', spell(volume), message, shell`kubectl uncordon ${cordoned.metadata.name}`),
    ];
  }
  const message = `It is tied to ${nodes[0] ? `${spell(nodes[0])}, which is not Ready` : 'a node that is not in the cluster'}, so the new pod could not start.`;
  return [error('node-unavailable', spell(volume), message, 'Bring the node back first.')];
}
