// What our archives keep in pax records, and which records the `tar` library's Parser cannot be trusted with.
import { BadArchive, bytesOf, shown, type Entry } from './entries.ts';

export type PaxFields = Record<string, string>;

/** The `comment` of our archives' first entry. It promises a last entry whose comment is `SEAL` and a checksum. */
export const SEALED = 'kubectl-storage: sealed';
export const SEAL = 'kubectl-storage: sha256 ';
/** Begins the `comment` of an entry whose path or link is not UTF-8. Both follow in base64. */
const NAMES = 'kubectl-storage: names ';

/** An attribute as it is, which GNU tar and bsdtar read, and in base64, which only bsdtar reads. */
const PLAIN = 'SCHILY.xattr.';
const BASE64 = 'LIBARCHIVE.xattr.';
/** Metadata that only some programs write, and that is not kept. */
const FOREIGN = /^SCHILY\.(acl\.|fflags$)/;
/** What the Parser puts for bytes that are not UTF-8. */
const REPLACED = '\uFFFD';

export const UNPACK_FIRST = 'Unpack it with tar into a folder, and copy that folder.';

const toBase64 = (bytes: string): string => bytesOf(bytes).toString('base64');
const fromBase64 = (text: string): string => Buffer.from(text, 'base64').toString('latin1');
const isAltered = (name = ''): boolean => bytesOf(name).toString().includes(REPLACED);

/** A text of the Parser's, with a character for each byte. */
export function asBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

export function sparseRefusal(): BadArchive {
  return new BadArchive('The archive has a sparse file, which cannot be read.', [
    "Make it again without GNU tar's --sparse, or with bsdtar's --no-read-sparse. The copy makes the holes again.",
    UNPACK_FIRST,
  ]);
}

/** The records for what a header cannot hold. They are all ASCII, with no line break. */
export function fieldsOf({ path, link = '', attributes = {} }: Entry): PaxFields {
  const escaped = (name: string): string =>
    name.replace(/[^\w.-]/g, (byte) => `%${bytesOf(byte).toString('hex').toUpperCase()}`);
  const fields = Object.entries(attributes).map(([name, value]): [string, string] =>
    escaped(name) === name && /^[ -~]*$/.test(value)
      ? [PLAIN + name, value]
      : [BASE64 + escaped(name), toBase64(value).replace(/=+$/, '')],
  );
  if (isAltered(path) || isAltered(link))
    fields.push(['comment', `${NAMES}${toBase64(path)} ${toBase64(link)}`]);
  return Object.fromEntries(fields);
}

function unreadable(key: string): BadArchive {
  return new BadArchive(
    `The archive's pax record ${shown(asBytes(key))} cannot be read: it has a line break, is not UTF-8, or is damaged.`,
    ['Make the archive again with --format=gnu, or without --xattrs and --acls.', UNPACK_FIRST],
  );
}

/** From the Parser's `meta` event. The Parser reads that line by line as UTF-8, and drops the records that do not fit. */
export function fieldsOfMeta(text: string): PaxFields {
  const fields = new Map<string, string>();
  for (const record of text.split(/(?<=\n)(?=\d+ [^=\n]+=)/)) {
    const [, length, key, value = ''] = /^(\d+) ([^=]+)=(.*)\n$/s.exec(record) ?? [];
    if (key === undefined) throw new BadArchive('The archive has a damaged pax header.');
    if (key.startsWith('GNU.sparse.')) throw sparseRefusal();
    // bsdtar writes each attribute in both ways. The plain one does no harm, unless a line of it passes for a record.
    const twin = key.startsWith(PLAIN) ? fields.get(key.replace(PLAIN, BASE64)) : undefined;
    if (twin !== undefined && !/\n[^\n]*[a-z]=/.test(fromBase64(twin))) continue;
    if (Number(length) !== Buffer.byteLength(record) || value.includes('\n') || record.includes(REPLACED))
      throw unreadable(key);
    fields.set(key, value);
  }
  return Object.fromEntries(fields);
}

/** Foreign metadata is returned under its own key, so that it is reported as an attribute that cannot be kept. */
export function attributesOfFields(fields: PaxFields): Entry['attributes'] {
  const unescaped = (name: string): string =>
    asBytes(name).replace(/%([\dA-F]{2})/g, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
  const attributes = Object.entries(fields).flatMap(([key, value]): [string, string][] => {
    if (key.startsWith(BASE64)) return [[unescaped(key.slice(BASE64.length)), fromBase64(value)]];
    if (key.startsWith(PLAIN)) return [[unescaped(key.slice(PLAIN.length)), asBytes(value)]];
    return FOREIGN.test(key) ? [[asBytes(key), asBytes(value)]] : [];
  });
  return attributes.length > 0 ? Object.fromEntries(attributes) : undefined;
}

/** Puts back the names that the Parser has altered, which only our own archives allow. */
export function withExactNames(entry: Entry, comment: string): Entry {
  const names = comment.startsWith(NAMES) ? comment.slice(NAMES.length).split(' ').map(fromBase64) : [];
  const exact = (read: string, kept = ''): string => {
    if (!isAltered(read)) return read;
    const forms = [kept, `./${kept}`, `./${kept}/`];
    const name = forms.find((form) => asBytes(bytesOf(form).toString()) === read);
    if (name !== undefined) return name;
    throw new BadArchive(`The archive has a name that is not UTF-8, or has U+FFFD in it: ${shown(read)}.`, [
      UNPACK_FIRST,
    ]);
  };
  return { ...entry, path: exact(entry.path, names[0]), link: entry.link && exact(entry.link, names[1]) };
}
