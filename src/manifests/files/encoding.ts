import { isUtf8 } from 'node:buffer';

export interface Encoding {
  /** `latin1` stands for any one-byte code page: it gives every byte back as it was. */
  charset: 'utf8' | 'utf16le' | 'utf16be' | 'latin1';
  bom: boolean;
}

const BOM = '\ufeff';

function charsetOf(bytes: Buffer): Encoding['charset'] {
  const [first, second] = bytes;
  if (bytes.length % 2 === 0) {
    if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf16le';
    if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf16be';
  }
  return isUtf8(bytes) ? 'utf8' : 'latin1';
}

export function decode(bytes: Buffer): { text: string; encoding: Encoding } {
  const charset = charsetOf(bytes);
  const text =
    charset === 'utf16be' ? Buffer.from(bytes).swap16().toString('utf16le') : bytes.toString(charset);
  const bom = text.startsWith(BOM);
  return { text: bom ? text.slice(1) : text, encoding: { charset, bom } };
}

export function encode(text: string, { charset, bom }: Encoding): Buffer {
  const whole = bom ? BOM + text : text;
  return charset === 'utf16be' ? Buffer.from(whole, 'utf16le').swap16() : Buffer.from(whole, charset);
}

export function lineEndOf(text: string): string {
  return /\r?\n/.exec(text)?.[0] ?? '\n';
}
