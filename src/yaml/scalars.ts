const words = (value: unknown, spellings: string): [string, unknown][] =>
  spellings.split(' ').map((spelling) => [spelling, value]);

const WORDS = new Map<string, unknown>([
  ['', null],
  ...words(null, '~ null Null NULL'),
  ...words(true, 'y Y yes Yes YES on On ON true True TRUE'),
  ...words(false, 'n N no No NO off Off OFF false False FALSE'),
  ...words(NaN, '.nan .NaN .NAN'),
  ...words(Infinity, '.inf .Inf .INF +.inf +.Inf +.INF'),
  ...words(-Infinity, '-.inf -.Inf -.INF'),
]);
const INTEGER = /^([-+]?)(0x[\da-f]+|0o?[0-7]+|0b[01]+)$/i;
const DECIMAL = /^[-+]?(\.\d+|\d+(\.\d*)?)(e[-+]?\d+)?$/i;

/**
 * An unquoted scalar as kubectl reads it: YAML 1.1, but dates and `1:20` stay text, and `0o17` and `08` are
 * numbers.
 */
export function plainValue(text: string): unknown {
  if (WORDS.has(text)) return WORDS.get(text);
  if (!/^([-+\d]|\.\d)/.test(text)) return text;
  const digits = text.replaceAll('_', '');
  const [, sign, integer] = INTEGER.exec(digits) ?? [];
  if (integer) {
    const size = Number(integer.replace(/^0(?=\d)/, '0o'));
    if (size <= 2 ** 64) return sign === '-' ? 0 - size : size;
  }
  return DECIMAL.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : text;
}
