import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { isReady } from '../harness/app.ts';
import { isBound } from '../support/by-hand.ts';
import { PV, PVC } from '../support/expectations.ts';
import { apply, claimManifest, manifestsOf } from './manifests.ts';

export const OWN_PODS = { labelSelector: 'app=app' };
const START_MS = 90_000;

export const isUp = (pod) => isReady(pod) && !pod.metadata.deletionTimestamp;
export const claimOf = ({ volumes }) => volumes?.[0]?.persistentVolumeClaim.claimName;
const editOf = ({ containers }) => containers[0].env[0].value;

/** The model of the workload, at first named `app`: what its owner has asked for, and what each of its disks must hold. */
export class Application {
  name = 'app';
  /** The name of the pod's volume, and of the claim template if there is one. */
  template = 'data';
  edit = 'none';
  /** By ordinal, the `claim`, `volume` and `text` of each disk. Replicas that share a claim have only disk 0. */
  disks = new Map();
  /** The replica counts that are right beside `replicas`, until the next look. */
  otherCounts = [];
  /** Every volume that the test has put data on. */
  written = new Set();

  constructor(lab, { kind, replicas, shared, retention, roams }) {
    Object.assign(this, { lab, kind, replicas, retention, roams });
    this.storage = shared
      ? { accessMode: 'ReadWriteMany', className: 'files', size: '1Gi' }
      : { accessMode: 'ReadWriteOnce', className: 'standard', size: '1Gi' };
    this.claim = kind === 'Deployment' ? 'app-data' : undefined;
    this.immutable = {
      serviceName: 'app',
      podManagementPolicy: 'Parallel',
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
    await apply(this.lab, manifestsOf(this));
    await this.expectUp();
  }

  async workload() {
    const live = await this.lab.api.find(this.kind, this.name);
    return live?.metadata.deletionTimestamp ? undefined : live;
  }

  /** Whether it still runs as it did at the last look, so that no outage has begun. */
  async isUntouched() {
    const [live, pods] = await Promise.all([this.workload(), this.lab.api.list('Pod', OWN_PODS)]);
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
   * Asserts that it is up on the right data, takes its shape from the cluster, and writes new data.
   * @param already It must be up now, not soon.
   * @param leftovers A stopped workload of another kind or name may stand beside it.
   */
  async expectUp({ already = false, leftovers = false } = {}) {
    const podsNow = await this.lab.api.list('Pod', OWN_PODS);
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
    await this.expectData(pods);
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

  async expectData(pods) {
    const ordinals = this.claim ? [0] : new Set([...this.disks.keys(), ...Array(this.replicas).keys()]);
    const disks = new Map();
    for (const ordinal of ordinals) {
      const claim = this.claim ?? `${this.template}-${this.name}-${ordinal}`;
      const volume = await this.volumeOf(claim);
      const known = this.disks.get(ordinal);
      if (known)
        expect([known.text, known.orText ?? known.text], `pvc/${claim}`).toContain(this.read(volume));
      // New data at every look shows up a return to an older copy.
      disks.set(ordinal, { claim, volume, text: this.write(volume) });
    }
    this.disks = disks;
    for (const { metadata } of pods) {
      const mount = this.lab.ledger().findLast(({ podUid }) => podUid === metadata.uid);
      const { volume } = disks.get(this.claim ? 0 : Number(metadata.name.split('-').at(-1)));
      expect(mount?.volume, `the volume that pod/${metadata.name} has mounted`).toBe(volume);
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

  read(volume) {
    const file = join(this.lab.disk(volume), 'seed.txt');
    return existsSync(file) ? readFileSync(file, 'utf8') : 'a blank disk';
  }

  write(volume) {
    this.writes = (this.writes ?? 0) + 1;
    const text = `write ${this.writes}, to ${volume}`;
    writeFileSync(join(this.lab.disk(volume), 'seed.txt'), text);
    this.written.add(volume);
    return text;
  }

  /** A Released volume with data of its own, which fits the application's claims. */
  async releasedVolume(claim) {
    const { api } = this.lab;
    const className = this.isReadWriteMany ? 'files' : 'standard';
    await api.create(claimManifest(claim, { ...this.storage, className }));
    const volume = (await api.until(PVC, claim, isBound)).spec.volumeName;
    await api.patch(PV, volume, { spec: { persistentVolumeReclaimPolicy: 'Retain' } });
    await api.remove(PVC, claim);
    await api.until(PV, volume, ({ status }) => status.phase === 'Released');
    return { volume, text: this.write(volume) };
  }
}
