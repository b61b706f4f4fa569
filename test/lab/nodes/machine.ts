import type { Pod } from '../../../src/kube/objects/types.ts';
import type { World } from '../world.ts';
import type { Mount } from './mounts.ts';

interface Use {
  holders: number;
  reported: boolean;
}

/** The state of one simulated node that its heartbeat and its pods share. */
export class Machine {
  /** `frozen` is a stalled kubelet or a network partition: nothing is heard or said, but pods keep writing. */
  state: 'running' | 'frozen' | 'off' = 'running';
  /** The attachable volumes that pods want or still have mounted, by their name in `volumesInUse`. */
  readonly inUse = new Map<string, Use>();
  /** What is mounted now, and for which pod. */
  readonly mounts = new Map<Mount, Pod>();

  constructor(
    readonly world: World,
    readonly name: string,
    /** Tells its kubelet from the others, which all have one address. Nothing listens on it. */
    readonly port: number,
  ) {}

  get isOff(): boolean {
    return this.state === 'off';
  }

  /** A node that was powered off stays off. */
  switchTo(state: Machine['state']): void {
    if (!this.isOff) this.state = state;
    this.world.changes.notify();
  }

  /** Waits until the kubelet can notice that `condition` holds. A power cut ends the wait too. */
  notices(condition: () => unknown = () => true, timeoutMs?: number): Promise<boolean> {
    return this.world.changes.until(() => this.isOff || (this.state === 'running' && condition()), timeoutMs);
  }

  hold(volume: string): Use {
    const use = this.inUse.get(volume) ?? { holders: 0, reported: false };
    use.holders += 1;
    this.inUse.set(volume, use);
    return use;
  }

  release(volume: string): void {
    const use = this.inUse.get(volume);
    if (use && --use.holders === 0) this.inUse.delete(volume);
  }
}
