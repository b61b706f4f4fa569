import { setTimeout as pause } from 'node:timers/promises';
import type { Cluster } from '../../kube/client/cluster.ts';
import { kindName, kubectlArgs, type Ref } from '../../kube/objects/kinds.ts';
import { Refusal } from '../../lib/errors.ts';
import { shell } from '../../lib/shell.ts';
import { HEARTBEAT_MS, isPlainlyDead, LOCK_MS, nameHolder, type Holder } from './holder.ts';
import { parseJournal, type Journal } from './read.ts';

function justEnded(subject: Ref, who: string): Refusal {
  return new Refusal(`${who} was working on ${kindName(subject)}, and has just ended.`, [
    'See how far it got:',
    shell`kubectl storage status ${kubectlArgs(subject)}`,
  ]);
}

/** For a journal that another run has changed since it was read. If it has no holder now, that run has ended. */
export function heldBy(subject: Ref, holder: Holder | undefined): Refusal {
  if (!holder) return justEnded(subject, 'Another run');
  return new Refusal(`${nameHolder(holder)} is working on ${kindName(subject)}.`, [
    'Let it finish, or stop it. To follow it:',
    shell`kubectl storage status ${kubectlArgs(subject)}`,
  ]);
}

/** Returns the journal once its lock has expired. Refuses if the holder sends another heartbeat. */
export async function waitForLock(
  cluster: Cluster,
  journal: Journal,
  onWaiting: (holder: Holder) => void,
): Promise<Journal> {
  const { holder, heartbeat, plan } = journal;
  if (!holder || isPlainlyDead(holder, heartbeat)) return journal;
  onWaiting(holder);
  const expiresAt = Date.now() + LOCK_MS;
  for (;;) {
    await pause(HEARTBEAT_MS / 4);
    const configMap = await cluster.get(journal.ref);
    if (!configMap) throw heldBy(plan.subject, holder);
    const now = parseJournal(configMap);
    if (!now.holder) throw justEnded(plan.subject, nameHolder(holder));
    if (now.heartbeat !== heartbeat || now.holder.token !== holder.token)
      throw heldBy(plan.subject, now.holder);
    if (Date.now() >= expiresAt) return now;
  }
}
