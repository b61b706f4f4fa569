export interface Spread {
  median: number;
  /** The quartiles. */
  low: number;
  high: number;
}

export function spreadOf(values: number[]): Spread {
  const sorted = values.toSorted((a, b) => a - b);
  const at = (share: number) => {
    const index = (sorted.length - 1) * share;
    return sorted[Math.floor(index)] + (sorted[Math.ceil(index)] - sorted[Math.floor(index)]) * (index % 1);
  };
  return { median: at(0.5), low: at(0.25), high: at(0.75) };
}

export function median(values: number[]): number {
  return spreadOf(values).median;
}

/** `median (first quartile to third)`. */
export function shown(values: number[], unit = ' ms'): string {
  const { median, low, high } = spreadOf(values);
  const digits = unit === 'x' ? 2 : 0;
  return `${median.toFixed(digits)}${unit} (${low.toFixed(digits)} to ${high.toFixed(digits)})`;
}

/** One figure for each round, from that round's two measurements. */
export function paired(a: number[], b: number[], combine: (a: number, b: number) => number): number[] {
  return a.map((value, round) => combine(value, b[round]));
}

export function ratios(a: number[], b: number[]): number[] {
  return paired(a, b, (x, y) => x / y);
}

export function print(title: string, rows: Record<string, string>): void {
  const width = Math.max(...Object.keys(rows).map(({ length }) => length));
  const lines = Object.entries(rows).map(([name, figure]) => `  ${name.padEnd(width)}  ${figure}`);
  process.stdout.write(`\n${title}\n${lines.join('\n')}\n`);
}

export async function timed<T>(work: () => Promise<T>): Promise<{ ms: number; result: T }> {
  const began = performance.now();
  const result = await work();
  return { ms: performance.now() - began, result };
}

/** Measures each in turn, round after round, so that a slow spell of the machine hits all alike. */
export async function interleaved<T>(
  rounds: number,
  subjects: Record<string, () => Promise<T>>,
): Promise<Record<string, T[]>> {
  const samples = Object.fromEntries(Object.keys(subjects).map((name) => [name, [] as T[]]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of Object.entries(subjects)) samples[name].push(await measure());
  }
  return samples;
}

export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 10);
