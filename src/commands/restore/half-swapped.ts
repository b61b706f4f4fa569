import { journalCommand } from '../../engine/plan/advice.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { error, type Finding } from '../../lib/findings.ts';
import type { RecoveryContext } from '../../recovery/context.ts';
import { bindingsMade } from '../../recovery/newer-writes.ts';
import { splitJournal } from '../../storage/stamp.ts';

/**
 * Refuses a resume if the application may have run while only some of its claims were restored. It has then written
 * to both restored and unrestored volumes, and a resume would keep only the writes on the restored ones.
 */
export function notMixed(context: RecoveryContext): Finding[] {
  const { intent, plan, stamp } = context;
  const restored = bindingsMade(context).length;
  if (restored === 0 || restored === intent.storage.newBindings.length) return [];
  const message =
    'The application may have run while only some of its claims were restored, so they hold data of different moments.';
  return [
    error('part-of-set', kindName(plan.subject), message, [
      'Give this operation up, and then run the same restore again with --discard-writes:',
      journalCommand('abandon', splitJournal(stamp.journal)),
    ]),
  ];
}
