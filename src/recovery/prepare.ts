import type { Session } from '../cli/base.ts';
import type { WriteOptions } from '../cli/flags.ts';
import { takeOver } from '../engine/engine.ts';
import { conflictingOperations } from '../engine/journal/conflicts.ts';
import { currentPlan, stampFor, type Journal, type Saved } from '../engine/journal/read.ts';
import { upgradedSteps } from '../engine/journal/upgrade.ts';
import { journalCommand } from '../engine/plan/advice.ts';
import { intentOf } from '../engine/plan/intent.ts';
import { volumeIn } from '../engine/plan/outcome.ts';
import { isBefore, type Direction, type Stage, type PublicPlan, type Mount } from '../engine/plan/plan.ts';
import { hasSwapWork, resumedRun } from '../engine/resume.ts';
import { storedSteps, type RunPlan } from '../engine/run-plan.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { type ClusterState, named } from '../kube/objects/cluster-state.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { capacityOf } from '../kube/objects/volumes.ts';
import { bySeverity, hasErrors, warning, type Finding } from '../lib/findings.ts';
import { stopsRunning } from '../planning/checks/remaining-steps.ts';
import { noteOnLimit } from '../planning/copy-pods/downtime-limit.ts';
import { missingPermissions, permissionsFor, permissionToRead } from '../planning/preflight/permissions.ts';
import { obstaclesAhead, readStateFor, recheckWith } from '../planning/preflight/recheck.ts';
import { ServerDryRun } from '../planning/preflight/server-dry-run.ts';
import { titleOf, type PreparedOperation } from '../planning/prepared-operation.ts';
import type { RecoveryContext, RecoveryRules } from './context.ts';
import { followLaterOperations, manifestsWithCurrentNames } from './later-operations.ts';
import { NewerWrites } from './older-data.ts';
import { openJournal } from './open-journal.ts';
import { planRecovery } from './replan.ts';
import { laterOperations, volumesOutOfScope } from './rollback-obstacles.ts';
import { sourceReader } from './source-reader.ts';

export async function readRecoveryContext(
  cluster: Cluster,
  journal: Journal,
  saved: Saved,
  rollingBack: boolean,
): Promise<RecoveryContext> {
  const { plan, progress } = journal;
  const state = await readStateFor(cluster, plan);
  const { reached = 'prepare', owed, leftStopped, protection = {}, labels } = progress;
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
    replicasToRestore: { ...leftStopped, ...owed },
    protection,
    labels,
    startedAt: progress.runs[0]?.startedAt.replace(/\.\d+/, ''),
    verified: Object.keys(progress.verified ?? {}),
  };
}

/**
 * Reads the cluster. For a rollback, also applies the renames that later operations made. For a resume, forgets the
 * volumes that are to be made anew.
 */
async function readWithCurrentNames(
  cluster: Cluster,
  rules: RecoveryRules,
  journal: Journal,
  saved: Saved,
  rollingBack: boolean,
) {
  const context = await readRecoveryContext(cluster, journal, saved, rollingBack);
  const { renames, findings } =
    rollingBack && !context.isOpen ? followLaterOperations(context) : { findings: [] };
  const stale = rollingBack ? [] : (rules.namesToForget?.(context) ?? []);
  if (!renames && stale.length === 0) return { journal, context, findings };
  const names = Object.entries(journal.progress.names ?? {}).filter(([key]) => !stale.includes(key));
  const progress = {
    ...journal.progress,
    ...(renames ? { followed: renames } : { names: Object.fromEntries(names) }),
  };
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

/** What the plan said that a rollback might do, for the first run of one, and if the application may have run by now. */
function storedWarnings(
  { plan }: Journal,
  { state, rollingBack, reached, entered }: RecoveryContext,
  { pending }: RunPlan,
  known: Finding[],
  losesWrites: boolean,
): Finding[] {
  // Someone else may have started the application in the middle of the swap.
  const mayHaveRun = !isBefore(reached, 'start') || (reached === 'swap' && stopsRunning(state, pending));
  if (!rollingBack || entered !== undefined || !mayHaveRun) return [];
  // A finding about today's cluster takes the place of a stored guess.
  const settled = [...known.map(({ id }) => id), ...(losesWrites ? ['older-data', 'volume-displaced'] : [])];
  return plan.undoWarnings.filter(({ id }) => !settled.includes(id));
}

/** A volume may have grown since the plan was made, and a rollback that awaits `finish` may leave it Retain. */
function mountsToday({ plan, steps, deferred }: RunPlan, state: ClusterState): PublicPlan['mounts'] {
  const isRestored = (mount: Mount): boolean =>
    steps.some(
      (step) => step.action === 'set-policy' && step.volume === volumeIn(mount) && step.policy !== 'Retain',
    );
  const isSetByUs = (mount: Mount): boolean =>
    plan.undo.some((step) => step.action === 'set-policy' && step.volume === volumeIn(mount));
  const today = (mount: Mount): Mount => {
    const volume = named(state, 'PersistentVolume', volumeIn(mount));
    const policy = deferred && isSetByUs(mount) && !isRestored(mount) ? 'Retain' : mount.policy;
    return volume ? { ...mount, size: capacityOf(volume), policy } : mount;
  };
  return plan.mounts.map(({ before, after, undone }) => ({
    before: today(before),
    after: today(after),
    ...(undone && { undone: today(undone) }),
  }));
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
  const current = await readWithCurrentNames(cluster, rules, opened, saved, rollingBack);
  const { journal, context } = current;
  const replanned = await replan(cluster, rules, journal, context, direction);
  const { runPlan, replicasToRestore } = replanned;
  const { state, stamp, isOpen } = context;
  const labels = { ...context.labels, ...options.labels };
  // Report these obstacles first, because they may be the cause of the plan's own errors.
  const findings = await obstaclesTo(cluster, runPlan, context);
  if (!hasErrors(findings)) findings.push(...current.findings, ...replanned.findings);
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
  const writes = new NewerWrites(rules, journal, context, direction, options.discardWrites);
  const older = hasErrors(findings) ? [] : writes.olderData();
  findings.push(...writes.obstaclesToResume(), ...older);
  if (!hasErrors(older))
    findings.push(...storedWarnings(journal, context, runPlan, replanned.findings, older.length > 0));
  const limitMs = options.maxDowntimeMs ?? journal.progress.maxDowntimeMs;
  if (stopsRunning(state, runPlan.pending))
    findings.push(...noteOnLimit(journal.plan.subject, runPlan.pending, limitMs));
  const { objects } = context.plan;
  const input = { ...runPlan, objects, recheck: recheckWith(labels, rollingBack) };
  const operation: PreparedOperation = {
    title: titleOf(journal.plan, direction),
    runPlan: { ...runPlan, plan: { ...runPlan.plan, mounts: mountsToday(runPlan, state) } },
    findings: bySeverity(findings),
    objects,
    labels,
    question: older.length > 0 ? 'Go back to the older data, without those writes?' : undefined,
    async run(run) {
      const noted = await writes.beforeTakeover(cluster, older.length > 0);
      const progress = { ...journal.progress, owed: replicasToRestore, ...noted };
      return takeOver(cluster, { ...journal, progress }, saved, input, run);
    },
  };
  return rules.reach?.(session, operation, options) ?? operation;
}
