import type { ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim, Volume } from '../../kube/objects/types.ts';
import { capacityOf, isShared, requestOf } from '../../kube/objects/volumes.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { shell, type Command } from '../../lib/shell.ts';
import { holdsUnfinishedCopy, UNFINISHED_COPY } from '../../storage/unfinished-copy.ts';
import { claimDeletable } from './claim-deletion.ts';
import { quotaShortfall, withinLimitRange } from './quota.ts';
import { displacedInSource, volumeInSource } from './sources.ts';

/** `replace` is the user's command with `--replace`. */
export function claimNameTaken(claim: Claim, replace: Command): Finding {
  const fix = ['Choose another name; or replace that claim, keeping both volumes:', replace];
  return error('name-taken', kindName(claim), 'It exists already.', fix);
}

export function isNoPartialCopy(volume: Volume): Finding[] {
  if (!holdsUnfinishedCopy(volume)) return [];
  const fix = [
    'Finish that copy, or make a new one. To use the volume although files may be missing or cut short:',
    shell`kubectl annotate ${kindName(volume)} ${`${UNFINISHED_COPY}-`}`,
  ];
  return [error('unfinished-copy', kindName(volume), 'It holds a copy that was not finished.', fix)];
}

/** The checks for any volume that is bound to another claim. */
export function volumeCanBeRebound(state: ClusterState, volume: Volume, to: Claim): Finding[] {
  const ofSource = volumeInSource(state, volume, 'Take claimRef out of its source first.');
  return [
    ...isNoPartialCopy(volume),
    ...ofSource,
    ...(to.metadata.namespace === state.namespace ? withinLimitRange(state, to) : []),
  ];
}

export function claimFits(state: ClusterState, to: Claim, replaced: Claim[]): Finding[] {
  const shortfall = quotaShortfall(state, [to], replaced);
  return shortfall
    ? [error('quota', kindName(to), `It does not fit: ${shortfall}.`, 'Raise the quota first.')]
    : [];
}

/** Kubernetes does not compare modes or sizes once a volume and a claim name each other, so that is done here. */
export function volumeFitsClaim(volume: Volume, claim: Claim): Finding[] {
  const findings: Finding[] = [];
  const differs = (has: string, wants: string): string => `It is ${has}, and ${kindName(claim)} is ${wants}.`;
  const fix = 'Give it a claim of another name, and copy the data.';
  const unfit = (has: string, wants: string): Finding =>
    error('volume-unfit', kindName(volume), differs(has, wants), fix);
  const { volumeMode: mode = 'Filesystem' } = volume.spec;
  const { volumeMode: wanted = 'Filesystem' } = claim.spec;
  if (mode !== wanted) findings.push(unfit(mode, wanted));
  const modes = volume.spec.accessModes ?? [];
  const wantedModes = claim.spec.accessModes ?? [];
  if (isShared(claim) && !wantedModes.every((one) => modes.includes(one)))
    findings.push(unfit(modes.join(), wantedModes.join()));
  if (quantity(capacityOf(volume)) < quantity(requestOf(claim))) {
    const message = differs(capacityOf(volume), requestOf(claim));
    const grow = shell`kubectl storage resize ${kubectlArgs(claim)} --size ${requestOf(claim)}`;
    findings.push(warning('volume-smaller', kindName(volume), message, ['Afterwards:', grow]));
  }
  return findings;
}

/** The checks for a volume that takes the place of the claim's `oldVolume`. */
export function volumeSuitsClaim(
  state: ClusterState,
  volume: Volume,
  claim: Claim,
  oldVolume: Volume,
): Finding[] {
  const findings = [
    ...claimDeletable(state, claim, true),
    ...displacedInSource(state, oldVolume),
    ...volumeFitsClaim(volume, claim),
  ];
  const message = `What has been written to it is not carried over. It stays on ${kindName(oldVolume)}, which is retained.`;
  return [...findings, warning('volume-displaced', kindName(claim), message)];
}
