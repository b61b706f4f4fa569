import { UsageError } from '../../lib/errors.ts';
import { quantity } from './quantity.ts';

const PREFIXES = ['k', 'M', 'G', 'T', 'P', 'E'];
const SIZE = /^(\d+(?:\.\d+)?|\.\d+)\s*([A-Za-z]*)$/;

/** The form that the API server stores: the largest unit of the same family that leaves a whole number. */
function canonicalSize(bytes: number, binary: boolean): string {
  const units = PREFIXES.map((prefix) => (binary ? `${prefix.toUpperCase()}i` : prefix));
  const unit = units.findLast((one) => bytes % quantity(`1${one}`) === 0) ?? '';
  return `${bytes / quantity(`1${unit}`)}${unit}`;
}

function unitAdvice(amount: string, unit: string): [string, string] {
  if (unit === '') return ['has no unit, so it means bytes', `Did you mean ${amount}Gi?`];
  if (unit === 'm') return ['means thousandths of a byte', `Did you mean ${amount}Mi?`];
  const prefix = /^([kmgtpe])i?b?$/i.exec(unit)?.[1]?.toUpperCase();
  if (!prefix) return ['is not a size', 'Write it like 500Mi, 20Gi or 2Ti.'];
  const decimal = prefix === 'K' ? 'k' : prefix;
  return [
    'has a unit that Kubernetes does not know',
    `Write ${amount}${prefix}i (powers of 1024) or ${amount}${decimal} (powers of 1000).`,
  ];
}

/** Parses `--size` into the form that the API server stores. */
export function parseSize(text: string): string {
  const reject = (problem: string, next: string): UsageError =>
    new UsageError(`--size ${JSON.stringify(text)} ${problem}.`, [next]);
  const [, amount, unit = ''] = SIZE.exec(text.trim()) ?? [];
  if (!amount) throw reject('is not a size', 'Write the whole new size, like 500Mi, 20Gi or 2Ti.');
  const bytes = Math.round(quantity(amount + unit));
  const isUnit = /^([kMGTPE]|[KMGTPE]i)$/.test(unit) || (unit === '' && bytes >= quantity('1Mi'));
  if (!isUnit) throw reject(...unitAdvice(amount, unit));
  if (bytes < quantity('1M')) throw reject('is too small for a volume', 'Give at least 1M.');
  if (!Number.isSafeInteger(bytes)) throw reject('is too large', 'Give less than 8Pi.');
  return canonicalSize(bytes, unit.endsWith('i'));
}

/** `20Gi` for `20G`, which is usually what the user meant. Undefined unless the unit is decimal. */
export function binaryEquivalent(size: string): string | undefined {
  return /\d[kMGTPE]$/.test(size) ? `${size.toUpperCase()}i` : undefined;
}
