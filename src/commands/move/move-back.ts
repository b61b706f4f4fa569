import { all, named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { ref } from '../../kube/objects/kinds.ts';
import { zoneOf } from '../../kube/objects/scheduling.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import type { Claim, Volume } from '../../kube/objects/types.ts';
import { classOfClaim, requestOf, WRITABLE_MODES } from '../../kube/objects/volumes.ts';
import { sameJson } from '../../lib/json.ts';
import { groupBy } from '../../lib/lists.ts';
import type { Command } from '../../lib/shell.ts';
import { isPlaced } from '../../planning/placement/replicas.ts';
import type { RecoveryContext } from '../../recovery/context.ts';
import { moveCommand, moveRequest, targetsOf, type Choices } from './request.ts';
import { claimsOfRequest } from './scope.ts';

function placeOf(state: ClusterState, volume: Volume | undefined): Pick<Choices, 'zone' | 'node'> {
  const nodes = all(state, 'Node').filter(
    (node) => volume?.spec.nodeAffinity && matchesNodeAffinity(node, volume),
  );
  const [first] = nodes;
  if (!first) return {};
  const zone = zoneOf(first);
  const isWholeZone = all(state, 'Node').every((node) => (zoneOf(node) === zone) === nodes.includes(node));
  return isWholeZone ? { zone } : { node: first.metadata.name };
}

/** The old value of each thing that the move has changed. */
function choicesBefore(state: ClusterState, asked: Choices, claim: Claim, volume: string): Choices {
  const modes = Object.values(WRITABLE_MODES);
  return {
    className: (asked.className && classOfClaim(claim)) || undefined,
    size: asked.size && requestOf(claim),
    accessMode: asked.accessMode && modes.findLast((mode) => claim.spec.accessModes?.includes(mode)),
    ...(isPlaced(asked) && placeOf(state, named(state, 'PersistentVolume', volume))),
  };
}

/** The commands that copy today's data back to where it was. */
export function moveBack({ intent, plan, state }: RecoveryContext): [string, ...Command[]] {
  const request = moveRequest.parse(plan.request);
  const moved = intent.storage.displaced.flatMap(({ claim: name, volume }) => {
    const claim = Object.values(plan.objects).find(
      (one): one is Claim => one.metadata.name === name && (one as Claim).spec?.volumeName === volume,
    );
    return claim ? { name, choices: choicesBefore(state, request, claim, volume) } : [];
  });
  if (moved.some(({ choices }) => Object.values(choices).every((choice) => choice === undefined)))
    return ['move the data again, to a class or a place of your choice: its old volume was in none.'];
  const isInPlace = ({ choices }: (typeof moved)[number]): boolean =>
    sameJson(choices, {
      ...choices,
      className: request.className,
      size: request.size,
      accessMode: request.accessMode,
      zone: undefined,
      node: undefined,
    });
  if (request.recopy && moved.some(isInPlace))
    return ['move the data again, to a class that has the settings of its old volume.'];
  const groups = [...groupBy(moved, ({ choices }) => [JSON.stringify(choices)]).values()];
  // Prefer the original targets, because naming a StatefulSet also moves its claim templates back. But if the move
  // left some of the targets' claims alone, name each moved claim instead.
  const isWhole =
    groups.length === 1 &&
    claimsOfRequest(state, request).every(({ metadata }) => moved.some(({ name }) => name === metadata.name));
  // The way back keeps how the move was made, and none of what it selected or where it went.
  const { rolling, cold, verifyFull, image, asOwner, relabel, network, resources } = request;
  const { sourcePaused, restoreReclaimPolicy } = request;
  const ofCopy = { cold, verifyFull, image, asOwner, relabel, network, resources };
  const how = { ...ofCopy, rolling, sourcePaused, restoreReclaimPolicy };
  // A snapshot cannot be restored on a smaller volume.
  const method = request.size ? {} : { method: request.method, snapshotClass: request.snapshotClass };
  const commands = groups.map((group) => {
    const targets = isWhole
      ? targetsOf(request)
      : group.map(({ name }) => ref('PersistentVolumeClaim', name, plan.namespace));
    return moveCommand({
      command: 'move',
      target: targets[0]!,
      targets,
      ...group[0].choices,
      ...how,
      ...method,
    });
  });
  return ['move the data back:', ...commands];
}
