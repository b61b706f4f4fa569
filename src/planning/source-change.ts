import { finishCommand, isFinishCommand } from '../engine/plan/advice.ts';
import type { ClusterState } from '../kube/objects/cluster-state.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { warning } from '../lib/findings.ts';
import { isPausedByHand, nameSource, type Source } from '../storage/owners/marks.ts';
import { pausableOwnerOf } from '../storage/owners/operators.ts';
import { allSourcesOf } from '../storage/owners/sources.ts';
import type { PlanBuilder } from './builder.ts';

/** The outermost source of each object: the one in which a person makes the change. */
export function outermostSources(state: ClusterState, objects: KubeObject[]): Source[] {
  // An operator copies the marks of its resource to its StatefulSet, which is in no source itself.
  const applied = objects.filter((object) => !pausableOwnerOf(object));
  const sources = applied.flatMap((object) => allSourcesOf(state, object).slice(-1));
  return [...new Map(sources.map((source) => [nameSource(source), source])).values()];
}

interface SourceChange {
  /** What the user must do in the source, such as "replace pvc/a with pvc/b". */
  instruction: string;
  /** What the source has afterwards, such as "pvc/b in place of pvc/a". */
  change: string;
  /** What an upgrade or sync does until then. */
  otherwise: string;
  /** What `finish` does besides unpausing. */
  finishing?: string;
}

export function nextInSource(source: Source, instruction: string): string {
  if (isPausedByHand(source)) return `Next: ${instruction} in ${nameSource(source)}, and unpause it.`;
  return source.kind === 'Helm'
    ? `Next: ${instruction} in the chart or its values, and upgrade ${nameSource(source)}.`
    : `Next: ${instruction} in the repository of ${nameSource(source)}, and push.`;
}

/** Tells the user, before and after the run, what to change so that the next upgrade or sync matches the cluster. */
export function noteSourceChange(builder: PlanBuilder, sources: Source[], what: SourceChange): void {
  const { instruction, change, otherwise } = what;
  for (const source of sources) {
    const name = nameSource(source);
    const sync = source.kind === 'Helm' ? 'upgrade' : 'sync';
    const message = `Until ${name} has ${change}, its next ${sync} ${otherwise}.`;
    builder.findings.push(warning('source-owned', '', message));
    builder.notes.push(nextInSource(source, instruction));
    builder.undoWarnings.push(
      warning('source-changed', '', `${name} may have ${change} by now.`, 'If so, change it back as well.'),
    );
  }
}

function adviseFinish(builder: PlanBuilder, finishing?: string): void {
  const unpausing = builder.leftPaused.map(({ kind, name }) => `unpause ${kind} ${name}`);
  const left = [...(finishing ? [finishing] : []), ...unpausing];
  if (left.length > 0) builder.notes.push(`Then, to ${left.join(' and ')}:`, finishCommand(builder));
}

/** As `noteSourceChange`, and says that `finish` comes next if it has work. */
export function adviseSourceChange(builder: PlanBuilder, sources: Source[], what: SourceChange): void {
  noteSourceChange(builder, sources, what);
  if (sources.length > 0) adviseFinish(builder, what.finishing);
}

/** For a shared part of a plan that leaves something paused: says to run `finish`, unless the operation itself does. */
export function adviseFinishAtEnd(builder: PlanBuilder): void {
  builder.atEnd(() => {
    if (!builder.notes.some(isFinishCommand)) adviseFinish(builder);
  });
}
