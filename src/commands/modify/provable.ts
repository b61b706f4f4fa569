// Whether a pod can prove that a new description of a volume leads to the same disk.
import { type ClusterState, all } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { isReady } from '../../kube/objects/pods.ts';
import { matchesNodeAffinity } from '../../kube/objects/selectors.ts';
import type { Volume, Claim } from '../../kube/objects/types.ts';
import { error, info, warning, type Finding } from '../../lib/findings.ts';
import { valueAt } from '../../lib/json.ts';
import { podsNaming } from '../../planning/checks/users.ts';
import { type ModifyRequest, givesAddress } from './request.ts';
import { isFolderOfNode, type Redescription } from './scope.ts';

/** Whether a pod could leave a file on the volume. */
export function takesMark({ spec }: Volume): boolean {
  const isReadOnly = Object.values(spec).some((source) => valueAt(source, ['readOnly']) === true);
  return (
    spec.volumeMode !== 'Block' && !isReadOnly && !spec.accessModes?.every((mode) => mode === 'ReadOnlyMany')
  );
}

/** The one node that has the files of a folder on a node. Its volume need not say which, but a pod that runs on it does. */
export function nodeOfFolder(state: ClusterState, claim: Claim, volume: Volume): string | undefined {
  const nodes = all(state, 'Node')
    .filter((node) => matchesNodeAffinity(node, volume))
    .map(({ metadata }) => metadata.name);
  const used = new Set(podsNaming(state, claim).flatMap(({ spec }) => spec.nodeName ?? []));
  const [only, ...others] = nodes.length === 1 ? nodes : used;
  return isFolderOfNode(volume) && others.length === 0 ? only : undefined;
}

function folderCanBeMarked(
  state: ClusterState,
  { claim, volume }: Redescription,
  { node }: ModifyRequest,
): Finding[] {
  if (!isFolderOfNode(volume)) return [];
  const present = nodeOfFolder(state, claim, volume);
  const refuse = (message: string, fix: string): Finding[] => [
    error('cannot-prove', kindName(volume), message, fix),
  ];
  if (!present)
    return refuse(
      'Neither it nor a running pod says which node has its files, so no mark can be left there.',
      'Start the application first, or pass --expect-file PATH=TEXT, with a file and a text that only this disk has.',
    );
  if (volume.spec.nodeAffinity || (node ?? present) === present) return [];
  return refuse(
    `It names no node, and its files are on node/${present}. After a failed proof, the application could start on another node's empty folder.`,
    `To copy the files, use move --node. If both nodes have this disk, run modify --node ${present} first.`,
  );
}

export function canBeProved(state: ClusterState, one: Redescription, request: ModifyRequest): Finding[] {
  const { volume } = one;
  const object = kindName(volume);
  const { expectFile } = request;
  const isBlock = volume.spec.volumeMode === 'Block';
  const why = isBlock ? 'It is a raw block device' : 'It is read-only';
  if (!givesAddress(request))
    return takesMark(volume)
      ? []
      : [info('same-address', object, `${why}, so no mark is left on it. It keeps the id of its disk.`)];
  if (isBlock)
    return [
      error('cannot-prove', object, `${why}, so nothing can show that the new address has the same disk.`),
    ];
  if (expectFile) {
    const message = `Any disk whose ${expectFile.path} has that text will pass for it, even an older copy.`;
    return [warning('disk-vouched', object, message, 'Choose a text that only this disk has.')];
  }
  const isReached = all(state, 'Node').some((node) => isReady(node) && matchesNodeAffinity(node, volume));
  const ofFolder = isReached ? folderCanBeMarked(state, one, request) : [];
  if (ofFolder.length > 0) return ofFolder;
  if (takesMark(volume) && isReached) return [];
  const message = `${isReached ? why : 'No Ready node can mount it as it is'}, so no mark can be left on it to know it by.`;
  return [
    error(
      'cannot-prove',
      object,
      message,
      'Pass --expect-file PATH=TEXT, with a file and a text that only this disk has.',
    ),
  ];
}
