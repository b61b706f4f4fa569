import { info, warning, type Finding } from '../../model/findings.ts';
import { USER_KINDS } from '../../model/inventory.ts';
import { address, spell } from '../../model/kinds.ts';
import { ordinalClaimName } from '../../model/names.ts';
import type { Claim, StatefulSet, Volume } from '../../model/objects.ts';
import { shell } from '../../model/shell.ts';
import { stampsOn } from '../../model/stamp.ts';
import { capacityOf, policyOf, requestOf, templateClaims } from '../../model/volumes.ts';
import { byName, keyOf, within, type AuditFinding, type Estate, type Holding } from './estate.ts';
import { idleData } from './outcomes.ts';

function isOfScaledDownReplica({ claim, workloads }: Holding): boolean {
  return workloads.every((workload) => {
    const statefulSet = workload as StatefulSet;
    const { replicas = 1, ordinals } = statefulSet.spec;
    const ordinal = templateClaims(statefulSet, [claim])[0]?.ordinal;
    return ordinal !== undefined && replicas > 0 && ordinal >= (ordinals?.start ?? 0) + replicas;
  });
}

/** They are an error, and no waste to clear away. */
function volumesWithIdleData(estate: Estate): Set<string | undefined> {
  return new Set(idleData(estate).map(({ volume }) => volume));
}

/** None if some kind of user cannot be read, since any claim might then have one. */
export function unusedClaims(estate: Estate): Holding[] {
  const { holdings, unreadable } = estate;
  const needed = volumesWithIdleData(estate);
  if (['Pod' as const, ...USER_KINDS].some((kind) => unreadable.includes(kind))) return [];
  return [...holdings.values()].filter(
    (holding) =>
      holding.claim.status?.phase === 'Bound' &&
      holding.pods.length === 0 &&
      !holding.inOperation &&
      !needed.has(holding.claim.spec.volumeName) &&
      isOfScaledDownReplica(holding),
  );
}

export function releasedVolumes(estate: Estate): Volume[] {
  const needed = volumesWithIdleData(estate);
  return estate.loose.filter(
    ({ metadata, status }) =>
      (status?.phase === 'Released' || status?.phase === 'Failed') && !needed.has(metadata.name),
  );
}

export function sizeOf({ claim, volume }: Holding): string {
  return volume ? capacityOf(volume) : String(claim.status?.capacity?.storage ?? requestOf(claim));
}

class IdleStorage {
  private readonly statefulSets: Map<string, StatefulSet>;
  private readonly namespaces: Map<string, unknown>;

  constructor(private readonly estate: Estate) {
    this.statefulSets = new Map(estate.objects.StatefulSet?.map((one) => [keyOf(one.metadata), one]));
    this.namespaces = byName(estate.objects.Namespace);
  }

  /** A younger StatefulSet that the old claim was named after suggests a chart that was upgraded first. */
  private leftBehind(holder: Claim | Volume, namespace: string, name: string): Finding | undefined {
    const words = name.split('-');
    const statefulSet = words
      .map((_, index) =>
        this.statefulSets.get(keyOf({ namespace, name: words.slice(0, index + 1).join('-') })),
      )
      .findLast((one) => one !== undefined);
    const [template, ...others] = statefulSet?.spec.volumeClaimTemplates ?? [];
    if (!statefulSet || !template || others.length > 0 || stampsOn(statefulSet).length > 0) return undefined;
    const first = ordinalClaimName(template.metadata?.name ?? '', statefulSet.metadata.name, 0);
    const successor = this.estate.holdings.get(keyOf({ namespace, name: first }))?.claim;
    const isYounger =
      (successor?.metadata.creationTimestamp ?? '') > (holder.metadata.creationTimestamp ?? '');
    if (!isYounger || name.startsWith(first.slice(0, -1))) return undefined;
    const verb = holder.kind === 'PersistentVolume' ? 'rebind' : 'rename';
    return warning(
      'upgrade-came-first',
      spell(holder),
      `Nothing uses it, and ${spell(statefulSet)} runs on a newer claim. It may hold that application's old data.`,
      [
        "If so, put it in that claim's place, keeping both volumes:",
        shell`kubectl storage ${verb} ${spell(holder)} ${first} --replace -n ${namespace}`,
      ],
    );
  }

  unused(holding: Holding): Finding {
    const { claim, volume, namespace, users } = holding;
    const why = users.length > 0 ? `${users[0]} is scaled down, so nothing` : 'Nothing';
    const fix =
      volume && policyOf(volume) === 'Retain'
        ? ['If it is not needed, delete it; the disk stays:', shell`kubectl delete ${address(claim)}`]
        : ['Keep its disk from going with it:', shell`kubectl storage retain ${address(claim)}`];
    return (
      this.leftBehind(claim, namespace, claim.metadata.name) ??
      info('unused-claim', spell(claim), `${why} uses it (${sizeOf(holding)}).`, fix)
    );
  }

  released(volume: Volume): Finding {
    const { namespace = '', name = '' } = volume.spec.claimRef ?? {};
    const was = `Its claim, ${name}, is gone`;
    if (policyOf(volume) !== 'Retain') {
      const message = `${was}, and with policy ${policyOf(volume)} its data (${capacityOf(volume)}) can go at any moment.`;
      const fix = ['If you need the data:', shell`kubectl storage retain ${spell(volume)}`];
      return warning('reclaim-pending', spell(volume), message, fix);
    }
    const isTaken = this.estate.holdings.has(keyOf({ namespace, name }));
    const isHomeless = !this.namespaces.has(namespace) && !this.estate.unreadable.includes('Namespace');
    const fix = [
      ...(isHomeless ? [shell`kubectl create namespace ${namespace}`] : []),
      shell`kubectl storage rebind ${spell(volume)} ${isTaken ? `${name}-old` : name} -n ${namespace}`,
    ];
    return (
      this.leftBehind(volume, namespace, name) ??
      info('released-volume', spell(volume), `${was}; its data (${capacityOf(volume)}) is kept.`, fix)
    );
  }
}

/** Storage that is paid for and not used. */
export function checkIdle(estate: Estate): AuditFinding[] {
  const idle = new IdleStorage(estate);
  return [
    ...releasedVolumes(estate).flatMap((volume) =>
      within(volume.spec.claimRef?.namespace, [idle.released(volume)]),
    ),
    ...unusedClaims(estate).flatMap((holding) => within(holding.namespace, [idle.unused(holding)])),
  ];
}
