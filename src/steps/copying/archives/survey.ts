import { Failure } from '../../../lib/errors.ts';
import { recordsOf } from './bytes.ts';
import { isPortable, shown, TOP, typeOfMode, type Entry, type Omissions } from './entries.ts';
import { ask, persist, type RemoteVolume } from './remote-volume.ts';
import { Tree } from './tree.ts';

/** Every name of a file is a `File` here. Those of one file have the same `inode`. */
export type Survey = Map<string, Entry & { inode?: string }>;

/** What a pod can keep. */
export interface Abilities {
  owners: boolean;
  attributes: boolean;
}

export const NEEDS_ATTRIBUTE_TOOLS = 'which takes an --image with getfattr and setfattr';

export async function abilitiesOf(volume: RemoteVolume): Promise<Abilities> {
  const words = (await ask(volume, ['list_abilities'])).split('\n');
  return { owners: words.includes('owners'), attributes: words.includes('attributes') };
}

const withoutDot = (path: string): string => path.replace(/^\.\//, '');

/** Calls `take` with each record of a function's output. After a lost connection it starts with the first again. */
function eachRecord(
  volume: RemoteVolume,
  name: string,
  end: string,
  take: (record: string, index: number) => void,
) {
  return persist(volume, async () => {
    let index = 0;
    for await (const record of recordsOf(volume.run([name]), end)) take(record, index++);
  });
}

async function listEntries(volume: RemoteVolume, sockets: Set<string>): Promise<Survey> {
  const survey: Survey = new Map();
  await eachRecord(volume, 'list_entries', '//\n', (record) => {
    const [format = '', uid, gid, mtime, size, blocks, names, inode, major = '', minor = '', ...words] =
      record.split(' ');
    const path = withoutDot(words.join(' '));
    const mode = parseInt(format, 16);
    const type = typeOfMode(mode);
    if (!type) return void sockets.add(path);
    const entry: Entry = {
      path,
      type,
      mode: mode & 0o7777,
      uid: Number(uid),
      gid: Number(gid),
      mtime: Number(mtime),
      size: 0,
    };
    if (type === 'File') Object.assign(entry, { size: Number(size), diskBytes: Number(blocks) * 512 });
    if (type.endsWith('Device')) entry.device = { major: parseInt(major, 16), minor: parseInt(minor, 16) };
    survey.set(path, type === 'File' && Number(names) > 1 ? { ...entry, inode } : entry);
  });
  return survey;
}

async function addContents(volume: RemoteVolume, survey: Survey): Promise<void> {
  await eachRecord(volume, 'list_checksums', '\n', (line) => {
    const entry = survey.get(withoutDot(line.slice(66)));
    if (entry) entry.checksum = line.slice(0, 64);
  });
  let entry: Entry | undefined;
  await eachRecord(volume, 'list_singly', '\0', (field, index) => {
    if (index % 2 === 0) entry = survey.get(withoutDot(field));
    else if (entry?.type === 'SymbolicLink') entry.link = field.slice(0, -1);
    else if (entry) entry.checksum = field.slice(0, 64);
  });
}

/** Reads getfattr's output, in which a backslash and three octal digits stand for a byte of a name. */
async function addAttributes(volume: RemoteVolume, survey: Survey): Promise<void> {
  const unescaped = (name: string): string =>
    name.replace(/\\([0-7]{3})/g, (_, code: string) => String.fromCharCode(parseInt(code, 8)));
  let entry: Entry | undefined;
  await eachRecord(volume, 'list_attributes', '\n', (line) => {
    if (line.startsWith('# file: ')) return void (entry = survey.get(withoutDot(unescaped(line.slice(8)))));
    const [name = '', value = ''] = line.split('=');
    if (entry && name !== '')
      (entry.attributes ??= {})[unescaped(name)] = Buffer.from(value.slice(2), 'hex').toString('latin1');
  });
}

/** Lists all that a volume holds, with a checksum of each file. */
export async function surveyVolume(
  volume: RemoteVolume,
  abilities: Abilities,
  sockets = new Set<string>(),
): Promise<Survey> {
  const survey = await listEntries(volume, sockets);
  // An empty volume has only its top folder.
  if (survey.size > 1) await addContents(volume, survey);
  if (abilities.attributes) await addAttributes(volume, survey);
  return survey;
}

/** Returns the attributes that can be kept, and notes the others. `hindrance` says why none can. */
export function keptAttributes(
  { path, attributes = {} }: Entry,
  omissions: Omissions,
  hindrance?: string,
): Entry['attributes'] {
  // An SELinux label belongs to the place where a file is, and every file has one there.
  const all = Object.entries(attributes).filter(([name]) => name !== 'security.selinux');
  const kept = all.filter(([name]) => isPortable(name) && !hindrance);
  for (const [name] of all)
    if (!isPortable(name)) omissions.add(`the attribute ${shown(name)}`, path);
    else if (hindrance) omissions.add(`the attribute ${shown(name)}, ${hindrance}`, path);
  return kept.length > 0 ? Object.fromEntries(kept) : undefined;
}

async function noteUnreadAttributes(volume: RemoteVolume, omissions: Omissions, why: string): Promise<void> {
  for (const [, count, name = ''] of (await ask(volume, ['count_attributes'])).matchAll(/^(\d+) (.*)$/gm))
    if (name !== 'security.selinux')
      omissions.add(`the attribute ${shown(name)}, ${why}`, undefined, Number(count));
}

/** What there is to copy from a volume. `hindrance` says why the destination can keep no attributes. */
export async function treeOfVolume(
  volume: RemoteVolume,
  omissions: Omissions,
  hindrance?: string,
): Promise<Tree> {
  volume.report('listing the files, and taking their checksums');
  const abilities = await abilitiesOf(volume);
  const sockets = new Set<string>();
  const survey = await surveyVolume(volume, abilities, sockets);
  if (!abilities.attributes)
    await noteUnreadAttributes(volume, omissions, hindrance ?? NEEDS_ATTRIBUTE_TOOLS);
  if (!abilities.owners && (await ask(volume, ['lost_and_found'])).trim() === 'unread')
    omissions.add(
      'lost+found, which only root can read, and which is empty unless fsck has recovered files',
      undefined,
      0,
    );
  for (const path of sockets) omissions.add('sockets', path);
  const tree = new Tree();
  const firstNames = new Map<string, string>();
  for (const { inode, ...entry } of survey.values()) {
    survey.delete(entry.path);
    const link = inode && firstNames.get(inode);
    if (inode && !link) firstNames.set(inode, entry.path);
    if (link) tree.add({ ...entry, type: 'Link', link });
    else if (entry.type === 'SymbolicLink' && !entry.link) omissions.add('links that vanished', entry.path);
    else tree.add({ ...entry, attributes: keptAttributes(entry, omissions, hindrance) });
  }
  if (!tree.entries.has(TOP)) throw new Failure('The pod did not list its volume.');
  return tree;
}
