// Our output shortens the names of volumes, so commands accept the start of a name too.
import type { Session } from '../cli/base.ts';
import { validName } from '../cli/targets.ts';
import { ignoreStatus } from '../kube/client/api-error.ts';
import { ref, type Ref } from '../kube/objects/kinds.ts';
import { UsageError } from '../lib/errors.ts';

const MATCHES_SHOWN = 10;

/** The name itself if it is one of `names`, else the only one that starts with it. Undefined if none does. */
export function completeName(start: string, names: string[]): string | undefined {
  if (names.includes(start)) return start;
  const matches = [...new Set(names.filter((name) => name.startsWith(start)))].sort();
  if (matches.length <= 1) return matches[0];
  throw new UsageError(`pv/${start} is the start of the names of ${matches.length} volumes.`, [
    'Write one of:',
    ...matches.slice(0, MATCHES_SHOWN).map((name) => `  pv/${name}`),
    ...(matches.length > MATCHES_SHOWN ? [`  and ${matches.length - MATCHES_SHOWN} more`] : []),
  ]);
}

/**
 * The full name of the volume whose name begins with `start`. Searches `known` if given, and otherwise the cluster.
 * Names from a saved plan are never completed: if the volume were gone, its name could match another, longer one.
 */
export async function wholeVolumeName(session: Session, start: string, known?: string[]): Promise<string> {
  const { cluster, terminal, applying } = session;
  if (applying || known?.includes(start)) return start;
  const isExact = cluster.get(ref('PersistentVolume', start)).then((volume) => volume !== undefined);
  if (await ignoreStatus([403], isExact)) return start;
  const listed = known
    ? []
    : await ignoreStatus([403], cluster.list('PersistentVolume', { metadataOnly: true }));
  const name = completeName(start, known ?? listed?.map(({ metadata }) => metadata.name) ?? []);
  if (name && name !== start) terminal.say(`pv/${start} stands for pv/${name}.`);
  return name ?? validName(start);
}

export async function withWholeName<T extends Ref>(session: Session, target: T): Promise<T> {
  return target.kind === 'PersistentVolume'
    ? { ...target, name: await wholeVolumeName(session, target.name) }
    : target;
}

/** Has `--out` save these operands in place of those that were typed. */
export function saveAsOperands(session: Session, operands: string[]): void {
  const end = session.commandLine.indexOf('--');
  if (end >= 0) session.commandLine = [...session.commandLine.slice(0, end + 1), ...operands];
}
