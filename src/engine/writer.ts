import { hasStatus, ignoreStatus } from '../kube/client/api-error.ts';
import type { Cluster } from '../kube/client/cluster.ts';
import { kindName, refOf, type Kind, type Ref, type Target } from '../kube/objects/kinds.ts';
import { withLabels } from '../kube/objects/metadata.ts';
import type { KubeObject, ObjectsByKind, Pod, StatefulSet, Volume } from '../kube/objects/types.ts';
import { policyOf } from '../kube/objects/volumes.ts';
import { Failure, RollbackRequired } from '../lib/errors.ts';
import { mergePatch, sameJson, textAt } from '../lib/json.ts';
import type { ChangeOptions, EvictOptions } from '../steps/step.ts';
import { isReconciler } from '../storage/owners/pause.ts';
import { fillManifest, lookUp } from '../storage/placeholders.ts';
import { isExclusive, putStamp, stampOf, type Stamp } from '../storage/stamp.ts';
import { findConflict } from './journal/conflicts.ts';
import { deleteJournal } from './journal/delete.ts';
import { Fenced, type JournalLock } from './journal/lock.ts';
import { onlyPauses, servesNamespace, assertOperatorOnlyPaused } from './namespace-scope.ts';

/** Conflicts with controllers are temporary. This many in a row mean that something else is wrong. */
const MAX_CONFLICTS = 100;

function losesPods(live: KubeObject, draft: KubeObject): draft is StatefulSet {
  const replicas = (object: KubeObject): number => (object as StatefulSet).spec.replicas ?? 1;
  return live.kind === 'StatefulSet' && replicas(draft) < replicas(live);
}

/**
 * Makes all of an operation's writes, and enforces these rules:
 * - Each write has a precondition.
 * - A write is refused if the object's stamp shows that a newer run has taken over.
 * - An object outside the plan's namespace must pass `assertInScope`.
 * - A StatefulSet is scaled down or deleted only after `protect` has run on that same version of it.
 */
export class Writer {
  /** While set, objects are stamped as they are first touched, changed or not. */
  stampsOnFirstTouch = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly lock: Pick<JournalLock, 'planned' | 'progress'>,
    private readonly stamp: Stamp,
    private readonly protect: (draft: StatefulSet, orphans?: boolean) => Promise<void>,
  ) {}

  async change<K extends Kind>(
    target: Ref<K>,
    edit: (draft: ObjectsByKind[K]) => void | Promise<void>,
    { known, stamp, beforeSend }: ChangeOptions<ObjectsByKind[K]> = {},
  ): Promise<ObjectsByKind[K] | undefined> {
    return this.attempt(target, known, async (live) => {
      const draft = structuredClone(live);
      await edit(draft);
      const changed = !sameJson(live, draft);
      const stamped = stampOf(live, this.stamp);
      const wantsStamp = this.stampsOnFirstTouch || stamp === true || (changed && isExclusive(live));
      const stamping = this.takesStamp(live) && (stamped ? stamped.epoch < this.stamp.epoch : wantsStamp);
      if (!changed && !stamping) return live;
      assertOperatorOnlyPaused(live, draft);
      await this.assertInScope(live);
      if (stamping) {
        await this.assertNoConflict(live);
        if (!stamped || stampOf(draft, this.stamp)) putStamp(draft, this.stamp);
      }
      if (losesPods(live, draft)) await this.protect(draft);
      const cluster = this.cluster.checking(() => beforeSend?.(live));
      return this.patch(live, draft, cluster);
    });
  }

  async remove<K extends Kind>(
    target: Ref<K>,
    confirm: (live: ObjectsByKind[K]) => boolean | Promise<boolean>,
    propagation?: 'Orphan',
  ): Promise<KubeObject | undefined> {
    return this.attempt(target, undefined, async (live) => {
      if (!(await confirm(live))) return undefined;
      assertOperatorOnlyPaused(live);
      await this.assertInScope(live);
      if (!live.metadata.deletionTimestamp)
        await this.cluster.delete(await this.safeToDelete(live, propagation === 'Orphan'), propagation);
      return live;
    });
  }

  async removeJournal(journal: Target<'ConfigMap'>, version: string): Promise<void> {
    await this.attempt(journal, undefined, async (live) => {
      if (live.metadata.uid !== journal.uid || live.metadata.resourceVersion !== version) return;
      await this.assertInScope(live);
      await deleteJournal(this.cluster, live);
    });
  }

  async evict(
    pod: Ref<'Pod'>,
    confirm: (live: Pod) => boolean,
    { dryRun, beforeSend }: EvictOptions = {},
  ): Promise<void> {
    await this.attempt(pod, undefined, async (live) => {
      if (!confirm(live)) return;
      await this.assertInScope(live);
      await this.cluster.checking(() => beforeSend?.(live)).evict(live, dryRun);
    });
  }

  /** `key` names the manifest in the stamp. */
  async create(key: string, manifest: KubeObject | undefined, applyAs?: string): Promise<KubeObject> {
    if (!manifest) throw new Failure(`The journal has no manifest named ${key}.`);
    const { names, labels } = this.lock.progress;
    const object = withLabels(fillManifest(manifest, lookUp(names)), labels);
    delete object.metadata.managedFields;
    assertOperatorOnlyPaused(object);
    if (this.isOutsideNamespace(object)) {
      if (object.kind !== 'PersistentVolumeClaim' || !(await this.isOnOurVolume(object)))
        throw new Failure(
          `${kindName(object)} would be created in another namespace, and not for a volume of this operation.`,
        );
    }
    putStamp(object, { ...this.stamp, made: key });
    return this.cluster.create(object, { applyAs });
  }

  async createVolume(manifest: Volume): Promise<Volume> {
    if (manifest.spec.claimRef?.namespace !== this.lock.planned.namespace || policyOf(manifest) !== 'Retain')
      throw new Failure(`${kindName(manifest)} would not be retained for a claim of this namespace.`);
    const volume = withLabels(structuredClone(manifest), this.lock.progress.labels);
    putStamp(volume, this.stamp);
    return this.cluster.create(volume);
  }

  private async safeToDelete(live: KubeObject, orphans: boolean): Promise<KubeObject> {
    if (live.kind !== 'StatefulSet') return live;
    const draft = structuredClone(live as StatefulSet);
    await this.protect(draft, orphans);
    return sameJson(live, draft) ? live : this.patch(live, draft);
  }

  private async attempt<K extends Kind, T>(
    target: Ref<K>,
    known: ObjectsByKind[K] | undefined,
    write: (live: ObjectsByKind[K]) => Promise<T>,
  ): Promise<T | undefined> {
    for (let conflicts = 0; ; conflicts++) {
      const live = (conflicts === 0 && known) || (await this.cluster.get(target));
      if (!live) return undefined;
      if ((stampOf(live, this.stamp)?.epoch ?? 0) > this.stamp.epoch) throw new Fenced();
      try {
        return await write(live);
      } catch (error) {
        if (!hasStatus(error, 404, 409) || conflicts === MAX_CONFLICTS) throw error;
      }
    }
  }

  private patch<T extends KubeObject>(live: T, draft: T, cluster = this.cluster): Promise<T> {
    const patch = mergePatch(live, draft);
    const { uid, resourceVersion } = live.metadata;
    const metadata = { ...(patch.metadata ?? {}), uid, resourceVersion };
    return cluster.patch(refOf(live), { ...patch, metadata }) as Promise<KubeObject> as Promise<T>;
  }

  private isOutsideNamespace({ metadata }: KubeObject): boolean {
    return metadata.namespace !== this.lock.planned.namespace;
  }

  private takesStamp(object: KubeObject): boolean {
    return this.isOutsideNamespace(object) || isExclusive(object);
  }

  /**
   * Fails if another unfinished operation holds the object. A first run that is still preparing has stopped nothing, so
   * it rolls back, which unlocks its other objects.
   */
  private async assertNoConflict(live: KubeObject): Promise<void> {
    const conflict = await findConflict(this.cluster, live, this.stamp);
    if (!conflict) return;
    const isFirstTry = this.stamp.epoch === 1 && this.lock.progress.reached === 'prepare';
    throw new (isFirstTry ? RollbackRequired : Failure)(conflict.message, conflict.fix);
  }

  /**
   * Refuses a write outside the plan's namespace unless the object is known to belong to the operation. Later runs read
   * the plan from the journal, which someone in that namespace could have forged. Only the first run made the plan
   * itself.
   */
  private async assertInScope(live: KubeObject): Promise<void> {
    const { planned } = this.lock;
    if (!this.isOutsideNamespace(live)) return;
    if (isReconciler(live) && !onlyPauses(planned, live))
      throw new Failure(`${kindName(live)} is in another namespace, so it may be paused but not changed.`);
    if (stampOf(live, this.stamp) || (this.stampsOnFirstTouch && this.stamp.epoch === 1)) return;
    if (await servesNamespace(this.cluster, live, planned)) return;
    if (live.kind === 'PersistentVolumeClaim' && (await this.isOnOurVolume(live))) return;
    throw new Failure(`${kindName(live)} does not carry this operation's stamp, so it is not touched.`, [
      'If the operation had not got as far as stamping it, roll back and run the command again.',
    ]);
  }

  private async isOnOurVolume(claim: KubeObject): Promise<boolean> {
    const name = textAt(claim, ['spec', 'volumeName']);
    if (!name) return false;
    const volume = await ignoreStatus([403], this.cluster.get({ kind: 'PersistentVolume', name }));
    return volume !== undefined && stampOf(volume, this.stamp) !== undefined;
  }
}
