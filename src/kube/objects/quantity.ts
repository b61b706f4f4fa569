const BINARY_UNITS = ['Ki', 'Mi', 'Gi', 'Ti', 'Pi', 'Ei'];
const MULTIPLIERS: Record<string, number> = {
  n: 1e-9,
  u: 1e-6,
  m: 1e-3,
  '': 1,
  ...Object.fromEntries(['k', 'M', 'G', 'T', 'P', 'E'].map((unit, index) => [unit, 1000 ** (index + 1)])),
  ...Object.fromEntries(BINARY_UNITS.map((unit, index) => [unit, 1024 ** (index + 1)])),
};

/** The value of a Kubernetes quantity such as `20Gi` or `500m`; NaN if it is not one. */
export function quantity(text: string | number | undefined): number {
  const match = /^([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)([A-Za-z]{0,2})$/.exec(String(text ?? 0));
  return match ? Number(match[1]) * (MULTIPLIERS[match[2] ?? ''] ?? NaN) : NaN;
}

export function formatBytes(bytes: number): string {
  const power = Math.min(BINARY_UNITS.length, Math.floor(Math.log2(Math.max(bytes, 1)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))}${BINARY_UNITS[power - 1] ?? 'B'}`;
}
