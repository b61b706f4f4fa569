import type { Holding } from '../checks/audit/estate.ts';
import { rowOf, type VolumeRow } from '../checks/audit/report.ts';
import { spell } from '../model/kinds.ts';
import { askChore, askClaim, type Chore } from '../ui/wizard/chores.ts';
import { audit } from './audit.ts';
import { retain } from './retain.ts';
import type { Place, Task } from './wizard-task.ts';

function boundClaims({ estate }: Place): [Holding, VolumeRow][] {
  return [...estate.holdings.values()]
    .filter(({ claim }) => claim.status?.phase === 'Bound')
    .map((holding) => [holding, rowOf(holding)]);
}

async function retainTask(place: Place): Promise<Task> {
  const every = { value: undefined, cells: ['All of them'] };
  const holding = await askClaim<Holding | undefined>('Retain which claim?', boundClaims(place), [every]);
  const selection = holding ? { names: [spell(holding.claim)] } : { names: [], all: true };
  return {
    words: ['retain', selection.names[0] ?? '--all'],
    run: () => retain(place.session, selection, 'Retain', place.write),
  };
}

const TASKS: Record<Chore, (place: Place) => Task | Promise<Task>> = {
  audit: ({ session }) => ({ words: ['audit'], run: () => audit(session, {}) }),
  retain: retainTask,
};

export async function choreTask(place: Place): Promise<Task> {
  const hasClaims = boundClaims(place).length > 0;
  return TASKS[await askChore(hasClaims ? ['audit', 'retain'] : ['audit'])](place);
}
