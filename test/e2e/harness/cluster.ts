import { readFileSync } from 'node:fs';
import { delimiter } from 'node:path';
import type { Volume } from '../../../src/kube/objects/types.ts';
import { Api, type Connection } from '../../lab/api/client.ts';
import { Mirror } from '../../lab/api/mirror.ts';
import { environmentOf, layoutOf, type Endpoints, type Layout } from '../../lab/layout.ts';
import { execute } from '../../lab/tools/programs.ts';
import { CHECKOUT_BIN } from './setup/plugin.ts';

/** Every ServiceAccount in this namespace is a cluster administrator. */
export const ADMINISTRATORS = 'e2e-administrators';

export interface Cluster {
  api: Api;
  env: NodeJS.ProcessEnv;
  volumes: Mirror<Volume>;
  /** Absent on a cluster that is not the lab. */
  simulation?: { layout: Layout; control: string };
}

async function connectionIn(kubeconfig: string): Promise<Connection> {
  const view = ['config', 'view', '--minify', '--flatten', '-o', 'json', '--kubeconfig', kubeconfig];
  const { clusters, users } = JSON.parse((await execute('kubectl', view)).stdout) as {
    clusters: [{ cluster: Record<string, string> }];
    users: [{ user: Record<string, string> }];
  };
  const [[{ cluster }], [{ user }]] = [clusters, users];
  const decode = (data?: string) => data && Buffer.from(data, 'base64').toString();
  return {
    server: `${cluster.server}`,
    ca: decode(cluster['certificate-authority-data']),
    token: user.token,
    cert: decode(user['client-certificate-data']),
    key: decode(user['client-key-data']),
  };
}

async function reach(labFolder: string): Promise<Omit<Cluster, 'volumes'>> {
  const { E2E_KUBECONFIG } = process.env;
  if (E2E_KUBECONFIG) return { api: new Api(await connectionIn(E2E_KUBECONFIG)), env: process.env };
  const layout = layoutOf(labFolder);
  const { connection, control } = JSON.parse(readFileSync(layout.endpoints, 'utf8')) as Endpoints;
  const env = environmentOf(layout);
  // The lab may have been started from another checkout, whose plugin is not the one under test.
  env.PATH = [CHECKOUT_BIN, env.PATH].join(delimiter);
  return { api: new Api(connection), env, simulation: { layout, control } };
}

async function join(labFolder: string): Promise<Cluster> {
  const cluster = await reach(labFolder);
  await cluster.api.apply({ kind: 'Namespace', metadata: { name: ADMINISTRATORS } });
  await cluster.api.apply({
    kind: 'ClusterRoleBinding',
    metadata: { name: ADMINISTRATORS },
    roleRef: { kind: 'ClusterRole', name: 'cluster-admin' },
    subjects: [{ kind: 'Group', name: `system:serviceaccounts:${ADMINISTRATORS}` }],
  });
  return { ...cluster, volumes: await Mirror.of(cluster.api, 'PersistentVolume') };
}

const joined = new Map<string, Promise<Cluster>>();

/** The cluster under test, or the lab in another folder. The tests of a file share it. */
export function cluster(labFolder = process.env.LAB_DIR ?? ''): Promise<Cluster> {
  const joining = joined.get(labFolder) ?? join(labFolder);
  joined.set(labFolder, joining);
  return joining;
}
