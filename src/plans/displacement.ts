import { canTakeThePlace, claimFits } from '../checks/rebinding.ts';
import { claimFor } from '../manifests/claims.ts';
import { warning, type Finding } from '../model/findings.ts';
import { spell } from '../model/kinds.ts';
import { nameSource, restorableMarks } from '../model/marks.ts';
import type { Claim, Volume } from '../model/objects.ts';
import { quantity } from '../model/quantity.ts';
import { shell } from '../model/shell.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { capacityOf, requestOf } from '../model/volumes.ts';
import { mountOf, type Draft } from './draft.ts';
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
export function sourceMayDiffer(snapshot: Snapshot, claim: Claim, volume: Volume): Finding[] {
  return sourcesBehind(snapshot, [claim]).map((source) => {
    const message = `${nameSource(source)} manages it, and fails to update it if it sets another volumeName, class or access mode.`;
    return warning('source-owned', spell(claim), message, `Have it set none, or those of ${spell(volume)}.`);
  });
}

/** Checks and protects what `volume` displaces, and says where that will be. */
export function displace(
  draft: Draft,
  snapshot: Snapshot,
  { claim, displaced }: Occupied,
  volume: Volume,
): void {
  const to = claimInPlaceOf(claim, volume);
  draft.findings.push(
    ...canTakeThePlace(snapshot, volume, claim, displaced),
    ...claimFits(snapshot, to, [claim]),
    ...sourceMayDiffer(snapshot, claim, volume),
  );
  protectClaim(draft, snapshot, claim);
  draft.mounts.push({
    before: mountOf(displaced, claim),
    after: { ...mountOf(displaced), policy: 'Retain' },
  });
  draft.notes.push(
    `What was in ${spell(claim)} is kept on a Released volume. To look at it:`,
    shell`kubectl storage rebind ${spell(displaced)} CLAIM -n ${draft.namespace}`,
  );
  const message = `What has been written since stays on ${spell(volume)}; the claim gets ${spell(displaced)} back.`;
  draft.undoWarnings.push(warning('volume-displaced', spell(claim), message));
}
