import type { ClusterState } from '../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs } from '../kube/objects/kinds.ts';
import { quantity } from '../kube/objects/quantity.ts';
import type { Claim, Volume } from '../kube/objects/types.ts';
import { capacityOf, isShared, requestOf } from '../kube/objects/volumes.ts';
import { error, warning, type Finding } from '../messages/findings.ts';
import { shell } from '../messages/shell.ts';
import { claimDeletable } from './claim-deletion.ts';
import { quotaShortfall, withinLimitRange } from './quota.ts';
import { volumeInSource } from './sources.ts';

/** `command` is what the user typed, up to its flags. */
export function claimInTheWay(claim: Claim, command: string[]): Finding {
  const replace = shell`kubectl storage ${command} --replace -n ${claim.metadata.namespace ?? ''}`;
  const fix = ['Choose another name; or take its place, keeping both volumes:', replace];
  return error('name-taken', kindName(claim), 'It exists already.', fix);
}

/** What holds for any volume that gets another claim. */
export function volumeCanGo(state: ClusterState, volume: Volume, to: Claim): Finding[] {
  const fix = 'Take claimRef out of its source first.';
  const ofSource = volumeInSource(state, volume, true).map((finding) =>
    finding.severity === 'error' ? { ...finding, fix } : finding,
  );
  return [...ofSource, ...(to.metadata.namespace === state.namespace ? withinLimitRange(state, to) : [])];
}

export function claimFits(state: ClusterState, to: Claim, replaced: Claim[]): Finding[] {
  const shortfall = quotaShortfall(state, [to], replaced);
  return shortfall
    ? [error('quota', kindName(to), `It does not fit: ${shortfall}.`, 'Raise the quota first.')]
    : [];
}

/** The binder compares nothing once a volume and a claim point at each other. */
export function canTakeThePlace(
  state: ClusterState,
  volume: Volume,
  claim: Claim,
  displaced: Volume,
): Finding[] {
  const findings = [...claimDeletable(state, claim, true), ...volumeInSource(state, displaced, false)];
  const differs = (has: string, wants: string): string => `It is ${has}, and ${kindName(claim)} is ${wants}.`;
  const copy = 'Give it a claim of another name, and copy the data.';
  const [mode = 'Filesystem', wanted = 'Filesystem'] = [volume.spec.volumeMode, claim.spec.volumeMode];
  if (mode !== wanted) findings.push(error('volume-unfit', kindName(volume), differs(mode, wanted), copy));
  const modes = volume.spec.accessModes ?? [];
  if (isShared(claim) && !claim.spec.accessModes?.every((one) => modes.includes(one)))
    findings.push(
      error(
        'volume-unfit',
        kindName(volume),
        differs(modes.join(), claim.spec.accessModes?.join() ?? ''),
        copy,
      ),
    );
  if (quantity(capacityOf(volume)) < quantity(requestOf(claim))) {
    const grow = shell`kubectl storage resize ${kubectlArgs(claim)} --size ${requestOf(claim)}`;
    findings.push(
      warning('volume-smaller', kindName(volume), differs(capacityOf(volume), requestOf(claim)), [
        'Afterwards:',
        grow,
      ]),
    );
  }
  const message = `What has been written to it is not carried over. It stays on ${kindName(displaced)}, which is retained.`;
  return [...findings, warning('volume-displaced', kindName(claim), message)];
}
