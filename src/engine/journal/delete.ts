import { journalCommand } from '../plan/advice.ts';
import { ignoreStatus } from '../../kube/client/api-error.ts';
import { Cluster } from '../../kube/client/cluster.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import type { ConfigMap } from '../../kube/objects/types.ts';
import { Failure } from '../../lib/errors.ts';

/**
 * The only code that deletes a journal. Its Secrets go with it, since it owns them. Resolves to false, with nothing
 * deleted, if the journal has changed since it was read: a run may have taken it over, and need it.
 */
export async function deleteJournal(cluster: Cluster, asRead: ConfigMap): Promise<boolean> {
  const deleting = cluster.delete(asRead).then(() => true);
  return (await ignoreStatus([409], deleting)) ?? false;
}

/**
 * Like `deleteJournal`, but fails if the journal has changed. For a command that cannot continue while the journal
 * exists.
 */
export async function deleteJournalOrFail(cluster: Cluster, asRead: ConfigMap): Promise<void> {
  if (await deleteJournal(cluster, asRead)) return;
  throw new Failure(`The journal ${kindName(asRead)} has just been changed by someone else, so it is kept.`, [
    'To see how things stand:',
    journalCommand('status', asRead.metadata),
  ]);
}
