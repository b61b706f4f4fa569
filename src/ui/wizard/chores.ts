import type { VolumeRow } from '../../checks/audit/report.ts';
import { NONE } from '../text.ts';
import { choose, pick, type Choice } from './choose.ts';

const CHORES = {
  audit: 'show what could lose data or hang',
  retain: 'make a disk outlive its claim',
};
export type Chore = keyof typeof CHORES;

export function askChore(possible: Chore[]): Promise<Chore> {
  return choose(
    'What would you like to do?',
    possible.map((chore) => ({ value: chore, cells: [chore, CHORES[chore]] })),
  );
}

export function askClaim<T>(message: string, rows: [T, VolumeRow][], others: Choice<T>[] = []): Promise<T> {
  return pick(message, {
    header: ['CLAIM', 'WORKLOAD', 'SIZE', 'CLASS', 'POLICY'],
    dispensable: ['WORKLOAD'],
    rows: rows.map(([value, row]) => ({
      value,
      cells: [row.claim ?? '', row.workloads[0] ?? NONE, row.size, row.class ?? NONE, row.policy ?? '?'],
    })),
    others,
  });
}
