import type { ClusterReader } from '../../kube/client/cluster.ts';
import { ref, type Ref } from '../../kube/objects/kinds.ts';
import type { Claim, Volume } from '../../kube/objects/types.ts';
import { areBound } from '../../kube/objects/volumes.ts';
import type { ReadContext } from '../step.ts';

export async function readVolumeOf({ spec }: Claim, cluster: ClusterReader): Promise<Volume | undefined> {
  return spec.volumeName ? cluster.get(ref('PersistentVolume', spec.volumeName)) : undefined;
}

/** Whether a pod that names this claim would get this volume. */
export async function isBound(
  target: Ref<'PersistentVolumeClaim'>,
  volumeName: string,
  { cluster }: ReadContext,
): Promise<boolean> {
  const [claim, volume] = await Promise.all([
    cluster.get(target),
    cluster.get(ref('PersistentVolume', volumeName)),
  ]);
  return (
    claim !== undefined &&
    volume !== undefined &&
    !claim.metadata.deletionTimestamp &&
    areBound(volume, claim)
  );
}
