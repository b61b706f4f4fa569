import { randomBytes } from 'node:crypto';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Api, Draft, ObjectOf } from '../../lab/api/client.ts';
import type { Cluster } from './cluster.ts';

/** What would go on costing time or addresses after a test; owners first. */
const ACTIVE_KINDS = [
  'CronJob',
  'Job',
  'Deployment',
  'ReplicaSet',
  'StatefulSet',
  'Pod',
  'PersistentVolumeClaim',
  'Service',
];

/** One test's share of the cluster, and what must be cleared up after it. */
export class Sandbox {
  readonly folder: string;
  readonly api: Api;
  private readonly cleanUps: (() => unknown)[] = [() => rm(this.folder, { recursive: true, force: true })];
  private names = 0;

  constructor(
    readonly cluster: Cluster,
    readonly skip: (reason: string) => never,
    readonly namespace = `e2e-${randomBytes(5).toString('hex')}`,
  ) {
    this.folder = mkdtempSync(join(tmpdir(), `${namespace}-`));
    this.api = cluster.api.in(this.namespace);
  }

  /** On another cluster than the lab, asking for this skips the test. */
  get simulation(): NonNullable<Cluster['simulation']> {
    return this.cluster.simulation ?? this.skip('needs the lab');
  }

  /** A name for something cluster-wide. Volumes and namespaces with such a name count as the test's. */
  uniqueName(stem: string): string {
    return `${this.namespace}-${stem}-${++this.names}`;
  }

  defer(cleanUp: () => unknown): void {
    this.cleanUps.unshift(cleanUp);
  }

  /** Creates an object outside the test's namespace, and deletes it after the test. */
  async createTemporary<K extends string>(draft: Draft<K>): Promise<ObjectOf<K>> {
    const object = await this.api.create(draft);
    const { name, namespace } = object.metadata;
    this.defer(() => this.api.in(namespace).remove(draft.kind, name));
    return object;
  }

  async createNamespace(name: string): Promise<string> {
    const api = this.api.in(name);
    const namespace = { kind: 'Namespace', metadata: { name } };
    // Deleting a namespace takes hundreds of requests, as much as the test itself, and a lab is thrown away whole.
    await (this.cluster.simulation ? this.api.create(namespace) : this.createTemporary(namespace));
    this.defer(async () => {
      // With no grace, since a pod that never stops would keep its claim for ever.
      const body = { gracePeriodSeconds: 0, propagationPolicy: 'Background' };
      for (const kind of ACTIVE_KINDS) await api.request('DELETE', api.path(kind), { body });
    });
    await api.until('ServiceAccount', 'default');
    return name;
  }

  async control(path: string): Promise<void> {
    const response = await fetch(this.simulation.control + path, { method: 'POST' });
    if (!response.ok) throw new Error(await response.text());
  }

  /** Asks for everything to go, and does not wait until it has. */
  async close(): Promise<void> {
    const errors: unknown[] = [];
    // A clean-up may defer another.
    for (let cleanUp; (cleanUp = this.cleanUps.shift());) {
      await Promise.resolve()
        .then(cleanUp)
        .catch((error) => errors.push(error));
    }
    if (errors.length > 0) throw errors[0];
  }
}
