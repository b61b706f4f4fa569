import { kindName } from '../../../kube/objects/kinds.ts';
import type { Volume } from '../../../kube/objects/types.ts';
import { capacityOf, isReleased } from '../../../kube/objects/volumes.ts';
import { formatDuration } from '../../../lib/duration.ts';
import { warning, type Finding } from '../../../lib/findings.ts';
import { groupBy } from '../../../lib/lists.ts';
import { shell, type Invocation } from '../../../lib/shell.ts';
import { claimDisplacedCommand } from '../../../lib/volume-advice.ts';
import { isBeingDeleted } from '../../../planning/checks/being-deleted.ts';
import { stampsOn } from '../../../storage/stamp.ts';
import { keyOf, type Inventory } from '../../../workflow/inventory/inventory.ts';
import { retirementsIn } from '../../../workflow/inventory/retired.ts';

const claimKeyOf = ({ spec }: Volume): string => keyOf(spec.claimRef ?? {});
const createdAt = ({ metadata }: Volume): string => metadata.creationTimestamp ?? '';

/** The volumes that deleted claims have left, and what to do with each if a claim of that name exists again. */
export class FormerVolumes {
  /** By the key of their last claim, newest first. */
  private readonly byClaim: Map<string, Volume[]>;
  private readonly retired: Map<string, unknown>;

  constructor(private readonly storage: Inventory) {
    const released = storage.unboundVolumes
      .filter((volume) => isReleased(volume, storage.usages.get(claimKeyOf(volume))?.claim))
      .sort((a, b) => createdAt(b).localeCompare(createdAt(a)));
    this.byClaim = groupBy(released, (volume) => [claimKeyOf(volume)]);
    this.retired = retirementsIn(storage);
  }

  /** The volumes that may hold the data which this claim should have, newest first. We retired none of them. */
  of(claimKey: string): Volume[] {
    return (this.byClaim.get(claimKey) ?? []).filter(
      (volume) => !this.retired.has(volume.metadata.name) && !isBeingDeleted(volume),
    );
  }

  /** Gives the volume a claim, and takes no volume from another claim. No two volumes get the same name. */
  rebindCommand(volume: Volume): Invocation {
    const { usages } = this.storage;
    const { namespace = '', name = '' } = volume.spec.claimRef ?? {};
    const key = claimKeyOf(volume);
    const rebind = (claim: string): Invocation =>
      shell`kubectl storage rebind ${kindName(volume)} ${claim} -n ${namespace}`;
    const namesake = usages.get(key)?.claim;
    const wanted = namesake?.spec.volumeName ?? volume.metadata.name;
    const isNameFree = (namesake?.status?.phase ?? 'Pending') !== 'Bound' && wanted === volume.metadata.name;
    if (isNameFree && (this.of(key)[0] ?? volume) === volume && !this.retired.has(volume.metadata.name))
      return rebind(name);
    return usages.has(`${key}-old`) || (this.byClaim.get(key)?.length ?? 0) > 1
      ? claimDisplacedCommand(volume.metadata.name, name, namespace)
      : rebind(`${name}-old`);
  }

  /** Warns if the volume's claim has been created again on another volume, and something uses the new claim. */
  findReinstall(volume: Volume): Finding | undefined {
    const key = claimKeyOf(volume);
    const usage = this.storage.usages.get(key);
    const candidates = this.of(key);
    if (!usage?.volume || usage.users.length === 0 || usage.inOperation || !candidates.includes(volume))
      return undefined;
    const { claim, namespace, users } = usage;
    // A claim that this plugin created has the volume that the user chose.
    if (stampsOn(claim).some(({ made }) => made)) return undefined;
    // The claim of an ephemeral volume is meant to be blank for each pod.
    if (claim.metadata.ownerReferences?.some(({ kind }) => kind === 'Pod')) return undefined;
    const { name, creationTimestamp = '' } = claim.metadata;
    const age = formatDuration(Math.max(0, this.storage.now - Date.parse(creationTimestamp)));
    const message = `It holds the data (${capacityOf(volume)}) of an earlier ${kindName(claim)}. ${users.join(', ')} now uses a claim of that name that was created ${age} ago, on ${kindName(usage.volume)}. That claim may be blank, or may hold wanted writes by now.`;
    return warning(
      'claim-recreated',
      kindName(volume),
      message,
      // A second --replace would undo the first, so none is printed unless there is only one volume to choose.
      candidates.length === 1
        ? [
            "To go back to the earlier data, keeping the new claim's writes on their own volume:",
            shell`kubectl storage rebind ${kindName(volume)} ${name} --replace -n ${namespace}`,
          ]
        : [
            `${candidates.length} volumes had a claim of this name. Look at each, then put the right one back with rename --replace. To give this one a claim:`,
            this.rebindCommand(volume),
          ],
    );
  }
}
