import type { Session } from '../cli/base.ts';
import type { WriteOptions } from '../cli/flags.ts';
import { takeOver } from '../engine/engine.ts';
import { conflictingOperations } from '../engine/journal/conflicts.ts';
import { deleteJournalOrFail } from '../engine/journal/delete.ts';
import { nameHolder } from '../engine/journal/holder.ts';
import { currentPlan, readSaved, stampFor, type Journal, type Saved } from '../engine/journal/read.ts';
import { upgradedProgress, upgradedSteps } from '../engine/journal/upgrade.ts';
import { waitForLock } from '../engine/journal/wait-for-lock.ts';
import { journalCommand } from '../engine/plan/advice.ts';
import { intentOf } from '../engine/plan/intent.ts';
import { isBefore, type Direction, type Stage } from '../engine/plan/plan.ts';
import { hasSwapWork, resumedRun } from '../engine/resume.ts';
import { storedSteps, type RunPlan } from '../engine/run-plan.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { Refusal } from '../lib/errors.ts';
import { bySeverity, hasErrors, warning, type Finding } from '../lib/findings.ts';
import { stopsRunning } from '../planning/checks/remaining-steps.ts';
import { missingPermissions, permissionsFor, permissionToRead } from '../planning/preflight/permissions.ts';
import { obstaclesAhead, readStateFor, recheckWith } from '../planning/preflight/recheck.ts';
import { ServerDryRun } from '../planning/preflight/server-dry-run.ts';
import { titleOf, type PreparedOperation } from '../planning/prepared-operation.ts';
import type { RecoveryContext, RecoveryRules } from './context.ts';
import { followLaterOperations, manifestsWithCurrentNames } from './later-operations.ts';
import { hasServed, olderData, servedMeanwhile } from './older-data.ts';
import { planRecovery } from './replan.ts';
import { laterOperations, volumesOutOfScope } from './rollback-obstacles.ts';
import { sourceReader } from './source-reader.ts';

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

export async function readRecoveryContext(
  cluster: Cluster,
  journal: Journal,
  saved: Saved,
  rollingBack: boolean,
): Promise<RecoveryContext> {
  const { plan, progress } = journal;
  const state = await readStateFor(cluster, plan);
  const { reached = 'prepare', owed: replicasToRestore = {}, protection = {}, labels } = progress;
  const objects = manifestsWithCurrentNames({ ...saved.objects, ...saved.revised }, progress, state);
  return {
    intent: intentOf(plan),
    plan: { ...plan, objects },
    state,
    stamp: stampFor(journal),
    rollingBack,
    reached,
    entered: rollingBack ? progress.undoReached : progress.reached,
    isOpen: progress.state === 'open',
    replicasToRestore,
    protection,
    labels,
  };
}

/** Reads the cluster. For a rollback, also applies the renames that later operations made. */
async function readAndFollowRenames(cluster: Cluster, journal: Journal, saved: Saved, rollingBack: boolean) {
  const context = await readRecoveryContext(cluster, journal, saved, rollingBack);
  const { renames, findings } =
    rollingBack && !context.isOpen ? followLaterOperations(context) : { findings: [] };
  if (!renames) return { journal, context, findings };
  const progress = { ...journal.progress, followed: renames };
  const followed = { ...journal, progress, plan: currentPlan(journal.planned, progress) };
  return {
    journal: followed,
    context: await readRecoveryContext(cluster, followed, saved, rollingBack),
    findings,
  };
}

/** Someone may have replaced a claim while the application was stopped, so a stop is rolled back like a swap. */
function stageToRollBack({ intent, reached }: RecoveryContext): Stage {
  return reached === 'stop' && intent.storage.movesData ? 'swap' : reached;
}

async function replan(
  cluster: Cluster,
  rules: RecoveryRules,
  journal: Journal,
  context: RecoveryContext,
  direction: Direction,
) {
  const view = { cluster, stamp: context.stamp };
  const stored = storedSteps(journal, direction, stageToRollBack(context));
  const { replicasToRestore, findings, ...revised } =
    direction === 'finish'
      ? { steps: stored, locks: [], replicasToRestore: {}, findings: [], swaps: false }
      : await planRecovery(context, {
          steps: upgradedSteps(journal.plan, stored),
          fingerprint: journal.progress.fingerprint,
          hasSwapWork: (some) => hasSwapWork(some, view),
          sources: sourceReader(cluster, context.state),
          recoverWorkloads: rules.recoverWorkloads,
        });
  const runPlan = await resumedRun(journal, direction, view, revised);
  return {
    runPlan,
    findings,
    replicasToRestore: Object.keys(replicasToRestore).length > 0 ? replicasToRestore : undefined,
  };
}

async function obstaclesTo(
  cluster: Cluster,
  runPlan: RunPlan,
  { state, stamp, rollingBack, isOpen }: RecoveryContext,
): Promise<Finding[]> {
  const { plan, pending } = runPlan;
  const unread = state.unreadable
    .filter((kind) =>
      ['PersistentVolumeClaim', 'PersistentVolume', 'Deployment', 'StatefulSet'].includes(kind),
    )
    .map((kind) => permissionToRead(kind, plan.namespace));
  const findings = await Promise.all([
    missingPermissions(cluster, [...unread, ...permissionsFor(runPlan)], plan),
    conflictingOperations(cluster, pending, stamp),
    rollingBack && !isOpen ? laterOperations(cluster, plan, stamp) : [],
    rollingBack ? volumesOutOfScope(cluster, plan, pending, stamp) : [],
  ]);
  return findings.flat();
}

function staysOpenWarning(journal: Journal, direction: Direction): Finding {
  const fix = [
    ...(direction === 'forward' ? ['To roll back:', journalCommand('rollback', journal.ref)] : []),
    'If the operation can be neither resumed nor rolled back, abandon it:',
    journalCommand('abandon', journal.ref),
  ];
  const message = 'The operation stays open, and holds its volumes.';
  return warning('stays-open', kindName(journal.plan.subject), message, fix);
}

/** Plans the resume, rollback or finish of an existing operation, from the current state of the cluster. */
export async function prepareRecovery(
  session: Session,
  rules: RecoveryRules,
  found: Journal,
  direction: Direction,
  options: WriteOptions,
): Promise<PreparedOperation> {
  const { cluster } = session;
  const rollingBack = direction === 'rollback';
  const { saved, journal: opened } = await openJournal(session, found);
  const {
    journal,
    context,
    findings: ofFollowing,
  } = await readAndFollowRenames(cluster, opened, saved, rollingBack);
  const {
    runPlan,
    replicasToRestore,
    findings: ofPlanning,
  } = await replan(cluster, rules, journal, context, direction);
  const { state, stamp, reached, entered, isOpen } = context;
  const labels = { ...context.labels, ...options.labels };
  // Report these obstacles first, because they may be the cause of the plan's own errors.
  const findings = await obstaclesTo(cluster, runPlan, context);
  if (!hasErrors(findings)) findings.push(...ofFollowing, ...ofPlanning);
  if (!hasErrors(findings)) {
    const steps = runPlan.ahead.filter((step) => step.action === 'stop' || runPlan.pending.includes(step));
    const plan = { ...journal.plan, objects: context.plan.objects };
    const remainder = { plan, steps, stamp, rollingBack };
    const asksServer = options.dryRun !== 'client';
    const ahead = await Promise.all([
      obstaclesAhead(cluster, state, remainder, { labels, asksServer }),
      asksServer ? new ServerDryRun(cluster, plan, { labels }).ofTakeover(journal.ref) : [],
    ]);
    findings.push(...ahead.flat());
  }
  if (hasErrors(findings) && isOpen) findings.push(staysOpenWarning(journal, direction));
  const served = direction !== 'finish' && hasServed(journal, context);
  if (served && direction === 'forward') findings.push(...(rules.checkResumeAfterServing?.(context) ?? []));
  const consent = journal.progress.discardsWrites ?? options.discardWrites;
  const older =
    rollingBack && served && !hasErrors(findings) ? olderData(rules, journal, context, consent) : [];
  const discards = rollingBack && (consent === true || older.length > 0);
  findings.push(...older);
  // Someone else may have started the application in the middle of the swap.
  const mayHaveRun =
    !isBefore(reached, 'start') || (reached === 'swap' && stopsRunning(state, runPlan.pending));
  // The plan stored warnings of what a rollback might do. Drop those that a definite finding has now replaced.
  const unsettled = journal.plan.undoWarnings.filter(
    ({ id }) =>
      !ofPlanning.some((found) => found.id === id) &&
      !(older.length > 0 && ['older-data', 'volume-displaced'].includes(id)),
  );
  if (rollingBack && entered === undefined && mayHaveRun && !hasErrors(older)) findings.push(...unsettled);
  const { objects } = context.plan;
  const input = { ...runPlan, objects, recheck: recheckWith(labels, rollingBack) };
  return {
    title: titleOf(journal.plan, direction),
    runPlan,
    findings: bySeverity(findings),
    objects,
    labels,
    question: older.length > 0 ? 'Go back to the older data, without those writes?' : undefined,
    async run(run) {
      const late =
        served || direction === 'finish' ? undefined : await servedMeanwhile(cluster, journal, context);
      const [loss] = late && rollingBack && !discards ? olderData(rules, journal, late, false) : [];
      if (loss) throw new Refusal(`${loss.object}: ${loss.message}`, loss.fix);
      const progress = { ...journal.progress, owed: replicasToRestore };
      if (served || late) progress.served = true;
      if (discards) progress.discardsWrites = true;
      return takeOver(cluster, { ...journal, progress }, saved, input, run);
    },
  };
}
