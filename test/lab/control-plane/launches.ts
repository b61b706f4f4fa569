import type { Layout } from '../layout.ts';
import type { Launch } from './component.ts';

type Settings = Omit<Launch, 'program'>;

// Rates and parallelism are raised for tests that run side by side. Every timing stays at its default.
const CLIENT = { 'leader-elect': false, 'secure-port': 0, 'kube-api-qps': 500, 'kube-api-burst': 1000 };

export function etcd(data: string, clientUrl: string, peerUrl: string): Settings {
  return {
    flags: {
      'data-dir': data,
      'listen-client-urls': clientUrl,
      'advertise-client-urls': clientUrl,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
      'quota-backend-bytes': 4 * 1024 ** 3,
      'snapshot-count': 10_000,
    },
    // As kubeadm sets it. Not a flag, because versions that lack it only ignore a variable.
    env: { ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL: '5s' },
  };
}

/** Sends what is meant for a node, a pod or a Service into the simulation's socket. */
export function egressSelector({ kubelets }: Layout): object {
  const connection = { proxyProtocol: 'HTTPConnect', transport: { uds: { udsName: kubelets } } };
  return {
    apiVersion: 'apiserver.k8s.io/v1beta1',
    kind: 'EgressSelectorConfiguration',
    egressSelections: [{ name: 'cluster', connection }],
  };
}

export function apiServer(
  { key, certificate, audit }: Layout,
  own: { port: number; etcdUrl: string; tokens: string; auditPolicy: string; egress: string },
): Settings {
  return {
    flags: {
      'etcd-servers': own.etcdUrl,
      'bind-address': '127.0.0.1',
      'advertise-address': '127.0.0.1',
      'secure-port': own.port,
      'endpoint-reconciler-type': 'none',
      'tls-cert-file': certificate,
      'tls-private-key-file': key,
      'token-auth-file': own.tokens,
      'authorization-mode': 'RBAC',
      'allow-privileged': true,
      'service-account-issuer': 'lab',
      'service-account-key-file': key,
      'service-account-signing-key-file': key,
      'service-cluster-ip-range': '10.96.0.0/16',
      'kubelet-preferred-address-types': 'InternalIP',
      'egress-selector-config-file': own.egress,
      'audit-policy-file': own.auditPolicy,
      'audit-log-path': audit,
      'audit-log-maxsize': 100_000,
    },
    // A proxy of the user's would otherwise be asked for the nodes' address.
    env: { NO_PROXY: '*' },
  };
}

export function controllerManager({ key, certificate, root }: Layout, kubeconfig: string): Settings {
  return {
    flags: {
      ...CLIENT,
      kubeconfig,
      'service-account-private-key-file': key,
      'root-ca-file': certificate,
      // It creates this folder, by default under /usr.
      'flex-volume-plugin-dir': `${root}/flex-volumes`,
      'concurrent-deployment-syncs': 10,
      'concurrent-replicaset-syncs': 10,
      'concurrent-statefulset-syncs': 10,
      // Few, so that clearing up after tests does not starve those that run.
      'concurrent-namespace-syncs': 2,
    },
  };
}

export function scheduler(kubeconfig: string): Settings {
  return { flags: { ...CLIENT, kubeconfig } };
}
