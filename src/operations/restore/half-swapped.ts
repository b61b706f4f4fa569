import { splitJournal } from '../../bookkeeping/stamp.ts';
import { all } from '../../kube/objects/cluster-state.ts';
import { kindName } from '../../kube/objects/kinds.ts';
import { claimsOf } from '../../kube/objects/pods.ts';
import { error, type Finding } from '../../messages/findings.ts';
import { journalCommand } from '../../plan/advice.ts';
import { newBindings } from '../../plan/outcome.ts';
import { findLive, type RecoveryContext } from '../../planning/recovery/context.ts';
import { wasEverReady } from '../../planning/recovery/newer-writes.ts';

/** A pod that has run on one restored claim and one old one has written to both, and a resume would keep only half. */
export function notMixed({ plan, state, stamp }: RecoveryContext): Finding[] {
  const bindings = newBindings(plan);
  const pod = all(state, 'Pod').find((one) => {
    const own = bindings.filter(({ claim }) => claimsOf(one.spec).includes(claim.name));
    const areRestored = own.map(({ claim, volume }) => findLive(state, claim)?.spec.volumeName === volume);
    return wasEverReady(one) && new Set(areRestored).size > 1;
  });
  if (!pod) return [];
  const message =
    'It has run while only some of its claims were restored, so they hold data of different moments.';
  return [
    error('part-of-set', kindName(pod), message, [
      'Give this operation up, and then run the same restore again with --discard-writes:',
      journalCommand('abandon', splitJournal(stamp.journal)),
    ]),
  ];
}
