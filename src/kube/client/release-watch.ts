import { Failure } from '../../messages/errors.ts';
import {
  evidenceFor,
  holdsOn,
  observePod,
  type Disk,
  type Evidence,
  type Hold,
  type ObservedPod,
  type ReleaseState,
} from '../objects/release.ts';
import type { Pod } from '../objects/types.ts';
import type { Cluster } from './cluster.ts';
import type { Wait } from './until.ts';

const MAX_HOLDS_SHOWN = 3;

export function summarizeHolds(holds: Hold[]): { what: string; next: string[] } {
  const distinct = [...new Set(holds.map(({ what }) => what))];
  const more = distinct.length - MAX_HOLDS_SHOWN;
  const what = distinct.slice(0, MAX_HOLDS_SHOWN).join('; ') + (more > 0 ? `; and ${more} more` : '');
  return { what, next: holds[0]?.next ?? [] };
}

/** Decides whether a disk is released, by watching the pods of some claims, VolumeAttachments and nodes. */
export class ReleaseWatch {
  private readonly seen: Map<string, ObservedPod>;

  constructor(
    private readonly cluster: Cluster,
    private readonly scope: Pick<ReleaseState, 'namespace' | 'confirmedStopped' | 'onlyObserves'> & {
      claims: string[];
    },
    earlier: ObservedPod[] = [],
  ) {
    this.seen = new Map(earlier.map((observed) => [observed.uid, observed]));
    if (scope.claims.length === 0) return;
    const pods = cluster.informer('Pod', scope.namespace);
    pods.items.forEach((pod) => this.note(pod));
    pods.on('seen', (pod) => this.note(pod));
  }

  get observedPods(): ObservedPod[] {
    return [...this.seen.values()];
  }

  private note(pod: Pod): void {
    const observed = observePod(pod);
    if (!observed.node || !observed.claims.some((claim) => this.scope.claims.includes(claim))) return;
    this.seen.set(observed.uid, observed);
  }

  private get informers(): Wait['informers'] {
    return [
      this.cluster.informer('Pod', this.scope.namespace),
      this.cluster.informer('VolumeAttachment'),
      this.cluster.informer('Node'),
    ];
  }

  private state(pods = this.cluster.informer('Pod', this.scope.namespace).items): ReleaseState {
    const attachments = this.cluster.informer('VolumeAttachment').items;
    const nodes = this.cluster.informer('Node').items;
    return { ...this.scope, pods, observedPods: this.observedPods, attachments, nodes };
  }

  /** A wait that ends once the watches have caught up, so that every pod that exists now has been seen. */
  caughtUp(): Pick<Wait, 'informers' | 'outstanding'> {
    return { informers: this.informers, outstanding: () => undefined };
  }

  /** A wait that ends when the disks have no hold for which `counts` is true. */
  released(
    disks: Disk[],
    counts: (hold: Hold) => boolean = () => true,
  ): Pick<Wait, 'informers' | 'outstanding'> {
    return {
      informers: this.informers,
      outstanding: () => {
        const state = this.state();
        const holds = disks.flatMap((disk) => holdsOn(disk, state)).filter(counts);
        const hopeless = holds.filter((hold) => hold.hopeless);
        if (hopeless.length > 0) throw new Failure(`${summarizeHolds(hopeless).what}.`, hopeless[0]?.next);
        return holds.length > 0 ? summarizeHolds(holds) : undefined;
      },
    };
  }

  /** The holds by pods from a fresh list, which the watch may not have reported yet. */
  podHolds(disks: Disk[], pods: Pod[]): Hold[] {
    pods.filter(({ metadata }) => !this.seen.has(metadata.uid ?? '')).forEach((pod) => this.note(pod));
    const state = this.state(pods);
    return disks.flatMap((disk) => holdsOn(disk, state)).filter(({ by }) => by === 'pod');
  }

  /** The evidence that these disks are released. Their pods stay on record: a copy must know which pods have run. */
  settle(disks: Disk[]): Evidence[] {
    const state = this.state();
    const evidence = disks.map((disk) => evidenceFor(disk, state));
    const present = new Set(state.pods.map(({ metadata }) => metadata.uid));
    const claims = new Set(disks.flatMap((disk) => disk.claims));
    for (const observed of this.observedPods) {
      if (!present.has(observed.uid) && observed.claims.some((claim) => claims.has(claim)))
        this.seen.set(observed.uid, { ...observed, settled: true });
    }
    return evidence;
  }
}
