import { appendFileSync, existsSync, mkdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Volume } from '../../../src/kube/objects/types.ts';
import type { Layout } from '../layout.ts';
import { execute } from '../tools/programs.ts';
import { csiOf } from './classes.ts';

export interface LedgerEntry {
  time: number;
  event: 'create' | 'attach' | 'mount' | 'unmount' | 'detach' | 'destroy' | 'expand' | 'modify' | 'snapshot';
  volume: string;
  node?: string;
  /** `namespace/name` */
  pod?: string;
  podUid?: string;
  /** `Deployment/web`, `StatefulSet/web`, or `Pod/web` for a pod without a controller. */
  workload?: string;
  readOnly?: boolean;
  /** On `snapshot`: the name of the VolumeSnapshot. */
  snapshot?: string;
  /** On `unmount`: how many lines the pod appended to `lab.log`. */
  lines?: number;
}

export async function copyFolder(source: string, target: string): Promise<void> {
  mkdirSync(target, { recursive: true });
  await execute('cp', ['-a', `${source}/.`, target]);
}

/**
 * The name of a volume's disk, in its folder and the ledger. A driver finds a disk by its handle, so a second
 * PersistentVolume with the handle of a provisioned one has the same disk. So has one whose path ends in /disks/NAME.
 */
export function diskName(volume: Volume): string {
  const { nfs, local, hostPath } = volume.spec;
  const uid = /^(?:disk|vol)-([0-9a-f-]{36})$/.exec(csiOf(volume)?.volumeHandle ?? '')?.[1];
  const folder = /\/disks\/([a-z0-9][a-z0-9.-]*)$/.exec((nfs ?? local ?? hostPath)?.path ?? '')?.[1];
  return uid ? `pvc-${uid}` : (folder ?? volume.metadata.name);
}

/** The folders that stand for disks, and the ledger of what happens to them. */
export class Disks {
  /** The SELinux level of each disk's files. */
  readonly levels = new Map<string, string>();
  private readonly mountCounts = new Map<string, number>();
  private readonly listeners: ((entry: LedgerEntry) => void)[] = [];

  constructor(private readonly layout: Layout) {
    writeFileSync(layout.ledger, '');
  }

  /** By the disk's name alone, so that no path or server in a manifest is ever touched. */
  folder(volume: string): string {
    return join(this.layout.disks, volume);
  }

  async create(volume: string, source?: string): Promise<void> {
    if (source) await copyFolder(source, this.folder(volume));
    else mkdirSync(this.folder(volume), { recursive: true });
    this.record({ event: 'create', volume });
  }

  /** The disk is a link to a folder that may exist, and that other disks may be too. */
  createIn(volume: string, folder: string): void {
    const shared = join(this.layout.disks, 'folders', encodeURIComponent(folder));
    mkdirSync(shared, { recursive: true });
    if (!existsSync(this.folder(volume))) symlinkSync(shared, this.folder(volume));
    this.record({ event: 'create', volume });
  }

  async destroy(volume: string): Promise<void> {
    if (existsSync(this.folder(volume)))
      await rm(realpathSync(this.folder(volume)), { recursive: true, force: true, maxRetries: 3 });
    await rm(this.folder(volume), { recursive: true, force: true, maxRetries: 3 });
    this.record({ event: 'destroy', volume });
  }

  isMounted(volume: string): boolean {
    return this.mountCounts.has(volume);
  }

  record(happening: Omit<LedgerEntry, 'time'>): void {
    const entry = { time: Date.now(), ...happening };
    appendFileSync(this.layout.ledger, `${JSON.stringify(entry)}\n`);
    const change = Number(entry.event === 'mount') - Number(entry.event === 'unmount');
    const count = (this.mountCounts.get(entry.volume) ?? 0) + change;
    if (count > 0) this.mountCounts.set(entry.volume, count);
    else this.mountCounts.delete(entry.volume);
    for (const listener of this.listeners) listener(entry);
  }

  subscribe(listener: (entry: LedgerEntry) => void): void {
    this.listeners.push(listener);
  }
}
