import { delimiter, join } from 'node:path';
import type { Connection } from './api/client.ts';

/** The content of `lab.json`: what another process needs to join a running lab. */
export interface Endpoints {
  /** As a user that the audit log leaves out. */
  connection: Connection;
  control: string;
}

export type Layout = ReturnType<typeof layoutOf>;

/** Where things are in `LAB_DIR`. */
export function layoutOf(
  root: string,
): Record<
  | 'root'
  | 'audit'
  | 'bin'
  | 'certificate'
  | 'disks'
  | 'endpoints'
  | 'key'
  | 'kubeconfig'
  | 'kubelets'
  | 'ledger'
  | 'logs'
  | 'second'
  | 'snapshots',
  string
> {
  return {
    root,
    audit: join(root, 'audit.jsonl'),
    bin: join(root, 'bin'),
    certificate: join(root, 'lab.crt'),
    disks: join(root, 'disks'),
    endpoints: join(root, 'lab.json'),
    key: join(root, 'lab.key'),
    kubeconfig: join(root, 'kubeconfig'),
    kubelets: join(root, 'kubelets.sock'),
    ledger: join(root, 'ledger.jsonl'),
    logs: join(root, 'logs'),
    second: join(root, 'second'),
    snapshots: join(root, 'snapshots'),
  };
}

/** The environment of a command in the lab. It keeps kubectl and Helm away from the user's own files. */
export function environmentOf({ root, bin, kubeconfig }: Layout): NodeJS.ProcessEnv {
  // The lab has its own authority, and parsing a machine's extra ones takes a quarter of a short run's CPU time.
  const isLeftOut = (name: string) => name.startsWith('HELM_') || name === 'NODE_EXTRA_CA_CERTS';
  const inherited = Object.entries(process.env).filter(([name]) => !isLeftOut(name));
  return {
    ...Object.fromEntries(inherited),
    LAB_DIR: root,
    PATH: [bin, process.env.PATH].join(delimiter),
    KUBECONFIG: kubeconfig,
    KUBECACHEDIR: join(root, 'kubectl-cache'),
    HELM_CACHE_HOME: join(root, 'helm', 'cache'),
    HELM_CONFIG_HOME: join(root, 'helm', 'config'),
    HELM_DATA_HOME: join(root, 'helm', 'data'),
  };
}
