import { error, warning, type Finding } from '../model/findings.ts';
import { sameJson } from '../model/json.ts';
import { address, spell } from '../model/kinds.ts';
import type { Claim, Volume } from '../model/objects.ts';
import { quantity } from '../model/quantity.ts';
import { shell } from '../model/shell.ts';
import { named, type Snapshot } from '../model/snapshot.ts';
import { areBound, capacityOf, isShared, policyOf, requestOf } from '../model/volumes.ts';
import { beingDeleted, isBeingDeleted, volumeBeingDeleted } from './being-deleted.ts';
import { quotaShortfall, withinLimitRange } from './quota.ts';
import { volumeInSource } from './sources.ts';
import { claimDeletable } from './claim-deletion.ts';

/** `command` is what the user typed, up to its flags. */
export function claimInTheWay(claim: Claim, command: string[]): Finding {
  const replace = shell`kubectl storage ${command} --replace -n ${claim.metadata.namespace ?? ''}`;
  const fix = ['Choose another name; or take its place, keeping both volumes:', replace];
  return error('name-taken', spell(claim), 'It exists already.', fix);
}

/** What holds for any volume that gets another claim. */
export function volumeCanGo(snapshot: Snapshot, volume: Volume, to: Claim): Finding[] {
  const fix = 'Take claimRef out of its source first.';
  const ofSource = volumeInSource(snapshot, volume, true).map((finding) =>
    finding.severity === 'error' ? { ...finding, fix } : finding,
  );
  return [
    ...ofSource,
    ...(to.metadata.namespace === snapshot.namespace ? withinLimitRange(snapshot, to) : []),
  ];
}

export function claimFits(snapshot: Snapshot, to: Claim, replaced: Claim[]): Finding[] {
  const shortfall = quotaShortfall(snapshot, [to], replaced);
  return shortfall
    ? [error('quota', spell(to), `It does not fit: ${shortfall}.`, 'Raise the quota first.')]
    : [];
}

/** The binder compares nothing once a volume and a claim point at each other. */
export function canTakeThePlace(
  snapshot: Snapshot,
  volume: Volume,
  claim: Claim,
  displaced: Volume,
): Finding[] {
  const findings = [...claimDeletable(snapshot, claim, true), ...volumeInSource(snapshot, displaced, false)];
  const differs = (has: string, wants: string): string => `It is ${has}, and ${spell(claim)} is ${wants}.`;
  const copy = 'Give it a claim of another name, and copy the data.';
  const [mode = 'Filesystem', wanted = 'Filesystem'] = [volume.spec.volumeMode, claim.spec.volumeMode];
  if (mode !== wanted) findings.push(error('volume-unfit', spell(volume), differs(mode, wanted), copy));
  const modes = volume.spec.accessModes ?? [];
  if (isShared(claim) && !claim.spec.accessModes?.every((one) => modes.includes(one)))
    findings.push(
      error('volume-unfit', spell(volume), differs(modes.join(), claim.spec.accessModes?.join() ?? ''), copy),
    );
  if (quantity(capacityOf(volume)) < quantity(requestOf(claim))) {
    const grow = shell`kubectl storage resize ${address(claim)} --size ${requestOf(claim)}`;
    findings.push(
      warning('volume-smaller', spell(volume), differs(capacityOf(volume), requestOf(claim)), [
        'Afterwards:',
        grow,
      ]),
    );
  }
  const message = `What has been written to it is not carried over. It stays on ${spell(displaced)}, which is retained.`;
  return [...findings, warning('volume-displaced', spell(claim), message)];
}

/** Whether two PersistentVolumes describe one disk in the same way. */
export function areSameDisk(a: Volume, b: Volume): boolean {
  const description = ({ spec }: Volume): unknown => ({
    ...spec,
    claimRef: null,
    persistentVolumeReclaimPolicy: null,
  });
  return sameJson(description(a), description(b));
}

/** Whether a volume is there to be rescued into this namespace, as `claim`. */
export function volumeIsFree(snapshot: Snapshot, volume: Volume, claim: string): Finding[] {
  const { namespace } = snapshot;
  const { name = '', namespace: home = namespace, uid } = volume.spec.claimRef ?? {};
  const finding = (make: typeof error, id: string, message: string, fix?: string | string[]): Finding[] => [
    make(id, spell(volume), message, fix),
  ];
  const holder = home === namespace ? named(snapshot, 'PersistentVolumeClaim', name) : undefined;
  const deletion = holder && areBound(volume, holder) ? beingDeleted(snapshot, holder) : [];
  if (deletion.length > 0) return deletion;
  if (isBeingDeleted(volume)) {
    const isBound = volume.status?.phase === 'Bound';
    return [
      volumeBeingDeleted(volume, isBound ? { name, namespace: home } : { name: claim, namespace }, isBound),
    ];
  }
  if (volume.status?.phase === 'Bound') {
    const there = home === namespace ? [] : ['--to-namespace', namespace];
    const rename = shell`kubectl storage rename pvc/${name} ${claim} -n ${home} ${there}`;
    return finding(error, 'volume-bound', `It is Bound to pvc/${name} in ${home}.`, [
      'Rename that claim:',
      rename,
    ]);
  }
  const isSameName = name === claim && home === namespace;
  return [
    ...(policyOf(volume) !== 'Retain' && uid
      ? finding(warning, 'reclaim-begun', `It is ${policyOf(volume)}, so its disk may be destroyed already.`)
      : []),
    ...(name && !uid && !isSameName
      ? finding(
          warning,
          'volume-reserved',
          `It is reserved for pvc/${name} in ${home}, which will not get it.`,
        )
      : []),
    ...(uid && home !== namespace
      ? finding(
          warning,
          'other-namespace',
          `Its data comes from namespace ${home}, and goes to ${namespace}.`,
          shell`To keep it there, pass -n ${home}.`,
        )
      : []),
  ];
}
