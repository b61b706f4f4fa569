import { canTakeThePlace, claimFits } from '../checks/binding.ts';
import type { ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { restorableMarks } from '../kube/objects/metadata.ts';
import { quantity } from '../kube/objects/quantity.ts';
import type { Claim, Volume } from '../kube/objects/types.ts';
import { capacityOf, requestOf } from '../kube/objects/volumes.ts';
import { claimFor } from '../manifests/claims.ts';
import { warning, type Finding } from '../messages/findings.ts';
import { shell } from '../messages/shell.ts';
import { nameSource } from '../owners/marks.ts';
import { mountOf, type PlanBuilder } from './builder.ts';
import { protectClaim } from './protect.ts';
import { sourcesBehind } from './source-change.ts';

/** A claim whose place `--replace` gives to another volume. */
export interface Occupied {
  claim: Claim;
  displaced: Volume;
}

/** The claim as it is created again for `volume`: as like itself as that allows, for its source to recognise it. */
export function claimInPlaceOf(claim: Claim, volume: Volume): Claim {
  const { name, namespace } = claim.metadata;
  const { accessModes } = claim.spec;
  return claimFor(volume, {
    name,
    namespace,
    marks: restorableMarks(claim.metadata),
    size: quantity(requestOf(claim)) < quantity(capacityOf(volume)) ? requestOf(claim) : undefined,
    accessModes: accessModes?.every((mode) => volume.spec.accessModes?.includes(mode))
      ? accessModes
      : undefined,
  });
}

/** For a claim that is created again on `volume`, which is not the one that it had. */
export function sourceMayDiffer(state: ClusterState, claim: Claim, volume: Volume): Finding[] {
  return sourcesBehind(state, [claim]).map((source) => {
    const message = `${nameSource(source)} manages it, and fails to update it if it sets another volumeName, class or access mode.`;
    return warning(
      'source-owned',
      kindName(claim),
      message,
      `Have it set none, or those of ${kindName(volume)}.`,
    );
  });
}

/** Checks and protects what `volume` displaces, and says where that will be. */
export function displace(
  builder: PlanBuilder,
  state: ClusterState,
  { claim, displaced }: Occupied,
  volume: Volume,
): void {
  const to = claimInPlaceOf(claim, volume);
  builder.findings.push(
    ...canTakeThePlace(state, volume, claim, displaced),
    ...claimFits(state, to, [claim]),
    ...sourceMayDiffer(state, claim, volume),
  );
  protectClaim(builder, state, claim);
  builder.mounts.push({
    before: mountOf(displaced, claim),
    after: { ...mountOf(displaced), policy: 'Retain' },
  });
  builder.notes.push(
    `What was in ${kindName(claim)} is kept on a Released volume. To look at it:`,
    shell`kubectl storage rebind ${kindName(displaced)} CLAIM -n ${builder.namespace}`,
  );
  const message = `What has been written since stays on ${kindName(volume)}; the claim gets ${kindName(displaced)} back.`;
  builder.undoWarnings.push(warning('volume-displaced', kindName(claim), message));
}
