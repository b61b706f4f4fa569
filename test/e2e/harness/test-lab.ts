import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import type { Pod } from '../../../src/kube/objects/types.ts';
import { HOLD_DETACH } from '../../lab/annotations.ts';
import type { Api, Draft, ObjectOf } from '../../lab/api/client.ts';
import { joinKubeconfigs, writeKubeconfig } from '../../lab/api/kubeconfig.ts';
import type { LedgerEntry } from '../../lab/driver/disks.ts';
import { layoutOf } from '../../lab/layout.ts';
import { readLabLog, type LogLine } from '../../lab/nodes/lab-log.ts';
import { createKeyPair } from '../../lab/control-plane/credentials.ts';
import { FaultProxy, type Hook } from '../../lab/proxy/fault-proxy.ts';
import type { AppOptions } from './app-manifests.ts';
import { deployApp, isReady, type App } from './app.ts';
import { cluster } from './cluster.ts';
import { DiskData } from './disk-data.ts';
import { createIdentity, type Identity, type Permissions } from './identities.ts';
import { Inspector, type Violation } from './inspector.ts';
import type { Invariant } from './invariants.ts';
import { createPrivateNode, type PrivateNode } from './private-node.ts';
import { mustSucceed, Running, type Result, type RunOptions } from './processes.ts';
import { tail, writesOf, type AuditEvent, type Write } from './records.ts';
import { Sandbox } from './sandbox.ts';
import { Pseudoterminal, type TerminalOptions } from './terminal.ts';
import { TestVolumes } from './volumes.ts';

/** A string is split at spaces. */
type Args = string | string[];

function wordsOf(args: Args): string[] {
  return typeof args === 'string' ? args.split(' ').filter(Boolean) : args;
}

/** What a test gets as `lab`. docs/internals/lab.md describes each member. */
export class TestLab {
  readonly namespace: string;
  readonly folder: string;
  readonly api: Api;
  readonly data: DiskData;
  private readonly volumes: TestVolumes;
  private readonly inspector: Inspector;
  private readonly administrator: { kubeconfig: string };
  private readonly auditEvents: () => AuditEvent[];
  private readonly proxies: FaultProxy[] = [];
  private readonly programs: Running[] = [];
  private second?: Promise<TestLab>;

  /** @param user The identity under which the plugin runs, unless a test picks another. */
  constructor(
    private readonly sandbox: Sandbox,
    readonly user: Identity,
  ) {
    const { namespace, folder, api, cluster } = sandbox;
    [this.namespace, this.folder, this.api] = [namespace, folder, api];
    this.administrator = {
      kubeconfig: writeKubeconfig(join(folder, 'kubeconfig'), api.connection, namespace),
    };
    this.data = new DiskData(sandbox, (args) => this.kubectl(args));
    this.volumes = new TestVolumes(sandbox);
    this.inspector = new Inspector(sandbox, this.volumes);
    this.auditEvents = cluster.simulation ? tail(cluster.simulation.layout.audit, namespace) : () => [];
  }

  static async open(sandbox: Sandbox): Promise<TestLab> {
    const [user] = await Promise.all([createIdentity(sandbox), sandbox.createNamespace(sandbox.namespace)]);
    return new TestLab(sandbox, user);
  }

  /** The test's share of another lab, where its namespace has the same name. */
  secondCluster(): Promise<TestLab> {
    return (this.second ??= this.openSecond());
  }

  private async openSecond(): Promise<TestLab> {
    const { layout } = this.sandbox.simulation;
    const { LAB_SECOND_DIR = '' } = process.env;
    const isRunning = LAB_SECOND_DIR !== '' && existsSync(layoutOf(LAB_SECOND_DIR).endpoints);
    if (!isRunning) await this.sandbox.control('/second/start');
    const other = await cluster(isRunning ? LAB_SECOND_DIR : realpathSync(layout.second));
    const sandbox = new Sandbox(other, this.sandbox.skip, this.namespace);
    this.defer(() => sandbox.close());
    return TestLab.open(sandbox);
  }

  /** One kubeconfig, with a context for each identity or proxy. The first is the current one. */
  withContexts(contexts: Record<string, { kubeconfig: string }>): { kubeconfig: string } {
    const parts = Object.entries(contexts).map(([name, { kubeconfig }]) => [name, kubeconfig] as const);
    const file = join(this.folder, `${this.uniqueName('contexts')}.kubeconfig`);
    return { kubeconfig: joinKubeconfigs(file, Object.fromEntries(parts)) };
  }

  spawn(program: string, args: Args, options: RunOptions = {}): Running {
    const running = new Running(this.sandbox, program, wordsOf(args), { via: this.user, ...options });
    this.programs.push(running);
    return running;
  }

  /** What each program that is still running has printed, which tells where a test that timed out was stuck. */
  unfinishedOutput(): string[] {
    return this.programs
      .filter(({ ended }) => !ended)
      .map(({ child, stdout, stderr }) => `Still running: ${child.spawnargs.join(' ')}\n${stdout}${stderr}`);
  }

  spawnStorage(args: Args, options?: RunOptions): Running {
    return this.spawn('kubectl-storage', args, options);
  }

  storage(args: Args, options?: RunOptions): Promise<Result> {
    return this.spawnStorage(args, options).result;
  }

  /** The plugin, run through kubectl on a pseudo-terminal. */
  terminal(args: Args, options: TerminalOptions = {}): Pseudoterminal {
    return new Pseudoterminal(this.sandbox, ['kubectl', 'storage', ...wordsOf(args)], {
      via: this.user,
      ...options,
    });
  }

  kubectl(args: Args, options?: RunOptions): Promise<Result> {
    return mustSucceed(this.spawn('kubectl', args, { via: this.administrator, ...options }));
  }

  helm(args: Args, { version = 4, ...options }: RunOptions & { version?: 3 | 4 } = {}): Promise<Result> {
    const program = join(this.sandbox.simulation.layout.bin, version === 3 ? 'helm3' : 'helm');
    return mustSucceed(this.spawn(program, args, { via: this.administrator, ...options }));
  }

  deployApp(options?: AppOptions): Promise<App> {
    const annotations = Object.keys(options?.annotations ?? {});
    if (options?.replicas === 0 || annotations.some((name) => name.startsWith('lab.test/')))
      this.requireLab();
    return deployApp({ sandbox: this.sandbox, data: this.data, inspector: this.inspector }, options);
  }

  untilReady(pod: string): Promise<Pod> {
    return this.api.until('Pod', pod, (live) => isReady(live) && !live.metadata.deletionTimestamp);
  }

  uniqueName(stem: string): string {
    return this.sandbox.uniqueName(stem);
  }

  createTemporary<K extends string>(object: Draft<K>): Promise<ObjectOf<K>> {
    return this.sandbox.createTemporary(object);
  }

  /** Runs after the test, before its namespace is deleted. */
  defer(cleanUp: () => unknown): void {
    this.sandbox.defer(cleanUp);
  }

  anotherNamespace(): Promise<string> {
    return this.sandbox.createNamespace(this.uniqueName('ns'));
  }

  identity(permissions?: Permissions): Promise<Identity> {
    return createIdentity(this.sandbox, permissions);
  }

  privateNode({ statusPeriodMs }: { statusPeriodMs?: number } = {}): Promise<PrivateNode> {
    return createPrivateNode(this.sandbox, statusPeriodMs);
  }

  async proxy(hook?: Hook, { connection } = this.user): Promise<FaultProxy & { kubeconfig: string }> {
    const { simulation } = this.sandbox.cluster;
    const stem = join(this.folder, this.uniqueName('proxy'));
    const keys = simulation?.layout ?? { key: `${stem}.key`, certificate: `${stem}.crt` };
    const ca = simulation ? connection.ca : await createKeyPair(keys);
    const proxy = new FaultProxy({ ...keys, ca: connection.ca }, connection.server, hook);
    this.proxies.push(proxy);
    this.sandbox.defer(() => proxy.stop());
    const kubeconfig = writeKubeconfig(
      `${stem}.kubeconfig`,
      { ...connection, ca, server: await proxy.start() },
      this.namespace,
    );
    return Object.assign(proxy, { kubeconfig });
  }

  /** Returns the function that lets the detach go on. */
  async holdDetach(volume: string): Promise<() => Promise<unknown>> {
    this.requireLab();
    const set = (value: string | null) =>
      this.api.patch('PersistentVolume', volume, { metadata: { annotations: { [HOLD_DETACH]: value } } });
    await set('true');
    return () => set(null);
  }

  restartApiServer(): Promise<void> {
    return this.sandbox.control('/apiserver/restart');
  }

  startArgoCd(): Promise<void> {
    return this.sandbox.control('/argocd/start');
  }

  /** False on a cluster with real nodes, which has no ledger and no folders to read. */
  get isSimulated(): boolean {
    return this.sandbox.cluster.simulation !== undefined;
  }

  /** Skips the test on any other cluster. */
  requireLab(): void {
    void this.sandbox.simulation;
  }

  ledger(volume?: string): LedgerEntry[] {
    this.requireLab();
    return this.volumes.ledger().filter((entry) => !volume || entry.volume === volume);
  }

  /** Every volume that the test has claimed, also if it is gone. */
  volumeNames(): string[] {
    return [...this.volumes.history.keys()];
  }

  /** The name of the claim that the volume was first seen with. */
  firstClaimOf(volume: string): string | undefined {
    return this.volumes.history.get(volume)?.[0]?.spec.claimRef?.name;
  }

  disk(volume: string): string {
    return this.volumes.folder(volume);
  }

  labLog(volume: string): LogLine[] {
    return readLabLog(this.disk(volume));
  }

  writes(identity = this.user): Promise<Write[]> {
    this.requireLab();
    return writesOf(identity, this.auditEvents);
  }

  expectDestroyed(volume: string): void {
    this.excuse(volume, 'destroyed', 'broken-log');
  }

  expectSharedWriters(volume: string): void {
    this.inspector.shared.add(volume);
  }

  expectCopy(volume: string): void {
    this.inspector.copies.add(volume);
  }

  excuse(volume: string, ...invariants: Invariant[]): void {
    this.inspector.excuse(volume, invariants);
  }

  violations(): Promise<Violation[]> {
    return this.inspector.violations();
  }

  /** Runs after every test. */
  async verify(): Promise<void> {
    await this.inspector.verify();
    await (await this.second)?.verify();
    for (const { errors } of this.proxies) if (errors.length > 0) throw errors[0];
  }
}
