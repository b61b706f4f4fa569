// Whether a pod that keeps its claim still finds the same files at the same paths.
import { posix } from 'node:path';
import { usesOf, type Use } from '../migrate/mounts.ts';
import type { Place } from '../migrate/places.ts';
import { podSpecOfReplica } from '../../kube/objects/statefulsets.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { preferring } from '../../lib/lists.ts';

export interface MountChange {
  /** The application will see other files where it had these. Otherwise they have only moved to another path. */
  hides: boolean;
  /** A sentence. */
  what: string;
}

/** These bring a few files of their own, and charts often put them inside a data folder. */
const SETTINGS = ['configMap', 'secret', 'projected', 'downwardAPI'];

interface OtherMount extends Use {
  volume: string;
}

/** The mounts of the pod's other volumes that an application can write to. */
function otherMounts(workload: Workload, { volumes }: Place): OtherMount[] {
  const spec = podSpecOfReplica(workload, 0);
  return (spec.volumes ?? [])
    .filter((volume) => !volumes.includes(volume.name) && !SETTINGS.some((kind) => kind in volume))
    .flatMap(({ name }) => usesOf(spec, [name]).map((use) => ({ ...use, volume: name })));
}

function isWithin(path: string, folder: string): boolean {
  return `${path}/`.startsWith(`${folder}/`);
}

/** The folder of the disk that this mount shows at `path`. */
function folderAt({ path: mountPath, subPath }: Use, path = mountPath): string {
  return posix.join('/', subPath, path.slice(mountPath.length), '.');
}

/** Init containers come and go between versions, so they count only if nothing else mounts the claim. */
function mainUses({ uses }: Place): Use[] {
  return preferring(uses, [({ isInit }) => !isInit]);
}

/** The innermost of these mounts that holds the path. */
function mountAt<T extends Use>(path: string, mounts: T[]): T | undefined {
  return mounts.filter((one) => isWithin(path, one.path)).sort((a, b) => b.path.length - a.path.length)[0];
}

function changeAt(path: string, folder: string, uses: Use[], others: OtherMount[]): MountChange | undefined {
  const mount = mountAt<Use | OtherMount>(path, [...uses, ...others]);
  if (mount && 'volume' in mount)
    return { hides: true, what: `A new mount, of volume ${mount.volume}, covers its files at ${path}.` };
  if (mount && folderAt(mount, path) === folder) return undefined;
  if (mount)
    return {
      hides: true,
      what: `${path} will show its folder ${folderAt(mount, path)}, and no longer ${folder}.`,
    };
  const elsewhere = uses.find((use) => isWithin(folder.replace(/\/$/, ''), folderAt(use).replace(/\/$/, '')));
  if (!elsewhere) return { hides: true, what: `Its folder ${folder}, now at ${path}, will not be mounted.` };
  const to = posix.join(elsewhere.path, folder.slice(folderAt(elsewhere).length), '.');
  return {
    hides: false,
    what: `Its files move from ${path} to ${to}, where the application may not look for them.`,
  };
}

/** The worst that happens to what the old pod's containers see of the claim. */
export function mountChange(old: Workload, from: Place, heir: Workload, to: Place): MountChange | undefined {
  const before = mainUses(from);
  const after = mainUses(to);
  const othersBefore = otherMounts(old, from);
  const othersAfter = otherMounts(heir, to);
  // A container that is gone or renamed is compared with each new one, and a sidecar's loss is no loss.
  const changes = before.flatMap((use) => {
    const heirs = preferring(
      [...new Set(after.map(({ container }) => container))],
      [(one) => one === use.container],
    );
    const own = <T extends Use>(mounts: T[], container: string): T[] =>
      mounts.filter((one) => one.container === container);
    const wasOwn = (path: string): boolean =>
      mountAt<Use>(path, own([...before, ...othersBefore], use.container)) === use;
    const outcomes = heirs.map((container) => {
      const uses = own(after, container);
      const others = own(othersAfter, container);
      const paths = [use.path, ...[...uses, ...others].map(({ path }) => path).filter(wasOwn)];
      return paths.flatMap((path) => changeAt(path, folderAt(use, path), uses, others) ?? []);
    });
    const isKeptElsewhere =
      !heirs.includes(use.container) && before.some(({ container }) => heirs.includes(container));
    if (isKeptElsewhere) return [];
    const unmounted = { hides: true, what: `No container will mount it, as one does now at ${use.path}.` };
    return outcomes.sort((a, b) => a.length - b.length)[0] ?? [unmounted];
  });
  return changes.find(({ hides }) => hides) ?? changes[0];
}

/** Whether the new pod has a volume of any kind at a path where the old one had this claim. */
export function isPathTaken(from: Place, heir: Workload): boolean {
  const mounts = otherMounts(heir, { ...from, volumes: [] });
  return mainUses(from).some(({ path }) => mounts.some((one) => one.path === path));
}
