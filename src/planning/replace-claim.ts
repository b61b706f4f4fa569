import { discardDataCommand } from '../storage/cleanup-commands.ts';
import { wasMadeFor } from '../storage/stamp.ts';
import { claimFits, volumeSuitsClaim } from './checks/binding.ts';
import type { ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { restorableMarks } from '../kube/objects/metadata.ts';
import { quantity } from '../kube/objects/quantity.ts';
import type { Claim, Volume } from '../kube/objects/types.ts';
import { capacityOf, requestOf } from '../kube/objects/volumes.ts';
import { claimFor, standingInFor } from '../storage/manifests/claims.ts';
import { error, warning, type Finding } from '../lib/findings.ts';
import { claimDisplacedCommand } from '../lib/volume-advice.ts';
import { nameSource } from '../storage/owners/marks.ts';
import { mountOf, type PlanBuilder } from './builder.ts';
import { protectClaim } from './protect.ts';
import { outermostSources } from './source-change.ts';

/** The existing claim to which `--replace` gives another volume, and the volume that it has now. */
export interface ReplacedClaim {
  claim: Claim;
  oldVolume: Volume;
}

/**
 * The manifest that creates `claim` again on `volume`, changed as little as possible so that it still matches its
 * source.
 */
export function claimInPlaceOf(claim: Claim, volume: Volume): Claim {
  const { name, namespace } = claim.metadata;
  const { accessModes } = claim.spec;
  const successor = claimFor(volume, {
    name,
    namespace,
    marks: restorableMarks(claim.metadata),
    size: quantity(requestOf(claim)) < quantity(capacityOf(volume)) ? requestOf(claim) : undefined,
    accessModes: accessModes?.every((mode) => volume.spec.accessModes?.includes(mode))
      ? accessModes
      : undefined,
  });
  return standingInFor(claim, successor);
}

/** Warns that a chart or repository may no longer match a claim that is created again on another volume. */
export function sourceMayDiffer(state: ClusterState, claim: Claim, volume: Volume): Finding[] {
  return outermostSources(state, [claim]).map((source) => {
    const message = `${nameSource(source)} manages it, and fails to update it if it sets another volumeName, class or access mode.`;
    const fix = `In that source, leave these fields out, or use the values of ${kindName(volume)}.`;
    return warning('source-owned', kindName(claim), message, fix);
  });
}

/**
 * Refuses to repeat a replacement. A chart or a script may have created the old claim again, blank, and running the
 * same command again would put that blank volume in place of the data.
 */
function notReplacedBefore({ subject, request }: PlanBuilder, claim: Claim, volume: Volume): Finding[] {
  if (!wasMadeFor(claim, subject, ({ command }) => command === request.command)) return [];
  const message = `It has the data of an earlier ${request.command} of ${kindName(subject)}. ${kindName(volume)} came later, and may be blank.`;
  const fix = `If ${kindName(volume)} has the data that you want, give its claim another name, and pass that name to rename --replace.`;
  return [error('already-replaced', kindName(claim), message, fix)];
}

/**
 * Checks that `volume` suits the claim, protects the claim's old volume, and tells the user where the old data stays.
 */
export function prepareReplacement(
  builder: PlanBuilder,
  state: ClusterState,
  { claim, oldVolume }: ReplacedClaim,
  volume: Volume,
): void {
  const to = claimInPlaceOf(claim, volume);
  builder.findings.push(
    ...notReplacedBefore(builder, claim, volume),
    ...volumeSuitsClaim(state, volume, claim, oldVolume),
    ...claimFits(state, to, [claim]),
    ...sourceMayDiffer(state, claim, volume),
  );
  protectClaim(builder, state, claim);
  retireOldVolume(builder, { claim, oldVolume }, volume.metadata.name);
  builder.mounts.push({
    before: mountOf(oldVolume, claim),
    after: { ...mountOf(oldVolume), policy: 'Retain' },
  });
  builder.notes.push(
    `What was in ${kindName(claim)} is kept on a Released volume. To give that volume a claim:`,
    claimDisplacedCommand(oldVolume.metadata.name, claim.metadata.name, builder.namespace),
    'It is the only copy of that data. To delete it, after which no rollback is possible:',
    discardDataCommand(builder.namespace, oldVolume.metadata.name),
  );
  const message = `What has been written since stays on ${kindName(volume)}; the claim gets ${kindName(oldVolume)} back.`;
  builder.undoWarnings.push(warning('volume-displaced', kindName(claim), message));
}

/**
 * Marks the claim's old volume as one that `cleanup` may delete. The step comes last, because binding a volume removes
 * the mark.
 */
export function retireOldVolume(
  builder: PlanBuilder,
  { claim, oldVolume }: ReplacedClaim,
  successor: string,
): void {
  const step = { volume: oldVolume.metadata.name, claims: [claim.metadata.name], successor };
  builder.add('cleanup', { action: 'retire', ...step }, { last: true });
}
