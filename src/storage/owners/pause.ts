import { OUR_PREFIX } from '../../kube/objects/metadata.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { isRecord, listAt, parseJson, setAt, textAt, valueAt, type Path } from '../../lib/json.ts';
import { isFlux } from './marks.ts';

const PAUSED = `${OUR_PREFIX}paused`;

/** Several operations may pause the same object, so the record is kept on the object and the last one unpauses it. */
export interface PauseRecord {
  /** `namespace/name` of each operation's journal. */
  by: string[];
  /** The value of the pause field before the first operation. Null if it was absent. */
  was: unknown;
}

export function isReconciler({ kind }: { kind: string }): boolean {
  return kind === 'Application' || kind === 'ApplicationSet' || isFlux({ kind });
}

/** The field that pauses an object of this kind, and the value to set it to. */
export function pauseField({ kind }: { kind: string }): [Path, unknown] {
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
  const record = parseJson(textAt(object, ['metadata', 'annotations', PAUSED]));
  if (!isRecord(record) || !isPaused(object)) return undefined;
  return { by: listAt(record, ['by']).filter((one) => typeof one === 'string'), was: record.was ?? null };
}

/** The record to add an operation to. Undefined if a user paused the object, since we must not unpause it then. */
export function recordToJoin(object: KubeObject): PauseRecord | undefined {
  if (isPaused(object)) return pauseRecordOf(object);
  return { by: [], was: valueAt(object, pauseField(object)[0]) ?? null };
}

export function holdPause(object: KubeObject, journal: string): void {
  const record = recordToJoin(object);
  if (!record) return;
  const by = [...new Set([...record.by, journal])];
  setAt(object, ['metadata', 'annotations', PAUSED], JSON.stringify({ ...record, by }));
  setAt(object, ...pauseField(object));
}

export function releasePause(object: KubeObject, journal: string): void {
  const record = pauseRecordOf(object);
  const by = record?.by.filter((other) => other !== journal) ?? [];
  if (record && by.length === 0) setAt(object, pauseField(object)[0], record.was);
  const rest = by.length > 0 ? JSON.stringify({ ...record, by }) : undefined;
  setAt(object, ['metadata', 'annotations', PAUSED], rest);
}
