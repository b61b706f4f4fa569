// The rules by which `cleanup` takes a retired volume. They are applied for its plan, and again before each deletion.
import { kindName } from '../kube/objects/kinds.ts';
import { sharedStorageFinder } from '../kube/objects/shared-storage.ts';
import type { Attachment, Claim, KubeObject, Volume } from '../kube/objects/types.ts';
import { areBound, isProvisioned, isReleased, policyOf } from '../kube/objects/volumes.ts';
import { nameSource, sourcesOf } from '../owners/marks.ts';
import { groupBy } from '../plumbing/lists.ts';
import { retirementOf, type Retirement } from './retirement.ts';
import { stampsOn } from './stamp.ts';

/** What the rules look at besides the volume itself. */
export class Surroundings {
  private readonly volumes: Map<string, Volume>;
  private readonly claimsByVolume: Map<string, Claim[]>;
  private readonly claimsByName: Map<string, Claim>;
  private readonly attached: Set<string | undefined>;
  private readonly sharerOf: (volume: Volume) => Volume | undefined;

  constructor(
    { volumes, claims, attachments }: { volumes: Volume[]; claims: Claim[]; attachments: Attachment[] },
    private readonly markOf: (volume: Volume) => Retirement | undefined = retirementOf,
  ) {
    this.volumes = new Map(volumes.map((volume) => [volume.metadata.name, volume]));
    this.claimsByVolume = groupBy(claims, ({ spec }) => (spec.volumeName ? [spec.volumeName] : []));
    this.claimsByName = new Map(
      claims.map((claim) => [`${claim.metadata.namespace}/${claim.metadata.name}`, claim]),
    );
    this.attached = new Set(attachments.map(({ spec }) => spec.source.persistentVolumeName));
    const sharersOf = sharedStorageFinder(volumes);
    this.sharerOf = (volume) => sharersOf(volume)[0]?.volume;
  }

  /** The volume, the one that took its place, the one that took that one's, and so on. */
  private lineOf(volume: Volume): Volume[] {
    // A set is iterated in the order of insertion, so the loop also reaches what it adds.
    const line = new Set([volume]);
    for (const one of line) {
      const successor = this.volumes.get(this.markOf(one)?.successor ?? '');
      if (successor) line.add(successor);
    }
    return [...line];
  }

  /** The operations that must have ended, as `namespace/name` of their journals: any of them may need the volume back. */
  journalsOf(volume: Volume): string[] {
    const named = this.lineOf(volume).flatMap((one) => [this.markOf(one) ?? [], stampsOn(one)].flat());
    return [...new Set(named.map(({ journal }) => journal))];
  }

  private isInUse(volume: Volume): boolean {
    const claims = this.claimsByVolume.get(volume.metadata.name) ?? [];
    const isGoing = ({ metadata }: KubeObject): boolean => metadata.deletionTimestamp !== undefined;
    return (
      volume.status?.phase === 'Bound' &&
      !isGoing(volume) &&
      claims.some((claim) => areBound(volume, claim) && !isGoing(claim))
    );
  }

  /** Why the volume must stay, as the end of a sentence; undefined if it may go. */
  whyKept(volume: Volume, unfinished: string[]): string | undefined {
    const { name, deletionTimestamp } = volume.metadata;
    const [mark, sharer] = [this.markOf(volume), this.sharerOf(volume)];
    const [[claim] = [], [source]] = [this.claimsByVolume.get(name), sourcesOf(volume)];
    if (!mark) return 'it is no longer marked as retired';
    if (deletionTimestamp || policyOf(volume) !== 'Retain') return 'it is being deleted already';
    if (mark.deleting && isProvisioned(volume))
      return 'someone has set it back to Retain while it was being deleted';
    if (claim) return `${kindName(claim)} in ${claim.metadata.namespace} names it`;
    if (!isReleased(volume, this.namesakeOf(volume))) return `it is ${volume.status?.phase}, not Released`;
    if (this.attached.has(name)) return 'it is still attached to a node';
    if (sharer) return `${kindName(sharer)} has the same disk or folder`;
    if (source) return `${nameSource(source)} manages it`;
    if (unfinished[0]) return `the operation ${unfinished[0]} has not ended`;
    const last = this.lineOf(volume).at(-1) ?? volume;
    if (last !== volume && this.isInUse(last)) return undefined;
    return `pv/${this.markOf(last)?.successor ?? last.metadata.name}, which took its place, is not Bound`;
  }

  private namesakeOf({ spec: { claimRef } }: Volume): Claim | undefined {
    return this.claimsByName.get(`${claimRef?.namespace}/${claimRef?.name}`);
  }
}
