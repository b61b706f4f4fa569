import { randomBytes, randomUUID } from 'node:crypto';
import { hasStatus, ignoreStatus } from '../kube/client/api-error.ts';
import { FIELD_MANAGER, type Cluster, type JsonPatchOperation } from '../kube/client/cluster.ts';
import { kindName, ref, type Ref } from '../kube/objects/kinds.ts';
import type { ConfigMap } from '../kube/objects/types.ts';
import { Failure } from '../messages/errors.ts';
import type { Plan, PublicPlan } from '../plan/plan.ts';
import { FORMAT_VERSION, type Progress } from './format.ts';
import { HEARTBEAT_MS, LOCK_MS, type Holder } from './holder.ts';
import { journalConfigMap, journalSecret } from './objects.ts';
import { parseJournal, planAsItStands, sealOf, type Journal, type Saved } from './read.ts';
import { heldBy } from './wait-for-lock.ts';

/** Another run has the operation now. This one may write nothing more, not even to the journal. */
export class Fenced extends Failure {
  constructor() {
    super('Another run has taken this operation over, so this one has stopped and writes nothing more.');
  }
}

type Data = Record<string, string>;

/** The right to write one journal, kept by a heartbeat. Every write tests that we still hold it. */
export class JournalLock {
  /** Aborted once we find that the journal is no longer ours. */
  readonly lost = new AbortController();
  private readonly holderText: string;
  private renewedAt = Date.now();
  private heartbeat: NodeJS.Timeout | undefined;
  private renewal: Promise<void> | undefined;
  private restoring: Promise<void> | undefined;
  private saving: Promise<unknown> = Promise.resolve();
  /** Of the ConfigMap, which owns the Secrets. */
  private uid = '';

  private constructor(
    /** Replaced once the run is told to stop, for its last write. */
    public cluster: Cluster,
    readonly ref: Ref<'ConfigMap'>,
    readonly planned: PublicPlan,
    readonly saved: Saved,
    readonly progress: Progress,
    holder: Holder,
    private readonly planText = JSON.stringify(planned),
  ) {
    this.holderText = JSON.stringify(holder);
  }

  get plan(): PublicPlan {
    return planAsItStands(this.planned, this.progress);
  }

  static async open(
    cluster: Cluster,
    name: string,
    { objects, ...plan }: Plan,
    holder: Holder,
    { labels, runs }: Pick<Progress, 'labels' | 'runs'>,
  ): Promise<JournalLock> {
    const saved = { key: randomBytes(32).toString('hex'), objects, revised: {} };
    const progress: Progress = {
      id: randomUUID(),
      epoch: 1,
      state: 'open',
      sightings: [],
      evidence: [],
      downtimes: [],
      labels,
      runs,
    };
    const lock = new JournalLock(
      cluster,
      ref('ConfigMap', name, plan.namespace),
      plan,
      saved,
      progress,
      holder,
    );
    await lock.store();
    lock.beat();
    return lock;
  }

  /** Takes a journal that nobody holds, on condition that it is still as it was read. */
  static async take(
    cluster: Cluster,
    journal: Journal,
    saved: Saved,
    holder: Holder,
    progress: Progress,
  ): Promise<JournalLock> {
    const { configMap, planned } = journal;
    const lock = new JournalLock(
      cluster,
      journal.ref,
      planned,
      saved,
      progress,
      holder,
      configMap.data?.plan,
    );
    const unchanged: JsonPatchOperation = {
      op: 'test',
      path: '/metadata/resourceVersion',
      value: configMap.metadata.resourceVersion,
    };
    lock.uid = configMap.metadata.uid ?? '';
    const data = {
      version: String(FORMAT_VERSION),
      ...lock.sealed(),
      holder: lock.holderText,
      heartbeat: new Date().toISOString(),
    };
    const labels: JsonPatchOperation = {
      op: 'add',
      path: '/metadata/labels',
      value: { ...configMap.metadata.labels, ...progress.labels },
    };
    if (!(await ignoreStatus([422], cluster.patch(journal.ref, [unchanged, labels, ...adding(data)]))))
      await lock.assertLanded();
    lock.beat();
    return lock;
  }

  /** One after another, since an earlier save that landed later would take progress back. */
  save(more: Data = {}): Promise<void> {
    const saved = this.saving.then(() => this.write({ ...this.sealed(), ...more }));
    this.saving = saved.catch(() => undefined);
    return saved;
  }

  /** A journal's Secret is immutable, so manifests that have changed go into another. */
  async revise(objects: Plan['objects']): Promise<void> {
    await this.assertHeld();
    const revised = { ...this.saved.revised, ...objects };
    const name = `${this.ref.name}-${randomBytes(4).toString('hex')}`;
    await this.storeSecret(name, { objects: JSON.stringify(revised) });
    this.saved.revised = revised;
    this.progress.revision = name;
    await this.save();
  }

  /** The last write: saves the progress and lets go, so that the next run need not wait. */
  async release(): Promise<void> {
    clearInterval(this.heartbeat);
    // One that landed after this would find the journal no longer ours.
    await this.renewal?.catch(() => undefined);
    await this.save({ holder: '' });
  }

  stopBeating(): void {
    clearInterval(this.heartbeat);
  }

  /** A process that was asleep must find out whether it still holds the journal before it writes anything else. */
  async assertHeld(): Promise<void> {
    this.lost.signal.throwIfAborted();
    // The first may be a renewal from before the sleep. On a slow server no answer is fresher than the second.
    for (let renewals = 0; renewals < 2 && this.silentMs() >= LOCK_MS / 2; renewals++) await this.renew();
  }

  private silentMs(): number {
    return Date.now() - this.renewedAt;
  }

  private beat(): void {
    this.heartbeat = setInterval(() => void this.renew().catch(() => undefined), HEARTBEAT_MS).unref();
  }

  private renew(): Promise<void> {
    this.renewal ??= this.write({}, `${FIELD_MANAGER}-heartbeat`).finally(() => (this.renewal = undefined));
    return this.renewal;
  }

  private sealed(): Data {
    const progress = JSON.stringify(this.progress);
    return { progress, seal: sealOf(this.saved.key, this.ref, { plan: this.planText, progress }) };
  }

  private async write(data: Data, fieldManager?: string): Promise<void> {
    this.lost.signal.throwIfAborted();
    const sentAt = Date.now();
    const held: JsonPatchOperation = { op: 'test', path: '/data/holder', value: this.holderText };
    try {
      await this.cluster.patch(
        this.ref,
        [held, ...adding({ ...data, heartbeat: new Date().toISOString() })],
        { fieldManager },
      );
      this.renewedAt = Math.max(this.renewedAt, sentAt);
    } catch (error) {
      if (!hasStatus(error, 404, 422)) throw error;
      const live = (await this.cluster.get(this.ref))?.data;
      const letGo = data.holder === '' && live?.progress === data.progress;
      if (letGo) return;
      // Until our lease runs out nobody can have taken over, so the journal was deleted from under us.
      if (!live && this.silentMs() < LOCK_MS)
        await (this.restoring ??= this.store().finally(() => (this.restoring = undefined)));
      else if (live?.holder !== this.holderText) this.lost.abort(new Fenced());
      else if (error.status === 422) throw error;
      await this.write(data, fieldManager);
    }
  }

  private async assertLanded(): Promise<ConfigMap> {
    const live = await this.cluster.get(this.ref);
    if (live?.data?.holder === this.holderText) return live;
    throw heldBy(this.plan.subject, live && parseJournal(live).holder);
  }

  private async store(): Promise<void> {
    const { progress, saved } = this;
    const data = {
      plan: this.planText,
      ...this.sealed(),
      holder: this.holderText,
      heartbeat: new Date().toISOString(),
    };
    const configMap = journalConfigMap(this.ref, this.planned, data, progress.labels);
    const created =
      (await ignoreStatus([409], this.cluster.create(configMap))) ?? (await this.assertLanded());
    this.uid = created.metadata.uid ?? '';
    await this.storeSecret(this.ref.name, { key: saved.key, objects: JSON.stringify(saved.objects) });
    if (progress.revision)
      await this.storeSecret(progress.revision, { objects: JSON.stringify(saved.revised) });
  }

  private async storeSecret(name: string, data: Data): Promise<void> {
    const secret = journalSecret(name, { ...this.ref, uid: this.uid }, data, this.progress.labels);
    while (!(await ignoreStatus([409], this.cluster.create(secret)))) {
      const live = await this.cluster.get(ref('Secret', name, this.ref.namespace));
      if (live?.metadata.ownerReferences?.[0]?.uid === this.uid) return;
      if (live && live.type !== secret.type)
        throw new Failure(`${kindName(live)} exists, and is no journal's. Rename it.`);
      // It belonged to a deleted journal of the same name, and awaits collection.
      if (live) await ignoreStatus([409], this.cluster.delete(live));
    }
  }
}

function adding(data: Data): JsonPatchOperation[] {
  return Object.entries(data).map(([key, value]) => ({ op: 'add', path: `/data/${key}`, value }));
}
