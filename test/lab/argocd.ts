import { mkdir } from 'node:fs/promises';
import { delimiter, dirname, join } from 'node:path';
import type { Api } from './api/client.ts';
import { installKind } from './api/custom-kinds.ts';
import { writeKubeconfig } from './api/kubeconfig.ts';
import { Component, type Launch } from './control-plane/component.ts';
import type { Layout } from './layout.ts';
import { freePorts } from './loopback.ts';
import { locate } from './tools/binaries.ts';

export const ARGOCD_NAMESPACE = 'argocd';
const KINDS = [
  'Application',
  'ConfigMap',
  'CronJob',
  'Deployment',
  'PersistentVolumeClaim',
  'Prometheus',
  'Secret',
  'Service',
  'ServiceAccount',
  'StatefulSet',
];

async function configure(api: Api): Promise<void> {
  await Promise.all([
    api.apply({ kind: 'Namespace', metadata: { name: ARGOCD_NAMESPACE } }),
    installKind(api, 'Application'),
    installKind(api, 'AppProject'),
    installKind(api, 'ApplicationSet', { status: {} }),
    // Argo CD does not watch definitions here, so it knows only the kinds that exist when it starts.
    installKind(api, 'Prometheus', { status: {} }),
  ]);
  const home = api.in(ARGOCD_NAMESPACE);
  const labels = { 'app.kubernetes.io/part-of': 'argocd' };
  // It would otherwise follow every pod and event of the other tests.
  const data = {
    'resource.inclusions': JSON.stringify([{ apiGroups: ['*'], kinds: KINDS, clusters: ['*'] }]),
  };
  await home.apply({ kind: 'ConfigMap', metadata: { name: 'argocd-cm', labels }, data });
  const stringData = { 'server.secretkey': 'lab' };
  await home.apply({ kind: 'Secret', metadata: { name: 'argocd-secret', labels }, stringData });
  const spec = { sourceRepos: ['*'], destinations: [{ server: '*', namespace: '*' }] };
  await home.apply({ kind: 'AppProject', metadata: { name: 'default' }, spec });
}

/** Argo CD's own repository server and controllers, with Redis. They start when a test first asks for them. */
export class ArgoCd {
  private readonly components: Component[] = [];
  private starting?: Promise<void>;

  constructor(
    private readonly layout: Layout,
    private readonly onCrash: (error: Error) => void,
  ) {}

  start(api: Api): Promise<void> {
    return (this.starting ??= this.launchAll(api));
  }

  async stop(): Promise<void> {
    await Promise.all(this.components.map((component) => component.stop()));
  }

  private async launchAll(api: Api): Promise<void> {
    const [argocd, redisServer] = await Promise.all([
      locate('argocd'),
      locate('redis-server'),
      configure(api),
    ]);
    const home = join(this.layout.root, 'argocd');
    await mkdir(home);
    const [redisPort = 0, repoPort = 0, ...ports] = await freePorts(7);
    const [redis, repoServer] = [`127.0.0.1:${redisPort}`, `127.0.0.1:${repoPort}`];
    const address = (): string => `127.0.0.1:${ports.pop()}`;
    const env = {
      HOME: home,
      TMPDIR: home,
      PATH: [this.layout.bin, dirname(argocd), process.env.PATH].join(delimiter),
      // Argo CD then takes the address of "the cluster that it runs in" from the kubeconfig.
      ARGOCD_FAKE_IN_CLUSTER: 'true',
      KUBECONFIG: writeKubeconfig(join(home, 'kubeconfig'), api.connection, ARGOCD_NAMESPACE),
      ARGOCD_APPLICATION_CONTROLLER_COMMIT_SERVER: '127.0.0.1:1',
      ARGOCD_GPG_ENABLED: 'false',
      ARGOCD_PLUGINSOCKFILEPATH: home,
      GOGC: '100',
    };
    const part = (name: string, flags: Launch['flags']): Launch => ({
      name: `argocd-${name}`,
      program: argocd,
      flags,
      env: { ...env, ARGOCD_BINARY_NAME: `argocd-${name}` },
    });
    const launches: Launch[] = [
      {
        program: redisServer,
        args: ['--bind', '127.0.0.1', '--port', `${redisPort}`, '--save', ''],
        flags: {},
      },
      part('repo-server', {
        redis,
        address: '127.0.0.1',
        port: repoPort,
        'metrics-address': '127.0.0.1',
        'metrics-port': ports.pop() ?? 0,
      }),
      part('application-controller', { redis, 'repo-server': repoServer, 'metrics-port': ports.pop() ?? 0 }),
      part('applicationset-controller', {
        'argocd-repo-server': repoServer,
        'metrics-addr': address(),
        'probe-addr': address(),
        'webhook-addr': address(),
      }),
    ];
    for (const launch of launches) {
      const component = new Component(launch, this.layout.logs, this.onCrash);
      this.components.push(component);
      component.start();
    }
  }
}
