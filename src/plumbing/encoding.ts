import converter from 'encoding-japanese';

// The only encodings that the library may find. Its UNICODE takes each byte for one character, so it stands for any
// one-byte code page, and gives every byte back as it was.
converter.orders.splice(0, Infinity, 'UTF16LE', 'UTF16BE', 'UTF8', 'UNICODE');

/** The text of a manifest or a kubeconfig, without its byte order mark. */
export function decode(bytes: Buffer): string {
  return converter.convert(bytes, { to: 'UNICODE', type: 'string' }).replace(/^\ufeff/, '');
}

export function hasUnknownCodePage(bytes: Buffer): boolean {
  return converter.detect(bytes) === 'UNICODE';
}

/** Text in the encoding of `original`, with a byte order mark if that has one. */
export function encodeLike(original: Buffer, text: string): Buffer {
  const to = converter.detect(original) || 'UTF8';
  const encode = (part: string) =>
    Buffer.from(converter.convert(converter.stringToCode(part), to, 'UNICODE'));
  const mark = encode('\ufeff');
  return encode(to !== 'UNICODE' && original.subarray(0, mark.length).equals(mark) ? `\ufeff${text}` : text);
}
