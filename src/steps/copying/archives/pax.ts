// The `tar` library's own Pax class knows neither attributes nor sparse files, and drops a name with a line break.
import { BadArchive, bytesOf } from './entries.ts';

export type PaxFields = Record<string, string>;

const ATTRIBUTE = 'SCHILY.xattr.';
/** Metadata that only some programs write, and that is not kept. */
const FOREIGN = /^SCHILY\.(acl\.|fflags$)/;

/** The `comment` of our archives' first entry. It promises a last entry whose comment is `SEAL` and a checksum. */
export const SEALED = 'kubectl-storage: sealed';
export const SEAL = 'kubectl-storage: sha256 ';

/** Each record is "LENGTH KEY=VALUE\n", and the length counts its own digits. */
export function encodePax(fields: PaxFields): Buffer {
  const records = Object.entries(fields).map(([key, value]) => {
    const rest = ` ${key}=${value}\n`;
    return `${rest.length + String(rest.length + String(rest.length).length).length}${rest}`;
  });
  return bytesOf(records.join(''));
}

export function decodePax(bytes: Buffer): PaxFields {
  const fields: [string, string][] = [];
  for (let text = bytes.toString('latin1'); text !== '';) {
    const length = Number(/^\d+(?= )/.exec(text)?.[0]);
    const [, key, value = ''] = /^\d+ ([^=]+)=(.*)\n$/s.exec(text.slice(0, length)) ?? [];
    if (key === undefined || length > text.length)
      throw new BadArchive('The archive has a damaged pax header.');
    fields.push([key, value]);
    text = text.slice(length);
  }
  return Object.fromEntries(fields);
}

export function fieldsOfAttributes(attributes: Record<string, string> = {}): PaxFields {
  const escaped = (name: string): string => name.replaceAll('%', '%25').replaceAll('=', '%3D');
  return Object.fromEntries(
    Object.entries(attributes).map(([name, value]) => [ATTRIBUTE + escaped(name), value]),
  );
}

/** Foreign metadata is returned under its own key, so that it is reported as an attribute that cannot be kept. */
export function attributesOfFields(fields: PaxFields): Record<string, string> | undefined {
  const unescaped = (name: string): string =>
    name.replace(/%([\dA-F]{2})/g, (_, code: string) => String.fromCharCode(parseInt(code, 16)));
  const attributes = Object.entries(fields).flatMap(([key, value]): [string, string][] => {
    if (key.startsWith(ATTRIBUTE)) return [[unescaped(key.slice(ATTRIBUTE.length)), value]];
    const isRepeated = `${ATTRIBUTE}system.posix_acl_${key.split('.').at(-1)}` in fields;
    return FOREIGN.test(key) && !isRepeated ? [[key, value]] : [];
  });
  return attributes.length > 0 ? Object.fromEntries(attributes) : undefined;
}
