import type {
  Attachment,
  Claim,
  Custom,
  Node,
  ObjectsByKind,
  Pod,
  StorageClass,
  Volume,
} from '../../src/kube/objects/types.ts';
import type { Api } from './api/client.ts';
import { Mirror } from './api/mirror.ts';
import { Disks } from './driver/disks.ts';
import type { Layout } from './layout.ts';

/** Lets simulated parts sleep until a condition on the shared state holds. */
export class Changes {
  private readonly waiters = new Set<() => void>();

  notify(): void {
    for (const check of this.waiters) check();
  }

  /** Resolves to whether `condition` came to hold within the time. */
  until(condition: () => unknown, timeoutMs?: number): Promise<boolean> {
    return new Promise((resolve) => {
      const finish = (held: boolean) => {
        clearTimeout(timer);
        this.waiters.delete(check);
        resolve(held);
      };
      const check = () => void (condition() && finish(true));
      const timer = timeoutMs === undefined ? undefined : setTimeout(finish, timeoutMs, false);
      this.waiters.add(check);
      check();
    });
  }
}

/** What the simulated nodes and driver share. */
export interface World {
  api: Api;
  layout: Layout;
  disks: Disks;
  changes: Changes;
  attachments: Mirror<Attachment>;
  claims: Mirror<Claim>;
  classes: Mirror<StorageClass>;
  drivers: Mirror<ObjectsByKind['CSINode']>;
  nodes: Mirror<Node>;
  /** Scheduled pods only. */
  pods: Mirror<Pod>;
  snapshots: Mirror<Custom>;
  volumes: Mirror<Volume>;
}

export async function observeWorld(api: Api, layout: Layout): Promise<World> {
  const mirrors = {
    attachments: await Mirror.of(api, 'VolumeAttachment'),
    claims: await Mirror.of(api, 'PersistentVolumeClaim'),
    classes: await Mirror.of(api, 'StorageClass'),
    drivers: await Mirror.of(api, 'CSINode'),
    nodes: await Mirror.of(api, 'Node'),
    pods: await Mirror.of(api, 'Pod', { fieldSelector: 'spec.nodeName!=' }),
    snapshots: await Mirror.of(api, 'VolumeSnapshot'),
    volumes: await Mirror.of(api, 'PersistentVolume'),
  };
  const changes = new Changes();
  for (const mirror of Object.values(mirrors)) mirror.subscribe(() => changes.notify());
  return { api, layout, changes, disks: new Disks(layout), ...mirrors };
}
