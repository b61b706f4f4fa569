import { Header, type HeaderData } from 'tar/header';
import { Pax } from 'tar/pax';
import { bytesOf, type Entry } from './entries.ts';
import type { PaxFields } from './pax.ts';

export const BLOCK = 512;
export const END_OF_ARCHIVE = Buffer.alloc(2 * BLOCK);
const NAME_BYTES = 99;

/** The zeros that fill the last block of this many bytes. */
export function padding(length: number): Buffer {
  return END_OF_ARCHIVE.subarray(0, (BLOCK - (length % BLOCK)) % BLOCK);
}

function blockOf(data: HeaderData): Buffer {
  const block = Buffer.alloc(BLOCK);
  new Header({ mode: 0, uid: 0, gid: 0, mtime: new Date(0), ...data }).encode(block);
  return block;
}

function extension(type: HeaderData['type'], body: Buffer): Buffer[] {
  return [blockOf({ type, path: '././@Extension', size: body.length }), body, padding(body.length)];
}

/** `Pax` encodes a record of any key, but by itself only those that it knows. */
function paxBody(fields: PaxFields): Buffer {
  const pax = Object.assign(new Pax({}), fields);
  return Buffer.from(
    Object.keys(fields)
      .map((key) => pax.encodeField(key as keyof Pax))
      .join(''),
  );
}

/** The library writes names as UTF-8, so the header itself gets only short ones in ASCII. */
function fitted(name: string): string {
  const ascii = name.replace(/[^ -~]/g, '_');
  return ascii.length <= NAME_BYTES ? ascii : `${ascii.slice(0, NAME_BYTES - 1)}_`;
}

/**
 * All that comes before an entry's bytes. Other names get GNU's records, and not those of `Pax`, which can hold only
 * UTF-8, and from which the Parser reads no line break.
 */
export function headersOf(entry: Entry, fields: PaxFields = {}): Buffer {
  const { type, mode, uid, gid, mtime, device } = entry;
  const path = `./${entry.path}${type === 'Directory' ? '/' : ''}`.replace(/^\.\/\.\/$/, './');
  const link = type === 'Link' ? `./${entry.link}` : (entry.link ?? '');
  const long = (kind: HeaderData['type'], name: string): Buffer[] =>
    fitted(name) === name ? [] : extension(kind, bytesOf(`${name}\0`));
  return Buffer.concat([
    ...(Object.keys(fields).length > 0 ? extension('ExtendedHeader', paxBody(fields)) : []),
    ...long('NextFileHasLongLinkpath', link),
    ...long('NextFileHasLongPath', path),
    blockOf({
      type,
      mode,
      uid,
      gid,
      path: fitted(path),
      linkpath: fitted(link),
      mtime: new Date(mtime * 1000),
      size: type === 'File' ? entry.size : 0,
      devmaj: device?.major,
      devmin: device?.minor,
    }),
  ]);
}
