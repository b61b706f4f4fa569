import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Pod, PodVolume, Volume } from '../../../src/kube/objects/types.ts';
import { SELINUX } from '../annotations.ts';
import { keyOf } from '../api/mirror.ts';
import { BLOCK_DRIVER, csiOf, FILE_DRIVER, isOurDriver, traitsOf } from '../driver/classes.ts';
import { diskName } from '../driver/disks.ts';
import type { PodRun } from './pod-run.ts';

export interface Mount {
  claim: string;
  volume: Volume;
  /** The pod's names for it; one claim may have several. */
  names: string[];
  folder: string;
  readOnly: boolean;
  linesWritten: number;
  /** SELinux keeps the pod from the files. */
  isDenied: boolean;
}

function inUseName(volume: Volume): string | undefined {
  const csi = csiOf(volume);
  return csi && ![FILE_DRIVER, BLOCK_DRIVER].includes(csi.driver)
    ? `kubernetes.io/csi/${csi.driver}^${csi.volumeHandle}`
    : undefined;
}

function usesOf({ spec }: Pod, volumeName: string): { readOnly?: boolean; subPath?: string }[] {
  return [...(spec.initContainers ?? []), ...spec.containers]
    .flatMap(({ volumeMounts = [], volumeDevices = [] }) => [...volumeMounts, ...volumeDevices])
    .filter(({ name }) => name === volumeName) as ReturnType<typeof usesOf>;
}

/** The pod's volumes by claim. Like the kubelet, it leaves out those that no container uses. */
function volumesByClaim(pod: Pod): Map<string, PodVolume[]> {
  const byClaim = new Map<string, PodVolume[]>();
  for (const volume of pod.spec.volumes ?? []) {
    const claim = volume.ephemeral
      ? `${pod.metadata.name}-${volume.name}`
      : volume.persistentVolumeClaim?.claimName;
    if (claim && usesOf(pod, volume.name).length > 0)
      byClaim.set(claim, [...(byClaim.get(claim) ?? []), volume]);
  }
  return byClaim;
}

function workloadOf({ metadata: { name, labels, ownerReferences } }: Pod): string {
  const owner = ownerReferences?.find(({ controller }) => controller) ?? { kind: 'Pod', name };
  const hash = labels?.['pod-template-hash'];
  if (owner.kind === 'ReplicaSet' && hash) return `Deployment/${owner.name.slice(0, -hash.length - 1)}`;
  return `${owner.kind}/${owner.name}`;
}

/** The kubelet's volume manager, for one pod. */
export class PodMounts {
  readonly mounted: Mount[] = [];
  private readonly held = new Set<string>();

  constructor(private readonly run: PodRun) {}

  /** Returns early if the pod must end. */
  async mountAll(): Promise<void> {
    await Promise.all(
      [...volumesByClaim(this.run.pod)].map(([claim, volumes]) => this.mount(claim, volumes)),
    );
  }

  /** Does not wait for a slow unmount, so the pod's object may go before that ends. */
  async unmountAll(): Promise<void> {
    const { machine } = this.run;
    await machine.notices();
    const stillMounted = new Set(this.mounted.map(({ volume }) => inUseName(volume)));
    for (const name of this.held) if (!stillMounted.has(name)) machine.release(name);
    for (const mount of this.mounted) {
      const delay = Number(traitsOf(mount.volume).unmountMs ?? 0);
      if (delay === 0) this.unmount(mount);
      else void machine.world.changes.until(() => machine.isOff, delay).then(() => this.unmount(mount));
    }
  }

  private async mount(claim: string, podVolumes: PodVolume[]): Promise<void> {
    const { run } = this;
    const volume = await this.boundVolume(claim);
    if (!volume) return;
    await this.awaitAttachment(volume);
    await this.awaitDriver(volume);
    if (run.mustEnd) return;
    const folder = this.folderOf(volume);
    const readOnly = podVolumes.every(
      ({ name, persistentVolumeClaim }) =>
        persistentVolumeClaim?.readOnly || usesOf(run.pod, name).every((use) => use.readOnly),
    );
    const subPaths = podVolumes.flatMap(({ name }) =>
      usesOf(run.pod, name).map(({ subPath }) => subPath ?? ''),
    );
    for (const subPath of subPaths) ensurePath(join(folder, subPath));
    const mount = {
      claim,
      volume,
      names: podVolumes.map(({ name }) => name),
      folder,
      readOnly,
      linesWritten: 0,
      isDenied: this.label(volume, podVolumes),
    };
    this.mounted.push(mount);
    run.machine.mounts.set(mount, run.pod);
    this.record('mount', mount);
  }

  /** A disk whose file `on-node` names another node is not in this one, which finds an empty folder at its path. */
  private folderOf(volume: Volume): string {
    const { world, name } = this.run.machine;
    const folder = world.disks.folder(diskName(volume));
    const place = join(folder, 'on-node');
    return existsSync(place) && readFileSync(place, 'utf8').trim() !== name ? `${folder}@${name}` : folder;
  }

  /** The kubelet goes through a claim only if that is Bound, and its volume points back at it. */
  private async boundVolume(claimName: string): Promise<Volume | undefined> {
    const { run } = this;
    const { claims, volumes } = run.machine.world;
    const resolve = () => {
      const claim = claims.get(claimName, run.pod.metadata.namespace);
      const volume = volumes.get(claim?.spec.volumeName);
      const usable = claim?.status?.phase === 'Bound' && !claim.metadata.deletionTimestamp;
      return usable && volume?.spec.claimRef?.uid === claim.metadata.uid ? volume : undefined;
    };
    while (!run.mustEnd && !resolve()) {
      if (await run.until(resolve, 1000)) continue;
      run.warn(
        'FailedMount',
        `Unable to attach or mount volumes: PVC ${claimName} is not bound, or is being deleted`,
      );
      await run.until(resolve);
    }
    return run.mustEnd ? undefined : resolve();
  }

  private async awaitAttachment(volume: Volume): Promise<void> {
    const { machine } = this.run;
    const name = inUseName(volume);
    if (!name) return;
    const use = machine.hold(name);
    this.held.add(name);
    const attached = () => machine.world.nodes.get(machine.name)?.status?.volumesAttached;
    await this.run.until(() => use.reported && attached()?.some((one) => one.name === name));
  }

  /** Holds the pod back on a node without the driver, and while a volume that allows one mount has it. */
  private async awaitDriver(volume: Volume): Promise<void> {
    const { run } = this;
    const { world, name: node } = run.machine;
    const driver = volume.spec.csi?.driver;
    const obstacle = () => {
      if (isOurDriver(driver) && !world.drivers.get(node)?.spec.drivers?.some(({ name }) => name === driver))
        return `driver name ${driver} not found in the list of registered CSI drivers`;
      if (volume.spec.nfs?.server.endsWith('.invalid')) return 'mount.nfs: Failed to resolve server';
      return traitsOf(volume).mounts === 'one' && world.disks.isMounted(diskName(volume))
        ? 'device already mounted'
        : undefined;
    };
    if (obstacle())
      run.warn(
        'FailedMount',
        `MountVolume.SetUp failed for volume "${volume.metadata.name}" : ${obstacle()}`,
      );
    while (!run.mustEnd && obstacle()) await run.until(() => !obstacle(), 200);
  }

  /**
   * On a node with SELinux, gives the files the pod's level unless the volume is read-only; a pod that names no level
   * has one of its own. Returns whether the files are left with another level.
   */
  private label(volume: Volume, podVolumes: PodVolume[]): boolean {
    const { machine, pod } = this.run;
    const { disks, nodes } = machine.world;
    const { metadata, status } = nodes.get(machine.name) ?? {};
    const isAsked =
      metadata?.annotations?.[SELINUX] ?? metadata?.annotations?.['rke2.io/node-env']?.includes('SELINUX');
    if (!isAsked && !status?.nodeInfo?.osImage?.startsWith('Bottlerocket')) return false;
    const level = pod.spec.securityContext?.seLinuxOptions?.level ?? `${pod.metadata.uid}`;
    if (podVolumes.some(({ persistentVolumeClaim }) => !persistentVolumeClaim?.readOnly))
      disks.levels.set(diskName(volume), level);
    return (disks.levels.get(diskName(volume)) ?? level) !== level;
  }

  private unmount(mount: Mount): void {
    loseTail(mount);
    this.record('unmount', mount);
    this.run.machine.mounts.delete(mount);
    this.run.machine.release(inUseName(mount.volume) ?? '');
  }

  private record(event: 'mount' | 'unmount', { volume, readOnly, linesWritten }: Mount): void {
    const { machine, pod } = this.run;
    machine.world.disks.record({
      event,
      volume: diskName(volume),
      node: machine.name,
      pod: keyOf(pod.metadata),
      podUid: pod.metadata.uid,
      workload: workloadOf(pod),
      readOnly,
      lines: event === 'unmount' ? linesWritten : undefined,
    });
  }
}

function loseTail({ volume, folder, readOnly }: Mount): void {
  const { losesTailOf } = traitsOf(volume);
  const file = losesTailOf && join(folder, losesTailOf);
  if (file && !readOnly && existsSync(file))
    writeFileSync(file, readFileSync(file, 'utf8').replace(/[^\n]*\n$/, ''));
}

/** A subPath may name a file that is already there. */
function ensurePath(path: string): void {
  try {
    mkdirSync(path, { recursive: true });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
  }
}
