import { unmarkedRetirements } from '../../engine/journal/upgrade.ts';
import { retirementOf, withEvidence, type Retirement } from '../../storage/retirement.ts';
import { splitJournal } from '../../storage/stamp.ts';
import type { Inventory } from './inventory.ts';

/** The volumes that our operations have retired, by name. */
export function retirementsIn(storage: Inventory): Map<string, Retirement> {
  const marked = [...storage.volumes].flatMap(([name, volume]): [string, Retirement][] => {
    const retirement = retirementOf(volume);
    return retirement
      ? [[name, withEvidence(retirement, volume, storage.volumes.get(retirement.successor.name))]]
      : [];
  });
  return new Map([
    ...(storage.journals ?? []).flatMap((journal) => unmarkedRetirements(journal, storage.volumes)),
    ...marked,
  ]);
}

/** Such as "move of deploy/web". The journal may be gone, but its name has the subject. */
export function nameOperation({ journal, command }: Pick<Retirement, 'journal' | 'command'>): string {
  const { name } = splitJournal(journal);
  return `${command} of ${name.replace(/^storage-([a-z]+)-(.+)\.\d+$/, '$1/$2')}`;
}
