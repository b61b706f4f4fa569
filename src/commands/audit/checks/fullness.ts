import { kindName, kubectlArgs } from '../../../kube/objects/kinds.ts';
import { formatBytes, quantity } from '../../../kube/objects/quantity.ts';
import {
  inodesPercent,
  isOfWholeFileSystem,
  NEARLY_FULL_PERCENT,
  usedPercent,
  type ReportedStats,
} from '../../../kube/objects/volume-stats.ts';
import { classOfClaim } from '../../../kube/objects/volumes.ts';
import { info, warning, type Finding } from '../../../lib/findings.ts';
import { type Advice, shell } from '../../../lib/shell.ts';
import {
  type NamespacedFinding,
  type Inventory,
  type ClaimUsage,
  eachClaim,
  keyOf,
  originOf,
} from '../../../workflow/inventory/inventory.ts';
import { suggestedClass, alsoBySnapshot } from './classes.ts';
import { sizeOf } from './idle.ts';
import { canGrow } from './sizes.ts';

const GROWTH = 1.5;

/** The size plus 50%, rounded up to whole gibibytes. */
function largerSize(size: string): string {
  return `${Math.ceil((GROWTH * quantity(size)) / quantity('1Gi'))}Gi`;
}

function howToGrow(usage: ClaimUsage, storage: Inventory): Advice[] {
  const { claim } = usage;
  const size = largerSize(sizeOf(usage));
  if (!canGrow(storage, usage) && !storage.unreadable.includes('StorageClass')) {
    const className = storage.classes.has(classOfClaim(claim) ?? '') ? undefined : suggestedClass(storage);
    return [
      `${classOfClaim(claim) ? 'Its class cannot' : 'It has no class to'} grow it, so copy it to a larger volume:`,
      ...alsoBySnapshot(
        usage,
        storage,
        shell`kubectl storage move ${kubectlArgs(claim)} ${className ? ['--class', className] : []} --size ${size}`,
        { className, size },
      ),
    ];
  }
  // A StatefulSet's claims grow together, and its template with them.
  const origin = originOf(usage);
  const ofTemplate = origin && [...kubectlArgs(origin.statefulSet), '--template', origin.template];
  return [shell`kubectl storage resize ${ofTemplate ?? kubectlArgs(claim)} --size ${size}`];
}

function nearlyFull(usage: ClaimUsage, storage: Inventory): Finding[] {
  const stats = storage.stats?.claims.get(keyOf(usage.claim.metadata));
  if (!stats) return [];
  const [space, inodes = 0] = [usedPercent(stats), inodesPercent(stats)];
  if (Math.max(space, inodes) < NEARLY_FULL_PERCENT) return [];
  const fullness =
    space >= inodes
      ? `is ${space}% full, with ${formatBytes(stats.availableBytes)} left`
      : `has used ${inodes}% of its inodes`;
  const isFolder = isOfWholeFileSystem(stats, quantity(sizeOf(usage)), usage.volume);
  const message = `${isFolder ? 'The whole file system that it is on' : 'It'} ${fullness}.`;
  const fix = isFolder
    ? ['Make room there, or move it:', shell`kubectl storage move ${kubectlArgs(usage.claim)} --class CLASS`]
    : howToGrow(usage, storage);
  return [warning('nearly-full', kindName(usage.claim), message, fix)];
}

/** Notes on the nodes whose kubelets could not be asked. */
export function unreadStats({ unread, isDeniedToAll }: ReportedStats): Finding[] {
  const silent = [...unread].filter(([, why]) => why === 'no-answer').map(([node]) => node);
  const findings: Finding[] = [];
  if (isDeniedToAll)
    findings.push(
      info(
        'usage-unknown',
        '',
        'The use of the volumes is unknown: GKE Autopilot lets nobody get nodes/proxy.',
        ['No role changes that. Run df in a pod that mounts the claim.'],
      ),
    );
  else if (silent.length < unread.size)
    findings.push(
      info('usage-unknown', '', 'The use of the volumes is unknown: you may not get nodes/proxy.', [
        'That permission also allows running commands in any pod. To get it, ask for this role to be bound to you:',
        shell`kubectl create clusterrole storage-df --verb=get --resource=nodes/proxy`,
      ]),
    );
  if (silent.length > 0) {
    const message = `The use of the volumes on ${silent.toSorted().join(', ')} is unknown: the kubelet does not answer.`;
    findings.push(info('usage-unknown', '', message, shell`kubectl get nodes ${silent.toSorted()}`));
  }
  return findings;
}

export function checkFullness(storage: Inventory): NamespacedFinding[] {
  return storage.stats ? [...eachClaim(storage, nearlyFull), ...unreadStats(storage.stats)] : [];
}
