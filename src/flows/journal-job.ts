import { stopsRunning } from '../checks/recheck.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { Admission } from '../engine/admission.ts';
import { takeOver } from '../engine/engine.ts';
import { nameHolder } from '../engine/holder.ts';
import { planAsItStands, readSaved, stampFor, type Journal, type Saved } from '../engine/journal.ts';
import { permissionsFor, type Itinerary } from '../engine/outline.ts';
import { missingPermissions, permissionToRead } from '../engine/permissions.ts';
import { rivalOperations } from '../engine/rivals.ts';
import {
  hasSwapWork,
  pendingAmong,
  resumePoint,
  stepsFrom,
  stepsOf,
  type Direction,
} from '../engine/route.ts';
import { upgradedProgress } from '../engine/upgrade.ts';
import { awaitVacancy } from '../engine/vacancy.ts';
import { Refusal } from '../model/errors.ts';
import { bySeverity, hasErrors, warning, type Finding } from '../model/findings.ts';
import { spell } from '../model/kinds.ts';
import { journalCommand } from '../model/operation.ts';
import { movesData } from '../model/outcome.ts';
import { isBefore, type Stage } from '../model/plan.ts';
import type { Snapshot } from '../model/snapshot.ts';
import { planRecovery } from '../plans/recovery/index.ts';
import { followLaterOperations, manifestsAsTheyStand } from '../plans/recovery/later-operations.ts';
import type { Situation } from '../plans/recovery/situation.ts';
import type { Job, WriteOptions } from './job.ts';
import { obstaclesAhead, recheckWith, snapshotFor } from './recheck.ts';
import { laterOperations, volumesOutOfReach } from './rollback-obstacles.ts';
import type { Session } from './session.ts';

function vacate({ cluster, terminal }: Session, journal: Journal): Promise<Journal> {
  return awaitVacancy(cluster, journal, (holder) =>
    terminal.say(`Waiting to see whether ${nameHolder(holder)} is still running...`),
  );
}

/** Deletes a journal once nobody holds it. */
export async function discard(session: Session, journal: Journal): Promise<void> {
  await session.cluster.delete((await vacate(session, journal)).configMap);
}

/** The journal, in the present format, once nobody holds it; and what its Secrets hold. */
export async function openJournal(
  session: Session,
  found: Journal,
): Promise<{ journal: Journal; saved: Saved }> {
  // Before anything of it is shown, since a journal that someone has edited must not get to describe itself.
  await readSaved(session.cluster, found);
  const journal = await vacate(session, found);
  const { plan } = journal;
  const saved = await readSaved(session.cluster, journal);
  if (!saved)
    throw new Refusal(
      `The ${plan.request.command} of ${spell(plan.subject)} had not yet saved its plan. Run it again.`,
    );
  return { journal: { ...journal, progress: upgradedProgress(journal) }, saved };
}

export function situationOf(journal: Journal, saved: Saved, snapshot: Snapshot, undoing: boolean): Situation {
  const { plan, progress } = journal;
  const { reached = 'prepare', owed = {}, protection = {}, labels } = progress;
  return {
    plan: {
      ...plan,
      objects: manifestsAsTheyStand({ ...saved.objects, ...saved.revised }, progress, snapshot),
    },
    snapshot,
    stamp: stampFor(journal),
    undoing,
    reached,
    entered: undoing ? progress.undoReached : progress.reached,
    isOpen: progress.state === 'open',
    owed,
    protection,
    labels,
  };
}

/** The journal with the names that its storage has today, and the cluster as it is. */
async function survey(cluster: Cluster, journal: Journal, saved: Saved, undoing: boolean) {
  const situation = situationOf(journal, saved, await snapshotFor(cluster, journal.plan), undoing);
  const { renames, findings } =
    undoing && !situation.isOpen ? followLaterOperations(situation) : { findings: [] };
  if (!renames) return { journal, situation, findings };
  const progress = { ...journal.progress, followed: renames };
  const followed = { ...journal, progress, plan: planAsItStands(journal.planned, progress) };
  return {
    journal: followed,
    situation: situationOf(followed, saved, await snapshotFor(cluster, followed.plan), undoing),
    findings,
  };
}

/** Someone may have taken a claim while the application was stopped, so from then on there may be one to swap back. */
function stageToUndo({ plan, reached }: Situation): Stage {
  return reached === 'stop' && movesData(plan) ? 'swap' : reached;
}

async function replan(cluster: Cluster, journal: Journal, situation: Situation, direction: Direction) {
  const { plan, progress } = journal;
  const view = { cluster, stamp: situation.stamp };
  const stored = stepsOf(plan, direction, stageToUndo(situation));
  const { steps, locks, owed, findings, swaps } =
    direction === 'finish'
      ? { steps: stored, locks: [], owed: {}, findings: [], swaps: false }
      : await planRecovery(situation, {
          steps: stored,
          fingerprint: progress.fingerprint,
          hasSwapWork: (some) => hasSwapWork(some, view),
        });
  // All that a rollback prepares can be repeated.
  const back = situation.entered === 'cleanup' && !swaps ? 'cleanup' : 'prepare';
  const from =
    direction === 'back'
      ? back
      : await resumePoint(steps, direction === 'finish' ? 'finish' : situation.entered, view, swaps);
  const pending = await pendingAmong(steps, from, view);
  const itinerary: Itinerary = {
    plan,
    journal: journal.ref,
    direction,
    fresh: false,
    steps,
    pending,
    from,
    locks,
  };
  return { itinerary, findings, owed: Object.keys(owed).length > 0 ? owed : undefined };
}

async function obstaclesTo(
  cluster: Cluster,
  itinerary: Itinerary,
  { snapshot, stamp, undoing, isOpen }: Situation,
): Promise<Finding[]> {
  const { plan, pending } = itinerary;
  const unread = snapshot.unreadable
    .filter((kind) =>
      ['PersistentVolumeClaim', 'PersistentVolume', 'Deployment', 'StatefulSet'].includes(kind),
    )
    .map((kind) => permissionToRead(kind, plan.namespace));
  const findings = await Promise.all([
    missingPermissions(cluster, [...unread, ...permissionsFor(itinerary)], plan),
    rivalOperations(cluster, pending, stamp),
    undoing && !isOpen ? laterOperations(cluster, plan, stamp) : [],
    undoing ? volumesOutOfReach(cluster, plan, pending, stamp) : [],
  ]);
  return findings.flat();
}

function wayOut(journal: Journal, direction: Direction): Finding {
  const fix = [
    ...(direction === 'forward' ? ['To put things back:', journalCommand('rollback', journal.ref)] : []),
    'If it can go neither way, this closes it and says how things stand:',
    journalCommand('abandon', journal.ref),
  ];
  return warning(
    'stays-open',
    spell(journal.plan.subject),
    'The operation stays open, and holds its volumes.',
    fix,
  );
}

/** The job that takes an existing operation on, or back. It is planned now, from the cluster as it is. */
export async function journalJob(
  session: Session,
  found: Journal,
  direction: Direction,
  options: WriteOptions,
): Promise<Job> {
  const { cluster } = session;
  const undoing = direction === 'back';
  const { saved, journal: opened } = await openJournal(session, found);
  const { journal, situation, findings: ofFollowing } = await survey(cluster, opened, saved, undoing);
  const { itinerary, owed, findings: ofPlanning } = await replan(cluster, journal, situation, direction);
  const { snapshot, stamp, reached, entered, isOpen } = situation;
  const labels = { ...situation.labels, ...options.labels };
  // What is wrong with the plan may be only a symptom of these.
  const findings = await obstaclesTo(cluster, itinerary, situation);
  if (!hasErrors(findings)) findings.push(...ofFollowing, ...ofPlanning);
  if (!hasErrors(findings)) {
    const steps = stepsFrom(itinerary.steps, itinerary.from).filter(
      (step) => step.action === 'stop' || itinerary.pending.includes(step),
    );
    const remainder = { plan: situation.plan, steps, stamp, undoing };
    const asksServer = options.dryRun !== 'client';
    const ahead = await Promise.all([
      obstaclesAhead(cluster, snapshot, remainder, { labels, asksServer }),
      asksServer ? new Admission(cluster, situation.plan, { labels }).ofTakeover(journal.ref) : [],
    ]);
    findings.push(...ahead.flat());
  }
  if (hasErrors(findings) && isOpen) findings.push(wayOut(journal, direction));
  // Someone else may have started it in the middle of the swap.
  const mayHaveRun =
    !isBefore(reached, 'start') || (reached === 'swap' && stopsRunning(snapshot, itinerary.pending));
  if (undoing && entered === undefined && mayHaveRun) findings.push(...journal.plan.undoWarnings);
  const { objects } = situation.plan;
  const course = { ...itinerary, objects, recheck: recheckWith(labels, undoing) };
  const verb = { forward: 'Resume', finish: 'Finish', back: 'Roll back', abandon: 'Abandon' }[direction];
  return {
    title: `${verb}: ${journal.plan.title}`,
    itinerary,
    findings: bySeverity(findings),
    objects,
    labels,
    run: (run) =>
      takeOver(cluster, { ...journal, progress: { ...journal.progress, owed } }, saved, course, run),
  };
}
