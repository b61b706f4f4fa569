import { retirementOf, withEvidence, type Retirement } from '../../storage/retirement.ts';
import { ordersRollbacks, splitJournal, stampsOn } from '../../storage/stamp.ts';
import { stampFor, type Journal } from '../../engine/journal/read.ts';
import { displacedVolumes } from '../../engine/plan/outcome.ts';
import type { AuditIndex } from './inventory.ts';

export function endedAt({ progress, configMap }: Journal): string {
  const last = progress.runs.at(-1);
  return last?.endedAt ?? last?.startedAt ?? configMap.metadata.creationTimestamp ?? '';
}

/** An operation of format 1 marked no volume. Its journal and its stamp show the same, for as long as the record is kept. */
function ofFormat1(journal: Journal, { volumes }: AuditIndex): [string, Retirement][] {
  const { plan, progress } = journal;
  if (progress.state !== 'completed' || plan.steps.some(({ action }) => action === 'retire')) return [];
  const stamp = stampFor(journal);
  const deleted = new Set(plan.steps.flatMap((step) => (step.action === 'delete' && step.object.uid) || []));
  return displacedVolumes(plan).flatMap(({ volume: name, successor }): [string, Retirement][] => {
    const volume = volumes.get(name);
    const claimUid = volume?.spec.claimRef?.uid ?? '';
    if (!volume || !deleted.has(claimUid) || stampsOn(volume).findLast(ordersRollbacks)?.id !== stamp.id)
      return [];
    const by = { journal: stamp.journal, command: stamp.command, at: endedAt(journal) };
    return [[name, { ...by, claimUid, holds: 'unknown', successor: { name: successor } }]];
  });
}

/** By name, the volumes that our operations have left. */
export function retirementsIn(storage: AuditIndex): Map<string, Retirement> {
  const marked = [...storage.volumes].flatMap(([name, volume]): [string, Retirement][] => {
    const retirement = retirementOf(volume);
    return retirement
      ? [[name, withEvidence(retirement, volume, storage.volumes.get(retirement.successor.name))]]
      : [];
  });
  return new Map([...(storage.journals ?? []).flatMap((journal) => ofFormat1(journal, storage)), ...marked]);
}

/** Such as "move of deploy/web". The journal may be gone, but its name has the subject. */
export function nameOperation({ journal, command }: Pick<Retirement, 'journal' | 'command'>): string {
  const { name } = splitJournal(journal);
  return `${command} of ${name.replace(/^storage-([a-z]+)-(.+)\.\d+$/, '$1/$2')}`;
}
