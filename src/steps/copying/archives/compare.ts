import { TOP, type Entry } from './entries.ts';
import type { Abilities, Survey } from './survey.ts';
import type { Tree } from './tree.ts';

/** Whether the volume's entry is what the wanted one should have become. It may have further attributes. */
export function isSame(wanted: Entry, found: Entry | undefined, { owners }: Abilities): boolean {
  // The top folder belongs to root, so another user cannot change it.
  if (wanted.path === TOP && !owners) return true;
  return (
    found?.type === wanted.type &&
    found.checksum === wanted.checksum &&
    found.link === wanted.link &&
    found.mtime === wanted.mtime &&
    (wanted.type === 'SymbolicLink' || found.mode === wanted.mode) &&
    (!owners || (found.uid === wanted.uid && found.gid === wanted.gid)) &&
    found.device?.major === wanted.device?.major &&
    found.device?.minor === wanted.device?.minor &&
    Object.entries(wanted.attributes ?? {}).every(([name, value]) => found.attributes?.[name] === value)
  );
}

/** The paths at which a volume differs from the tree, or has more than it. */
export function differences(tree: Tree, survey: Survey, abilities: Abilities): string[] {
  const differing = [...survey.keys()].filter((path) => path !== TOP && !tree.entries.has(path));
  const inodes = new Set<string>();
  for (const wanted of tree.entries.values()) {
    const found = survey.get(wanted.path);
    const inode = found?.inode;
    const isRight =
      wanted.type === 'Link'
        ? inode !== undefined && inode === survey.get(wanted.link ?? '')?.inode
        : isSame(wanted, found, abilities) && !(inode && inodes.has(inode));
    if (inode && wanted.type === 'File') inodes.add(inode);
    if (!isRight) differing.push(wanted.path);
  }
  return differing;
}
