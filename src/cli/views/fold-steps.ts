import { groupBy } from '../../lib/lists.ts';
import type { StepView } from './step-views.ts';

/** A line of a plan's list of steps. */
export interface StepRow extends Pick<StepView, 'description' | 'downtime' | 'phase' | 'kubectl'> {
  /** The numbers of the steps that the row covers. In a repeated sequence, only the first row has numbers. */
  numbers?: [first: number, last: number];
  /** How many steps it stands for, if it is the first of several that are alike. */
  times?: number;
}

type Numbered = StepRow & Required<Pick<StepRow, 'numbers'>>;

/** A plan of this many steps fits a screen as it is. */
const FEW = 12;
const FEW_PHASES = 3;
/** Bounds the search. No sequence of steps for one claim is longer. */
const LONGEST_SEQUENCE = 24;

export function stepRows(steps: StepView[]): Numbered[] {
  return steps.map(({ description, downtime, phase, kubectl }, index) => ({
    description,
    downtime,
    phase,
    kubectl,
    numbers: [index + 1, index + 1],
  }));
}

export function numbersOf({ numbers }: StepRow): string {
  return [...new Set(numbers)].join('-');
}

/**
 * A key that is equal for steps that differ only in the volume or the replica. Steps that differ in workload, class or
 * size get different keys, so folding never hides such a difference.
 */
function shapeOf({ description, downtime }: StepRow): string {
  const shape = description
    .replace(/\bpv\/[^\s,]+/g, 'pv')
    .replace(/\b((?:pvc|pod|volumesnapshot)\/[^\s,]+?)-\d+(-(?:new|old|try)-[0-9a-f]{8})?(?=[\s,]|$)/g, '$1')
    .replace(/\b(NEW-VOLUME|SNAPSHOT)-\d+/g, '$1');
  return `${downtime} ${shape}`;
}

/** In a rolling move, an outage that is like an earlier one becomes one row. */
function foldOutages(rows: Numbered[]): Numbered[] {
  const seen = new Map<string, string>();
  const outages = groupBy(rows, ({ downtime, phase }) => (downtime ? [phase] : []));
  return rows.flatMap((row) => {
    const outage = row.downtime && row.phase !== undefined && outages.get(row.phase);
    if (!outage) return row;
    if (row !== outage[0]) return [];
    const whole: Numbered = { ...row, numbers: [row.numbers[0], row.numbers[0] + outage.length - 1] };
    const shape = outage.map(shapeOf).join('\n');
    const pod = /\bpod\/[^\s,]+/.exec(row.description)?.[0];
    const earlier = seen.get(shape);
    if (earlier && pod) return { ...whole, description: `The same as ${earlier}, for ${pod}` };
    seen.set(shape, numbersOf(whole));
    return outage;
  });
}

/** The sequence at `start` whose repetitions cover the most. */
function repetitionAt(shapes: string[], start: number): { length: number; times: number } {
  let best = { length: 1, times: 1 };
  for (let length = 1; length <= LONGEST_SEQUENCE; length++) {
    let end = start + length;
    while (end < shapes.length && shapes[end] === shapes[end - length]) end++;
    const times = Math.floor((end - start) / length);
    if (times > 1 && times * length > best.times * best.length) best = { length, times };
  }
  return best;
}

/** Shows a sequence that repeats for each volume or replica only once. The steps keep their numbers. */
export function foldSteps(steps: StepView[]): StepRow[] {
  if (steps.length <= FEW) return stepRows(steps);
  const rows = foldOutages(stepRows(steps));
  // With only a few outages, the plan is easier to read if each keeps its own row.
  const isFew = new Set(steps.flatMap(({ phase }) => phase ?? [])).size <= FEW_PHASES;
  const shapes = rows.map((row) =>
    isFew && row.numbers[0] < row.numbers[1] ? numbersOf(row) : shapeOf(row),
  );
  const folded: StepRow[] = [];
  for (let start = 0; start < rows.length;) {
    const { length, times } = repetitionAt(shapes, start);
    const all = rows.slice(start, (start += length * times));
    const numbers: Numbered['numbers'] = [all[0]!.numbers[0], all.at(-1)!.numbers[1]];
    const once = all
      .slice(0, length)
      .map((row, at) => ({ ...row, times, numbers: at ? undefined : numbers }));
    folded.push(...(times > 1 ? once : all));
  }
  return folded;
}
