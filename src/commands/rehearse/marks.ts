// How a rehearsal names its objects, and how it knows them again.
import { randomBytes } from 'node:crypto';
import { OUR_PREFIX } from '../../kube/objects/metadata.ts';
import { ordinalClaimName } from '../../kube/objects/names.ts';
import { ref } from '../../kube/objects/kinds.ts';
import type { KubeObject } from '../../kube/objects/types.ts';
import { isJournalOf } from '../../storage/stamp.ts';

/** A label on all that a rehearsal and its operations create. Its value is the rehearsal's id. */
export const REHEARSAL = `${OUR_PREFIX}rehearsal`;
/** The pod's name for its volume, and so the name of the claim template after the migration. */
export const VOLUME = 'data';

/** Which rehearsal, and where. */
export interface Scope {
  id: string;
  namespace: string;
}

export function newId(): string {
  return randomBytes(4).toString('hex');
}

/** The name of the scratch namespace or, in someone else's namespace, of the ConfigMap that records the rehearsal. */
export function anchorName(id: string): string {
  return `storage-rehearsal-${id}`;
}

export function namesOf(id: string): Record<'workload' | 'claim' | 'renamed' | 'migrated' | 'probe', string> {
  const workload = `rehearsal-${id}`;
  return {
    workload,
    claim: `${workload}-first`,
    renamed: `${workload}-renamed`,
    migrated: ordinalClaimName(VOLUME, workload, 0),
    probe: `${workload}-probe`,
  };
}

/** Whether the application's claim, or a temporary claim beside it, ever has this name. */
export function isClaimName(name: string, { id }: Scope): boolean {
  const { claim, renamed, migrated } = namesOf(id);
  return [claim, renamed, migrated].includes(name.replace(/-(new|old|try)-[0-9a-f]{8}$/, ''));
}

/**
 * A label alone can be copied, so the name must have the id too. Only the journal of a clean-up, and its Secret, are
 * named after the namespace instead.
 */
export function isOwn({ kind, metadata }: KubeObject, { id, namespace }: Scope): boolean {
  const isRecord =
    ['ConfigMap', 'Secret'].includes(kind) && isJournalOf(metadata.name, ref('Namespace', namespace));
  return (
    metadata.namespace === namespace &&
    metadata.labels?.[REHEARSAL] === id &&
    (isRecord || metadata.name.includes(namesOf(id).workload))
  );
}
