import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import { isObjectName } from '../kube/objects/names.ts';
import { UsageError } from '../lib/errors.ts';

const WORD = /^[A-Za-z0-9]([-\w.]{0,61}[A-Za-z0-9])?$/;

function problemWith(key: string, value: string | undefined): string | undefined {
  if (value === undefined) return 'is not KEY=VALUE';
  if (key.startsWith(OUR_PREFIX)) return `has the prefix ${OUR_PREFIX}, which is the plugin's own`;
  const [name = '', prefix, ...more] = key.split('/').toReversed();
  if (more.length > 0 || !WORD.test(name) || (prefix !== undefined && !isObjectName(prefix)))
    return 'does not have a valid key';
  return value === '' || WORD.test(value) ? undefined : 'does not have a valid value';
}

/** The values of `--label`. Each may hold several pairs, with commas between, as for `kubectl run --labels`. */
export function parseLabels(texts: string[]): Record<string, string> {
  const labels = new Map<string, string>();
  for (const pair of texts.flatMap((text) => text.split(',')).map((one) => one.trim())) {
    const [, key = pair, value] = /^([^=]*)=(.*)$/s.exec(pair) ?? [];
    const problem =
      problemWith(key, value) ??
      ((labels.get(key) ?? value) === value ? undefined : 'gives its key a second value');
    if (problem) {
      throw new UsageError(`--label ${JSON.stringify(pair)} ${problem}.`, [
        'Write it like team=storage or example.com/owner=ops: up to 63 letters, digits, "-", "_" and "." on each side.',
      ]);
    }
    labels.set(key, value ?? '');
  }
  return Object.fromEntries(labels);
}
