const LINE_BREAK = /[\n\v\f\r\u2028\u2029]/;

/** The prefix of each line of quoted text, such as an event or a log. */
export const GUTTER = '  | ';

/** Line breaks become spaces, so that text from a user or the cluster cannot start a line and pose as our advice. */
export function singleLine(text: string): string {
  return text.replace(/\s+/g, (space) => (LINE_BREAK.test(space) ? ' ' : space));
}

export function withGutter(text: string): string {
  return GUTTER + singleLine(text);
}
