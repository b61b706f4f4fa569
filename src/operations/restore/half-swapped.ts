import { splitJournal } from '../../bookkeeping/stamp.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { error, type Finding } from '../../messages/findings.ts';
import { journalCommand } from '../../plan/advice.ts';
import { newBindings } from '../../plan/outcome.ts';
import type { RecoveryContext } from '../../planning/recovery/context.ts';
import { bindingsMade } from '../../planning/recovery/newer-writes.ts';

/** An application that has run on half of a set has written to both halves, and a resume would keep only one. */
export function notMixed(context: RecoveryContext): Finding[] {
  const { plan, stamp } = context;
  const restored = bindingsMade(context).length;
  if (restored === 0 || restored === newBindings(plan).length) return [];
  const message =
    'The application may have run while only some of its claims were restored, so they hold data of different moments.';
  return [
    error('part-of-set', kindName(plan.subject), message, [
      'Give this operation up, and then run the same restore again with --discard-writes:',
      journalCommand('abandon', splitJournal(stamp.journal)),
    ]),
  ];
}
