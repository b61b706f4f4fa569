import { isIP } from 'node:net';
import { posix } from 'node:path';
import { distinctBy, groupBy } from '../../lib/lists.ts';
import { HOSTNAME } from './scheduling.ts';
import type { Volume } from './types.ts';
import { diskId } from './volumes.ts';

/** Another volume with the same disk or folder, or with a parent folder or subfolder. */
export interface Sharer {
  volume: Volume;
  /** False if the volumes only look alike: the same path under two server names, which may or may not be one server. */
  certain: boolean;
  /** False if one volume's folder is inside the other's. */
  isSame: boolean;
}

/** One way of saying where a volume's files are. */
interface Location {
  /** The kind of storage and the path. Ends in a slash, so that a folder's key is a prefix of its subfolders' keys. */
  key: string;
  /** The server that has the path. If absent, the key alone identifies the location. */
  server?: string;
  /** The server is a Filestore instance, which has no other address. */
  hasOneAddress?: boolean;
}

const FILESTORE_HANDLE = /^mode(?:Instance|Multishare)\//;
const EFS_HANDLE = /^(fs-[0-9a-f]+)(?::([^:]*))?(?::(fsap-[0-9a-f]+))?$/;

function keyOf(kind: string, ...path: string[]): string {
  return `${kind}:${posix.join('/', ...path, '/')}`;
}

function onServer(kind: string, server: string, ...path: string[]): Location {
  return { key: keyOf(kind, ...path), server: server.toLowerCase() };
}

function attributesOf({ spec }: Volume): Partial<Record<string, string>> {
  const attributes = Object.entries(spec.csi?.volumeAttributes ?? {});
  // The NFS, SMB and Azure drivers ignore the case of attribute names.
  return Object.fromEntries(attributes.map(([key, value]) => [key.toLowerCase(), value]));
}

function shareOf(volume: Volume): Location | undefined {
  const { nfs, csi } = volume.spec;
  const { server, source, share = '', subdir = '', ip, volume: exported } = attributesOf(volume);
  if (nfs) return onServer('share', nfs.server, nfs.path);
  if (ip && exported)
    return { ...onServer('share', ip, exported), hasOneAddress: FILESTORE_HANDLE.test(csi!.volumeHandle) };
  const [host, ...path] = (source ?? server ?? '').split(/[/\\]/).filter(Boolean);
  if (host) return onServer('share', host, ...path, share, subdir);
  const [, fileSystem, folder = '', accessPoint = ''] = EFS_HANDLE.exec(csi?.volumeHandle ?? '') ?? [];
  return fileSystem ? { key: keyOf(fileSystem, accessPoint, folder) } : undefined;
}

function cephFolderOf(volume: Volume): Location | undefined {
  const { cephfs } = volume.spec;
  if (cephfs) return onServer('cephfs', cephfs.monitors.toSorted().join(), cephfs.path ?? '/');
  const { clusterid = '', fsname = '', rootpath, subvolumepath, staticvolume } = attributesOf(volume);
  // A static volume is often a copy of a provisioned one, whose subvolumePath the driver then ignores.
  const path = staticvolume === 'true' ? (rootpath ?? subvolumepath) : (subvolumepath ?? rootpath);
  return path ? onServer('cephfs', `${clusterid}/${fsname}`, path) : undefined;
}

export function isFolderOnServer(volume: Volume): boolean {
  return (shareOf(volume) ?? cephFolderOf(volume)) !== undefined;
}

function diskLocationOf(volume: Volume): Location | undefined {
  const { csi } = volume.spec;
  const id = diskId(volume)?.toLowerCase();
  // The end of a Filestore handle is the name of the share, which is vol1 on most instances.
  if (csi && FILESTORE_HANDLE.test(csi.volumeHandle)) return { key: keyOf('filestore', csi.volumeHandle) };
  // An in-tree volume and a CSI volume for the same disk have only the end of their ids in common.
  const end = id?.split(/[/^]/).findLast(Boolean);
  return end ? { key: keyOf('disk', end), server: csi && id } : undefined;
}

function locationsOf(volume: Volume): Location[] {
  const folder = volume.spec.hostPath ?? volume.spec.local;
  if (folder) return [{ key: keyOf('folder', folder.path) }];
  // For the same RBD image, a static volume's handle equals a provisioned volume's `imageName`.
  const { imagename } = attributesOf(volume);
  const image = imagename ? { key: keyOf('disk', imagename.toLowerCase()) } : undefined;
  return [shareOf(volume), cephFolderOf(volume), diskLocationOf(volume), image].filter(
    (one) => one !== undefined,
  );
}

function withParents(key: string): string[] {
  return [...key.matchAll(/\//g)].map(({ index }) => key.slice(0, index + 1));
}

/** For each term of the volume's node affinity, the values that it allows for a label. */
function allowedNodes({ spec }: Volume): Map<string, string[]>[] {
  return (spec.nodeAffinity?.required?.nodeSelectorTerms ?? [{}]).map(
    ({ matchExpressions = [], matchFields = [] }) =>
      new Map(
        [...matchExpressions, ...matchFields]
          .filter(({ operator }) => operator === 'In')
          .map(({ key, values = [] }) => [key === 'metadata.name' ? HOSTNAME : key, values]),
      ),
  );
}

/**
 * Whether two node-local volumes are certainly on different nodes, where the same path is a different folder. Different
 * selectors can match the same node, so the node affinities must contradict each other.
 */
function areOnOtherNodes(a: Volume, b: Volume): boolean {
  const contradict = (one: Map<string, string[]>, other: Map<string, string[]>): boolean =>
    [...one].some(([key, values]) => other.get(key)?.every((value) => !values.includes(value)));
  return (
    !!(a.spec.hostPath ?? a.spec.local) &&
    allowedNodes(a).every((one) => allowedNodes(b).every((other) => contradict(one, other)))
  );
}

function isOneServer(a: Location, b: Location): boolean {
  return !a.server || !b.server || a.server === b.server;
}

function mayBeOneServer(a: Location, b: Location): boolean {
  // Every server has a root folder. That it contains the other volume's path does not suggest that the servers are the
  // same.
  if (a.key.endsWith(':/') !== b.key.endsWith(':/')) return false;
  const areAddresses = [a, b].every(({ server = '' }) => isIP(server));
  return !(areAddresses && (a.hasOneAddress || b.hasOneAddress));
}

/** Returns a lookup for all the other volumes that reach a volume's storage, or may. The certain ones come first. */
export function sharedStorageFinder(volumes: Volume[]): (volume: Volume) => Sharer[] {
  const places = volumes.flatMap((volume) => locationsOf(volume).map((location) => ({ volume, location })));
  const at = groupBy(places, ({ location }) => [location.key]);
  const within = groupBy(places, ({ location }) => withParents(location.key));
  return (volume) => {
    const sharers = locationsOf(volume).flatMap((own) =>
      [within.get(own.key) ?? [], ...withParents(own.key).map((parent) => at.get(parent) ?? [])]
        .flat()
        .filter((other) => other.volume.metadata.name !== volume.metadata.name)
        .filter((other) => !areOnOtherNodes(volume, other.volume))
        .filter(({ location }) => isOneServer(own, location) || mayBeOneServer(own, location))
        .map((other) => ({
          volume: other.volume,
          certain: isOneServer(own, other.location),
          isSame: own.key === other.location.key,
        })),
    );
    const certainFirst = sharers.toSorted((a, b) => Number(b.certain) - Number(a.certain));
    return distinctBy(certainFirst, (sharer) => sharer.volume.metadata.name);
  };
}
