import { podsNaming } from '../checks/users.ts';
import { inheritedMarks } from '../manifests/claims.ts';
import { copyPod } from '../manifests/copy-pod.ts';
import { DEFAULT_COPY_IMAGE, type CopyPass } from '../model/copy.ts';
import { restorableMarks } from '../model/marks.ts';
import { suffixed } from '../model/names.ts';
import type { Claim, Pod, StorageClass, Volume } from '../model/objects.ts';
import { placeholder } from '../model/placeholders.ts';
import { mayHoldVolumes } from '../model/pods.ts';
import { quantity } from '../model/quantity.ts';
import type { Disk } from '../model/release.ts';
import { all, diskOf, named, type Snapshot } from '../model/snapshot.ts';
import { capacityOf, POLICIES, provisions, type Policy } from '../model/volumes.ts';
import { placeCopy, type Placement } from './copy-placement.ts';
import type { RequestFor } from '../model/request.ts';
import { usersOf } from './restart.ts';

/** The move of one claim. */
export interface Relocation {
  claim: Claim;
  volume: Volume;
  disk: Disk;
  /** Those that hold the claim now. */
  pods: Pod[];
  /** Of the new volume's placeholder. */
  number: number;
  newVolume: string;
  /** What the class would have made of the new volume, if that is not Retain. */
  classPolicy?: Policy;
  /** The claim that has the new volume made, and holds it during the copy. */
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

function demandsLimits(snapshot: Snapshot): boolean {
  return all(snapshot, 'ResourceQuota').some(({ spec }) =>
    Object.keys(spec.hard ?? {}).some((name) => name.startsWith('limits.')),
  );
}

type Ends = Pick<Relocation, 'claim' | 'volume' | 'pods' | 'placement' | 'temporary'>;

function copyPodsFor(
  snapshot: Snapshot,
  ends: Ends,
  { size, image = DEFAULT_COPY_IMAGE }: RequestFor<'move'>,
): Relocation['copyPods'] {
  const { claim, volume, pods, placement, temporary } = ends;
  const isWarm = pods.length > 0 && !placement.coldBecause;
  const isSmaller = size !== undefined && quantity(size) < quantity(capacityOf(volume));
  const podFor = (pass: CopyPass): Pod =>
    copyPod({
      name: suffixed(claim.metadata.name, 'copy'),
      namespace: snapshot.namespace,
      pass,
      image,
      from: claim.metadata.name,
      to: temporary.metadata.name,
      volume,
      like: usersOf(snapshot, [claim])[0]?.spec.template.spec,
      node: pass === 'final' ? placement.nodeAfter : placement.nodeBefore,
      // Measuring walks the whole tree, so only the first pod to see the data does it.
      roomBytes: isSmaller && pass === (isWarm ? 'first' : 'final') ? quantity(size) : undefined,
      limited: demandsLimits(snapshot),
    });
  return { trial: podFor('trial'), first: isWarm ? podFor('first') : undefined, final: podFor('final') };
}

export function relocationOf(
  snapshot: Snapshot,
  claim: Claim,
  volume: Volume,
  request: RequestFor<'move'>,
  number: number,
): Relocation {
  const { apiVersion, kind, metadata } = claim;
  const { name, namespace } = metadata;
  const storageClass = named(snapshot, 'StorageClass', request.className);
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
  const pods = podsNaming(snapshot, claim).filter((pod) => pod.spec.nodeName && mayHoldVolumes(pod));
  const ends = {
    claim,
    volume,
    pods,
    temporary,
    placement: placeCopy(snapshot, { claim, volume, pods }, storageClass),
  };
  return {
    ...ends,
    disk: diskOf(snapshot, volume, [name]),
    number,
    newVolume,
    classPolicy: policyOfClass(storageClass),
    successor: {
      apiVersion,
      kind,
      metadata: { name, namespace, ...restorableMarks(metadata) },
      spec: { ...spec, volumeName: newVolume },
    },
    copyPods: copyPodsFor(snapshot, ends, request),
  };
}
