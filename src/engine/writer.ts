import { hasStatus, unless } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { Failure } from '../model/errors.ts';
import { fixLines } from '../model/findings.ts';
import { mergePatch, sameJson, textAt } from '../model/json.ts';
import { refOf, spell, type Kind, type Ref } from '../model/kinds.ts';
import type { KubeObject, ObjectsByKind } from '../model/objects.ts';
import { isReconciler } from '../model/pause.ts';
import { filledIn } from '../model/placeholders.ts';
import { putStamp, stampOf, type Stamp } from '../model/stamp.ts';
import { Fenced, type Lease } from './lease.ts';
import { onlyPauses, servesNamespace } from './reach.ts';
import { findRival } from './rivals.ts';
import { isExclusive } from './route.ts';

/** Conflicts come from controllers that write the same object, and pass; so many in a row mean something else. */
const MAX_CONFLICTS = 100;

/** An operation's only way to change the cluster: with a precondition, under its stamp, and within its reach. */
export class Writer {
  /** While set, objects are stamped as they are first touched. After it, only the stamp gives a right to them. */
  claiming = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly lease: Lease,
    private readonly stamp: Stamp,
    /** Whether this process made the plan, rather than read it from a journal. */
    private readonly ownPlan: boolean,
  ) {}

  async change<K extends Kind>(
    target: Ref<K>,
    edit: (draft: ObjectsByKind[K]) => void | Promise<void>,
  ): Promise<ObjectsByKind[K] | undefined> {
    return this.attempt(target, async (live) => {
      const draft = structuredClone(live);
      await edit(draft);
      const changed = !sameJson(live, draft);
      const stamped = stampOf(live, this.stamp);
      const stamping = this.takesStamp(live) && (stamped ? stamped.epoch < this.stamp.epoch : this.claiming);
      if (!changed && !stamping) return live;
      await this.assertWithinReach(live);
      if (stamping) {
        const rival = await findRival(this.cluster, live, this.stamp);
        if (rival) throw new Failure(rival.message, fixLines(rival));
        if (!stamped || stampOf(draft, this.stamp)) putStamp(draft, this.stamp);
      }
      return this.patch(live, draft);
    });
  }

  async adopt(volume: Ref<'PersistentVolume'>): Promise<void> {
    const { claiming } = this;
    this.claiming = true;
    await this.change(volume, () => undefined).finally(() => (this.claiming = claiming));
  }

  async remove<K extends Kind>(
    target: Ref<K>,
    confirm: (live: ObjectsByKind[K]) => boolean | Promise<boolean>,
    propagation?: 'Orphan',
  ): Promise<KubeObject | undefined> {
    return this.attempt(target, async (live) => {
      if (!(await confirm(live))) return undefined;
      await this.assertWithinReach(live);
      if (!live.metadata.deletionTimestamp) await this.cluster.delete(live, propagation);
      return live;
    });
  }

  async create(key: string, applyAs?: string): Promise<KubeObject> {
    const object = structuredClone(filledIn(this.lease.saved.objects[key], this.lease.progress.names));
    if (!object) throw new Failure(`The journal has no manifest named ${key}.`);
    if (this.isForeign(object)) await this.assertClaimsOurVolume(object);
    putStamp(object, { ...this.stamp, made: key });
    return this.cluster.create(object, { applyAs });
  }

  private async attempt<K extends Kind, T>(
    target: Ref<K>,
    write: (live: ObjectsByKind[K]) => Promise<T>,
  ): Promise<T | undefined> {
    for (let conflicts = 0; ; conflicts++) {
      const live = await this.cluster.get(target);
      if (!live) return undefined;
      if ((stampOf(live, this.stamp)?.epoch ?? 0) > this.stamp.epoch) throw new Fenced();
      try {
        return await write(live);
      } catch (error) {
        if (!hasStatus(error, 404, 409) || conflicts === MAX_CONFLICTS) throw error;
      }
    }
  }

  private patch<T extends KubeObject>(live: T, draft: T): Promise<T> {
    const patch = mergePatch(live, draft);
    const { uid, resourceVersion } = live.metadata;
    const metadata = { ...(patch.metadata ?? {}), uid, resourceVersion };
    return this.cluster.patch(refOf(live), { ...patch, metadata }) as Promise<KubeObject> as Promise<T>;
  }

  private isForeign({ metadata }: KubeObject): boolean {
    return metadata.namespace !== this.lease.plan.namespace;
  }

  private takesStamp(object: KubeObject): boolean {
    return this.isForeign(object) || isExclusive(object);
  }

  /** A journal speaks for its own namespace only, whoever resumes it. */
  private async assertWithinReach(live: KubeObject): Promise<void> {
    const { plan } = this.lease;
    if (!this.isForeign(live)) return;
    if (isReconciler(live) && !onlyPauses(plan, live))
      throw new Failure(`${spell(live)} is in another namespace, so it may be paused but not changed.`);
    if (stampOf(live, this.stamp) || (this.claiming && this.ownPlan)) return;
    // A reconciler that many operations share keeps only the latest stamps.
    if ((this.claiming || isReconciler(live)) && (await servesNamespace(this.cluster, live, plan))) return;
    throw new Failure(`${spell(live)} does not carry this operation's stamp, so it is not touched.`, [
      'If the operation had not got as far as stamping it, roll back and run the command again.',
    ]);
  }

  private async assertClaimsOurVolume(object: KubeObject): Promise<void> {
    const name = object.kind === 'PersistentVolumeClaim' ? textAt(object, ['spec', 'volumeName']) : undefined;
    const volume = name
      ? await unless([403], this.cluster.get({ kind: 'PersistentVolume', name }))
      : undefined;
    if (!volume || !stampOf(volume, this.stamp)) {
      throw new Failure(
        `${spell(object)} would be created in another namespace, and not for a volume of this operation.`,
      );
    }
  }
}
