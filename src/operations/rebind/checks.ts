import { beingDeleted, isBeingDeleted, volumeBeingDeleted } from '../../checks/being-deleted.ts';
import { named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { Volume } from '../../kube/objects/types.ts';
import { areBound, policyOf } from '../../kube/objects/volumes.ts';
import { error, warning, type Finding } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { sameJson } from '../../plumbing/json.ts';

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
export function volumeIsFree(state: ClusterState, volume: Volume, claim: string): Finding[] {
  const { namespace } = state;
  const { name = '', namespace: home = namespace, uid } = volume.spec.claimRef ?? {};
  const finding = (make: typeof error, id: string, message: string, fix?: string | string[]): Finding[] => [
    make(id, kindName(volume), message, fix),
  ];
  const holder = home === namespace ? named(state, 'PersistentVolumeClaim', name) : undefined;
  const deletion = holder && areBound(volume, holder) ? beingDeleted(state, holder) : [];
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
