import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Api, tolerate, type Connection } from '../../lab/api/client.ts';
import { writeKubeconfig } from '../../lab/api/kubeconfig.ts';
import { ADMINISTRATORS } from './cluster.ts';
import type { Sandbox } from './sandbox.ts';

export interface Identity {
  user: string;
  connection: Connection;
  /** Its default namespace is the test's. */
  kubeconfig: string;
  /** Resolves once the API server refuses the token, which it remembers for up to 10 s. */
  revoke(): Promise<void>;
}

interface Rule {
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  verbs: string[];
}

export interface Permissions {
  /** In the test's namespace. */
  rules?: Rule[];
  clusterRules?: Rule[];
}

async function createAccount(sandbox: Sandbox, namespace: string, name: string): Promise<Identity> {
  const api = sandbox.api.in(namespace);
  await sandbox.createTemporary({ kind: 'ServiceAccount', metadata: { name, namespace } });
  const body = { spec: { expirationSeconds: 7200 } };
  const tokenPath = api.path('ServiceAccount', `${name}/token`);
  const { status } = await api.request<{ status: { token: string } }>('POST', tokenPath, { body });
  const connection = { server: api.connection.server, ca: api.connection.ca, token: status.token };
  return {
    user: `system:serviceaccount:${namespace}:${name}`,
    connection,
    kubeconfig: writeKubeconfig(join(sandbox.folder, `${name}.kubeconfig`), connection, sandbox.namespace),
    async revoke() {
      await api.remove('ServiceAccount', name);
      const own = new Api(connection);
      while (await own.request('GET', '/api').catch(tolerate(401))) await sleep(250);
    },
  };
}

/** The authorizer hears of a binding a moment after it is stored. */
async function untilAllowed({ api }: Sandbox, user: string, rule: Rule, namespace?: string): Promise<void> {
  const [resource, subresource] = rule.resources?.[0]?.split('/') ?? [];
  const asked = { verb: rule.verbs[0], group: rule.apiGroups?.[0], name: rule.resourceNames?.[0] };
  const body = { spec: { user, resourceAttributes: { ...asked, namespace, resource, subresource } } };
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  while (!(await api.request<{ status: { allowed: boolean } }>('POST', path, { body })).status.allowed) {
    await sleep(20);
  }
}

async function grant(sandbox: Sandbox, user: string, kind: 'Role' | 'ClusterRole', rules: Rule[] = []) {
  if (rules.length === 0) return;
  const metadata = { name: sandbox.uniqueName('role') };
  await sandbox.createTemporary({ kind, metadata, rules });
  const binding = { roleRef: { kind, name: metadata.name }, subjects: [{ kind: 'User', name: user }] };
  await sandbox.createTemporary({ kind: `${kind}Binding`, metadata, ...binding });
  const rule = rules.find(({ resources }) => resources);
  if (rule) await untilAllowed(sandbox, user, rule, kind === 'Role' ? sandbox.namespace : undefined);
}

/** A new user: an administrator, or one with only the given permissions. */
export async function createIdentity(sandbox: Sandbox, permissions?: Permissions): Promise<Identity> {
  const namespace = permissions ? sandbox.namespace : ADMINISTRATORS;
  const identity = await createAccount(sandbox, namespace, sandbox.uniqueName('user'));
  await grant(sandbox, identity.user, 'Role', permissions?.rules);
  await grant(sandbox, identity.user, 'ClusterRole', permissions?.clusterRules);
  return identity;
}
