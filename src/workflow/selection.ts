import { parseTargets } from '../cli/targets.ts';
import { listJournals, parseJournal, type Journal } from '../engine/journal/read.ts';
import { summarizeOperation } from '../engine/journal/summary.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { KINDS, refKey, refOf, type Kind, type Ref } from '../kube/objects/kinds.ts';
import { isParked } from '../kube/objects/pods.ts';
import type { ConfigMap, KubeObject, Workload } from '../kube/objects/types.ts';
import { isWorkload } from '../kube/objects/workloads.ts';
import { Refusal, UsageError } from '../lib/errors.ts';
import type { Advice } from '../lib/shell.ts';
import { isTemporaryClaim, wasMadeByUs } from '../storage/stamp.ts';
import { readExclusions, touchesExcluded, type IsExcluded } from './exclusion.ts';
import { buildInventory, usagesByWorkload, type Inventory, type ClaimUsage } from './inventory/inventory.ts';
import { readLeanState } from './inventory/lean-state.ts';

export const TARGET_KINDS = ['PersistentVolumeClaim', 'Deployment', 'StatefulSet'] as const;

/** How a command line chooses its targets. */
export interface Selection {
  names: string[];
  selector?: string;
  all?: boolean;
  allNamespaces?: boolean;
  /** The values of `--exclude`. */
  exclude?: string[];
}

export function selectionOf(
  argv: unknown[],
  flags: { selector?: string; all?: boolean; 'all-namespaces'?: boolean; exclude?: string[] },
): Selection {
  const { selector, all, 'all-namespaces': allNamespaces, exclude } = flags;
  return { names: argv.map(String), selector, all, allNamespaces, exclude };
}

/**
 * Checks that the targets are chosen in only one way: by name, `-l` or `--all`. `isFiltered` means that one of the
 * command's own flags selects targets, so none of the three is required. `examples` are shown with the error.
 */
export function assertOneWay(
  { names, selector, all, allNamespaces, exclude }: Selection,
  examples: Advice[],
  isFiltered = false,
): void {
  const ways = [names.length > 0, selector !== undefined, all].filter(Boolean).length;
  if (ways > 1) throw new UsageError('Give names, -l or --all, but only one of them.', examples);
  if (ways === 0 && !isFiltered) throw new UsageError('Name what to work on, or pass -l or --all.', examples);
  if (selector?.trim() === '')
    throw new UsageError('The selector of -l is empty.', ['Give it a label, such as -l app=wiki.']);
  if (exclude && names.length > 0)
    throw new UsageError('--exclude cannot be combined with names.', [
      'Name only what to work on, or select with -l or --all.',
    ]);
  if (allNamespaces && names.length > 0)
    throw new UsageError('A name cannot be combined with -A, because it is looked up in one namespace.', [
      'Pass -n NAMESPACE instead of -A.',
    ]);
}

/** What a selection chooses from. */
export interface Candidates {
  storage: Inventory;
  /** The claims and workloads that were named or that match `-l`. Absent if all are wanted. */
  matched?: Ref[];
  isExcluded: IsExcluded;
  /** The command's operations that have begun and not ended. */
  unfinished: Journal[];
}

export function unfinishedAmong(journals: ConfigMap[], command: string): Journal[] {
  return journals
    .filter((configMap) => {
      const { status, command: own } = summarizeOperation(configMap);
      return own === command && (status === 'stopped' || status === 'running');
    })
    .map(parseJournal);
}

async function matching(cluster: Cluster, namespace: string | undefined, { names, selector }: Selection) {
  if (names.length > 0) return parseTargets(names, TARGET_KINDS, cluster.namespace);
  if (selector === undefined) return undefined;
  const lists = TARGET_KINDS.map((kind) =>
    cluster.list(kind, { namespace, labelSelector: selector, metadataOnly: true }),
  );
  return (await Promise.all(lists)).flat().map((object) => refOf(object));
}

/** `more` are the kinds that the command's own flags select by. */
export async function readCandidates(
  cluster: Cluster,
  selection: Selection,
  command: string,
  more: Kind[] = [],
): Promise<Candidates> {
  const namespace = selection.allNamespaces ? undefined : cluster.namespace;
  const matched = await matching(cluster, namespace, selection);
  const isExcluded = await readExclusions(cluster, namespace, selection.exclude);
  const journals = await listJournals(cluster, namespace);
  const inventory = await readLeanState(cluster, namespace, [...TARGET_KINDS, ...more]);
  if (inventory.unreadable.length > 0) {
    const kinds = inventory.unreadable.map((kind) => KINDS[kind].plural).sort();
    throw new Refusal(`You may not list ${kinds.join(', ')}, so the targets cannot be selected.`, [
      'Ask for that right, or name one target.',
    ]);
  }
  const storage = buildInventory(inventory, journals.map(summarizeOperation), Date.now());
  const unfinished = unfinishedAmong(journals, command).filter((one) => !touchesExcluded(one, isExcluded));
  return { storage, matched, isExcluded, unfinished };
}

export function workloadsOf({ workloads }: ClaimUsage): Workload[] {
  return workloads.filter(isWorkload);
}

/**
 * Whether the claim has lasting data. These do not:
 * - an ephemeral claim, which is deleted with its pod;
 * - a claim of ours that is being deleted;
 * - a Lost claim whose volume an operation has taken;
 * - an operation's temporary claim.
 */
function holdsData({ claim, inOperation }: ClaimUsage): boolean {
  const { ownerReferences = [], deletionTimestamp } = claim.metadata;
  const isOurs = wasMadeByUs(claim);
  return (
    !ownerReferences.some(({ kind, controller }) => kind === 'Pod' && controller) &&
    !(deletionTimestamp && isOurs) &&
    !(claim.status?.phase === 'Lost' && (inOperation || isOurs)) &&
    !isTemporaryClaim(claim)
  );
}

/** A claim is spared with any workload that uses it, since changing the claim could stop that workload. */
function isSpared({ claim, workloads }: ClaimUsage, isExcluded: IsExcluded): boolean {
  return [claim, ...workloads].some((object) => isExcluded(refOf(object)));
}

/** The claims that match, or whose workload does. */
export function selectedClaims({ storage, matched, isExcluded }: Candidates): ClaimUsage[] {
  const keys = matched && new Set(matched.map(refKey));
  return [...storage.usages.values()].filter(
    (usage) =>
      holdsData(usage) &&
      !isSpared(usage, isExcluded) &&
      [usage.claim, ...usage.workloads].some((object) => keys?.has(refKey(refOf(object))) ?? true),
  );
}

/**
 * The workloads that match. With `-l`, a workload also matches if all its claims do, so that its templates are
 * included. A workload with a spared claim does not match, since it would stand for all of its claims.
 */
export function selectedWorkloads(candidates: Candidates, isByName: boolean): Workload[] {
  const { storage, matched, isExcluded } = candidates;
  const keys = matched && new Set(matched.map(refKey));
  const isMatched = (object: KubeObject): boolean => keys?.has(refKey(refOf(object))) ?? true;
  const claims = usagesByWorkload(storage);
  return [...(storage.objects.StatefulSet ?? []), ...(storage.objects.Deployment ?? [])].filter(
    (workload) =>
      !isParked(workload.spec.template.spec) &&
      !isExcluded(refOf(workload)) &&
      !claims.get(workload)?.some((usage) => isSpared(usage, isExcluded)) &&
      (isMatched(workload) || (!isByName && claims.get(workload)?.every(({ claim }) => isMatched(claim)))),
  );
}
