import { listAt, textAt } from '../../lib/json.ts';
import { HIDDEN, hideValues } from '../objects/hiding.ts';

/**
 * A value shorter than this is hidden only where it is in quotes, since it may also be an ordinary word of the message.
 */
const MIN_BARE_LENGTH = 6;

/** Matches an object or list after "value: ", printed as JSON or in Go's format, with or without quotes around it. */
const STRUCTURE = /(?<=value: )(?:"(?:[[{]|map\[)(?:\\.|[^"\\])*"|[\w.*&(]*[[{].*[\]})](?=: |$))/s;
/** What Kubernetes appends when it refuses a change to a pod's spec. */
const DIFF = /\n.*/s;

function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/**
 * The message of an error response, with possible passwords hidden. The API server and its webhooks quote the values
 * that they reject.
 */
export function withoutQuotedValues(answer: unknown, sent: unknown): string | undefined {
  let message = textAt(answer, ['message']);
  if (message === undefined) return undefined;
  for (const cause of listAt(answer, ['details', 'causes'])) {
    const text = textAt(cause, ['message']);
    if (text) message = message.replace(text, () => text.replace(STRUCTURE, HIDDEN).replace(DIFF, ''));
  }
  // An array is a JSON patch. We send those only for fields that are safe to show, so they have nothing to hide.
  const { shown, hidden } = hideValues(Array.isArray(sent) ? {} : sent);
  const alsoShown = JSON.stringify(shown ?? null);
  // An admission policy may quote only the VALUE of `--password=VALUE`, so hide that part too.
  const values = hidden.flatMap((value) => [value, value.slice(value.indexOf('=') + 1)]);
  for (const value of values.sort((a, b) => b.length - a.length)) {
    const quoted = JSON.stringify(value);
    if (value === '' || alsoShown.includes(quoted)) continue;
    message = message.replaceAll(quoted, HIDDEN);
    if (value.length >= MIN_BARE_LENGTH && message.includes(value))
      message = message.replace(new RegExp(`(?<!\\w)${escaped(value)}(?!\\w)`, 'g'), HIDDEN);
  }
  return message;
}
