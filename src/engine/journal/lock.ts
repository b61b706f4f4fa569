import { randomBytes, randomUUID } from 'node:crypto';
import { hasStatus, ignoreStatus } from '../../kube/client/api-error.ts';
import type { Cluster, JsonPatchOperation } from '../../kube/client/cluster.ts';
import { kindName, ref, type Ref } from '../../kube/objects/kinds.ts';
import type { ConfigMap } from '../../kube/objects/types.ts';
import { Failure } from '../../lib/errors.ts';
import type { Plan, PublicPlan } from '../plan/plan.ts';
import { FORMAT_VERSION, type Progress } from './format.ts';
import { HEARTBEAT_MANAGER, HEARTBEAT_MS, LOCK_MS, type Holder } from './holder.ts';
import { journalConfigMap, journalSecret } from './objects.ts';
import { parseJournal, currentPlan, sealOf, type Journal, type Saved } from './read.ts';
import { heldBy } from './wait-for-lock.ts';

/** Another run has taken the operation over. This run may write nothing more, not even to the journal. */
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
  private hasNews = false;
  /** The uid of the ConfigMap, which owns the Secrets. */
  private uid = '';

  private constructor(
    /** Replaced when the run is aborted, so that its last write is still sent. */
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
    return currentPlan(this.planned, this.progress);
  }

  static async open(
    cluster: Cluster,
    name: string,
    { objects, ...plan }: Plan,
    holder: Holder,
    { labels, maxDowntimeMs, runs }: Pick<Progress, 'labels' | 'maxDowntimeMs' | 'runs'>,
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
      maxDowntimeMs,
      runs,
    };
    const journal = ref('ConfigMap', name, plan.namespace);
    const lock = new JournalLock(cluster, journal, plan, saved, progress, holder);
    await lock.store();
    lock.startHeartbeat();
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
    const { configMap, ref, planned } = journal;
    const { metadata, data } = configMap;
    const lock = new JournalLock(cluster, ref, planned, saved, progress, holder, data?.plan);
    lock.uid = metadata.uid ?? '';
    const patch: JsonPatchOperation[] = [
      { op: 'test', path: '/metadata/resourceVersion', value: metadata.resourceVersion },
      { op: 'add', path: '/metadata/labels', value: { ...metadata.labels, ...progress.labels } },
      ...adding({ version: String(FORMAT_VERSION), ...lock.lockedData() }),
    ];
    if (!(await ignoreStatus([422], cluster.patch(ref, patch)))) await lock.assertWeAreHolder();
    lock.startHeartbeat();
    return lock;
  }

  /** Saves are serialised, since an earlier save that arrived late would overwrite newer progress. */
  save(more: Data = {}, fieldManager?: string): Promise<void> {
    this.hasNews = false;
    const saved = this.saving.then(() => this.write({ ...this.sealed(), ...more }, fieldManager));
    this.saving = saved.catch(() => undefined);
    return saved;
  }

  /** Saves the progress with the next heartbeat. For changes that need not be stored before the next step. */
  saveSoon(): void {
    this.hasNews = true;
  }

  /** Saves changed manifests in a new Secret, because the journal's Secret is immutable. */
  async revise(objects: Plan['objects']): Promise<void> {
    await this.assertHeld();
    const revised = { ...this.saved.revised, ...objects };
    const name = `${this.ref.name}-${randomBytes(4).toString('hex')}`;
    await this.storeSecret(name, { objects: JSON.stringify(revised) });
    this.saved.revised = revised;
    this.progress.revision = name;
    await this.save();
  }

  /** The last write: saves the progress and releases the lock, so that the next run need not wait. */
  async release(): Promise<void> {
    this.stopHeartbeat();
    // Wait for a heartbeat in flight. If it arrived after the unlock, it would report the lock as lost.
    await this.renewal?.catch(() => undefined);
    await this.save({ holder: '' });
  }

  stopHeartbeat(): void {
    clearInterval(this.heartbeat);
  }

  /** A process that was suspended must confirm that it still holds the lock before it writes anything else. */
  async assertHeld(): Promise<void> {
    this.lost.signal.throwIfAborted();
    // Renew up to twice, because the first renewal may have been sent before the suspension. On a slow server, more
    // tries would not help.
    for (let renewals = 0; renewals < 2 && this.msSinceRenewal() >= LOCK_MS / 2; renewals++)
      await this.renew();
  }

  private msSinceRenewal(): number {
    return Date.now() - this.renewedAt;
  }

  private startHeartbeat(): void {
    this.heartbeat = setInterval(() => void this.renew().catch(() => undefined), HEARTBEAT_MS).unref();
  }

  private renew(): Promise<void> {
    this.renewal ??= (
      this.hasNews ? this.save({}, HEARTBEAT_MANAGER) : this.write({}, HEARTBEAT_MANAGER)
    ).finally(() => (this.renewal = undefined));
    return this.renewal;
  }

  private sealed(): Data {
    const progress = JSON.stringify(this.progress);
    return { progress, seal: sealOf(this.saved.key, this.ref, { plan: this.planText, progress }) };
  }

  private lockedData(): Data {
    return { ...this.sealed(), holder: this.holderText, heartbeat: new Date().toISOString() };
  }

  private async write(data: Data, fieldManager?: string): Promise<void> {
    this.lost.signal.throwIfAborted();
    const sentAt = Date.now();
    const held: JsonPatchOperation = { op: 'test', path: '/data/holder', value: this.holderText };
    const patch = [held, ...adding({ ...data, heartbeat: new Date().toISOString() })];
    try {
      await this.cluster.patch(this.ref, patch, { fieldManager });
      this.renewedAt = Math.max(this.renewedAt, sentAt);
    } catch (error) {
      if (!hasStatus(error, 404, 422)) throw error;
      const live = (await this.cluster.get(this.ref))?.data;
      const isReleased = data.holder === '' && live?.progress === data.progress;
      if (isReleased) return;
      // Nobody can take over before our lock expires, so someone has deleted the journal. Store it again.
      if (!live && this.msSinceRenewal() < LOCK_MS)
        await (this.restoring ??= this.store().finally(() => (this.restoring = undefined)));
      else if (live?.holder !== this.holderText) this.lost.abort(new Fenced());
      else if (error.status === 422) throw error;
      await this.write(data, fieldManager);
    }
  }

  private async assertWeAreHolder(): Promise<ConfigMap> {
    const live = await this.cluster.get(this.ref);
    if (live?.data?.holder === this.holderText) return live;
    throw heldBy(this.plan.subject, live && parseJournal(live).holder);
  }

  private async store(): Promise<void> {
    const { progress, saved } = this;
    const data = { plan: this.planText, ...this.lockedData() };
    const configMap = journalConfigMap(this.ref, this.planned, data, progress.labels);
    const created =
      (await ignoreStatus([409], this.cluster.create(configMap))) ?? (await this.assertWeAreHolder());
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
        throw new Failure(`${kindName(live)} exists, and does not belong to a journal. Rename it.`);
      // The Secret belongs to a deleted journal of the same name, and has not yet been garbage collected.
      if (live) await ignoreStatus([409], this.cluster.delete(live));
    }
  }
}

function adding(data: Data): JsonPatchOperation[] {
  return Object.entries(data).map(([key, value]) => ({ op: 'add', path: `/data/${key}`, value }));
}
