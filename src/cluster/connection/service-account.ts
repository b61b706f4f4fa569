import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import type { ClusterEntry, UserEntry } from './kubeconfig-shape.ts';

export interface ServiceAccount {
  cluster: ClusterEntry;
  user: UserEntry;
  namespace: string;
}

/** The credentials that Kubernetes gives a pod. Undefined outside one. */
export function findServiceAccount(
  folder = '/var/run/secrets/kubernetes.io/serviceaccount',
): ServiceAccount | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port, POD_NAMESPACE } = process.env;
  const tokenFile = join(folder, 'token');
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const namespaceFile = join(folder, 'namespace');
  return {
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      'certificate-authority': join(folder, 'ca.crt'),
    },
    user: { tokenFile },
    namespace: POD_NAMESPACE || (existsSync(namespaceFile) ? readFileSync(namespaceFile, 'utf8').trim() : ''),
  };
}
