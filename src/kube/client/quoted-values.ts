import { listAt, textAt } from '../../lib/json.ts';
import { HIDDEN, hideValues } from '../objects/hiding.ts';

/** A shorter value is taken out only where it is in quotes, since it may also be a word of the message. */
const MIN_BARE_LENGTH = 6;

/** A whole object or list as JSON or as Go prints it, up to its last bracket; or one that is in quotes. */
const STRUCTURE = /(?<=value: )(?:"(?:[[{]|map\[)(?:\\.|[^"\\])*"|[\w.*&(]*[[{].*[\]})](?=: |$))/s;
/** What Kubernetes appends when it refuses a change to a pod's spec. */
const DIFF = /\n.*/s;

function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/** The API server and its webhooks quote what they reject. This is the answer's message, less what may be a password. */
export function withoutQuotedValues(answer: unknown, sent: unknown): string | undefined {
  let message = textAt(answer, ['message']);
  if (message === undefined) return undefined;
  for (const cause of listAt(answer, ['details', 'causes'])) {
    const text = textAt(cause, ['message']);
    if (text) message = message.replace(text, () => text.replace(STRUCTURE, HIDDEN).replace(DIFF, ''));
  }
  // A JSON patch is a list, and we send one only for fields that are shown.
  const { shown, hidden } = hideValues(Array.isArray(sent) ? {} : sent);
  const alsoShown = JSON.stringify(shown ?? null);
  // Of `--password=VALUE`, a policy may quote the value alone.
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
