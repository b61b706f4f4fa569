import type { Session } from '../cli/base.ts';
import { deleteJournalOrFail } from '../engine/journal/delete.ts';
import { nameHolder } from '../engine/journal/holder.ts';
import { type Journal, type Saved, readSaved } from '../engine/journal/read.ts';
import { upgradedProgress } from '../engine/journal/upgrade.ts';
import { waitForLock } from '../engine/journal/wait-for-lock.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { Refusal } from '../lib/errors.ts';

function onceUnlocked({ cluster, terminal }: Session, journal: Journal): Promise<Journal> {
  return waitForLock(cluster, journal, (holder) =>
    terminal.say(`Waiting to see whether ${nameHolder(holder)} is still running...`),
  );
}

/** Deletes a journal once nobody holds it. */
export async function discard(session: Session, journal: Journal): Promise<void> {
  await deleteJournalOrFail(session.cluster, (await onceUnlocked(session, journal)).configMap);
}

/**
 * Waits until no run holds the journal. Resolves to the journal in the current format, and the content of its Secrets.
 */
export async function openJournal(
  session: Session,
  found: Journal,
): Promise<{ journal: Journal; saved: Saved }> {
  // Verify the seal before anything is printed, since the text of an edited journal cannot be trusted.
  await readSaved(session.cluster, found);
  const journal = await onceUnlocked(session, found);
  const { plan } = journal;
  const saved = await readSaved(session.cluster, journal);
  if (!saved)
    throw new Refusal(
      `The ${plan.request.command} of ${kindName(plan.subject)} had not yet saved its plan. Run it again.`,
    );
  return { journal: { ...journal, progress: upgradedProgress(journal) }, saved };
}
