import type { ClusterState } from '../kube/objects/cluster-state.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { warning } from '../messages/findings.ts';
import { nameSource, type Source } from '../owners/marks.ts';
import { allSourcesOf } from '../owners/sources.ts';
import { operationCommand } from '../plan/advice.ts';
import type { PlanBuilder } from './builder.ts';

/** The outermost source of each object: the one in which a person makes the change. */
export function sourcesBehind(state: ClusterState, objects: KubeObject[]): Source[] {
  const sources = objects.flatMap((object) => allSourcesOf(state, object).slice(-1));
  return [...new Map(sources.map((source) => [nameSource(source), source])).values()];
}

export interface SourceChange {
  /** What the source must have. */
  change: string;
  /** What an upgrade or sync does until then. */
  otherwise: string;

  /** What `finish` does besides unpausing. */
  finishing?: string;
}

/** Says, before and after the run, what to commit so that the next upgrade or sync agrees with the cluster. */
export function askSourceToFollow(builder: PlanBuilder, sources: Source[], what: SourceChange): void {
  const { change, otherwise, finishing } = what;
  for (const source of sources) {
    const name = nameSource(source);
    const [pass, next] =
      source.kind === 'Helm' ? ['upgrade', `upgrade ${name} with`] : ['sync', `commit for ${name}`];
    const message = `Until ${name} has ${change}, its next ${pass} ${otherwise}.`;
    builder.findings.push(warning('source-owned', '', message));
    builder.notes.push(`Next, ${next} ${change}.`);
    builder.undoWarnings.push(
      warning('source-changed', '', `${name} may have ${change} by now.`, 'If so, change it back as well.'),
    );
  }
  const unpausing = builder.leftPaused.map(({ kind, name }) => `unpause ${kind} ${name}`);
  const left = [...(finishing ? [finishing] : []), ...unpausing];
  if (sources.length > 0 && left.length > 0)
    builder.notes.push(`Then, to ${left.join(' and ')}:`, operationCommand('finish', builder));
}
