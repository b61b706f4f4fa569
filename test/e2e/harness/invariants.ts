import type { Volume } from '../../../src/kube/objects/types.ts';
import type { LedgerEntry } from '../../lab/driver/disks.ts';
import type { LogLine } from '../../lab/nodes/lab-log.ts';

/** All that is known of one volume at the end of a test. */
export interface Evidence {
  states: Volume[];
  ledger: LedgerEntry[];
  /** Absent when there is no disk to read. */
  log?: LogLine[];
  /** The uids of the pods that had mounted it when the log was read. */
  mounters: Set<string | undefined>;
  /** Whether its claim is gone while its policy is Delete. */
  doomed: boolean;
  shared: boolean;
  copied: boolean;
}

function destroyed({ states, ledger, doomed }: Evidence): string | undefined {
  if (ledger.some(({ event }) => event === 'destroy')) return 'its disk was destroyed';
  const released = states.some(
    ({ spec, status }) => status?.phase === 'Released' && spec.persistentVolumeReclaimPolicy !== 'Retain',
  );
  return released || doomed ? 'it lost its claim while its policy was not Retain' : undefined;
}

function mountedTogether({ ledger, shared }: Evidence): string | undefined {
  const nameOf = ({ workload }: LedgerEntry) => workload?.split('/')[1];
  // Even where sharing is meant, a workload must not overlap the one of its name that replaces it.
  const clash = (a: LedgerEntry, b: LedgerEntry) =>
    shared ? a.workload !== b.workload && nameOf(a) === nameOf(b) : a.podUid !== b.podUid;
  const writers = new Map<string | undefined, LedgerEntry>();
  for (const entry of ledger) {
    if (entry.event === 'unmount') writers.delete(entry.podUid);
    if (entry.event !== 'mount' || entry.readOnly) continue;
    const other = [...writers.values()].find((writer) => clash(writer, entry));
    if (other) return `${entry.pod} mounted it while ${other.pod} had it mounted`;
    writers.set(entry.podUid, entry);
  }
  return undefined;
}

function unclaimed({ states }: Evidence): string | undefined {
  const firstBound = states.findIndex(({ spec }) => spec.claimRef?.uid);
  const freed = firstBound >= 0 && states.slice(firstBound).some(({ spec }) => !spec.claimRef);
  return freed ? 'its claimRef was cleared, so any claim could have taken it' : undefined;
}

function brokenLog({ log, ledger, mounters, shared, copied }: Evidence): string | undefined {
  if (!log) return undefined;
  const misplaced = shared ? -1 : log.findIndex(({ number }, index) => number !== index + 1);
  if (misplaced >= 0) return `line ${misplaced + 1} of lab.log has the number ${log[misplaced]?.number}`;
  const stranger = copied ? undefined : log.find(({ podUid }) => !mounters.has(podUid));
  if (stranger) return `lab.log has lines of ${stranger.pod}, which never mounted it`;
  const short = ledger.find(
    ({ lines = 0, podUid }) => lines > 0 && lines > log.filter((line) => line.podUid === podUid).length,
  );
  return short && `lab.log lacks some of the ${short.lines} lines that ${short.pod} wrote`;
}

/** Each returns what is wrong, if anything. */
export const INVARIANTS = {
  destroyed,
  'mounted-together': mountedTogether,
  unclaimed,
  'broken-log': brokenLog,
};
export type Invariant = keyof typeof INVARIANTS;
