// If the source already contains the replacement, its next sync would undo a rollback: it would start the replacement
// on an empty claim, or beside the original. Part of the rollback then waits for `finish`.
import { journalCommand } from '../../engine/plan/advice.ts';
import type { PlannedStep } from '../../engine/plan/plan.ts';
import { named, type ClusterState } from '../../kube/objects/cluster-state.ts';
import { kindName, kubectlArgs, refOf, sameRef, targetOf, type Ref } from '../../kube/objects/kinds.ts';
import type { Workload, KubeObject } from '../../kube/objects/types.ts';
import { info, warning } from '../../lib/findings.ts';
import { type Advice, shell, script } from '../../lib/shell.ts';
import { manifestKey } from '../../planning/builder.ts';
import { nextInSource } from '../../planning/source-change.ts';
import {
  findLive,
  type RecoveryContext,
  type RevisedPlan,
  type SourceReader,
} from '../../recovery/context.ts';
import { isReplacement } from '../../recovery/sides.ts';
import { deferUnpausing } from '../../recovery/unpausing.ts';
import { definitionOf, type Step } from '../../steps/index.ts';
import { nameSource, type Source } from '../../storage/owners/marks.ts';
import { allSourcesOf, inventoryEntry, reconcilerOf } from '../../storage/owners/sources.ts';
import { splitJournal, stampsOn, stampOf } from '../../storage/stamp.ts';
import { Release } from './release.ts';

export interface Workloads {
  /** The live original, else the manifest that the rollback creates. */
  original: Workload;
  replacement: Ref<'Deployment' | 'StatefulSet'>;
  live: Workload | undefined;
}

/**
 * Whether the sources contain the object. They are asked from the outermost (a Flux HelmRelease before its Helm
 * release), and the first that knows decides.
 */
async function anyHas(reader: SourceReader, sources: Source[], object: Ref): Promise<boolean | undefined> {
  for (const source of sources.toReversed()) {
    const has = await reader.has(source, object);
    if (has !== undefined) return has;
  }
  return undefined;
}

function wayBack(
  state: ClusterState,
  workload: Workload,
  journal: { name: string; namespace: string },
): Advice[] {
  if (named(state, 'ConfigMap', journal.name) || state.unreadable.includes('ConfigMap'))
    return [journalCommand('rollback', journal)];
  return [
    `The record of the migration to ${kindName(workload)} is gone. Before you upgrade to the old chart, pipe its manifests into:`,
    shell`kubectl storage migrate ${kubectlArgs(workload)} --to -`,
  ];
}

/** The Helm release's other migrated workloads, each with the command that rolls its migration back. */
function otherMigrations(state: ClusterState, release: Source, replacement: Ref): [Ref, Advice[]][] {
  return new Release(state, [release]).workloads.flatMap((one): [Ref, Advice[]][] => {
    const stamp = stampsOn(one).findLast(({ made, command }) => made && command === 'migrate');
    return stamp && !sameRef(refOf(one), replacement)
      ? [[refOf(one), wayBack(state, one, splitJournal(stamp.journal))]]
      : [];
  });
}

/**
 * Advice on returning the Helm release to the old chart. The command passes the old revision's values, because `helm
 * upgrade` without values would reuse those given for the new chart.
 */
async function upgradeBack(
  state: ClusterState,
  reader: SourceReader,
  release: Source,
  { original, replacement }: Workloads,
): Promise<Advice[]> {
  const { name, namespace = state.namespace } = release;
  const old = await reader.lastRevisionWith(release, refOf(original));
  const others: [Ref, Advice[]][] = [];
  for (const other of otherMigrations(state, release, replacement))
    if (!old || !(await reader.renders(old, other[0]))) others.push(other);
  if (others.length > 0)
    return [
      `Next: upgrade nothing yet. The old chart would start what was before ${others.map(([one]) => kindName(one)).join(', ')} on blank claims. Roll back the rest first; the last rollback prints the upgrade:`,
      ...others.flatMap(([, advice]) => advice),
    ];
  if (!old) return [`Next: upgrade ${nameSource(release)} to the old chart, with the old values.`];
  const values = shell`helm get values ${name} --revision ${old.number} -o yaml -n ${namespace}`;
  const upgrade = shell`helm upgrade ${name} CHART --version ${old.chartVersion} --reset-values -f - -n ${namespace}`;
  return [
    `Next: upgrade ${nameSource(release)} with the values of revision ${old.number}, where CHART is ${old.chart} ${old.chartVersion}:`,
    script`values=$(${values}) && printf '%s\\n' "$values" | ${upgrade}`,
  ];
}

/** Leaves the replacement parked and its sources paused. Returns the steps that are left for `finish`. */
function defer(
  { intent, state }: RecoveryContext,
  revised: RevisedPlan,
  { replacement, live }: Workloads,
  source: Source,
  appliedRevision: string | undefined,
): PlannedStep[] {
  const unpauses = deferUnpausing(intent, revised);
  revised.steps = revised.steps
    .filter((step) => step.action !== 'delete' || !sameRef(step.object, replacement))
    .map((step) =>
      live && step.action === 'stop' && sameRef(step.workload, replacement) ? { ...step, park: true } : step,
    );
  if (!live) return unpauses;
  const parked = targetOf<'Deployment' | 'StatefulSet'>(live);
  const flux = source.kind === 'Application' ? undefined : reconcilerOf(state, source);
  const removal: Step[] = [
    ...(flux ? [{ action: 'await-source', reconciler: refOf(flux), parked, appliedRevision } as const] : []),
    { action: 'delete', object: parked },
  ];
  return [...unpauses, ...removal.map((step) => ({ ...step, stage: 'finish' as const }))];
}

export async function holdSourceBack(
  context: RecoveryContext,
  revised: RevisedPlan,
  workloads: Workloads,
  reader: SourceReader,
): Promise<void> {
  const { original, replacement, live } = workloads;
  const ofOld = allSourcesOf(context.state, original);
  const ofNew = live ? allSourcesOf(context.state, live) : [];
  const sources = ofNew.length > ofOld.length ? ofNew : ofOld;
  const source = sources.at(-1);
  if (!source) return;
  const has = await anyHas(reader, sources, replacement);
  const appliedRevision = has ? undefined : await reader.outdatedRevision(source);
  const owner = nameSource(source);
  const object = kindName(replacement);
  if (!has && !appliedRevision) {
    // Argo CD and Flux may not have seen a commit yet, so for them the plan's own warning stands.
    if (has === false && source.kind === 'Helm')
      revised.findings.push(
        info('source-changed', object, `${owner} does not have it, and needs no change.`),
      );
    return;
  }
  const steps = defer(context, revised, workloads, source, appliedRevision);
  const pauses = steps.some((step) => definitionOf(step).onlyPauses);
  const kept = [...(live ? [`${object} stays parked`] : []), ...(pauses ? [`${owner} stays paused`] : [])];
  const cause = has
    ? `${owner} has it, and would start it again.`
    : `${owner} has a commit that it has not read yet, and which may have it.`;
  const change =
    source.kind === 'Helm'
      ? await upgradeBack(context.state, reader, source, workloads)
      : [nextInSource(source, `have ${kindName(original)} in place of ${object}`)];
  const finish = journalCommand('finish', splitJournal(context.stamp.journal));
  const until = kept.length > 0 ? ` So ${kept.join(' and ')}, until the source has changed.` : '';
  revised.findings.push(warning('source-changed', object, cause + until));
  revised.deferred = {
    steps,
    next: [...change, `Then, to ${pauses ? 'unpause it' : 'end the rollback'}:`, finish],
  };
}

/** The objects of unchanged name that are, just now, as the migration made them. */
function redefined(context: RecoveryContext): KubeObject[] {
  const { intent, state, stamp } = context;
  const { replacement, services } = intent.workloads;
  const workload = replacement?.isInPlace ? findLive(state, replacement.object) : undefined;
  // The rollback of a replacement under another name decides for its Services too.
  const replaced =
    replacement && !replacement.isInPlace ? [] : services.flatMap((one) => findLive(state, one) ?? []);
  return [
    ...(workload && isReplacement(context, workload) ? [workload] : []),
    ...replaced.filter((service) => stampOf(service, stamp)?.made === manifestKey(refOf(service))),
  ];
}

/**
 * In the rollback of a workload or Service that kept its name, keeps the source paused if it may have the new
 * definition. Its sync would fail, or would force the new definition back in. The source may have it if:
 * - Argo CD reports the object as in sync, or
 * - `finish` has run, by which the user said that the source had changed (the only sign under Flux)
 */
export function holdDefinitionBack(context: RecoveryContext, revised: RevisedPlan): void {
  const { intent, state, reached } = context;
  const [live] = redefined(context);
  const source = live && allSourcesOf(state, live).at(-1);
  const reconciler = source && reconcilerOf(state, source);
  if (!live || !source || !reconciler) return;
  const differs = inventoryEntry(reconciler, refOf(live))?.differs;
  if (reached !== 'finish' && differs !== false) return;
  const steps = deferUnpausing(intent, revised);
  if (steps.length === 0) return;
  const owner = nameSource(source);
  const object = kindName(live);
  const message = `${owner} may have its new definition, so it stays paused until the source has changed.`;
  revised.findings.push(warning('source-changed', object, message));
  const finish = journalCommand('finish', splitJournal(context.stamp.journal));
  revised.deferred = {
    steps,
    next: [nextInSource(source, `put back the old definition of ${object}`), 'Then, to unpause it:', finish],
  };
}
