// An operation's outcome, tested again: the application may since have been put on a blank disk by an old manifest.
import { ordersRollbacks, splitJournal, stampOf, stampsOn } from '../../bookkeeping/stamp.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { isRunning, isWorkload } from '../../kube/objects/workloads.ts';
import { error, type Finding } from '../../messages/findings.ts';
import { shell } from '../../messages/shell.ts';
import { journalCommand } from '../../plan/advice.ts';
import { claimIn, volumeIn } from '../../plan/outcome.ts';
import {
  keyOf,
  type AuditFinding,
  type AuditIndex,
  type ClaimUsage,
  type Placement,
} from '../audit-index.ts';

export interface IdleData {
  finding: AuditFinding;
  /** `namespace/name`, if a record tells of it. */
  journal?: string;
  /** The volume with the data. */
  volume: string;
}

function runningOn({ workloads }: ClaimUsage): Workload | undefined {
  return workloads.find((user): user is Workload => isWorkload(user) && isRunning(user));
}

/** A claim that none of our operations has made or touched, which a workload runs on. */
function strangerAt(
  storage: AuditIndex,
  namespace: string,
  name: string | undefined,
  volume: string,
): ClaimUsage | undefined {
  const usage = storage.usages.get(keyOf({ namespace, name }));
  if (!usage || usage.claim.spec.volumeName === volume || usage.inOperation || !runningOn(usage))
    return undefined;
  return [usage.claim, usage.volume].some((object) => object && stampsOn(object).some(ordersRollbacks))
    ? undefined
    : usage;
}

function wayToData(stranger: ClaimUsage, volume: string, holder: ClaimUsage | undefined): string[] {
  const source = holder ? ['rename', kindName(holder.claim)] : ['rebind', `pv/${volume}`];
  return [
    'Put the data in its place, keeping both volumes:',
    shell`kubectl storage ${source} ${stranger.claim.metadata.name} --replace -n ${stranger.namespace}`,
  ];
}

function idle(stranger: ClaimUsage, volume: string, holder: ClaimUsage | undefined, fix: string[]): Finding {
  const where = holder ? `in ${kindName(holder.claim)}` : `on pv/${volume}`;
  const message = `It runs on ${kindName(stranger.claim)}, which has been created since on another disk, while its data lies idle ${where}.`;
  return error('data-idle', kindName(runningOn(stranger) ?? stranger.claim), message, fix);
}

function ofPlacement(
  storage: AuditIndex,
  { journal, stands, from, to }: Placement,
  holders: Map<string | undefined, ClaimUsage>,
): IdleData[] {
  const { namespace } = journal;
  const volume = volumeIn(to);
  const [old, claim] = [claimIn(from, namespace), claimIn(to, namespace)];
  const [live, holder] = [storage.volumes.get(volume), holders.get(volume)];
  const isSuperseded = stands && live && stampsOn(live).findLast(ordersRollbacks)?.journal !== keyOf(journal);
  const isGone = !live && !storage.unreadable.includes('PersistentVolume');
  if (claim?.namespace !== namespace || isSuperseded || isGone || holder?.inOperation) return [];
  const usurper = strangerAt(storage, namespace, claim.name, volume);
  // Anyone else may use the old name, and so may a workload that had no claim when the data was set aside.
  const stranger = usurper ?? (to.workload ? strangerAt(storage, namespace, old?.name, volume) : undefined);
  const workload = stranger && runningOn(stranger);
  if (!stranger || !workload || (!usurper && kindName(workload) !== from.workload)) return [];
  const fix =
    stands && !usurper
      ? ['To take the data back there, keeping both volumes:', journalCommand('rollback', journal)]
      : wayToData(stranger, volume, holder);
  const successor = holder && runningOn(holder);
  if (successor && from.workload === to.workload) return [];
  const finding = successor
    ? error(
        'old-workload-back',
        kindName(workload),
        `It runs again, on a blank ${kindName(stranger.claim)}, beside ${kindName(successor)}, which has the data.`,
        ['Stop whatever applied it, and then:', shell`kubectl delete ${kubectlArgs(workload)}`],
      )
    : idle(stranger, volume, holder, fix);
  return [{ finding: { ...finding, namespace }, journal: keyOf(journal), volume }];
}

/** Without its record, a rename is still known by the stamp on the claim that it made, which names the old one. */
function ofStamp(storage: AuditIndex, holder: ClaimUsage): IdleData[] {
  const { claim, namespace } = holder;
  const stamp = stampsOn(claim).find(({ made, command }) => made && command === 'rename');
  const old = stamp && /^storage-pvc-(.+)\.\d+$/.exec(splitJournal(stamp.journal).name)?.[1];
  const volume = claim.spec.volumeName ?? '';
  const stranger =
    old && holder.users.length === 0 && !holder.inOperation
      ? strangerAt(storage, namespace, old, volume)
      : undefined;
  const workload = stranger && runningOn(stranger);
  if (!stamp || !workload || !stampOf(workload, stamp)) return [];
  const finding = idle(stranger, volume, holder, wayToData(stranger, volume, holder));
  return [{ finding: { ...finding, namespace }, volume }];
}

export function idleData(storage: AuditIndex): IdleData[] {
  const usages = [...storage.usages.values()].filter(({ claim }) => claim.status?.phase === 'Bound');
  const holders = new Map(usages.map((usage) => [usage.claim.spec.volumeName, usage]));
  const found = [
    ...usages.flatMap((usage) => ofStamp(storage, usage)),
    ...storage.placements.flatMap((placement) => ofPlacement(storage, placement, holders)),
  ];
  // The latest record of a volume knows best.
  return [...new Map(found.map((one) => [one.volume, one])).values()];
}

export function checkOutcomes(storage: AuditIndex): AuditFinding[] {
  return idleData(storage).map(({ finding }) => finding);
}
