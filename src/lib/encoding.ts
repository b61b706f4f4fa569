import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** As kubectl reads a file: UTF-8, or what a byte order mark says. A stray byte becomes U+FFFD. */
export function decode(bytes: Buffer): string {
  return legacyHookDecode(bytes, 'utf-8');
}
