// `--recopy` moves a claim to the class that it has already. A mark on the new claim keeps a repeat from doing so again.
import { type ClusterState, named, volumeOf } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../../kube/objects/metadata.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { type Choices, type MoveRequest, moveCommand } from './request.ts';

/** The uid of the class to which the claim was recopied. A class that is created again has another. */
const RECOPIED = `${OUR_PREFIX}recopied-to`;

function classUid(state: ClusterState, { className }: Choices): string {
  return named(state, 'StorageClass', className)?.metadata.uid ?? 'unknown';
}

export function recopyMark(state: ClusterState, choices: Choices): Record<string, string> {
  return choices.recopy ? { [RECOPIED]: classUid(state, choices) } : {};
}

export function awaitsRecopy(state: ClusterState, { metadata, spec }: Claim, choices: Choices): boolean {
  if (!choices.recopy || !spec.volumeName) return false;
  return metadata.annotations?.[RECOPIED] !== classUid(state, choices);
}

/** For claims that have nothing to move: how to copy them all the same, if the user may have meant that. */
export function adviseRecopy(state: ClusterState, claims: Claim[], request: MoveRequest): Advice[] {
  const bound = claims.filter(({ spec }) => spec.volumeName);
  if (request.recopy && bound.length > 0)
    return [
      'It has been recopied since that class was created. To allow another copy:',
      shell`kubectl annotate ${bound.map(kindName)} ${`${RECOPIED}-`} -n ${state.namespace}`,
    ];
  const created = named(state, 'StorageClass', request.className)?.metadata.creationTimestamp ?? '';
  const isOlder = (claim: Claim): boolean =>
    (volumeOf(state, claim)?.metadata.creationTimestamp ?? created) < created;
  return bound.some(isOlder)
    ? [
        'That class is newer than the disk, which may lack its settings. To copy all the same:',
        moveCommand({ ...request, recopy: true }),
      ]
    : [];
}
