import {
  evidenceFor,
  holdsOn,
  holdThrough,
  othersOf,
  observePod,
  type Disk,
  type Evidence,
  type Hold,
  type ObservedPod,
  type ReleaseState,
} from '../objects/release.ts';
import type { Pod, Volume } from '../objects/types.ts';
import { isClaimed } from '../objects/writers.ts';
import { Failure } from '../../lib/errors.ts';
import { groupBy } from '../../lib/lists.ts';
import type { Advice } from '../../lib/shell.ts';
import type { Cluster } from './cluster.ts';
import type { Wait } from './until.ts';

const MAX_HOLDS_SHOWN = 3;

export function summarizeHolds(holds: Hold[]): { what: string; next: Advice[] } {
  const distinct = [...new Set(holds.map(({ what }) => what))];
  const more = distinct.length - MAX_HOLDS_SHOWN;
  const what = distinct.slice(0, MAX_HOLDS_SHOWN).join('; ') + (more > 0 ? `; and ${more} more` : '');
  return { what, next: holds[0]?.next ?? [] };
}

/**
 * Decides whether volumes are unmounted, by watching VolumeAttachments, nodes and the pods that use the volumes'
 * claims.
 */
export class ReleaseWatch {
  private readonly seen: Map<string, ObservedPod>;
  private readonly claims: Set<string>;
  /** One watch per namespace for the other volumes on the same storage (`Disk.others`). */
  private readonly elsewhere = new Map<string, ReleaseWatch>();
  private claimedVolumes?: Map<string, Volume>;

  constructor(
    private readonly cluster: Cluster,
    private readonly scope: Pick<ReleaseState, 'namespace' | 'confirmedStopped' | 'onlyObserves'> & {
      disks: Disk[];
    },
    earlier: ObservedPod[] = [],
  ) {
    this.seen = new Map(earlier.filter((one) => !one.namespace).map((observed) => [observed.uid, observed]));
    this.claims = new Set(scope.disks.flatMap(({ claims }) => claims));
    for (const [namespace, others] of groupBy(othersOf(scope.disks), (other) => [other.namespace])) {
      const disks = others.map(({ disk }) => disk);
      const theirs = earlier.flatMap((one) =>
        one.namespace === namespace ? { ...one, namespace: undefined } : [],
      );
      const watch = new ReleaseWatch(cluster, { ...scope, namespace, disks, onlyObserves: true }, theirs);
      this.elsewhere.set(namespace, watch);
    }
    if (this.claims.size === 0) return;
    const pods = cluster.informer('Pod', scope.namespace);
    pods.items.forEach((pod) => this.note(pod));
    const note = (pod: Pod): void => this.note(pod);
    pods.on('seen', note);
    cluster.whenDoneWatching(() => pods.off('seen', note));
  }

  get observedPods(): ObservedPod[] {
    const theirs = [...this.elsewhere].flatMap(([namespace, watch]) =>
      watch.observedPods.map((observed) => ({ ...observed, namespace })),
    );
    return [...this.seen.values(), ...theirs];
  }

  private note(pod: Pod): void {
    const observed = observePod(pod);
    if (!observed.node || !observed.claims.some((claim) => this.claims.has(claim))) return;
    this.seen.set(observed.uid, observed);
  }

  private get informers(): Wait['informers'] {
    return [
      ...[this.scope.namespace, ...this.elsewhere.keys()].map((one) => this.cluster.informer('Pod', one)),
      this.cluster.informer('VolumeAttachment'),
      this.cluster.informer('Node'),
    ];
  }

  private state(pods = this.cluster.informer('Pod', this.scope.namespace).items): ReleaseState {
    const attachments = this.cluster.informer('VolumeAttachment').items;
    const nodes = this.cluster.informer('Node').items;
    return { ...this.scope, pods, observedPods: [...this.seen.values()], attachments, nodes };
  }

  private holds(disks: Disk[], state = this.state()): Hold[] {
    const throughOthers = othersOf(disks).flatMap((other) =>
      (this.elsewhere.get(other.namespace)?.holds([other.disk]) ?? []).map((hold) =>
        holdThrough(other, hold, this.scope.namespace),
      ),
    );
    return [...disks.flatMap((disk) => holdsOn(disk, state)), ...throughOthers];
  }

  /** By name, every volume of the cluster that has had a claim at some moment since the first call. */
  volumesClaimed(): Map<string, Volume> {
    if (this.claimedVolumes) return this.claimedVolumes;
    const claimed = (this.claimedVolumes = new Map<string, Volume>());
    const note = (volume: Volume): void => {
      if (isClaimed(volume)) claimed.set(volume.metadata.name, volume);
    };
    const volumes = this.cluster.informer('PersistentVolume');
    volumes.items.forEach(note);
    volumes.on('seen', note);
    this.cluster.whenDoneWatching(() => volumes.off('seen', note));
    return claimed;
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
        const holds = this.holds(disks).filter(counts);
        const hopeless = holds.filter((hold) => hold.hopeless);
        if (hopeless.length > 0) throw new Failure(`${summarizeHolds(hopeless).what}.`, hopeless[0]?.next);
        return holds.length > 0 ? summarizeHolds(holds) : undefined;
      },
    };
  }

  /** The holds caused by `pods`. Pass a fresh list, to catch pods that the watch has not reported yet. */
  podHolds(disks: Disk[], pods: Pod[]): Hold[] {
    pods.filter(({ metadata }) => !this.seen.has(metadata.uid ?? '')).forEach((pod) => this.note(pod));
    return this.holds(disks, this.state(pods)).filter(({ by }) => by === 'pod');
  }

  /**
   * Returns the evidence that these volumes are unmounted, and marks their deleted pods as `settled`. Those pods are
   * still remembered, because a copy must know which pods have run.
   */
  settle(disks: Disk[]): Evidence[] {
    const state = this.state();
    const evidence = disks.map((disk) => {
      const own = evidenceFor(disk, state);
      const ofOthers = othersOf([disk])
        .flatMap((other) => this.elsewhere.get(other.namespace)?.settle([other.disk]) ?? [])
        .flatMap(({ volume, facts }) => facts.map((fact) => `of pv/${volume}, on the same storage: ${fact}`));
      return { ...own, facts: [...own.facts, ...ofOthers] };
    });
    const present = new Set(state.pods.map(({ metadata }) => metadata.uid));
    const claims = new Set(disks.flatMap((disk) => disk.claims));
    for (const observed of this.seen.values()) {
      if (!present.has(observed.uid) && observed.claims.some((claim) => claims.has(claim)))
        this.seen.set(observed.uid, { ...observed, settled: true });
    }
    return evidence;
  }
}
