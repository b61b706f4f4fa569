const PLAIN_WORD = /^[\w@%+=:,./-]+$/;

export function quote(word: string): string {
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
