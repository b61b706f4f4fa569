const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const PART = /(\d+(?:\.\d+)?)(ms|s|m|h|d)/g;

/** Milliseconds in a duration as kubectl writes it (`90s`, `1h30m`, `7d`, or bare seconds); NaN if it is not one. */
export function parseDuration(text: string): number {
  if (/^\d+$/.test(text)) return Number(text) * 1000;
  if (text === '' || text.replace(PART, '') !== '') return NaN;
  return [...text.matchAll(PART)].reduce(
    (total, [, amount, unit]) => total + Number(amount) * (UNIT_MS[unit ?? ''] ?? NaN),
    0,
  );
}

export function formatDuration(ms: number): string {
  if (ms < 59_950) return `${Number((Math.max(ms, 0) / 1000).toFixed(1))}s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (hours >= 48) return `${Math.floor(hours / 24)}d`;
  const [large, small] = hours > 0 ? [`${hours}h`, `${minutes % 60}m`] : [`${minutes}m`, `${seconds % 60}s`];
  return small.startsWith('0') ? large : large + small;
}
