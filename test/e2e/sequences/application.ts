import { expect } from 'vitest';
import { isBound } from '../support/by-hand.ts';
import { PVC } from '../support/expectations.ts';
import { apply, claimManifest, manifestsOf } from './manifests.ts';
import { claimOf, diskOf, isUp, OWN_PODS, PodHistory } from './pods.ts';
import { Records } from './records.ts';
import { createClasses, nameClasses, offerByHand } from './storage.ts';

const START_MS = 90_000;

const editOf = ({ containers }) => containers[0].env[0].value;

/** The model of the workload, at first named `app`: what its owner has asked for, and which disks it has. */
export class Application {
  name = 'app';
  /** The name of the pod's volume, and of the claim template if there is one. */
  template = 'data';
  edit = 'none';
  /** By ordinal, the `claim` and `volume` of each disk. Replicas that share a claim have only disk 0. */
  disks = new Map();
  /** The replica counts that are right beside `replicas`, until the next look. */
  otherCounts = [];

  constructor(lab, { kind, replicas, shared, retention, roams, ordered, byHand }) {
    Object.assign(this, { lab, kind, replicas, retention, roams, byHand });
    this.pods = new PodHistory(lab);
    this.records = new Records(lab, this.pods);
    this.classes = nameClasses(lab);
    this.storage = shared
      ? { accessMode: 'ReadWriteMany', className: this.classes.files, size: '1Gi' }
      : { accessMode: 'ReadWriteOnce', className: this.classes.standard, size: '1Gi' };
    this.claim = kind === 'Deployment' ? 'app-data' : undefined;
    this.immutable = {
      serviceName: 'app',
      podManagementPolicy: ordered ? 'OrderedReady' : 'Parallel',
      volumeClaimTemplates: [claimManifest('data', this.storage)],
    };
  }

  get target() {
    return `${this.kind === 'Deployment' ? 'deploy' : 'sts'}/${this.name}`;
  }

  get shape() {
    return { kind: this.kind, name: this.name, claim: this.claim, template: this.template };
  }

  get isReadWriteMany() {
    return this.storage.accessMode === 'ReadWriteMany';
  }

  async deploy() {
    await createClasses(this.lab, this.classes);
    if (this.byHand) await offerByHand(this, this.byHand);
    await apply(this.lab, manifestsOf(this));
    await this.expectUp();
  }

  async workload() {
    const live = await this.lab.api.find(this.kind, this.name);
    return live?.metadata.deletionTimestamp ? undefined : live;
  }

  /** A rollback of `migrate --to` warns that it cannot carry a later edit back. */
  async allowEdit(edit) {
    const live = await this.workloads();
    if (live.some(({ spec }) => editOf(spec.template.spec) === edit)) this.edit = edit;
  }

  livePods() {
    return this.lab.api.list('Pod', OWN_PODS);
  }

  /** Whether it still runs as it did at the last look, so that no outage has begun. */
  async isUntouched() {
    const [live, pods] = await Promise.all([this.workload(), this.livePods()]);
    const running = pods.filter(isUp).map(({ metadata }) => metadata.uid);
    return (
      live?.metadata.uid === this.uid &&
      live.spec.replicas === this.podUids.length &&
      this.podUids.length > 0 &&
      this.podUids.every((uid) => running.includes(uid))
    );
  }

  untilRunning(replicas = this.replicas) {
    const isCurrent = (pod) => isUp(pod) && editOf(pod.spec) === this.edit;
    return this.lab.api.untilAll('Pod', (pods) => pods.length === replicas && pods.every(isCurrent) && pods, {
      query: OWN_PODS,
      timeoutMs: START_MS,
    });
  }

  /**
   * Asserts that it is up on the right data, and takes its shape from the cluster.
   * @param already It must be up now, not soon.
   * @param leftovers A stopped workload of another kind or name may stand beside it.
   * @param intent What the command in hand may have done to the data; see `Records.expectOn`.
   */
  async expectUp({ already = false, leftovers = false, intent } = {}) {
    const podsNow = await this.livePods();
    const { kind, metadata, spec } = await this.findWorkload(leftovers);
    expect([this.replicas, ...this.otherCounts], 'the replica count').toContain(spec.replicas);
    expect([metadata.labels.edit, editOf(spec.template.spec)], 'the last edit').toEqual([
      this.edit,
      this.edit,
    ]);
    if (already) expect(podsNow.filter(isUp).length, 'Ready pods at the exit').toBe(spec.replicas);
    const pods = await this.untilRunning(spec.replicas);

    const { serviceName, podManagementPolicy, volumeClaimTemplates } = spec;
    Object.assign(this, {
      kind,
      name: metadata.name,
      template: spec.template.spec.containers[0].volumeMounts[0].name,
      uid: metadata.uid,
      claim: claimOf(spec.template.spec),
      replicas: spec.replicas,
      otherCounts: [],
      immutable: { serviceName, podManagementPolicy, volumeClaimTemplates },
      podUids: pods.map((pod) => pod.metadata.uid),
    });
    await this.expectData(pods, intent);
  }

  /** The application's workloads, under any name. */
  async workloads() {
    const found = await Promise.all(['Deployment', 'StatefulSet'].map((one) => this.lab.api.list(one)));
    return found.flat().filter(({ metadata }) => metadata.name !== 'reader' && !metadata.deletionTimestamp);
  }

  async findWorkload(leftovers) {
    const all = await this.workloads();
    const running = all.filter(({ spec }) => spec.replicas > 0);
    const stopped = all.filter(({ kind, metadata }) => kind === this.kind && metadata.name === this.name);
    const candidates = leftovers && all.length > 1 ? (running.length > 0 ? running : stopped) : all;
    expect(candidates.length, 'workloads of the application').toBe(1);
    return candidates[0];
  }

  async expectData(pods, intent) {
    const ordinals = this.claim ? [0] : new Set([...this.disks.keys(), ...Array(this.replicas).keys()]);
    const disks = new Map();
    for (const ordinal of ordinals) {
      const claim = this.claim ?? `${this.template}-${this.name}-${ordinal}`;
      disks.set(ordinal, { claim, volume: await this.volumeOf(claim) });
    }
    this.disks = disks;
    await this.pods.catchUp(pods);
    await this.records.expectOn(disks, intent);
    for (const pod of pods) {
      const mount = this.lab.ledger().findLast(({ podUid }) => podUid === pod.metadata.uid);
      expect(mount?.volume, `the volume that pod/${pod.metadata.name} has mounted`).toBe(
        disks.get(diskOf(pod)).volume,
      );
    }
    const { spec } = await this.lab.api.get(PVC, disks.get(0).claim);
    this.storage = {
      ...this.storage,
      className: spec.storageClassName,
      size: spec.resources.requests.storage,
    };
  }

  async volumeOf(claim) {
    const live = await this.lab.api.find(PVC, claim);
    expect(live && isBound(live) && !live.metadata.deletionTimestamp, `pvc/${claim} is Bound`).toBe(true);
    return live.spec.volumeName;
  }
}
