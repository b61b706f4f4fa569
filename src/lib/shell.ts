const PLAIN_WORD = /^[\w@%+=:,./-]+$/;

/** Control characters, line separators, and those that reorder text. */
const UNPRINTABLE = /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu;

/** Escapes as bytes, because the bash of macOS has no `\u`. */
function escaped(character: string): string {
  return character === '\n' ? '\\n' : encodeURIComponent(character).replaceAll('%', '\\x');
}

/** One word for a shell, on one line. */
export function quote(word: string): string {
  if (word.search(UNPRINTABLE) >= 0) {
    // Not \', which would end the word in a shell that lacks $'…', such as an old dash.
    const safe = word.replaceAll('\\', '\\\\').replaceAll("'", '\\x27');
    return `$'${safe.replace(UNPRINTABLE, escaped)}'`;
  }
  return PLAIN_WORD.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** A command for a person to paste. Each value becomes one word; an array, one word for each item. */
export function shell(text: TemplateStringsArray, ...values: (string | number | string[])[]): string {
  const words = values.map((value) => [value].flat().map(String).map(quote).join(' '));
  return text.reduce((line, part, index) => {
    const word = words[index - 1] ?? '';
    return (word === '' ? line.trimEnd() : line + word) + part;
  });
}
