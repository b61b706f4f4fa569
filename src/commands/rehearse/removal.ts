// Removes all that one rehearsal has made. It needs only the anchor, so a later run can do it after a kill.
import { ignoreStatus, hasStatus } from '../../kube/client/api-error.ts';
import type { Cluster } from '../../kube/client/cluster.ts';
import { until, TimedOut, type Wait } from '../../kube/client/until.ts';
import { type Kind, kindName, kubectlArgs, refOf } from '../../kube/objects/kinds.ts';
import { HOLD_FINALIZER, isHeld } from '../../kube/objects/pods.ts';
import type { KubeObject, ObjectsByKind, Volume } from '../../kube/objects/types.ts';
import { policyOf, type Policy } from '../../kube/objects/volumes.ts';
import { Failure } from '../../lib/errors.ts';
import { textAt } from '../../lib/json.ts';
import { type Advice, shell } from '../../lib/shell.ts';
import { keepsFolder } from '../cleanup/folders.ts';
import type { Anchor } from './anchor.ts';
import { isOwn, REHEARSAL } from './marks.ts';
import { isClaimedBy, whyNotScratch } from './volumes.ts';

/** Conflicts with controllers are temporary. This many in a row mean that something else is wrong. */
const MAX_CONFLICTS = 20;
/** How long a claim that is being provisioned may take to get its volume. */
const PROVISIONING_MS = 30_000;
const PROVISIONER = 'volume.kubernetes.io/storage-provisioner';
const CONTROLLERS = ['Deployment', 'StatefulSet', 'ReplicaSet'] as const;
const RECORDS = ['Service', 'Secret', 'ConfigMap'] as const;
/** If someone else has put one of these in the scratch namespace, that is not deleted. */
const PRECIOUS = [
  'Deployment',
  'StatefulSet',
  'DaemonSet',
  'CronJob',
  'Job',
  'Pod',
  'PersistentVolumeClaim',
  'VolumeSnapshot',
] as const;

/** What could not be removed, and why. */
export interface Remainder {
  objects: string[];
  message: string;
  next: Advice[];
}

export class Removal {
  private readonly snapshots = new Set<string | undefined>();
  /** The volumes that may hold the data of others, each with the reason. */
  private readonly kept = new Map<string, string>();

  constructor(
    private readonly cluster: Cluster,
    private readonly anchor: Anchor,
    private readonly limits: Pick<Wait, 'timeoutMs' | 'signal'>,
  ) {}

  /** Removes all but the anchor. Throws if anything stays. */
  async empty(): Promise<void> {
    for (const kind of CONTROLLERS) await this.removeAll(kind);
    await this.removePods();
    await this.awaitProvisioning();
    await this.removeStorage();
    for (const kind of RECORDS) await this.removeAll(kind);
    for (const kind of [...CONTROLLERS, ...RECORDS]) await this.awaitGone(await this.own(kind));
    if (this.kept.size === 0) return;
    throw new Failure(
      [...this.kept].map(([name, why]) => `pv/${name} is kept as Retain, since ${why}.`).join(' '),
      [
        'See what it holds. To delete the PersistentVolume, and leave its disk as it is:',
        shell`kubectl delete pv ${[...this.kept.keys()]}`,
      ],
    );
  }

  /** The anchor goes last, and only if all else has gone, so that the next run finds what stays. */
  async all(): Promise<Remainder | undefined> {
    const { object } = this.anchor;
    try {
      await this.empty();
      if (object.kind === 'Namespace') await this.assertNoForeignObjects();
      this.anchor.release();
      await this.remove(object);
      await this.awaitGone([object]);
      return undefined;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      const objects = await this.remaining().catch(() => []);
      return { objects: [...objects, object].map(kindName), message: error.message, next: error.next };
    } finally {
      this.anchor.release();
    }
  }

  private async remaining(): Promise<KubeObject[]> {
    const kinds = [...new Set([...PRECIOUS, ...RECORDS])];
    const lists = await Promise.all(kinds.map((kind) => this.own(kind)));
    return [...lists.flat(), ...(await this.volumes()).own, ...(await this.contents())];
  }

  /** A user who may not list snapshots has had none taken. */
  private async list<K extends Kind>(kind: K, labelSelector?: string): Promise<ObjectsByKind[K][]> {
    const listing = this.cluster.list(kind, { namespace: this.anchor.scope.namespace, labelSelector });
    return (await ignoreStatus(kind === 'VolumeSnapshot' ? [403] : [], listing)) ?? [];
  }

  private async own<K extends Kind>(kind: K): Promise<ObjectsByKind[K][]> {
    const { scope, object } = this.anchor;
    const marked = await this.list(kind, `${REHEARSAL}=${scope.id}`);
    return marked.filter((one) => isOwn(one, scope) && one.metadata.uid !== object.metadata.uid);
  }

  /** Writes to the object as it was read. After a conflict it reads the object again, and goes on if the uid is the same. */
  private async write<T extends KubeObject>(asRead: T, send: (live: T) => Promise<unknown>): Promise<void> {
    let live: KubeObject | undefined = asRead;
    for (let conflicts = 0; live && live.metadata.uid === asRead.metadata.uid; conflicts++) {
      try {
        return void (await ignoreStatus([404], send(live as T)));
      } catch (error) {
        if (!hasStatus(error, 409) || conflicts === MAX_CONFLICTS) throw error;
        live = await this.cluster.get(refOf(asRead));
      }
    }
  }

  private patch(
    live: KubeObject,
    { metadata, spec }: { metadata?: object; spec?: object },
  ): Promise<unknown> {
    const { resourceVersion } = live.metadata;
    return this.cluster.patch(refOf(live), { metadata: { ...metadata, resourceVersion }, spec });
  }

  private remove(object: KubeObject): Promise<void> {
    return this.write(object, async (live) => {
      if (!live.metadata.deletionTimestamp) await this.cluster.delete(live);
    });
  }

  private async removeAll(kind: Kind): Promise<KubeObject[]> {
    const objects = await this.own(kind);
    for (const object of objects) await this.remove(object);
    return objects;
  }

  private async awaitGone(objects: KubeObject[]): Promise<void> {
    for (const object of objects) {
      const target = refOf(object);
      const informer = this.cluster.informer(target.kind, target.namespace);
      // A watch that is behind may not have the object yet, so absence counts only when a read confirms it.
      const isThere = async (): Promise<boolean> =>
        (await this.cluster.get(target))?.metadata.uid === object.metadata.uid;
      const outstanding = () => {
        const live = informer.find(target.name);
        if (!live || live.metadata.uid !== object.metadata.uid) return undefined;
        const next = ['To see what holds it:', shell`kubectl describe ${kubectlArgs(live)}`];
        if (live.kind === 'PersistentVolume' && (live as Volume).status?.phase === 'Failed')
          throw new Failure(`${kindName(live)} cannot be deleted: ${(live as Volume).status?.message}`, next);
        return { what: `${kindName(live)} is still being deleted`, next };
      };
      await until({ ...this.limits, informers: [informer], outstanding });
      if (!(await isThere())) continue;
      informer.refresh();
      await until({ ...this.limits, informers: [informer], outstanding });
    }
  }

  /** A controller that has just been deleted may still create a pod. */
  async removePods(): Promise<void> {
    for (;;) {
      const pods = await this.removeAll('Pod');
      if (pods.length === 0) return;
      for (const pod of pods.filter(isHeld))
        await this.write(pod, (live) => {
          const finalizers = live.metadata.finalizers?.filter((one) => one !== HOLD_FINALIZER);
          return this.patch(live, { metadata: { finalizers } });
        });
      await this.awaitGone(pods);
    }
  }

  /** A volume that appeared after its claim had gone would be missed. A claim that gets none has nothing to miss. */
  private async awaitProvisioning(): Promise<void> {
    const { scope } = this.anchor;
    const claims = this.cluster.informer('PersistentVolumeClaim', scope.namespace);
    const outstanding = (): string | undefined =>
      claims.items.some(
        (one) => isOwn(one, scope) && !one.spec.volumeName && one.metadata.annotations?.[PROVISIONER],
      )
        ? 'a claim is being provisioned'
        : undefined;
    const timeoutMs = Math.min(PROVISIONING_MS, this.limits.timeoutMs);
    await until({ ...this.limits, informers: [claims], outstanding, timeoutMs }).catch((error: unknown) => {
      if (!(error instanceof TimedOut)) throw error;
    });
  }

  private async volumes(): Promise<{ own: Volume[]; all: Volume[] }> {
    const all = await this.cluster.list('PersistentVolume');
    const claims = await this.list('PersistentVolumeClaim');
    return { own: all.filter((one) => isClaimedBy(one, this.anchor.scope, claims)), all };
  }

  /** Gives each volume the policy under which its claim is to be deleted. Resolves to those that will go. */
  private async setPolicies(): Promise<Volume[]> {
    const { scope, object, keptFolders } = this.anchor;
    const { own, all } = await this.volumes();
    const classes = await this.cluster.list('StorageClass');
    for (const volume of own) {
      const why = whyNotScratch(volume, scope, object.metadata.creationTimestamp, all);
      if (why) this.kept.set(volume.metadata.name, why);
      else if (keepsFolder(volume, classes)) keptFolders.add(volume.metadata.name);
      const policy: Policy = why ? 'Retain' : 'Delete';
      await this.write(volume, async (live) => {
        if (live.spec.claimRef?.uid !== volume.spec.claimRef?.uid)
          throw new Failure(`${kindName(live)} has just been given to another claim.`);
        if (policyOf(live) !== policy)
          await this.patch(live, { spec: { persistentVolumeReclaimPolicy: policy } });
      });
    }
    return own.filter(({ metadata }) => !this.kept.has(metadata.name));
  }

  private async contents(): Promise<KubeObject[]> {
    if (this.snapshots.size === 0) return [];
    const contents = await this.cluster.list('VolumeSnapshotContent');
    return contents.filter((one) =>
      this.snapshots.has(textAt(one, ['spec', 'volumeSnapshotRef', 'uid']) ?? ''),
    );
  }

  /** Under a class with the policy Retain, the driver's snapshot would outlive the VolumeSnapshot. */
  private async setContentsToDelete(): Promise<KubeObject[]> {
    const contents = await this.contents();
    for (const content of contents.filter((one) => textAt(one, ['spec', 'deletionPolicy']) !== 'Delete'))
      await this.write(content, (live) => this.patch(live, { spec: { deletionPolicy: 'Delete' } }));
    return contents;
  }

  /** Some drivers delete a volume only after its snapshots, and others the reverse, so all are asked for before any wait. */
  private async removeStorage(): Promise<void> {
    for (const { metadata } of await this.own('VolumeSnapshot')) this.snapshots.add(metadata.uid);
    await this.setContentsToDelete();
    const snapshots = await this.removeAll('VolumeSnapshot');
    await this.setPolicies();
    await this.awaitGone([...(await this.removeAll('PersistentVolumeClaim')), ...snapshots]);
    // A driver may have finished a snapshot or a volume meanwhile.
    const contents = await this.setContentsToDelete();
    for (const content of contents) await this.remove(content);
    await this.awaitGone([...contents, ...(await this.setPolicies())]);
  }

  private async assertNoForeignObjects(): Promise<void> {
    const lists = await Promise.all(PRECIOUS.map((kind) => this.list(kind)));
    const foreign = lists.flat().filter((one) => !isOwn(one, this.anchor.scope));
    if (foreign.length > 0)
      throw new Failure(
        `${kindName(this.anchor.object)} is kept, since the rehearsal did not make ${foreign.map(kindName).join(', ')}.`,
        ['Delete or move those first.'],
      );
  }
}
