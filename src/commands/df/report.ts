import { unreadStats } from '../audit/checks/fullness.ts';
import { quantity } from '../../kube/objects/quantity.ts';
import {
  inodesPercent,
  isOfWholeFileSystem,
  usedPercent,
  type ReportedStats,
  type VolumeStats,
} from '../../kube/objects/volume-stats.ts';
import { sizeOfClaim } from '../../kube/objects/volumes.ts';
import { info, type Finding } from '../../lib/findings.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { type Inventory, type ClaimUsage, keyOf, sharedWith } from '../../workflow/inventory/inventory.ts';

export type UnknownBecause = 'not-mounted' | 'pods-forbidden' | 'forbidden' | 'no-answer' | 'not-reported';

export interface DfRow extends Partial<VolumeStats> {
  namespace: string;
  claim: string;
  volume?: string;
  workloads: string[];
  nodes: string[];
  /** The claims that write to the same storage through other volumes, as `namespace/name`. */
  sharedWith?: string[];
  size: string;
  usedPercent?: number;
  inodesPercent?: number;
  /** The figures are those of a whole file system, in which the volume is a folder. */
  sharedFileSystem?: true;
  /** Why there are no figures. */
  unknown?: UnknownBecause;
}

function whyUnknown({ unreadable }: Inventory, { unread }: ReportedStats, nodes: string[]): UnknownBecause {
  if (unreadable.includes('Pod')) return 'pods-forbidden';
  if (nodes.length === 0) return 'not-mounted';
  return nodes.map((node) => unread.get(node)).find(Boolean) ?? 'not-reported';
}

function rowOf(usage: ClaimUsage, storage: Inventory, reported: ReportedStats): DfRow {
  const { namespace, claim, users, pods } = usage;
  const nodes = [...new Set(pods.flatMap(({ spec }) => spec.nodeName ?? []))];
  const { name } = claim.metadata;
  const size = sizeOfClaim(claim);
  const row = {
    namespace,
    claim: name,
    volume: claim.spec.volumeName,
    workloads: users,
    nodes,
    size,
    sharedWith: sharedWith(usage),
  };
  const stats = reported.claims.get(keyOf(claim.metadata));
  if (!stats) return { ...row, unknown: whyUnknown(storage, reported, nodes) };
  return {
    ...row,
    ...stats,
    usedPercent: usedPercent(stats),
    inodesPercent: inodesPercent(stats),
    sharedFileSystem: isOfWholeFileSystem(stats, quantity(size), usage.volume) || undefined,
  };
}

/** A row for each claim that has a volume: fullest first, by space or by inodes, and the unknown ones last. */
export function dfRows(storage: Inventory, reported: ReportedStats): DfRow[] {
  const fullness = (row: DfRow): number => Math.max(row.usedPercent ?? -1, row.inodesPercent ?? -1);
  return [...storage.usages.values()]
    .filter(({ claim }) => claim.status?.phase === 'Bound')
    .map((usage) => rowOf(usage, storage, reported))
    .sort((a, b) => fullness(b) - fullness(a) || (b.usedBytes ?? 0) - (a.usedBytes ?? 0));
}

/** Notes on why some figures are unknown and how to get them, and on figures that cover shared storage. */
export function dfFindings(rows: DfRow[], reported: ReportedStats, namespace?: string): Finding[] {
  const claimsWith = (test: (row: DfRow) => unknown): string | undefined => {
    const [first, ...others] = rows.filter(test);
    return first && (others.length > 0 ? `${others.length + 1} claims` : `pvc/${first.claim}`);
  };
  const note = (because: UnknownBecause, why: string, fix?: Advice[]): Finding[] => {
    const claims = claimsWith(({ unknown }) => unknown === because);
    return claims ? [info('usage-unknown', '', `The use of ${claims} is unknown: ${why}.`, fix)] : [];
  };
  const shared = claimsWith(({ sharedFileSystem }) => sharedFileSystem);
  const withOthers = claimsWith((row) => row.sharedWith);
  const others = `Other claims write to the storage of ${withOthers} too, through other volumes.`;
  const audit = shell`kubectl storage audit ${namespace ? ['-n', namespace] : ['-A']}`;
  const message = `The figures of ${shared}, marked *, are those of a whole file system, which others may use too.`;
  return [
    ...unreadStats(reported),
    ...note('pods-forbidden', 'you may not list pods, so their nodes are not known', [
      'Ask for the right to list pods.',
    ]),
    ...note('not-mounted', 'a kubelet measures only what a pod has mounted'),
    ...note('not-reported', 'a kubelet has no figures for a new mount, a raw block device, or some drivers'),
    ...(shared ? [info('shared-file-system', '', message)] : []),
    ...(withOthers ? [info('storage-shared', '', others, ['To see them:', audit])] : []),
  ];
}
