import { existsSync } from 'node:fs';
import { KubeConfig } from './client-node.ts';
import type { ClusterEntry, UserEntry } from './kubeconfig-schema.ts';

export interface ServiceAccount {
  cluster: ClusterEntry;
  user: UserEntry;
  namespace?: string;
}

/** The credentials that Kubernetes gives a pod. Undefined outside one. */
export function findServiceAccount(root = ''): ServiceAccount | undefined {
  if (!process.env.KUBERNETES_SERVICE_HOST || !process.env.KUBERNETES_SERVICE_PORT) return undefined;
  const pod = new KubeConfig();
  pod.loadFromCluster(root);
  const { server, caFile } = pod.getCurrentCluster()!;
  const { config: user } = pod.getCurrentUser()!.authProvider as { config: { tokenFile: string } };
  if (!existsSync(user.tokenFile)) return undefined;
  return {
    // client-node assumes plain HTTP on some ports. kubectl always uses HTTPS inside a pod.
    cluster: { server: server.replace(/^http:/, 'https:'), 'certificate-authority': caFile },
    user,
    namespace: process.env.POD_NAMESPACE || pod.contexts[0]?.namespace?.trim(),
  };
}
