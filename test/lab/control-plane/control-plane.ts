import { existsSync } from 'node:fs';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Api, type Connection } from '../api/client.ts';
import { writeKubeconfig } from '../api/kubeconfig.ts';
import type { Layout } from '../layout.ts';
import { freePorts } from '../loopback.ts';
import { locate, type Binary } from '../tools/binaries.ts';
import { AUDIT_POLICY } from './audit-policy.ts';
import { Component, type Launch } from './component.ts';
import { createKeyPair, createTokens, type User } from './credentials.ts';
import * as launches from './launches.ts';

const START_TIMEOUT_MS = 120_000;

async function untilReady(api: Api): Promise<void> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  for (;;) {
    try {
      return void (await api.open('GET', '/readyz')).resume();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      await sleep(100);
    }
  }
}

/** Kubernetes' own etcd, API server, controller manager and scheduler. */
export class ControlPlane {
  private readonly components = new Map<Binary, Component>();
  private etcdData?: string;

  constructor(
    private readonly layout: Layout,
    private readonly onCrash: (error: Error) => void,
  ) {}

  /** Writes the lab's kubeconfig, and returns a client for the simulation. */
  async start(): Promise<Api> {
    const { layout } = this;
    const [tokens, auditPolicy] = [join(layout.root, 'tokens.csv'), join(layout.root, 'audit-policy.json')];
    const [ca, tokenOf] = await Promise.all([createKeyPair(layout), createTokens(tokens)]);
    await writeFile(auditPolicy, JSON.stringify(AUDIT_POLICY));
    const egress = join(layout.root, 'egress.json');
    await writeFile(egress, JSON.stringify(launches.egressSelector(layout)));
    this.etcdData = await mkdtemp(join(existsSync('/dev/shm') ? '/dev/shm' : layout.root, 'lab-etcd-'));

    await Promise.all([locate('etcd'), locate('kube-apiserver')]);
    const [port = 0, etcdPort, peerPort] = await freePorts(3);
    const etcdUrl = `http://127.0.0.1:${etcdPort}`;
    const as = (user: User): Connection => ({
      server: `https://127.0.0.1:${port}`,
      ca,
      token: tokenOf.get(user),
    });
    const kubeconfigOf = (user: User) => writeKubeconfig(join(layout.root, `${user}.kubeconfig`), as(user));
    writeKubeconfig(layout.kubeconfig, as('admin'));

    await this.launch('etcd', launches.etcd(this.etcdData, etcdUrl, `http://127.0.0.1:${peerPort}`));
    await this.launch(
      'kube-apiserver',
      launches.apiServer(layout, { port, etcdUrl, tokens, auditPolicy, egress }),
    );
    const api = new Api(as('lab'));
    await untilReady(api);
    const managerConfig = kubeconfigOf('system:kube-controller-manager');
    await this.launch('kube-controller-manager', launches.controllerManager(layout, managerConfig));
    await this.launch('kube-scheduler', launches.scheduler(kubeconfigOf('system:kube-scheduler')));
    return api;
  }

  async restartApiServer(api: Api): Promise<void> {
    await this.restart('kube-apiserver');
    await untilReady(api);
    // Their informers back off for up to a minute after an outage, which would stall the tests that follow.
    await Promise.all([this.restart('kube-controller-manager'), this.restart('kube-scheduler')]);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.components.values()].map((component) => component.stop()));
    if (this.etcdData) await rm(this.etcdData, { recursive: true, force: true });
  }

  private async restart(name: Binary): Promise<void> {
    const component = this.components.get(name);
    await component?.stop();
    component?.start();
  }

  private async launch(name: Binary, settings: Omit<Launch, 'program'>): Promise<void> {
    const component = new Component(
      { program: await locate(name), ...settings },
      this.layout.logs,
      this.onCrash,
    );
    this.components.set(name, component);
    component.start();
  }
}
