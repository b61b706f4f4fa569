import type { Custom } from '../kube/objects/types.ts';
import { groupBy } from '../lib/lists.ts';
import { claimOfSnapshot } from './snapshot-source.ts';
import { stampsOn, type Stamp } from './stamp.ts';

function makerOf(snapshot: Custom): Stamp | undefined {
  return stampsOn(snapshot).find(({ made }) => made);
}

/**
 * The snapshots that one operation took together with this one, one for each claim. If a resumed run took a second
 * snapshot of a claim, only the newer one counts. A snapshot that we did not take is a set by itself.
 */
export function setOf(snapshot: Custom, snapshots: Custom[]): Custom[] {
  const id = makerOf(snapshot)?.id;
  if (id === undefined) return [snapshot];
  const newestFirst = snapshots
    .filter((one) => makerOf(one)?.id === id && !one.metadata.deletionTimestamp)
    .toSorted((a, b) => (makerOf(b)?.epoch ?? 0) - (makerOf(a)?.epoch ?? 0));
  return [...groupBy(newestFirst, (one) => [claimOfSnapshot(one)]).values()].map(([newest]) => newest);
}
