import type { Session } from '../cli/base.ts';
import { parseTarget } from '../cli/targets.ts';
import { listJournals, parseJournal, type Journal } from '../engine/journal/read.ts';
import { summarizeOperation } from '../engine/journal/summary.ts';
import { SUBJECT } from '../engine/plan/advice.ts';
import { kindName } from '../kube/objects/kinds.ts';
import { didYouMean } from '../kube/objects/names.ts';
import type { KubeObject, ConfigMap } from '../kube/objects/types.ts';
import { Refusal, UsageError } from '../lib/errors.ts';
import { shell } from '../lib/shell.ts';
import { traitsOf } from '../storage/traits.ts';
import { saveAsOperands, wholeVolumeName } from './volume-names.ts';

const SUBJECT_KINDS = [
  'Deployment',
  'StatefulSet',
  'PersistentVolumeClaim',
  'PersistentVolume',
  'Namespace',
] as const;

function subjectOf({ metadata }: KubeObject): string {
  return metadata.annotations?.[SUBJECT] ?? '';
}

/** Whether the operation is about a claim, and stops or changes this workload for that. */
function isOnClaimOf(journal: ConfigMap, workload: string): boolean {
  if (!subjectOf(journal).startsWith('pvc/') || summarizeOperation(journal).status === 'unreadable')
    return false;
  return parseJournal(journal).plan.locks.some((lock) => [kindName(lock), lock.name].includes(workload));
}

/**
 * Completes the start of a volume's name. Without `pv/`, only a name like `pvc-1a2b3c4d` is completed, because `db` is
 * more likely to mean a workload than `pv/db-disk`.
 */
async function withWholeVolume(session: Session, typed: string, subjects: string[]): Promise<string> {
  const isExact = subjects.some((subject) => [subject, subject.split('/')[1]].includes(typed));
  const start = /^(?:pv\/|(?=pvc-[0-9a-f]{8}[0-9a-f-]*$))(.+)/.exec(typed)?.[1];
  if (isExact || !start) return typed;
  const volumes = subjects.flatMap((subject) => /^pv\/(.+)/.exec(subject)?.[1] ?? []);
  const name = await wholeVolumeName(session, start, volumes);
  if (name === start) return typed;
  saveAsOperands(session, [`pv/${name}`]);
  return `pv/${name}`;
}

/**
 * Finds an operation by its subject (`jenkins`, `deploy/jenkins`) or by its journal's name. A workload that is the
 * subject of none stands for its claims. If the subject has several operations, takes the first of these that exists:
 * 1. the latest that is running or stopped, or parked if `preferred` is `parked`;
 * 2. if `preferred` is `reversible`, the latest that is not a completed snapshot or cleanup;
 * 3. the latest.
 */
export async function findOperation(
  session: Session,
  words: string[],
  preferred?: 'parked' | 'reversible',
): Promise<Journal> {
  const { cluster } = session;
  const { namespace } = cluster;
  const [word = ''] = words;
  if (word === '')
    throw new UsageError('Name the operation by its subject, such as deploy/jenkins.', [
      'To list them:',
      shell`kubectl storage status -n ${namespace}`,
    ]);
  if (word.startsWith('release/'))
    throw new UsageError('Only rollback takes a whole Helm release.', [
      'To go on with its upgrade, run the same upgrade command again. To see how it stands:',
      shell`kubectl storage status -n ${namespace}`,
    ]);
  const typed =
    words.length > 1 || word.includes('/') ? kindName(parseTarget(words, SUBJECT_KINDS, namespace)) : word;
  const journals = await listJournals(cluster, namespace);
  const name = await withWholeVolume(session, typed, journals.map(subjectOf));
  const own = journals.filter((one) =>
    [one.metadata.name, subjectOf(one), subjectOf(one).split('/')[1]].includes(name),
  );
  const matches = own.length > 0 ? own : journals.filter((one) => isOnClaimOf(one, name));
  const candidates = matches.filter((one) => {
    const { status, awaitsFinish } = summarizeOperation(one);
    return ['running', 'stopped', preferred].includes(awaitsFinish ? 'parked' : status);
  });
  // A rollback that is run twice must find the operation that it has undone, and not an earlier one.
  const reversible = (preferred === 'reversible' ? matches : []).filter((one) => {
    const summary = summarizeOperation(one);
    // Whoever rolls back after a cut-over means that, and must not undo an earlier operation in its place.
    const { isFinal, keepsSource } = traitsOf(summary);
    return !isFinal || keepsSource || summary.status === 'rolled-back';
  });
  const latest = [
    ...new Map([...matches, ...reversible, ...candidates].map((one) => [subjectOf(one), one])).values(),
  ].map(parseJournal);
  const unfinished = latest.filter(
    ({ progress }) => progress.state === 'open' || progress.state === 'parked',
  );
  const [only, ...others] = unfinished.length > 0 ? unfinished : latest;
  if (only && others.length === 0) return only;
  if (only)
    throw new UsageError(
      `${name} ${own.length > 0 ? 'is the name of more than one subject' : 'has operations on several claims'}.`,
      [`Write one of: ${latest.map(({ plan }) => kindName(plan.subject)).join(', ')}.`],
    );
  const subjects = journals.map(subjectOf);
  const known = [...new Set(name.includes('/') ? subjects : subjects.map((one) => one.split('/')[1] ?? ''))];
  throw new Refusal(`There is no operation on ${name} in namespace ${namespace}.`, [
    didYouMean(name, known) ??
      'A run that ended before it created its journal has changed nothing. To list all operations:',
    shell`kubectl storage status -A`,
  ]);
}
