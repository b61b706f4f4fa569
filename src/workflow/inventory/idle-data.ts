// Checks the outcomes of past operations again: an old manifest may since have put the application on a blank disk.
import { journalCommand } from '../../engine/plan/advice.ts';
import { claimIn, volumeIn } from '../../engine/plan/outcome.ts';
import { kindName, kubectlArgs } from '../../kube/objects/kinds.ts';
import type { Workload } from '../../kube/objects/types.ts';
import { isRunning, isWorkload } from '../../kube/objects/workloads.ts';
import { error, type Finding } from '../../lib/findings.ts';
import { shell, type Advice } from '../../lib/shell.ts';
import { ordersRollbacks, stampOf, stampsOn, subjectClaimOf } from '../../storage/stamp.ts';
import { traitsOf } from '../../storage/traits.ts';
import {
  keyOf,
  type NamespacedFinding,
  type Inventory,
  type ClaimUsage,
  type Placement,
} from './inventory.ts';

interface IdleData {
  finding: NamespacedFinding;
  /** The operation's journal as `namespace/name`, if it still exists. */
  journal?: string;
  /** The volume with the data. */
  volume: string;
}

function runningOn({ workloads }: ClaimUsage): Workload | undefined {
  return workloads.find((user): user is Workload => isWorkload(user) && isRunning(user));
}

/** The claim of this name, if a workload runs on it, it is not on `volume`, and none of our operations touched it. */
function recreatedClaim(
  storage: Inventory,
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

function restoreAdvice(recreated: ClaimUsage, volume: string, dataClaim: ClaimUsage | undefined): Advice[] {
  const source = dataClaim ? ['rename', kindName(dataClaim.claim)] : ['rebind', `pv/${volume}`];
  return [
    'Put the data in its place, keeping both volumes:',
    shell`kubectl storage ${source} ${recreated.claim.metadata.name} --replace -n ${recreated.namespace}`,
  ];
}

function idle(
  recreated: ClaimUsage,
  volume: string,
  dataClaim: ClaimUsage | undefined,
  fix: Advice[],
): Finding {
  const where = dataClaim ? `in ${kindName(dataClaim.claim)}` : `on pv/${volume}`;
  const message = `It runs on ${kindName(recreated.claim)}, which was created later on another disk, while its data lies unused ${where}.`;
  return error('data-idle', kindName(runningOn(recreated) ?? recreated.claim), message, fix);
}

function ofPlacement(
  storage: Inventory,
  { journal, canRollBack, from, to }: Placement,
  claimsByVolume: Map<string | undefined, ClaimUsage>,
): IdleData[] {
  const { namespace } = journal;
  const volume = volumeIn(to);
  const old = claimIn(from, namespace);
  const claim = claimIn(to, namespace);
  const live = storage.volumes.get(volume);
  const dataClaim = claimsByVolume.get(volume);
  const isSuperseded =
    canRollBack && live && stampsOn(live).findLast(ordersRollbacks)?.journal !== keyOf(journal);
  const isGone = !live && !storage.unreadable.includes('PersistentVolume');
  if (claim?.namespace !== namespace || isSuperseded || isGone || dataClaim?.inOperation) return [];
  const underNewName = recreatedClaim(storage, namespace, claim.name, volume);
  // A new claim under the old name is a problem only if the operation left a workload on the data, and the workload on
  // the new claim is the one that used the old name before.
  const recreated =
    underNewName ?? (to.workload ? recreatedClaim(storage, namespace, old?.name, volume) : undefined);
  const workload = recreated && runningOn(recreated);
  if (!recreated || !workload || (!underNewName && kindName(workload) !== from.workload)) return [];
  const fix =
    canRollBack && !underNewName
      ? [
          'To roll back and put the data in that claim, keeping both volumes:',
          journalCommand('rollback', journal),
        ]
      : restoreAdvice(recreated, volume, dataClaim);
  const successor = dataClaim && runningOn(dataClaim);
  if (successor && from.workload === to.workload) return [];
  const finding = successor
    ? error(
        'old-workload-back',
        kindName(workload),
        `It runs again, on a blank ${kindName(recreated.claim)}, beside ${kindName(successor)}, which has the data.`,
        [
          'Stop the tool that created the old workload again, and then:',
          shell`kubectl delete ${kubectlArgs(workload)}`,
        ],
      )
    : idle(recreated, volume, dataClaim, fix);
  return [{ finding: { ...finding, namespace }, journal: keyOf(journal), volume }];
}

/** Without its journal, a rename is still recognised by the stamp on the new claim, which has the old claim's name. */
function ofStamp(storage: Inventory, dataClaim: ClaimUsage): IdleData[] {
  const { claim, namespace } = dataClaim;
  const stamp = stampsOn(claim).find((one) => one.made && traitsOf(one).renamesClaim);
  const old = stamp && subjectClaimOf(stamp);
  const volume = claim.spec.volumeName ?? '';
  const recreated =
    old && dataClaim.users.length === 0 && !dataClaim.inOperation
      ? recreatedClaim(storage, namespace, old, volume)
      : undefined;
  const workload = recreated && runningOn(recreated);
  if (!stamp || !workload || !stampOf(workload, stamp)) return [];
  const finding = idle(recreated, volume, dataClaim, restoreAdvice(recreated, volume, dataClaim));
  return [{ finding: { ...finding, namespace }, volume }];
}

export function idleData(storage: Inventory): IdleData[] {
  const usages = [...storage.usages.values()].filter(({ claim }) => claim.status?.phase === 'Bound');
  const claimsByVolume = new Map(usages.map((usage) => [usage.claim.spec.volumeName, usage]));
  const found = [
    ...usages.flatMap((usage) => ofStamp(storage, usage)),
    ...storage.placements.flatMap((placement) => ofPlacement(storage, placement, claimsByVolume)),
  ];
  // The latest operation on a volume wins.
  return [...new Map(found.map((one) => [one.volume, one])).values()];
}

export function checkOutcomes(storage: Inventory): NamespacedFinding[] {
  return idleData(storage).map(({ finding }) => finding);
}
