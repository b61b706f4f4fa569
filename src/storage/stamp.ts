import { createHash } from 'node:crypto';
import { kindName, type Ref, type Target } from '../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../kube/objects/metadata.ts';
import type { KubeObject } from '../kube/objects/types.ts';
import { Failure } from '../lib/errors.ts';
import { isRecord, parseJson, setAt } from '../lib/json.ts';
import { traitsOf } from './traits.ts';

export const STAMPS = `${OUR_PREFIX}operations`;
const MAX_STAMPS = 8;
/** The limit for stamps that order rollbacks: about 30 kB, of the 256 kB that an object's annotations may have. */
const MAX_ORDERING_STAMPS = 200;
const MAX_SUBJECT_IN_NAME = 100;

/**
 * An entry in an object's annotation that names an operation. It has three uses:
 * - It locks the object against other operations.
 * - Its `epoch` stops older runs of the same operation from writing.
 * - It allows later runs to change the object, even outside the journal's namespace.
 */
export interface Stamp {
  /** `namespace/name` of the journal. */
  journal: string;
  id: string;
  command: string;
  /** Increased by each run that continues the operation, such as a resume or a rollback. */
  epoch: number;
  /** On an object that the operation created: the key of its manifest. */
  made?: string;
}

/** A journal's name is this prefix and a sequence number, so two runs that start together collide on the name. */
export function journalPrefix(subject: Ref): string {
  const whole = `${kindName(subject).split('/')[0]}-${subject.name}`;
  const hash = createHash('sha256').update(whole).digest('hex').slice(0, 8);
  return `storage-${whole.length > MAX_SUBJECT_IN_NAME ? `${whole.slice(0, MAX_SUBJECT_IN_NAME)}${hash}` : whole}.`;
}

/** The two parts of a stamp's `journal`. */
export function splitJournal(journal: string): { namespace: string; name: string } {
  const [namespace = '', name = ''] = journal.split('/');
  return { namespace, name };
}

/** Oldest first. */
export function stampsOn(object: KubeObject): Stamp[] {
  const stamps = parseJson(object.metadata.annotations?.[STAMPS]);
  return (Array.isArray(stamps) ? stamps : []).filter(
    (stamp): stamp is Stamp =>
      isRecord(stamp) &&
      [stamp.journal, stamp.id, stamp.command].every((field) => typeof field === 'string') &&
      typeof stamp.epoch === 'number',
  );
}

function isSameOperation(a: Stamp, b: Stamp): boolean {
  return a.id === b.id && a.journal === b.journal;
}

export function stampOf(object: KubeObject, operation: Stamp): Stamp | undefined {
  return stampsOn(object).find((stamp) => isSameOperation(stamp, operation));
}

/** The stamps of operations that touched the object after this one did. */
export function laterStamps(object: KubeObject, operation: Stamp): Stamp[] {
  const stamps = stampsOn(object);
  const index = stamps.findIndex((stamp) => isSameOperation(stamp, operation));
  return index < 0 ? [] : stamps.slice(index + 1);
}

/** Whether only one operation at a time may work on the object. */
export function isExclusive({ kind }: { kind: string }): boolean {
  return kind === 'PersistentVolume' || kind === 'Deployment' || kind === 'StatefulSet';
}

/** Whether earlier operations can be rolled back only after this one. */
export function ordersRollbacks(stamp: Pick<Stamp, 'command'>): boolean {
  return !traitsOf(stamp).isIndependent;
}

function writeStamps(object: KubeObject, all: Stamp[]): void {
  const ordering = isExclusive(object) ? all.filter(ordersRollbacks).slice(-MAX_ORDERING_STAMPS) : [];
  const stamps = all.filter((stamp, index) => index >= all.length - MAX_STAMPS || ordering.includes(stamp));
  const text = stamps.length > 0 ? JSON.stringify(stamps) : undefined;
  setAt(object, ['metadata', 'annotations', STAMPS], text);
}

/** An existing stamp keeps its position, since the order of stamps is the order of the operations. */
export function putStamp(object: KubeObject, stamp: Stamp): void {
  const stamps = stampsOn(object).map((old) => (isSameOperation(old, stamp) ? { ...old, ...stamp } : old));
  writeStamps(object, stampOf(object, stamp) ? stamps : [...stamps, stamp]);
}

export function removeStamp(object: KubeObject, stamp: Stamp): void {
  const others = stampsOn(object).filter((other) => !isSameOperation(other, stamp));
  writeStamps(object, others);
}

/** Whether a live object is the one that the plan refers to: it has the planned uid, or this operation created it. */
export function isTarget(live: KubeObject, target: { uid?: string }, operation: Stamp): boolean {
  return live.metadata.uid === target.uid || stampOf(live, operation)?.made !== undefined;
}

export function assertIsTarget(live: KubeObject, target: Target, operation: Stamp): void {
  if (!isTarget(live, target, operation))
    throw new Failure(`${kindName(target)} has been replaced since the plan was made.`);
}

/** Whether the name is that of one of the subject's journals, in whatever namespace. */
export function isJournalOf(name: string, subject: Ref): boolean {
  return name.replace(/\d+$/, '') === journalPrefix(subject);
}

/** The claim that was the operation's subject, as the name of its journal gives it. */
export function subjectClaimOf({ journal }: Stamp): string | undefined {
  return /^storage-pvc-(.+)\.\d+$/.exec(splitJournal(journal).name)?.[1];
}

/** Whether any operation of this plugin created the object. */
export function wasMadeByUs(object: KubeObject): boolean {
  return stampsOn(object).some(({ made }) => made);
}

/** Whether an operation on this subject created the object: any operation, or one that passes the test. */
export function wasMadeFor(object: KubeObject, subject: Ref, test?: (stamp: Stamp) => unknown): boolean {
  return stampsOn(object).some((stamp) => {
    const { namespace, name } = splitJournal(stamp.journal);
    const isOfSubject = namespace === subject.namespace && isJournalOf(name, subject);
    return stamp.made && isOfSubject && (!test || test(stamp));
  });
}

export function isTemporaryName(claim: string): boolean {
  return /-(new|old|try)-[0-9a-f]{8}$/.test(claim);
}

/** Whether an operation made the claim only to provision a volume, or to take a snapshot of one. */
export function isTemporaryClaim(claim: KubeObject): boolean {
  return (
    isTemporaryName(claim.metadata.name) &&
    stampsOn(claim).some(
      (stamp) =>
        stamp.made &&
        (traitsOf(stamp).fillsNewVolume ?? traitsOf(stamp).makesTwins ?? traitsOf(stamp).keepsSource),
    )
  );
}
