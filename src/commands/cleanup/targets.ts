import type { Session } from '../../cli/base.ts';
import { parseTargets } from '../../cli/targets.ts';
import { kindName, ref, refOf, type Ref } from '../../kube/objects/kinds.ts';
import type { Volume } from '../../kube/objects/types.ts';
import { Refusal, UsageError } from '../../lib/errors.ts';
import { info, type Finding } from '../../lib/findings.ts';
import { shell } from '../../lib/shell.ts';
import { cleanupOfCommand } from '../../storage/cleanup-commands.ts';
import { retirementOf } from '../../storage/retirement.ts';
import { assertOneWay, TARGET_KINDS, type Selection } from '../../workflow/selection.ts';
import { saveAsOperands, wholeVolumeName } from '../../workflow/volume-names.ts';
import type { Kept } from './kept.ts';
import type { Row } from './view.ts';

const KINDS = ['PersistentVolume', ...TARGET_KINDS] as const;
const EXAMPLES = [shell`kubectl storage cleanup pvc/data`, shell`kubectl storage cleanup -l app=wiki`];

/** What a command line names or selects. */
interface Targets {
  /** Absent if all leftovers are wanted. */
  targets?: Ref[];
  /** Where to look; all namespaces if absent. */
  namespace?: string;
  /** The volumes that were named, and exist. */
  volumes: Volume[];
  /** The other named objects, if they do not exist. */
  missing: Ref[];
}

/**
 * Expands a shortened volume name, but only of the form `pvc-UID`. Other names can be prefixes of each other: once
 * `local-pv-1` is deleted, running the same command again must not delete `local-pv-10`.
 */
async function wholeTarget(session: Session, target: Ref): Promise<Ref> {
  return target.kind === 'PersistentVolume' && /^pvc-[0-9a-f]{8}[0-9a-f-]{0,27}$/.test(target.name)
    ? { ...target, name: await wholeVolumeName(session, target.name) }
    : target;
}

async function namedTargets(session: Session, typed: Ref[]): Promise<Targets> {
  const { cluster } = session;
  const found: Targets & { targets: Ref[] } = { targets: [], volumes: [], missing: [] };
  const namespaces = new Set<string>();
  for (const one of typed) {
    const target = await wholeTarget(session, one);
    const volume = target.namespace ? undefined : await cluster.get(ref('PersistentVolume', target.name));
    found.targets.push(target);
    namespaces.add(volume?.spec.claimRef?.namespace ?? cluster.namespace);
    if (volume) found.volumes.push(volume);
    else if (!target.namespace || !(await cluster.get(target))) found.missing.push(target);
  }
  saveAsOperands(session, found.targets.map(kindName));
  return { ...found, namespace: namespaces.size === 1 ? [...namespaces][0] : undefined };
}

export async function readTargets(
  session: Session,
  selection: Selection,
  discardData = false,
): Promise<Targets> {
  const { cluster } = session;
  assertOneWay(selection, EXAMPLES, true);
  const typed = parseTargets(selection.names, KINDS, cluster.namespace);
  if (discardData && (typed.length === 0 || typed.some(({ kind }) => kind !== 'PersistentVolume')))
    throw new UsageError('--discard-data takes only volumes that you name.', [
      'Without it, cleanup prints the command for each volume that may be an only copy.',
    ]);
  if (typed.length > 0) return namedTargets(session, typed);
  const namespace = selection.allNamespaces ? undefined : cluster.namespace;
  const scope = { namespace, labelSelector: selection.selector, metadataOnly: true };
  const lists = selection.selector && (await Promise.all(KINDS.map((kind) => cluster.list(kind, scope))));
  const targets = lists ? lists.flat().map((object) => refOf(object)) : undefined;
  return { targets, namespace, volumes: [], missing: [] };
}

export function isNamed({ volumes }: Targets, { kind, name }: Pick<Row, 'kind' | 'name'>): boolean {
  return kind === 'volume' && volumes.some(({ metadata }) => metadata.name === name);
}

/** A named volume that no longer exists is only a note: the command may be repeated after an interruption. */
export function goneAlready({ missing }: Targets): Finding[] {
  return missing
    .filter(({ kind }) => kind === 'PersistentVolume')
    .map((volume) =>
      info('not-found', kindName(volume), 'It does not exist, so there is nothing to delete.'),
    );
}

/** Exit status 0 must mean that the named volumes are gone, so one that has to stay refuses the whole command. */
export function assertTargetsCanGo(asked: Targets, rows: Row[], kept: Kept[]): void {
  const going = rows.filter((row) => isNamed(asked, row));
  const staying = asked.volumes.filter(({ metadata }) => !going.some(({ name }) => name === metadata.name));
  const unknown = asked.missing.find(({ kind }) => kind !== 'PersistentVolume');
  if (unknown && rows.length + kept.length === 0)
    throw new Refusal(
      `${kindName(unknown)} does not exist in namespace ${unknown.namespace}, and has left nothing.`,
      ['Check its name, and -n.'],
    );
  const reasons = staying.map((volume) => {
    const { name } = volume.metadata;
    const found = kept.find((one) => one.volume === name);
    if (found)
      return { message: `pv/${name} is kept: ${found.why}. It holds ${found.holds}.`, next: found.next };
    const why = retirementOf(volume)
      ? 'it was left too recently for --older-than'
      : 'no operation has retired it';
    return { message: `pv/${name} is kept: ${why}.` };
  });
  const [first, ...others] = reasons;
  if (!first) return;
  const rest = cleanupOfCommand(
    going[0]?.namespace ?? '',
    going.map(({ name }) => name),
  );
  throw new Refusal(first.message, [
    ...(first.next ?? []),
    ...others.flatMap(({ message, next = [] }) => [message, ...next]),
    ...(going.length > 0 ? ['Nothing was changed. To delete the other volumes that you named:', rest] : []),
  ]);
}
