import converter from 'encoding-japanese';

// Limits detection to these encodings. The library's UNICODE reads each byte as one character, so it covers any
// one-byte code page and writes every byte back unchanged.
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
