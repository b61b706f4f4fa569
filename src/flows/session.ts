import { Cluster } from '../cluster/cluster.ts';
import { connect } from '../cluster/connection/connect.ts';
import type { ConnectionOptions } from '../cluster/connection/transport.ts';
import { validName } from '../model/targets.ts';
import type { Terminal } from '../ui/terminal.ts';

export interface Session {
  cluster: Cluster;
  terminal: Terminal;
}

export async function openSession(
  terminal: Terminal,
  options: ConnectionOptions,
  requestTimeoutMs?: number,
): Promise<Session> {
  const transport = await connect(options);
  validName(transport.namespace, 'namespace');
  return {
    terminal,
    cluster: Cluster.over(transport, { requestTimeoutMs, log: (line) => terminal.log(line) }),
  };
}
