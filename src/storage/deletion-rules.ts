// The rules that decide whether `cleanup` may delete a retired volume. They are applied at planning, and again before
// each deletion.
import { kindName } from '../kube/objects/kinds.ts';
import type { Volume } from '../kube/objects/types.ts';
import { isReleased, policyOf, wasProvisioned } from '../kube/objects/volumes.ts';
import { nameSource, sourcesOf } from './owners/marks.ts';
import { snapshotsOf, unfinishedCloneOf } from './dependants.ts';
import { retirementOf, type Retirement } from './retirement.ts';
import type { Sight } from './sight.ts';
import { stampsOn } from './stamp.ts';
import { Succession } from './succession.ts';

export class DeletionRules {
  readonly succession: Succession;

  constructor(
    private readonly sight: Sight,
    markOf: (volume: Volume) => Retirement | undefined = retirementOf,
  ) {
    this.succession = new Succession(sight, markOf);
  }

  /**
   * The operations that must end before the volume is deleted, because any of them may need it back. Each is the
   * `namespace/name` of a journal.
   */
  journalsOf(volume: Volume): string[] {
    const { succession } = this;
    const named = succession
      .lineOf(volume)
      .flatMap((one) => [succession.markOf(one) ?? [], stampsOn(one)].flat());
    return [...new Set(named.map(({ journal }) => journal))];
  }

  /** Why the volume must stay even if its data is not wanted, as the end of a sentence. */
  whyKept(volume: Volume, unfinished: string[]): string | undefined {
    const { sight } = this;
    const { name, deletionTimestamp } = volume.metadata;
    const { namespace, name: lastClaim } = volume.spec.claimRef ?? {};
    const mark = this.succession.markOf(volume);
    if (!mark) return 'it is no longer marked as retired';
    const [claim] = sight.having('PersistentVolumeClaim', 'volume', ({ spec }) => [spec.volumeName], name);
    const [attachment] = sight.having(
      'VolumeAttachment',
      'volume',
      ({ spec }) => [spec.source.persistentVolumeName],
      name,
    );
    const [sharer] = sight.sharersOf(volume);
    const [source] = sourcesOf(volume);
    const snapshots = snapshotsOf(volume, mark, sight);
    const clone = unfinishedCloneOf(volume, mark, sight);
    if (deletionTimestamp || policyOf(volume) !== 'Retain') return 'it is being deleted already';
    if (mark.deleting && wasProvisioned(volume))
      return 'someone has set it back to Retain while it was being deleted';
    if (claim) return `${kindName(claim)} in ${claim.metadata.namespace} names it`;
    if (!isReleased(volume, sight.claim(lastClaim, namespace)))
      return `it is ${volume.status?.phase}, not Released`;
    if (attachment) return 'it is still attached to a node';
    if (sharer)
      return `${kindName(sharer.volume)} ${sharer.certain ? 'has' : 'may have'} the same disk or folder`;
    if (source) return `${nameSource(source)} manages it`;
    if (!sight.sees(namespace)) return `you may not read the claims and snapshots of namespace ${namespace}`;
    if (snapshots.length > 0)
      return `some drivers would delete its snapshots with it: ${snapshots.join(', ')}`;
    if (clone) return `${kindName(clone)} in ${clone.metadata.namespace} may still be being cloned from it`;
    if (unfinished[0]) return `the operation ${unfinished[0]} has not ended`;
    return undefined;
  }
}
