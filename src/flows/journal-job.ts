import { unless } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { takeOver } from '../engine/engine.ts';
import { nameHolder } from '../engine/holder.ts';
import { readSaved, stampFor, type Journal } from '../engine/journal.ts';
import { permissionsFor, type Itinerary } from '../engine/outline.ts';
import { missingPermissions } from '../engine/permissions.ts';
import {
  isExclusive,
  objectsStamped,
  pendingAmong,
  resumePoint,
  stepsOf,
  type Direction,
} from '../engine/route.ts';
import { awaitVacancy } from '../engine/vacancy.ts';
import { Refusal } from '../model/errors.ts';
import { bySeverity, error, warning, type Finding } from '../model/findings.ts';
import { fingerprint } from '../model/fingerprint.ts';
import { spell } from '../model/kinds.ts';
import { isBefore } from '../model/plan.ts';
import { shell } from '../model/shell.ts';
import { laterStamps, splitJournal, stampOf } from '../model/stamp.ts';
import type { Job } from './job.ts';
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

/** What a run in this direction would do now. */
export async function itineraryOf(
  cluster: Cluster,
  journal: Journal,
  direction: Direction,
): Promise<Itinerary> {
  const { plan, progress } = journal;
  const view = { cluster, stamp: stampFor(journal) };
  const steps = stepsOf(plan, direction, progress.reached);
  const from = await resumePoint(steps, direction === 'back' ? progress.undoReached : progress.reached, view);
  return {
    plan,
    journal: journal.ref,
    direction,
    fresh: false,
    steps,
    pending: await pendingAmong(steps, from, view),
  };
}

/** What stands in the way of a rollback: later operations on the same objects, and volumes that are not ours. */
async function obstacles(cluster: Cluster, journal: Journal, { pending }: Itinerary): Promise<Finding[]> {
  const stamp = stampFor(journal);
  const findings = objectsStamped(journal.plan)
    .filter(isExclusive)
    .map(async (target): Promise<Finding[]> => {
      const live = await unless([403], cluster.get(target));
      const isMoved = pending.some(
        (step) =>
          step.action === 'rebind' && step.volume === target.name && target.kind === 'PersistentVolume',
      );
      if (isMoved && !(live && stampOf(live, stamp))) {
        const message = live
          ? "It does not carry this operation's stamp, so it is not touched."
          : 'It no longer exists.';
        return [
          error('not-stamped', spell(target), message, 'Follow "Without a journal" in docs/safety.md.'),
        ];
      }
      // Two migrations may share a volume that both keep, and `retain` moves nothing.
      const isShared = (command: string): boolean =>
        target.kind === 'PersistentVolume' && command === 'migrate' && stamp.command === 'migrate';
      const later =
        live &&
        laterStamps(live, stamp).findLast(({ command }) => command !== 'retain' && !isShared(command));
      if (!later || stamp.command === 'retain') return [];
      const { namespace, name } = splitJournal(later.journal);
      const fix = ['Roll that back first:', shell`kubectl storage rollback ${name} -n ${namespace}`];
      return [error('later-operation', spell(target), `A later ${later.command} has changed it.`, fix)];
    });
  return (await Promise.all(findings)).flat();
}

/** A rollback brings back the old workload as it was, not as its replacement has become. */
async function editsSince(cluster: Cluster, { plan, progress }: Journal): Promise<Finding[]> {
  const replacement = plan.undo.flatMap((step) =>
    step.action === 'start' && step.replaces ? [step.replaces] : [],
  )[0];
  const live = replacement && (await cluster.get(replacement));
  if (!live || progress.fingerprint === undefined || fingerprint(live) === progress.fingerprint) return [];
  const fix = ['To keep a copy:', shell`kubectl get ${spell(live)} -n ${plan.namespace} -o yaml`];
  return [
    warning(
      'edited-since',
      spell(live),
      'It has been edited since it was started, and the rollback does not carry that back.',
      fix,
    ),
  ];
}

/** The job that takes an existing operation on, or back. */
export async function journalJob(session: Session, found: Journal, direction: Direction): Promise<Job> {
  const { cluster } = session;
  // Before its plan is shown, since a journal that someone has edited must not get to describe itself.
  await readSaved(cluster, found);
  const journal = await vacate(session, found);
  const { plan, progress } = journal;
  const saved = await readSaved(cluster, journal);
  if (!saved)
    throw new Refusal(
      `The ${plan.request.command} of ${spell(plan.subject)} had not yet saved its plan. Run it again.`,
    );
  const itinerary = await itineraryOf(cluster, journal, direction);
  const isUndoing = direction === 'back' && progress.undoReached === undefined;
  const findings = await Promise.all([
    missingPermissions(cluster, permissionsFor(itinerary), plan),
    isUndoing ? obstacles(cluster, journal, itinerary) : [],
    isUndoing ? editsSince(cluster, journal) : [],
  ]);
  const warnings = isUndoing && !isBefore(progress.reached ?? 'prepare', 'start') ? plan.undoWarnings : [];
  const verb = { forward: 'Resume', finish: 'Finish', back: 'Roll back' }[direction];
  return {
    title: `${verb}: ${plan.title}`,
    itinerary,
    findings: bySeverity([...findings.flat(), ...warnings]),
    objects: saved.objects,
    run: (options) => takeOver(cluster, journal, saved, direction, options),
  };
}
