import { hasStatus, unless } from '../cluster/api-error.ts';
import type { Cluster } from '../cluster/cluster.ts';
import { DeadEnd, Failure } from '../model/errors.ts';
import { fixLines } from '../model/findings.ts';
import { mergePatch, sameJson, textAt } from '../model/json.ts';
import { refOf, spell, type Kind, type Ref } from '../model/kinds.ts';
import { withLabels } from '../model/marks.ts';
import type { KubeObject, ObjectsByKind, StatefulSet } from '../model/objects.ts';
import { isReconciler } from '../model/pause.ts';
import { fillManifest, lookUp } from '../model/placeholders.ts';
import { isExclusive, putStamp, stampOf, type Stamp } from '../model/stamp.ts';
import type { ChangeOptions } from '../steps/step.ts';
import { Fenced, type Lease } from './lease.ts';
import { onlyPauses, servesNamespace } from './reach.ts';
import { findRival } from './rivals.ts';

/** Conflicts come from controllers that write the same object, and pass; so many in a row mean something else. */
const MAX_CONFLICTS = 100;

function losesPods(live: KubeObject, draft: KubeObject): draft is StatefulSet {
  const replicas = (object: KubeObject): number => (object as StatefulSet).spec.replicas ?? 1;
  return live.kind === 'StatefulSet' && replicas(draft) < replicas(live);
}

/**
 * An operation's only way to change the cluster: with a precondition, under its stamp, and within its reach. No
 * StatefulSet is scaled down or deleted through it before `protect` has run on that very version of it.
 */
export class Writer {
  /** While set, objects are stamped as they are first touched, changed or not. */
  claiming = false;

  constructor(
    private readonly cluster: Cluster,
    private readonly lease: Pick<Lease, 'planned' | 'progress'>,
    private readonly stamp: Stamp,
    private readonly protect: (draft: StatefulSet) => Promise<void>,
  ) {}

  async change<K extends Kind>(
    target: Ref<K>,
    edit: (draft: ObjectsByKind[K]) => void | Promise<void>,
    { known, adopt }: ChangeOptions<ObjectsByKind[K]> = {},
  ): Promise<ObjectsByKind[K] | undefined> {
    return this.attempt(target, known, async (live) => {
      const draft = structuredClone(live);
      await edit(draft);
      const changed = !sameJson(live, draft);
      const stamped = stampOf(live, this.stamp);
      const claims = this.claiming || adopt === true || (changed && isExclusive(live));
      const stamping = this.takesStamp(live) && (stamped ? stamped.epoch < this.stamp.epoch : claims);
      if (!changed && !stamping) return live;
      await this.assertWithinReach(live);
      if (stamping) {
        await this.assertNoRival(live);
        if (!stamped || stampOf(draft, this.stamp)) putStamp(draft, this.stamp);
      }
      if (losesPods(live, draft)) await this.protect(draft);
      return this.patch(live, draft);
    });
  }

  async remove<K extends Kind>(
    target: Ref<K>,
    confirm: (live: ObjectsByKind[K]) => boolean | Promise<boolean>,
    propagation?: 'Orphan',
  ): Promise<KubeObject | undefined> {
    return this.attempt(target, undefined, async (live) => {
      if (!(await confirm(live))) return undefined;
      await this.assertWithinReach(live);
      if (!live.metadata.deletionTimestamp)
        await this.cluster.delete(await this.safeToDelete(live), propagation);
      return live;
    });
  }

  /** `key` names the manifest in the stamp. */
  async create(key: string, manifest: KubeObject | undefined, applyAs?: string): Promise<KubeObject> {
    if (!manifest) throw new Failure(`The journal has no manifest named ${key}.`);
    const { names, labels } = this.lease.progress;
    const object = withLabels(fillManifest(manifest, lookUp(names)), labels);
    delete object.metadata.managedFields;
    if (this.isForeign(object)) await this.assertClaimsOurVolume(object);
    putStamp(object, { ...this.stamp, made: key });
    return this.cluster.create(object, { applyAs });
  }

  private async safeToDelete(live: KubeObject): Promise<KubeObject> {
    if (live.kind !== 'StatefulSet') return live;
    const draft = structuredClone(live as StatefulSet);
    await this.protect(draft);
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

  private patch<T extends KubeObject>(live: T, draft: T): Promise<T> {
    const patch = mergePatch(live, draft);
    const { uid, resourceVersion } = live.metadata;
    const metadata = { ...(patch.metadata ?? {}), uid, resourceVersion };
    return this.cluster.patch(refOf(live), { ...patch, metadata }) as Promise<KubeObject> as Promise<T>;
  }

  private isForeign({ metadata }: KubeObject): boolean {
    return metadata.namespace !== this.lease.planned.namespace;
  }

  private takesStamp(object: KubeObject): boolean {
    return this.isForeign(object) || isExclusive(object);
  }

  /** The loser of a race has stopped nothing yet, and goes back so as to hold nothing. */
  private async assertNoRival(live: KubeObject): Promise<void> {
    const rival = await findRival(this.cluster, live, this.stamp);
    if (!rival) return;
    const isFirstTry = this.stamp.epoch === 1 && this.lease.progress.reached === 'prepare';
    throw new (isFirstTry ? DeadEnd : Failure)(rival.message, fixLines(rival));
  }

  /** A journal speaks for its own namespace only, whoever resumes it. Only the first run has made its plan itself. */
  private async assertWithinReach(live: KubeObject): Promise<void> {
    const { planned } = this.lease;
    if (!this.isForeign(live)) return;
    if (isReconciler(live) && !onlyPauses(planned, live))
      throw new Failure(`${spell(live)} is in another namespace, so it may be paused but not changed.`);
    if (stampOf(live, this.stamp) || (this.claiming && this.stamp.epoch === 1)) return;
    if (await servesNamespace(this.cluster, live, planned)) return;
    if (live.kind === 'PersistentVolumeClaim' && (await this.isOnOurVolume(live))) return;
    throw new Failure(`${spell(live)} does not carry this operation's stamp, so it is not touched.`, [
      'If the operation had not got as far as stamping it, roll back and run the command again.',
    ]);
  }

  private async isOnOurVolume(claim: KubeObject): Promise<boolean> {
    const name = textAt(claim, ['spec', 'volumeName']);
    const volume = name
      ? await unless([403], this.cluster.get({ kind: 'PersistentVolume', name }))
      : undefined;
    return volume !== undefined && stampOf(volume, this.stamp) !== undefined;
  }

  private async assertClaimsOurVolume(object: KubeObject): Promise<void> {
    if (object.kind !== 'PersistentVolumeClaim' || !(await this.isOnOurVolume(object))) {
      throw new Failure(
        `${spell(object)} would be created in another namespace, and not for a volume of this operation.`,
      );
    }
  }
}
