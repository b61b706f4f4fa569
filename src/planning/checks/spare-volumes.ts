import { named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { fitsClaim } from '../../kube/objects/spare-volumes.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { classOfClaim, isProvisioned, provisions, SELECTED_NODE } from '../../kube/objects/volumes.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { reserveAdvice } from '../../lib/volume-advice.ts';
import { bindsLate } from '../topology.ts';

/** Refuses to create a claim that Kubernetes could bind to an existing Available volume instead of a new one. */
export function noSpareVolume(state: ClusterState, claim: Claim): Finding[] {
  const storageClass = named(state, 'StorageClass', classOfClaim(claim));
  const goesToProvisioner = bindsLate(storageClass) && claim.metadata.annotations?.[SELECTED_NODE];
  if (goesToProvisioner || (storageClass && !provisions(storageClass))) return [];
  const { dataSource } = claim.spec;
  const wanted = dataSource ? `one filled from ${kindName(dataSource)}` : 'a new one';
  return (
    (state.spareVolumes ?? [])
      // A volume made by hand may be the intended target of a copy, and the copy's trial pass checks that it is empty.
      // A provisioned volume that is Available has been used before.
      .filter((volume) => fitsClaim(volume, claim) && (dataSource !== undefined || isProvisioned(volume)))
      .map((volume) =>
        error(
          'spare-volume',
          kindName(volume),
          `It is Available in class ${classOfClaim(claim)}, so Kubernetes would bind it instead of ${wanted}.`,
          reserveAdvice(volume.metadata.name, state.namespace),
        ),
      )
  );
}
