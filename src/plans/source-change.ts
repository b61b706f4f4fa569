import { warning } from '../model/findings.ts';
import { nameSource, type Source } from '../model/marks.ts';
import type { KubeObject } from '../model/objects.ts';
import { operationCommand } from '../model/operation.ts';

import type { Snapshot } from '../model/snapshot.ts';
import { allSourcesOf } from '../model/sources.ts';
import type { Draft } from './draft.ts';

/** The outermost source of each object: the one in which a person makes the change. */
export function sourcesBehind(snapshot: Snapshot, objects: KubeObject[]): Source[] {
  const sources = objects.flatMap((object) => allSourcesOf(snapshot, object).slice(-1));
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
export function askSourceToFollow(draft: Draft, sources: Source[], what: SourceChange): void {
  const { change, otherwise, finishing } = what;
  for (const source of sources) {
    const name = nameSource(source);
    const [pass, next] =
      source.kind === 'Helm' ? ['upgrade', `upgrade ${name} with`] : ['sync', `commit for ${name}`];
    const message = `Until ${name} has ${change}, its next ${pass} ${otherwise}.`;
    draft.findings.push(warning('source-owned', '', message));
    draft.notes.push(`Next, ${next} ${change}.`);
    draft.undoWarnings.push(
      warning('source-changed', '', `${name} may have ${change} by now.`, 'If so, change it back as well.'),
    );
  }
  const unpausing = draft.leftPaused.map(({ kind, name }) => `unpause ${kind} ${name}`);
  const left = [...(finishing ? [finishing] : []), ...unpausing];
  if (sources.length > 0 && left.length > 0)
    draft.notes.push(`Then, to ${left.join(' and ')}:`, operationCommand('finish', draft));
}
