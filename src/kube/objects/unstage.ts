// A kubelet removes a pod once the pod's own mounts are gone. It unmounts the device only afterwards (the unstage), and
// that writes out the file system. If the driver attaches nothing, no object shows when this has ended.
import { OUR_PREFIX } from './metadata.ts';
import { isFolderOnServer } from './shared-storage.ts';
import type { KubeObject, Volume } from './types.ts';
import { isShared } from './volumes.ts';

/** On a CSIDriver: how many seconds to allow in place of the default. */
export const UNMOUNT_SECONDS = `${OUR_PREFIX}unmount-seconds`;

const DEFAULT_SECONDS = 30;

/** Their files are on a server, where a second mount damages nothing. */
const FILE_DRIVERS = /nfs|smb|efs|file|cephfs|lustre|juicefs|fuse|blob|\bs3\b/;

/** As in `kubernetes.io/hostname`, `topolvm.io/node` and `openebs.io/nodeid`. */
const NODE_KEY = /\/(hostname|node|nodename|nodeid)$/i;

/** A kubelet never mounts and unmounts one volume at the same time, so a disk that only one node can reach is safe. */
function isOnOneNode({ spec }: Volume): boolean {
  const [term, ...others] = spec.nodeAffinity?.required?.nodeSelectorTerms ?? [];
  const namesNode = term?.matchExpressions?.some(
    ({ key, operator, values }) => NODE_KEY.test(key) && operator === 'In' && values?.length === 1,
  );
  return !!namesNode && others.length === 0;
}

/** How long to allow for the unstage of a volume that has no attachment. Undefined if it needs no time. */
export function unstageSeconds(volume: Volume, driver: KubeObject | undefined): number | undefined {
  const { csi } = volume.spec;
  if (!csi || isShared(volume)) return undefined;
  const said = driver?.metadata.annotations?.[UNMOUNT_SECONDS] ?? '';
  if (/^\d{1,4}$/.test(said)) return Number(said) || undefined;
  const isSafe = FILE_DRIVERS.test(csi.driver) || isFolderOnServer(volume) || isOnOneNode(volume);
  return isSafe ? undefined : DEFAULT_SECONDS;
}
