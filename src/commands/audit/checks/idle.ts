import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import type { StatefulSet, Volume } from '../../../kube/objects/types.ts';
import {
  capacityOf,
  firstOrdinal,
  isReleased,
  policyOf,
  sizeOfClaim,
  templateClaims,
} from '../../../kube/objects/volumes.ts';
import { formatDuration } from '../../../lib/duration.ts';
import { info, warning, type Finding } from '../../../lib/findings.ts';
import { shell } from '../../../lib/shell.ts';
import { deletionAdvice } from '../../../storage/cleanup-commands.ts';
import { twinRecordOf } from '../../../storage/description.ts';
import { describeHolding, type Retirement } from '../../../storage/retirement.ts';
import { idleData } from '../../../workflow/inventory/idle-data.ts';
import {
  byName,
  keyOf,
  type NamespacedFinding,
  type Inventory,
  type ClaimUsage,
} from '../../../workflow/inventory/inventory.ts';
import { USER_KINDS } from '../../../workflow/inventory/lean-state.ts';
import { nameOperation, retirementsIn } from '../../../workflow/inventory/retired.ts';
import { FormerVolumes } from './former-volumes.ts';
import { LeftBehind } from './left-behind.ts';

type Lookup = Inventory & {
  formerVolumes: FormerVolumes;
  leftBehind: LeftBehind;
  namespaces: Map<string, unknown>;
  retirements: Map<string, Retirement>;
};

function isOfScaledDownReplica({ claim, workloads }: ClaimUsage): boolean {
  return workloads.every((workload) => {
    const statefulSet = workload as StatefulSet;
    const first = firstOrdinal(statefulSet);
    const replicas = statefulSet.spec.replicas ?? 1;
    const ordinal = templateClaims(statefulSet, [claim])[0]?.ordinal;
    return ordinal !== undefined && replicas > 0 && (ordinal < first || ordinal >= first + replicas);
  });
}

/**
 * Volumes that `checkOutcomes` reports as an error because their data is not in use. They must not be listed as
 * spare.
 */
function volumesWithIdleData(storage: Inventory): Set<string | undefined> {
  return new Set(idleData(storage).map(({ volume }) => volume));
}

/** Empty if pods or some workload kind cannot be read, because any claim might then be in use. */
export function unusedClaims(storage: Inventory): ClaimUsage[] {
  const { usages, unreadable } = storage;
  const needed = volumesWithIdleData(storage);
  if (['Pod' as const, ...USER_KINDS].some((kind) => unreadable.includes(kind))) return [];
  return [...usages.values()].filter(
    (usage) =>
      usage.claim.status?.phase === 'Bound' &&
      usage.pods.length === 0 &&
      !usage.others.some(({ certain, isSame }) => certain && isSame) &&
      !usage.inOperation &&
      !needed.has(usage.claim.spec.volumeName) &&
      isOfScaledDownReplica(usage),
  );
}

export function releasedVolumes(storage: Inventory): Volume[] {
  const needed = volumesWithIdleData(storage);
  return storage.unboundVolumes.filter((volume) => {
    const namesake = storage.usages.get(keyOf(volume.spec.claimRef ?? {}))?.claim;
    return (
      (isReleased(volume, namesake) || volume.status?.phase === 'Failed') && !needed.has(volume.metadata.name)
    );
  });
}

export function sizeOf({ claim, volume }: ClaimUsage): string {
  return volume ? capacityOf(volume) : sizeOfClaim(claim);
}

function unused(usage: ClaimUsage, lookup: Lookup): Finding {
  const { claim, volume, namespace, users } = usage;
  const why = users.length > 0 ? `${users[0]} is scaled down, so nothing` : 'Nothing';
  const fix =
    volume && policyOf(volume) === 'Retain'
      ? ['If it is not needed, delete it; the disk stays:', shell`kubectl delete ${kubectlArgs(claim)}`]
      : ['Keep its disk if the claim is deleted:', shell`kubectl storage retain ${kubectlArgs(claim)}`];
  return (
    lookup.leftBehind.find(claim, namespace, claim.metadata.name) ??
    info('unused-claim', kindName(claim), `${why} uses it (${sizeOf(usage)}).`, fix)
  );
}

/** A `modify` whose journal was lost has left a second volume for a disk. A claim on that would be a second writer. */
function twinLeft(twin: Volume, of: string): Finding {
  const message = `A modify left it. It holds nothing of its own: its address was being tried for pv/${of}.`;
  const fix = ['Give it no claim. Deleting it deletes no disk:', shell`kubectl delete ${kindName(twin)}`];
  return info('twin-left', kindName(twin), message, fix);
}

function released(volume: Volume, lookup: Lookup): Finding {
  const original = twinRecordOf(volume)?.of;
  if (original && lookup.volumes.has(original) && policyOf(volume) === 'Retain')
    return twinLeft(volume, original);
  const { namespace = '', name = '' } = volume.spec.claimRef ?? {};
  const was = `Its claim, ${name}, is gone`;
  const retirement = lookup.retirements.get(volume.metadata.name);
  if (retirement?.deleting) {
    const fix = ['If it stays, see what the driver says:', shell`kubectl describe ${kindName(volume)}`];
    return info('released-volume', kindName(volume), 'A cleanup has begun to delete it.', fix);
  }
  if (policyOf(volume) !== 'Retain') {
    const message = `${was}, and with policy ${policyOf(volume)} its data (${capacityOf(volume)}) can go at any moment.`;
    const fix = ['If you need the data:', shell`kubectl storage retain ${kindName(volume)}`];
    return warning('reclaim-pending', kindName(volume), message, fix);
  }
  const isNamespaceGone = !lookup.namespaces.has(namespace) && !lookup.unreadable.includes('Namespace');
  const fix = [
    ...(isNamespaceGone ? [shell`kubectl create namespace ${namespace}`] : []),
    lookup.formerVolumes.rebindCommand(volume),
  ];
  if (retirement) {
    const message = `The ${nameOperation(retirement)} left it ${formatDuration(lookup.now - Date.parse(retirement.at))} ago (${capacityOf(volume)}). It holds ${describeHolding(retirement, volume)}.`;
    return info('released-volume', kindName(volume), message, [
      'To look at it:',
      ...fix,
      ...deletionAdvice(namespace, volume.metadata.name, retirement.holds),
    ]);
  }
  return (
    lookup.formerVolumes.findReinstall(volume) ??
    lookup.leftBehind.find(volume, namespace, name) ??
    info('released-volume', kindName(volume), `${was}; its data (${capacityOf(volume)}) is kept.`, fix)
  );
}

/** Storage that is paid for and not used. */
export function checkIdle(storage: Inventory): NamespacedFinding[] {
  const lookup = {
    ...storage,
    formerVolumes: new FormerVolumes(storage),
    leftBehind: new LeftBehind(storage),
    namespaces: byName(storage.objects.Namespace),
    retirements: retirementsIn(storage),
  };
  return [
    ...releasedVolumes(storage).map((volume) => ({
      ...released(volume, lookup),
      namespace: volume.spec.claimRef?.namespace,
    })),
    ...unusedClaims(storage).map((usage) => ({ ...unused(usage, lookup), namespace: usage.namespace })),
  ];
}
