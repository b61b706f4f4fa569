import { existsSync } from 'node:fs';
import type { Volume } from '../../../src/kube/objects/types.ts';
import { readLabLog } from '../../lab/nodes/lab-log.ts';
import { INVARIANTS, type Evidence, type Invariant } from './invariants.ts';
import type { Sandbox } from './sandbox.ts';
import type { TestVolumes } from './volumes.ts';

export interface Violation {
  invariant: Invariant;
  volume: string;
  message: string;
}

/** Holds a test's volumes to the invariants, less what the test has said that it means to do. */
export class Inspector {
  readonly shared = new Set<string>();
  readonly copies = new Set<string>();
  private readonly excused = new Set<string>();

  constructor(
    private readonly sandbox: Sandbox,
    private readonly volumes: TestVolumes,
  ) {}

  excuse(volume: string, invariants: Invariant[]): void {
    for (const invariant of invariants) this.excused.add(`${volume} ${invariant}`);
  }

  async violations(): Promise<Violation[]> {
    const current = await this.volumes.current();
    const found: Violation[] = [];
    for (const [volume, states] of this.volumes.history) {
      const live = current.find(({ metadata }) => metadata.name === volume);
      const evidence = this.evidence(volume, states, live !== undefined && (await this.isDoomed(live)));
      for (const invariant of Object.keys(INVARIANTS) as Invariant[]) {
        const message = INVARIANTS[invariant](evidence);
        if (message) found.push({ invariant, volume, message });
      }
    }
    return found;
  }

  async verify(): Promise<void> {
    const unmeant = (await this.violations()).filter(
      (one) => !this.excused.has(`${one.volume} ${one.invariant}`),
    );
    if (unmeant.length === 0) return;
    const lines = unmeant.map(({ invariant, volume, message }) => `${invariant}: pv/${volume}: ${message}`);
    throw new Error(`The test broke an invariant.\n${lines.join('\n')}`);
  }

  private evidence(volume: string, states: Volume[], doomed: boolean): Evidence {
    const folder = this.sandbox.cluster.simulation && this.volumes.folder(volume);
    const readLedger = () => this.volumes.ledger().filter((entry) => entry.volume === volume);
    // Pods still come and go: the log has all that an earlier ledger counts, and a later one has all its writers.
    const ledger = readLedger();
    const log = folder && existsSync(folder) ? readLabLog(folder) : undefined;
    const mounters = new Set(readLedger().map(({ podUid }) => podUid));
    return {
      states,
      ledger,
      log,
      mounters,
      doomed,
      shared: this.shared.has(volume),
      copied: this.copies.has(volume),
    };
  }

  /** Sees a destruction that the controllers have not come round to yet. */
  private async isDoomed({ spec }: Volume): Promise<boolean> {
    const { namespace, name = '', uid } = spec.claimRef ?? {};
    if (!uid || spec.persistentVolumeReclaimPolicy === 'Retain') return false;
    const claim = await this.sandbox.api.in(namespace).find('PersistentVolumeClaim', name);
    return claim?.metadata.uid !== uid || claim.metadata.deletionTimestamp !== undefined;
  }
}
