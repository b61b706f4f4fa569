import { expect, test } from 'vitest';
import { decode, encodeLike, hasUnknownCodePage } from '../../../src/plumbing/encoding.ts';

const UNICODE = '# été 李 😀\r\na: b\n';
const forms = {
  'UTF-8': (text) => Buffer.from(text),
  'UTF-16LE': (text) => Buffer.from(text, 'utf16le'),
  'UTF-16BE': (text) => Buffer.from(text, 'utf16le').swap16(),
};

test.each(Object.keys(forms).flatMap((form) => [true, false].map((bom) => [form, bom])))(
  '%s, BOM %s, is read and written back in the same form',
  (form, bom) => {
    const save = (text) => forms[form](bom ? `\ufeff${text}` : text);
    const bytes = save(UNICODE);
    expect([decode(bytes), hasUnknownCodePage(bytes)]).toEqual([UNICODE, false]);
    expect(encodeLike(bytes, `c: d\n${UNICODE}`)).toEqual(save(`c: d\n${UNICODE}`));
  },
);

test('a one-byte code page gets every byte back', () => {
  const upperHalf = Buffer.from(Array.from({ length: 128 }, (_, index) => 128 + index));
  // The second is also valid Shift JIS.
  for (const bytes of [upperHalf, Buffer.from('# étés', 'latin1')]) {
    expect(hasUnknownCodePage(bytes)).toBe(true);
    expect(encodeLike(bytes, decode(bytes))).toEqual(bytes);
  }
});

test('an empty file is empty text', () => {
  expect(decode(Buffer.alloc(0))).toBe('');
});
