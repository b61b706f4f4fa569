import { type Marks, copyableMarks } from '../../kube/objects/metadata.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import type { Claim } from '../../kube/objects/types.ts';
import { requestOf, withRequest } from '../../kube/objects/volumes.ts';
import { valueAt, parseJson, setAt } from '../../lib/json.ts';
import { ORIGINAL_FIELDS } from '../protection.ts';

/** The keys that differ, each with its live value, or with undefined if it has been removed. */
function changed(before: Marks['labels'] = {}, live: Marks['labels'] = {}): [string, string | undefined][] {
  return Object.keys({ ...before, ...live })
    .filter((key) => before[key] !== live[key])
    .map((key) => [key, live[key]]);
}

/** The annotations that we have set to protect the claim. */
function protecting({ metadata }: Claim): string[] {
  return Object.keys(valueAt(parseJson(metadata.annotations?.[ORIGINAL_FIELDS]), ['annotations']) ?? {});
}

/** What the claim asks for, as far as its volume has it. A claim that asks for more would not bind. */
function grantedRequest(claim: Claim): string {
  const capacity = String(claim.status?.capacity?.storage ?? '0');
  return quantity(requestOf(claim)) < quantity(capacity) ? requestOf(claim) : capacity;
}

/**
 * `manifest`, with the edits that have turned `before` into `live`: labels, annotations, and, if the manifest is for
 * the same volume, a larger request.
 */
export function withClaimEdits(manifest: Claim, before: Claim, live: Claim): Claim {
  const edited = structuredClone(manifest);
  const old = copyableMarks(before.metadata);
  const now = copyableMarks(live.metadata);
  for (const [key, value] of changed(old.labels, now.labels))
    setAt(edited, ['metadata', 'labels', key], value);
  for (const [key, value] of changed(old.annotations, now.annotations))
    if (!protecting(live).includes(key)) setAt(edited, ['metadata', 'annotations', key], value);
  const request = grantedRequest(live);
  const hasGrown =
    manifest.spec.volumeName === live.spec.volumeName && quantity(request) > quantity(requestOf(before));
  return hasGrown ? withRequest(edited, request) : edited;
}
