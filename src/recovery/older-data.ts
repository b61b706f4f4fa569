import type { WriteOptions } from '../cli/flags.ts';
import { lastSignOfLife } from '../engine/journal/holder.ts';
import type { Progress } from '../engine/journal/format.ts';
import type { Journal } from '../engine/journal/read.ts';
import { journalCommand } from '../engine/plan/advice.ts';
import type { NewBinding } from '../engine/plan/outcome.ts';
import type { Direction } from '../engine/plan/plan.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { usersOf } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { claimNamed } from '../kube/objects/workloads.ts';
import { Refusal } from '../lib/errors.ts';
import { error, warning, type Finding } from '../lib/findings.ts';
import { type Advice, asRepeat, type Command } from '../lib/shell.ts';
import { claimDisplacedCommand } from '../lib/volume-advice.ts';
import { readStateFor } from '../planning/preflight/recheck.ts';
import type { RecoveryContext, RecoveryRules } from './context.ts';
import { bindingsMade, mayHaveServed } from './newer-writes.ts';

// Keeps a rollback from taking an application back to older data without the user's consent.

/** A rollback that starts within this time of a failed run's end trusts what that run saw of the pods. */
const GAP_MS = 5000;
const CLAIMS_NAMED = 3;

export function hasServed({ configMap, progress }: Journal, context: RecoveryContext): boolean {
  const gapMs = Math.abs(Date.now() - Date.parse(progress.runs.at(-1)?.endedAt ?? ''));
  const watchedUntil = context.isOpen && gapMs < GAP_MS ? 'now' : lastSignOfLife(configMap);
  return progress.served ?? mayHaveServed(context, watchedUntil);
}

/**
 * Checks again, just before the run takes over the journal, whether the application has served. It may have done so
 * while the user was reading the plan, and the takeover would make that time count as watched. Resolves to a fresh
 * context if the application may have served, and otherwise to undefined.
 */
async function servedMeanwhile(
  cluster: Cluster,
  journal: Journal,
  context: RecoveryContext,
): Promise<RecoveryContext | undefined> {
  if (bindingsMade(context).length === 0) return undefined;
  const now = { ...context, state: await readStateFor(cluster, journal.plan) };
  return hasServed(journal, now) ? now : undefined;
}

function keepReplacement({ plan }: RecoveryContext, bindings: NewBinding[]): [string, ...Command[]] {
  const replaced = bindings.filter(({ older }) => older);
  if (replaced.length === 0) return ['leave the claim as it is.'];
  return [
    'leave the claim as it is. To get at the older data beside it:',
    ...replaced.map(({ claim, older = '' }) =>
      claimDisplacedCommand(older, claim.name, claim.namespace ?? plan.namespace),
    ),
  ];
}

function waysToKeep(
  rules: RecoveryRules,
  journal: Journal,
  context: RecoveryContext,
  bindings: NewBinding[],
): Advice[] {
  const { plan, ref, progress } = journal;
  if (progress.undoReached)
    return ['To keep those writes, give the rollback up:', journalCommand('abandon', ref)];
  const [how, ...commands] = rules.undoKeepingWrites?.(context) ?? keepReplacement(context, bindings);
  if (!context.isOpen) return [`To keep those writes, ${how}`, ...commands];
  return [
    `To keep those writes, finish the ${plan.request.command}:`,
    journalCommand('resume', ref),
    `Then ${how}`,
    ...commands,
  ];
}

/**
 * The finding for a rollback after the application has served on a new volume. It is a warning if the user has passed
 * `--discard-writes` or will be asked, and otherwise an error.
 */
function olderData(
  rules: RecoveryRules,
  journal: Journal,
  context: RecoveryContext,
  consent: WriteOptions['discardWrites'],
): Finding[] {
  // A claim with no older volume counts only if a workload uses it. The rollback deletes such a claim, which leaves the
  // workload down or on a blank claim.
  const bindings = bindingsMade(context).filter(
    ({ claim, older }) => older ?? usersOf(context.state, [claimNamed(claim.name)]).length > 0,
  );
  const [first, ...others] = bindings;
  if (!first) return [];
  const claims = bindings.slice(0, CLAIMS_NAMED).map(({ claim }) => kindName(claim));
  const more = bindings.length > CLAIMS_NAMED ? ` and ${bindings.length - CLAIMS_NAMED} more` : '';
  const isOnly = others.length === 0;
  const object = kindName(isOnly ? first.claim : journal.plan.subject);
  const taken = isOnly ? 'it' : `${claims.join(', ')}${more}`;
  const left = isOnly ? `pv/${first.volume}` : 'the new volumes';
  const effect = first.older
    ? `takes ${taken} back to the data from before the ${journal.plan.request.command}`
    : `takes ${taken} from the application that runs on it`;
  const message = `A rollback ${effect}. All that the application has written since stays behind, on ${left}.`;
  if (consent === true) return [warning('older-data', object, message)];
  const keep = waysToKeep(rules, journal, context, bindings);
  if (consent === 'ask') return [warning('older-data', object, message, keep)];
  const discard = [
    'To go back without them:',
    asRepeat(journalCommand('rollback', journal.ref, '--discard-writes')),
  ];
  return [error('older-data', object, message, [...keep, ...discard])];
}

/** Whether the application has written to a new volume, and what that means for one resume or rollback. */
export class NewerWrites {
  private readonly hasServed: boolean;
  /** A rollback that is resumed keeps the consent that it began with. */
  private readonly consent: WriteOptions['discardWrites'];

  constructor(
    private readonly rules: RecoveryRules,
    private readonly journal: Journal,
    private readonly context: RecoveryContext,
    private readonly direction: Direction,
    asked: WriteOptions['discardWrites'],
  ) {
    this.hasServed = direction !== 'finish' && hasServed(journal, context);
    this.consent = journal.progress.discardsWrites ?? asked;
  }

  obstaclesToResume(): Finding[] {
    const applies = this.hasServed && this.direction === 'forward';
    return applies ? (this.rules.checkResumeAfterServing?.(this.context) ?? []) : [];
  }

  olderData(): Finding[] {
    const applies = this.hasServed && this.direction === 'rollback';
    return applies ? olderData(this.rules, this.journal, this.context, this.consent) : [];
  }

  /**
   * What the journal must record. Refuses a rollback if the application has begun to serve while the user read the plan.
   * `wasShown` says that the user has confirmed a plan with the warning of `olderData`.
   */
  async beforeTakeover(
    cluster: Cluster,
    wasShown: boolean,
  ): Promise<Pick<Progress, 'served' | 'discardsWrites'>> {
    const { rules, journal, context, direction } = this;
    if (direction === 'finish') return {};
    const discards = direction === 'rollback' && (this.consent === true || wasShown);
    const late = this.hasServed ? undefined : await servedMeanwhile(cluster, journal, context);
    const [loss] =
      late && direction === 'rollback' && !discards ? olderData(rules, journal, late, false) : [];
    if (loss) throw new Refusal(`${loss.object}: ${loss.message}`, loss.fix);
    return { ...((this.hasServed || late) && { served: true }), ...(discards && { discardsWrites: true }) };
  }
}
