import { posix } from 'node:path';
import { sameJson } from '../../plumbing/json.ts';
import { groupBy } from '../../plumbing/lists.ts';
import type { Volume } from './types.ts';
import { diskId, storagePath } from './volumes.ts';

/** Every way of saying where the volume's files are. Each ends in a slash, so that a folder is a prefix of its content. */
function locationsOf(volume: Volume): string[] {
  const { hostPath, local, csi } = volume.spec;
  const { server = '', source = server, share = '' } = csi?.volumeAttributes ?? {};
  const [folder, path] = [hostPath ?? local, storagePath(volume)];
  if (folder) return [posix.join('folder:', folder.path, '/')];
  // An in-tree volume and its CSI twin have only the end of their ids in common.
  const disk = diskId(volume)?.split(/[/^]/).findLast(Boolean)?.toLowerCase();
  const isWholeShare = source && path?.startsWith('kubernetes.io/csi/');
  return [isWholeShare ? posix.join(source, share, '/') : (path ?? []), disk ? `disk:${disk}/` : []].flat();
}

function withParents(location: string): string[] {
  return [...location.matchAll(/\//g)].map(({ index }) => location.slice(0, index + 1));
}

/** A folder of one node is not that of another. */
function areOnOtherNodes({ spec: a }: Volume, { spec: b }: Volume): boolean {
  return (
    !!(a.hostPath ?? a.local) &&
    !!a.nodeAffinity &&
    !!b.nodeAffinity &&
    !sameJson(a.nodeAffinity, b.nodeAffinity)
  );
}

/** Returns a lookup for another volume that has the same disk or folder, or a folder within or around it. */
export function sharedStorageFinder(volumes: Volume[]): (volume: Volume) => Volume | undefined {
  const at = groupBy(volumes, locationsOf);
  const within = groupBy(volumes, (volume) => locationsOf(volume).flatMap(withParents));
  return (volume) =>
    locationsOf(volume)
      .flatMap((location) => [
        within.get(location) ?? [],
        ...withParents(location).map((parent) => at.get(parent) ?? []),
      ])
      .map((others) =>
        others.find(
          (other) => other.metadata.name !== volume.metadata.name && !areOnOtherNodes(volume, other),
        ),
      )
      .find(Boolean);
}
