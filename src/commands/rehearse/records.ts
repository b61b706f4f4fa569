// What the application's log says, and what that shows about its disk. records.sh prints these lines.
import { count } from '../../cli/views/text.ts';
import { sum } from '../../lib/lists.ts';

/** Consecutive records of one writer. */
export interface Run {
  writer: string;
  first: number;
  last: number;
}

/** What a pod found when it read every record. */
export interface Check {
  writer: string;
  /** The record that the pod had written last. */
  number: number;
  /** How many of the `total` records match their checksum. */
  intact: number;
  total: number;
  runs: Run[];
}

export type LogLine =
  | { is: 'wrote'; writer: string; number: number }
  | { is: 'checked'; check: Check }
  | { is: 'failed' }
  | { is: 'stopped' };

/** A damaged line of the index gives a run that cannot be read. The count of intact records shows that. */
function runsIn(text: string): Run[] {
  return [...text.matchAll(/ ([0-9a-f]{8}):(\d{1,9})-(\d{1,9})(?= |$)/g)].map(
    ([, writer = '', first, last]) => ({
      writer,
      first: Number(first),
      last: Number(last),
    }),
  );
}

export function parseLine(line: string): LogLine | undefined {
  const [, is, writer = '', rest = ''] =
    /^(wrote|checked|failed|stopped) ([0-9a-f]{8})(.*)$/s.exec(line) ?? [];
  if (is === 'failed' || is === 'stopped') return { is };
  const [number = 0, intact = 0, total = 0] = rest
    .trim()
    .split(' ', 3)
    .map((word) => Number(word) || 0);
  if (is === undefined || number === 0) return undefined;
  if (is === 'wrote') return { is, writer, number };
  return { is: 'checked', check: { writer, number, intact, total, runs: runsIn(rest) } };
}

/** The records that one writer has acknowledged. */
export interface Acknowledged extends Run {
  /** A restore or a rollback was to take the disk back to before this writer. */
  isDiscarded?: boolean;
}

/** An earlier writer's record follows a later one's, or two writers have used one number. */
function wroteTogether(runs: Run[]): boolean {
  return runs.some((run, index) =>
    runs
      .slice(0, index)
      .some(
        (earlier, at) =>
          earlier.writer !== run.writer &&
          (earlier.last >= run.first || runs.slice(0, at).some(({ writer }) => writer === run.writer)),
      ),
  );
}

function missingOf({ writer, first, last }: Run, check: Check): number {
  // The pod that checks has gone on writing since.
  const end = writer === check.writer ? check.number : last;
  const own = check.runs.filter((run) => run.writer === writer);
  const numbers = Array.from({ length: end - first + 1 }, (_, index) => first + index);
  return numbers.filter((number) => !own.some((run) => run.first <= number && number <= run.last)).length;
}

/** What is wrong with the records, as a sentence. */
export function faultIn(check: Check, writers: Acknowledged[]): string | undefined {
  const { intact, total, runs } = check;
  if (wroteTogether(runs)) return 'Two pods wrote to the disk together.';
  const lost = sum(writers.filter(({ isDiscarded }) => !isDiscarded).map((one) => missingOf(one, check)));
  if (lost > 0) return `The disk has lost ${count(lost, 'acknowledged record')}.`;
  if (intact < total) return `The disk has ${count(total - intact, 'record')} with a wrong checksum.`;
  if (writers.some(({ writer, isDiscarded }) => isDiscarded && runs.some((run) => run.writer === writer)))
    return 'The disk has records from after the moment that it was to go back to.';
  return undefined;
}
