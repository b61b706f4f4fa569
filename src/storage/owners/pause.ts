import { type Ref, kubectlArgs } from '../../kube/objects/kinds.ts';
import { OUR_PREFIX } from '../../kube/objects/metadata.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { isRecord, listAt, parseJson, setAt, textAt, valueAt, type Path, sameJson } from '../../lib/json.ts';
import { type Invocation, shell } from '../../lib/shell.ts';
import { isFlux } from './marks.ts';
import { operatorFor } from './operators.ts';

export const PAUSED = `${OUR_PREFIX}paused`;
const RECORD: Path = ['metadata', 'annotations', PAUSED];

/** Several operations may pause the same object, so the record is kept on the object and the last one unpauses it. */
export interface PauseRecord {
  /** `namespace/name` of each operation's journal. */
  by: string[];
  /** The value of the pause field before the first operation. Null if it was absent. */
  was: unknown;
  /** An operation was abandoned while it held the pause, so only the user may end it. */
  isLeft?: true;
}

export function isReconciler({ kind }: { kind: string }): boolean {
  return kind === 'Application' || kind === 'ApplicationSet' || isFlux({ kind });
}

/** The field that pauses an object of this kind, and the value to set it to. */
export function pauseField({ kind }: { kind: string }): [Path, unknown] {
  const operator = operatorFor({ kind });
  if (operator) return operator.pause;
  if (kind === 'Application') return [['spec', 'syncPolicy', 'automated'], null];
  if (kind === 'ScaledObject') return [['metadata', 'annotations', 'autoscaling.keda.sh/paused'], 'true'];
  if (kind === 'ResourceSet')
    return [['metadata', 'annotations', 'fluxcd.controlplane.io/reconcile'], 'disabled'];
  return [['spec', 'suspend'], true];
}

export function isPaused(object: KubeObject): boolean {
  const [path, paused] = pauseField(object);
  const value = valueAt(object, path) ?? null;
  return value === paused || valueAt(value, ['enabled']) === false;
}

/** Undefined if someone has unpaused the object by hand, which voids the record. */
export function pauseRecordOf(object: KubeObject): PauseRecord | undefined {
  const record = parseJson(textAt(object, RECORD));
  if (!isRecord(record) || !isPaused(object)) return undefined;
  const by = listAt(record, ['by']).filter((one) => typeof one === 'string');
  return { by, was: record.was ?? null, ...(record.isLeft === true && { isLeft: true }) };
}

/** The record to add an operation to. Undefined if a user paused the object, since we must not unpause it then. */
export function recordToJoin(object: KubeObject): PauseRecord | undefined {
  if (isPaused(object)) return pauseRecordOf(object);
  return { by: [], was: valueAt(object, pauseField(object)[0]) ?? null };
}

export function isHeldBy(object: KubeObject, journal: string): boolean {
  return pauseRecordOf(object)?.by.includes(journal) ?? false;
}

function newerPauseOf(object: KubeObject): Path | undefined {
  const annotation = operatorFor(object)?.newerPause;
  return annotation ? ['metadata', 'annotations', annotation] : undefined;
}

/** This outlasts a record that is void, since whoever unpauses by hand may overlook the second annotation. */
function hasAddedNewerPause({ metadata }: KubeObject): true | undefined {
  return valueAt(parseJson(metadata.annotations?.[PAUSED]), ['addedNewer']) === true || undefined;
}

export function holdPause(object: KubeObject, journal: string): void {
  const record = recordToJoin(object);
  if (!record) return;
  const by = [...new Set([...record.by, journal])];
  const newer = newerPauseOf(object);
  const addedNewer = newer && (hasAddedNewerPause(object) ?? valueAt(object, newer) !== 'true');
  setAt(object, RECORD, JSON.stringify({ ...record, by, addedNewer }));
  setAt(object, ...pauseField(object));
  if (newer) setAt(object, newer, 'true');
}

export function releasePause(object: KubeObject, journal: string): void {
  const record = pauseRecordOf(object);
  const newer = newerPauseOf(object);
  const addedNewer = hasAddedNewerPause(object);
  const by = record?.by.filter((other) => other !== journal) ?? [];
  const ends = by.length === 0 && !record?.isLeft;
  if (record && ends) setAt(object, pauseField(object)[0], record.was);
  if (newer && addedNewer && ends) setAt(object, newer, undefined);
  const rest = by.length > 0 ? JSON.stringify({ ...record, by, addedNewer }) : undefined;
  setAt(object, RECORD, rest);
}

/** Makes the operation's pause the user's own. The object stays paused, also when the other operations have ended. */
export function leavePause(object: KubeObject, journal: string): void {
  const record = pauseRecordOf(object);
  if (!record?.by.includes(journal)) return;
  const left = { ...record, addedNewer: hasAddedNewerPause(object), isLeft: true };
  setAt(object, RECORD, JSON.stringify(left));
  releasePause(object, journal);
}

/** Whether two versions of an object are the same but for its pause, and for who manages its fields. */
export function differOnlyInPause(a: KubeObject, b: KubeObject): boolean {
  const withoutPause = (object: KubeObject): KubeObject => {
    const rest = structuredClone(object);
    const paths = [pauseField(rest)[0], newerPauseOf(rest) ?? [], RECORD];
    for (const path of [...paths, ['metadata', 'managedFields']]) setAt(rest, path, '');
    return rest;
  };
  return sameJson(withoutPause(a), withoutPause(b));
}

/** The command that gives the pause field this value. */
export function setPauseCommand(object: Ref, value: unknown): Invocation {
  const [path, paused] = pauseField(object);
  const newer = operatorFor(object)?.newerPause;
  const fields = {
    [String(path.at(-1))]: value ?? null,
    ...(newer && { [newer]: value === paused ? 'true' : null }),
  };
  const patch = path.slice(0, -1).reduceRight<unknown>((inner, key) => ({ [key]: inner }), fields);
  return shell`kubectl patch ${kubectlArgs(object)} --type=merge -p ${JSON.stringify(patch)}`;
}
