import { chmodSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Api } from './api/client.ts';
import { ArgoCd } from './argocd.ts';
import { startChildLab, type ChildLab } from './child-lab.ts';
import { ControlPlane } from './control-plane/control-plane.ts';
import { serveControl } from './control.ts';
import { startAttacher } from './driver/attacher.ts';
import { installClasses } from './driver/classes.ts';
import { startModifier } from './driver/modifier.ts';
import { startProvisioner } from './driver/provisioner.ts';
import { startReclaimer } from './driver/reclaimer.ts';
import { startResizer } from './driver/resizer.ts';
import { installSnapshotApi } from './driver/snapshot-api.ts';
import { startSnapshotter } from './driver/snapshotter.ts';
import { layoutOf, type Endpoints } from './layout.ts';
import { Fleet } from './nodes/fleet.ts';
import { serveKubelets } from './nodes/kubelets.ts';
import { locate } from './tools/binaries.ts';
import { provideCopyTools } from './tools/copy-tools.ts';
import { buildIfStale, providePlugin } from './tools/plugin.ts';
import { observeWorld } from './world.ts';

/** A real control plane with simulated nodes and disks. The simulation lasts as long as this process. */
export class Lab {
  readonly layout = layoutOf(mkdtempSync(join(tmpdir(), 'lab-')));
  private readonly controlPlane: ControlPlane;
  private readonly argoCd: ArgoCd;
  private second?: Promise<ChildLab>;

  constructor(onCrash: (error: Error) => void) {
    this.controlPlane = new ControlPlane(this.layout, onCrash);
    this.argoCd = new ArgoCd(this.layout, onCrash);
  }

  async start(): Promise<void> {
    const { bin, disks, logs, snapshots, endpoints } = this.layout;
    // A copy pod may run as another user, who must reach its disks and tools, but not the credentials.
    chmodSync(this.layout.root, 0o711);
    for (const folder of [bin, disks, logs, snapshots]) mkdirSync(folder);
    await this.providePrograms();
    const api = await this.controlPlane.start();
    const fleet = await this.simulate(api);
    const control = await serveControl(fleet, {
      '/apiserver/restart': () => this.controlPlane.restartApiServer(api),
      '/argocd/start': () => this.argoCd.start(api),
      '/second/start': async () => void (await (this.second ??= this.startSecond())),
    });
    const content: Endpoints = { connection: api.connection, control };
    await writeFile(endpoints, JSON.stringify(content), { mode: 0o600 });
  }

  /** The process must exit straight afterwards, before the simulation writes again. */
  async stop(): Promise<void> {
    const second = this.second?.then(({ stop }) => stop()).catch(() => undefined);
    await Promise.all([this.argoCd.stop(), this.controlPlane.stop(), second]);
    if (process.env.LAB_KEEP) process.stderr.write(`lab: kept ${this.layout.root}\n`);
    else rmSync(this.layout.root, { recursive: true, force: true, maxRetries: 3 });
  }

  /** This lab owns the second one, so that all tests of a run share it. */
  private async startSecond(): Promise<ChildLab> {
    const second = await startChildLab(process.env);
    await symlink(second.folder, this.layout.second);
    return second;
  }

  private async providePrograms(): Promise<void> {
    const { bin } = this.layout;
    for (const name of ['kubectl', 'helm', 'helm3'] as const)
      await symlink(await locate(name), join(bin, name));
    await Promise.all([buildIfStale(), providePlugin(bin), provideCopyTools(bin)]);
  }

  private async simulate(api: Api): Promise<Fleet> {
    await installSnapshotApi(api);
    const world = await observeWorld(api, this.layout);
    for (const start of [
      startProvisioner,
      startReclaimer,
      startAttacher,
      startResizer,
      startModifier,
      startSnapshotter,
    ]) {
      start(world);
    }
    const fleet = new Fleet(world);
    await serveKubelets(this.layout, fleet);
    await Promise.all([installClasses(api), fleet.add('node-1', 'zone-a'), fleet.add('node-2', 'zone-b')]);
    await api.in('default').until('ServiceAccount', 'default');
    return fleet;
  }
}
