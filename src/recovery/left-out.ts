import { kindName } from '../kube/objects/kinds.ts';
import type { Claim } from '../kube/objects/types.ts';
import { type Finding, warning } from '../lib/findings.ts';
import type { Invocation } from '../lib/shell.ts';
import type { RecoveryContext, RevisedPlan } from './context.ts';

/**
 * Warns of the claims that the request covers today, and its plan does not, such as that of a replica that has been
 * added since. `again` is the command that makes the request.
 */
export function claimsLeftOut(
  { intent }: RecoveryContext,
  { findings }: RevisedPlan,
  claims: Claim[],
  again: Invocation,
): Finding[] {
  const message = 'It is not in the plan, which was made earlier, so it stays as it is.';
  return claims
    .filter(({ metadata }) => !intent.storage.claims.has(metadata.name))
    .filter((claim) => !findings.some(({ object }) => object === kindName(claim)))
    .map((claim) =>
      warning('claim-left-out', kindName(claim), message, ['Once this has ended, run:', again]),
    );
}
