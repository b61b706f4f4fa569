// An operation's outcome, tested again: the application may since have been put on a blank disk by an old manifest.
import { error, type Finding } from '../../model/findings.ts';
import { address, spell } from '../../model/kinds.ts';
import type { Workload } from '../../model/objects.ts';
import { journalCommand } from '../../model/operation.ts';
import { claimIn, volumeIn } from '../../model/outcome.ts';
import type { Mount } from '../../model/plan.ts';
import { shell } from '../../model/shell.ts';
import { ordersRollbacks, splitJournal, stampOf, stampsOn } from '../../model/stamp.ts';
import { isRunning, isWorkload } from '../../model/workloads.ts';
import { keyOf, type AuditFinding, type Estate, type Holding } from './estate.ts';

/** Where an operation that has ended left some data. */
export interface Placement {
  journal: { namespace: string; name: string };
  /** Whether a rollback can still follow. */
  stands: boolean;
  from: Mount;
  to: Mount;
}

export interface IdleData {
  finding: AuditFinding;
  /** `namespace/name`, if a record tells of it. */
  journal?: string;
  /** The volume with the data. */
  volume: string;
}

function runningOn({ workloads }: Holding): Workload | undefined {
  return workloads.find((user): user is Workload => isWorkload(user) && isRunning(user));
}

/** A claim that none of our operations has made or touched, which a workload runs on. */
function strangerAt(
  estate: Estate,
  namespace: string,
  name: string | undefined,
  volume: string,
): Holding | undefined {
  const holding = estate.holdings.get(keyOf({ namespace, name }));
  if (!holding || holding.claim.spec.volumeName === volume || holding.inOperation || !runningOn(holding))
    return undefined;
  return [holding.claim, holding.volume].some((object) => object && stampsOn(object).some(ordersRollbacks))
    ? undefined
    : holding;
}

function wayToData(stranger: Holding, volume: string, holder: Holding | undefined): string[] {
  const source = holder ? ['rename', spell(holder.claim)] : ['rebind', `pv/${volume}`];
  return [
    'Put the data in its place, keeping both volumes:',
    shell`kubectl storage ${source} ${stranger.claim.metadata.name} --replace -n ${stranger.namespace}`,
  ];
}

function idle(stranger: Holding, volume: string, holder: Holding | undefined, fix: string[]): Finding {
  const where = holder ? `in ${spell(holder.claim)}` : `on pv/${volume}`;
  const message = `It runs on ${spell(stranger.claim)}, which has been created since on another disk, while its data lies idle ${where}.`;
  return error('data-idle', spell(runningOn(stranger) ?? stranger.claim), message, fix);
}

function ofPlacement(
  estate: Estate,
  { journal, stands, from, to }: Placement,
  holders: Map<string | undefined, Holding>,
): IdleData[] {
  const { namespace } = journal;
  const volume = volumeIn(to);
  const [old, claim] = [claimIn(from, namespace), claimIn(to, namespace)];
  const [live, holder] = [estate.volumes.get(volume), holders.get(volume)];
  const isSuperseded = stands && live && stampsOn(live).findLast(ordersRollbacks)?.journal !== keyOf(journal);
  const isGone = !live && !estate.unreadable.includes('PersistentVolume');
  if (claim?.namespace !== namespace || isSuperseded || isGone || holder?.inOperation) return [];
  const usurper = strangerAt(estate, namespace, claim.name, volume);
  // Anyone else may use the old name, and so may a workload that had no claim when the data was set aside.
  const stranger = usurper ?? (to.workload ? strangerAt(estate, namespace, old?.name, volume) : undefined);
  const workload = stranger && runningOn(stranger);
  if (!stranger || !workload || (!usurper && spell(workload) !== from.workload)) return [];
  const fix =
    stands && !usurper
      ? ['To take the data back there, keeping both volumes:', journalCommand('rollback', journal)]
      : wayToData(stranger, volume, holder);
  const successor = holder && runningOn(holder);
  if (successor && from.workload === to.workload) return [];
  const finding = successor
    ? error(
        'old-workload-back',
        spell(workload),
        `It runs again, on a blank ${spell(stranger.claim)}, beside ${spell(successor)}, which has the data.`,
        ['Stop whatever applied it, and then:', shell`kubectl delete ${address(workload)}`],
      )
    : idle(stranger, volume, holder, fix);
  return [{ finding: { ...finding, namespace }, journal: keyOf(journal), volume }];
}

/** Without its record, a rename is still known by the stamp on the claim that it made, which names the old one. */
function ofStamp(estate: Estate, holder: Holding): IdleData[] {
  const { claim, namespace } = holder;
  const stamp = stampsOn(claim).find(({ made, command }) => made && command === 'rename');
  const old = stamp && /^storage-pvc-(.+)\.\d+$/.exec(splitJournal(stamp.journal).name)?.[1];
  const volume = claim.spec.volumeName ?? '';
  const stranger =
    old && holder.users.length === 0 && !holder.inOperation
      ? strangerAt(estate, namespace, old, volume)
      : undefined;
  const workload = stranger && runningOn(stranger);
  if (!stamp || !workload || !stampOf(workload, stamp)) return [];
  const finding = idle(stranger, volume, holder, wayToData(stranger, volume, holder));
  return [{ finding: { ...finding, namespace }, volume }];
}

export function idleData(estate: Estate): IdleData[] {
  const holdings = [...estate.holdings.values()].filter(({ claim }) => claim.status?.phase === 'Bound');
  const holders = new Map(holdings.map((holding) => [holding.claim.spec.volumeName, holding]));
  const found = [
    ...holdings.flatMap((holding) => ofStamp(estate, holding)),
    ...estate.placements.flatMap((placement) => ofPlacement(estate, placement, holders)),
  ];
  // The latest record of a volume knows best.
  return [...new Map(found.map((one) => [one.volume, one])).values()];
}

export function checkOutcomes(estate: Estate): AuditFinding[] {
  return idleData(estate).map(({ finding }) => finding);
}
