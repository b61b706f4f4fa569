import type { Journal } from '../../engine/journal/read.ts';
import { journalCommand } from '../../engine/plan/advice.ts';
import { intentOf } from '../../engine/plan/intent.ts';
import { objectsWritten } from '../../engine/plan/objects.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, type Ref, sameRef } from '../../kube/objects/kinds.ts';
import { isWorkload, isRunning } from '../../kube/objects/workloads.ts';
import { error, warning, type Finding } from '../../lib/findings.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { readClusterState } from '../../planning/preflight/read-state.ts';
import { sourceReader } from '../../recovery/source-reader.ts';
import { argoName, isFlux, isKeptByHelm, nameSource, type Source } from '../../storage/owners/marks.ts';
import { allSourcesOf, reconcilerOf } from '../../storage/owners/sources.ts';
import { wasMadeFor } from '../../storage/stamp.ts';
import { traitsOf } from '../../storage/traits.ts';
import { operationOf } from '../../workflow/operation.ts';
import { oldStorageInSource } from './old-storage.ts';

/** Whether the object's outermost source still contains it. Undefined if that source cannot be read. */
async function stillRenders(
  cluster: Cluster,
  state: ClusterState,
  sources: Source[],
  object: Ref,
): Promise<boolean | undefined> {
  // A Fleet bundle is installed as a Helm release.
  const source = sources.findLast(({ kind }) => kind !== 'Bundle');
  // Flux updates its inventory only after it is unpaused, so a step of the plan waits for that.
  if (source && isFlux(source)) return reconcilerOf(state, source) && false;
  return source && sourceReader(cluster, state).has(source, object);
}

function howToChange(source: Source, object: Ref, change: { helm: string; git: string }): Advice[] {
  if (source.kind === 'Helm') return [`Upgrade the release to ${change.helm} first.`];
  if (source.kind === 'Bundle') return [`${change.git} first, unpause Fleet, and let it deploy that.`];
  if (source.kind === 'Addon')
    return [
      'Change the file on every server first, and remove its .skip file. If k3s no longer has the file at all:',
      shell`kubectl delete ${kubectlArgs(object)}`,
    ];
  return [
    `${change.git} first, and refresh the Application:`,
    shell`argocd app get ${argoName(source)} --refresh`,
  ];
}

export function sourceUnseen(source: string): Finding {
  const message = `${source} cannot be read from here. Go on only if the change is in it.`;
  return warning('source-unseen', '', message);
}

/** The objects whose storage the operation changed, and so their source must too. */
function changedBy(journal: Journal): Ref[] {
  const operation = operationOf(journal);
  return objectsWritten(
    journal.plan.steps.filter((step) => step.action === 'repoint' || operation.needsChangeInSource?.(step)),
  );
}

function readChanged(cluster: Cluster, namespace: string, targets: Ref[]): Promise<ClusterState> {
  const kinds = (['Service', 'CronJob'] as const).filter((one) => targets.some(({ kind }) => kind === one));
  return readClusterState(cluster, { namespace, kinds, targets });
}

/** After a rollback: an error if the source is seen to have the change still. */
export async function sourceNotReverted(cluster: Cluster, journal: Journal): Promise<Finding[]> {
  const isMigration = traitsOf(journal.plan.request).replacesSubject;
  const ofMigration = isMigration ? await migrationNotReverted(cluster, journal) : [];
  const changed = changedBy(journal).filter(({ kind }) => !isMigration || kind === 'CronJob');
  if (changed.length === 0) return ofMigration;
  const state = await readChanged(cluster, journal.plan.namespace, changed);
  const { errors, unseen } = oldStorageInSource(state, changed);
  return [...ofMigration, ...errors, ...unseen.map(sourceUnseen)];
}

/** An error if the source would start the replacement again. */
async function migrationNotReverted(cluster: Cluster, { plan }: Journal): Promise<Finding[]> {
  const { subject, namespace } = plan;
  const { services, replacement: made } = intentOf(plan).workloads;
  const replacement = made?.object;
  if (!replacement && services.length === 0) return [];
  const kinds = services.length > 0 ? ['Service' as const] : [];
  const state = await readClusterState(cluster, { namespace, kinds, targets: [subject] });
  if (!replacement || sameRef(replacement, subject)) {
    const { errors, unseen } = oldStorageInSource(state, [...(replacement ? [subject] : []), ...services]);
    return [...errors, ...unseen.map(sourceUnseen)];
  }
  const [original, live] = [subject, replacement].map(({ kind, name }) => named(state, kind, name));
  // A later migration has recreated the replacement with the data, so the source is right to contain it.
  if (live && wasMadeFor(live, subject)) return [];
  const sources = [live, original].flatMap((workload) => (workload ? allSourcesOf(state, workload) : []));
  const source = sources.at(-1);
  if (!source) return [];
  const renders = await stillRenders(cluster, state, sources, replacement);
  if (renders === undefined) return [sourceUnseen(nameSource(source))];
  if (!renders) return [];
  const message = `${nameSource(source)} still has it, and would start it again.`;
  const fix = howToChange(source, replacement, { helm: 'the old chart', git: 'Revert the commit' });
  return [error('source-unchanged', kindName(replacement), message, fix)];
}

/** A `helm rollback`, or a reverted commit, creates the original again. By then its claim is Lost, or new and blank. */
function originalIsBack(state: ClusterState, { plan, ref }: Journal): Finding[] {
  const { replacement } = intentOf(plan).workloads;
  const live = named(state, plan.subject.kind, plan.subject.name);
  if (!replacement?.stopsOriginal || replacement.isInPlace || !live || !isWorkload(live) || !isRunning(live))
    return [];
  const message = `It has been started again, without its data, which was given to ${kindName(replacement.object)}.`;
  const fix = [
    'Give its source the new workload again. Or, to give it its data back:',
    journalCommand('rollback', ref),
  ];
  return [error('old-workload-back', kindName(live), message, fix)];
}

/**
 * Refuses `finish` while a source is out of date, in either of two ways:
 * - it still contains an object that `finish` would delete, and would create it again
 * - it still has the old storage settings of an object that the operation changed
 */
export async function sourceUnchanged(cluster: Cluster, journal: Journal): Promise<Finding[]> {
  const { steps, namespace } = journal.plan;
  const parked = steps.flatMap((step) =>
    step.action === 'delete' && step.stage === 'finish' ? [step.object] : [],
  );
  const changed = changedBy(journal);
  const state = await readChanged(cluster, namespace, [...parked, ...changed]);
  const returned = originalIsBack(state, journal);
  if (returned.length > 0) return returned;
  const unseen: string[] = [];
  for (const target of parked) {
    const live = named(state, target.kind, target.name);
    const sources = live && live.metadata.uid === target.uid ? allSourcesOf(state, live) : [];
    const source = sources.at(-1);
    if (!live || !source) continue;
    // If the Helm release cannot be read, the live workload is proof enough that the chart still has it: an upgrade
    // to a chart without the workload would have deleted it.
    const isProof = ['Helm', 'Bundle'].includes(source.kind) && isWorkload(live) && !isKeptByHelm(live);
    const renders = (await stillRenders(cluster, state, sources, target)) ?? (isProof || undefined);
    if (renders === undefined) unseen.push(nameSource(source));
    if (!renders) continue;
    const message = `${nameSource(source)} still has it, and would put it back, blank, if it were deleted.`;
    const fix = howToChange(source, target, { helm: 'a chart without it', git: 'Commit the change' });
    return [error('source-unchanged', kindName(target), message, fix)];
  }
  const outdated = oldStorageInSource(state, changed);
  if (outdated.errors.length > 0) return outdated.errors;
  return [...new Set([...unseen, ...outdated.unseen])].map(sourceUnseen);
}
