import { placeholder } from '../../bookkeeping/placeholders.ts';
import { podsNaming } from '../../checks/users.ts';
import { all, diskOf, named, usersOf, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { restorableMarks } from '../../kube/objects/metadata.ts';
import { suffixed } from '../../kube/objects/names.ts';
import { mayHoldVolumes } from '../../kube/objects/pods.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Disk } from '../../kube/objects/release.ts';
import type { Claim, Pod, StorageClass, Volume } from '../../kube/objects/types.ts';
import { capacityOf, POLICIES, provisions, type Policy } from '../../kube/objects/volumes.ts';
import { inheritedMarks } from '../../manifests/claims.ts';
import { DEFAULT_COPY_IMAGE, type CopyPass } from '../../steps/shared/copy-protocol.ts';
import { placeCopy, type Placement } from './copy-placement.ts';
import { copyPod } from './copy-pod.ts';
import type { MoveRequest } from './request.ts';

/** The move of one claim. */
export interface ClaimMove {
  claim: Claim;
  volume: Volume;
  disk: Disk;
  /** The pods that mount the claim now. */
  pods: Pod[];
  /** The number in the placeholder for the new volume's name. */
  number: number;
  newVolume: string;
  /** The reclaim policy of the new class, if that is not Retain. */
  classPolicy?: Policy;
  /** The claim for which the new volume is provisioned, and to which it is bound during the copy. */
  temporary: Claim;
  /** The claim of the old name, on the new volume. */
  successor: Claim;
  placement: Placement;
  copyPods: { trial: Pod; first?: Pod; final: Pod };
}

function policyOfClass(storageClass: StorageClass | undefined): Policy | undefined {
  if (storageClass && !provisions(storageClass)) return undefined;
  return POLICIES.find((policy) => policy !== 'Retain' && policy === storageClass?.reclaimPolicy);
}

function demandsLimits(state: ClusterState): boolean {
  return all(state, 'ResourceQuota').some(({ spec }) =>
    Object.keys(spec.hard ?? {}).some((name) => name.startsWith('limits.')),
  );
}

type Ends = Pick<ClaimMove, 'claim' | 'volume' | 'pods' | 'placement' | 'temporary'>;

function copyPodsFor(
  state: ClusterState,
  ends: Ends,
  { size, image = DEFAULT_COPY_IMAGE }: MoveRequest,
): ClaimMove['copyPods'] {
  const { claim, volume, pods, placement, temporary } = ends;
  const isWarm = pods.length > 0 && !placement.coldBecause;
  const isSmaller = size !== undefined && quantity(size) < quantity(capacityOf(volume));
  const podFor = (pass: CopyPass): Pod =>
    copyPod({
      name: suffixed(claim.metadata.name, 'copy'),
      namespace: state.namespace,
      pass,
      image,
      from: claim.metadata.name,
      to: temporary.metadata.name,
      volume,
      like: usersOf(state, [claim])[0]?.spec.template.spec,
      node: pass === 'final' ? placement.nodeAfter : placement.nodeBefore,
      // Measuring walks the whole tree, so only the first pod to see the data does it.
      roomBytes: isSmaller && pass === (isWarm ? 'first' : 'final') ? quantity(size) : undefined,
      limited: demandsLimits(state),
    });
  return { trial: podFor('trial'), first: isWarm ? podFor('first') : undefined, final: podFor('final') };
}

export function claimMoveOf(
  state: ClusterState,
  claim: Claim,
  volume: Volume,
  request: MoveRequest,
  number: number,
): ClaimMove {
  const { apiVersion, kind, metadata } = claim;
  const { name, namespace } = metadata;
  const storageClass = named(state, 'StorageClass', request.className);
  const newVolume = placeholder('NEW-VOLUME', number);
  const spec = {
    accessModes: request.accessMode ? [request.accessMode] : claim.spec.accessModes,
    storageClassName: request.className,
    volumeMode: claim.spec.volumeMode,
    // The data may fill the volume, which can be larger than the claim asked for.
    resources: { requests: { storage: request.size ?? capacityOf(volume) } },
  };
  const { annotations } = inheritedMarks(claim);
  const temporary = {
    apiVersion,
    kind,
    metadata: { name: suffixed(name, 'new'), namespace, annotations },
    spec,
  };
  const pods = podsNaming(state, claim).filter((pod) => pod.spec.nodeName && mayHoldVolumes(pod));
  const placement = placeCopy(state, { claim, volume, pods }, storageClass);
  const ends = { claim, volume, pods, temporary, placement };
  return {
    ...ends,
    disk: diskOf(state, volume, [name]),
    number,
    newVolume,
    classPolicy: policyOfClass(storageClass),
    successor: {
      apiVersion,
      kind,
      metadata: { name, namespace, ...restorableMarks(metadata) },
      spec: { ...spec, volumeName: newVolume },
    },
    copyPods: copyPodsFor(state, ends, request),
  };
}
