import { join } from 'node:path';
import type { Volume } from '../../../src/kube/objects/types.ts';
import { HOLD_DETACH, HOLD_FILLING } from '../../lab/annotations.ts';
import { tolerate } from '../../lab/api/client.ts';
import type { LedgerEntry } from '../../lab/driver/disks.ts';
import { tail } from './records.ts';
import type { Sandbox } from './sandbox.ts';

/** Watches the volumes that a test makes or claims, and deletes them after it. */
export class TestVolumes {
  /** Every state that each one has been seen in. */
  readonly history = new Map<string, Volume[]>();
  private readonly entries: () => LedgerEntry[];
  private readonly unsubscribe: () => void;

  constructor(private readonly sandbox: Sandbox) {
    const { volumes, simulation } = sandbox.cluster;
    this.entries = simulation ? tail(simulation.layout.ledger) : () => [];
    this.unsubscribe = volumes.subscribe((volume) => {
      const { name } = volume.metadata;
      const ours = [name, volume.spec.claimRef?.namespace].some((one) => one?.startsWith(sandbox.namespace));
      if (ours || this.history.has(name)) this.history.set(name, [...(this.history.get(name) ?? []), volume]);
    });
    sandbox.defer(() => this.discard());
  }

  ledger(): LedgerEntry[] {
    return this.entries().filter(({ volume }) => this.history.has(volume));
  }

  folder(volume: string): string {
    return join(this.sandbox.simulation.layout.disks, volume);
  }

  /** Those that still exist, once the watch has caught up with them. */
  async current(): Promise<Volume[]> {
    const { api, cluster } = this.sandbox;
    const found = await Promise.all(
      [...this.history.keys()].map((name) => api.find('PersistentVolume', name)),
    );
    const volumes = found.filter((volume) => volume !== undefined);
    const versionOf = (volume?: Volume) => Number(volume?.metadata.resourceVersion ?? Infinity);
    const caughtUp = () =>
      volumes.every((one) => versionOf(cluster.volumes.get(one.metadata.name)) >= versionOf(one));
    while (!caughtUp()) {
      await new Promise<void>((resolve) => {
        const stop = cluster.volumes.subscribe(() => resolve(stop()));
      });
    }
    return volumes;
  }

  private async discard(): Promise<void> {
    const { api } = this.sandbox;
    const volumes = await this.current().finally(this.unsubscribe);
    for (const { metadata, spec } of volumes) {
      const provisioned = metadata.annotations?.['pv.kubernetes.io/provisioned-by'] && spec.claimRef?.uid;
      const policy = { persistentVolumeReclaimPolicy: provisioned ? 'Delete' : 'Retain' };
      const patch = {
        metadata: { annotations: { [HOLD_DETACH]: null, [HOLD_FILLING]: null } },
        spec: policy,
      };
      await api.patch('PersistentVolume', metadata.name, patch).catch(tolerate(404));
      // A static volume's folder goes with the lab, since a pod may still be writing to it.
      if (!provisioned) await api.remove('PersistentVolume', metadata.name);
    }
  }
}
