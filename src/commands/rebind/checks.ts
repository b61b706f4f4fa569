import { named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { Volume } from '../../kube/objects/types.ts';
import { areBound, policyOf } from '../../kube/objects/volumes.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { sameJson } from '../../lib/json.ts';
import { shell, mentioning } from '../../lib/shell.ts';
import { beingDeleted, isBeingDeleted, volumeBeingDeleted } from '../../planning/checks/being-deleted.ts';

/** Whether two PersistentVolumes describe one disk in the same way. */
export function areSameDisk(a: Volume, b: Volume): boolean {
  const description = ({ spec }: Volume): unknown => ({
    ...spec,
    claimRef: null,
    persistentVolumeReclaimPolicy: null,
  });
  return sameJson(description(a), description(b));
}

/** Checks that the volume can be bound to a claim named `claim` in this namespace. */
export function volumeIsFree(state: ClusterState, volume: Volume, claim: string): Finding[] {
  const { namespace } = state;
  const { name = '', namespace: home = namespace, uid } = volume.spec.claimRef ?? {};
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
    const message = `It is Bound to pvc/${name} in ${home}.`;
    return [error('volume-bound', kindName(volume), message, ['Rename that claim:', rename])];
  }
  const findings: Finding[] = [];
  if (uid && policyOf(volume) !== 'Retain') {
    const message = `Its reclaim policy is ${policyOf(volume)}, so its disk may be destroyed already.`;
    findings.push(warning('reclaim-begun', kindName(volume), message));
  }
  if (name && !uid && (name !== claim || home !== namespace)) {
    const message = `It is reserved for pvc/${name} in ${home}, which will not get it.`;
    findings.push(warning('volume-reserved', kindName(volume), message));
  }
  if (uid && home !== namespace) {
    const message = `Its data comes from namespace ${home}, and goes to ${namespace}.`;
    const fix = mentioning`To keep it there, pass -n ${home}.`;
    findings.push(warning('other-namespace', kindName(volume), message, fix));
  }
  return findings;
}
