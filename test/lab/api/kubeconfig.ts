import { writeFileSync } from 'node:fs';
import type { Connection } from './client.ts';

const base64 = (text?: string) => text && Buffer.from(text).toString('base64');

export function writeKubeconfig(file: string, connection: Connection, namespace?: string): string {
  const { server, ca, token, cert, key } = connection;
  const user = { token, 'client-certificate-data': base64(cert), 'client-key-data': base64(key) };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'lab',
    clusters: [{ name: 'lab', cluster: { server, 'certificate-authority-data': base64(ca) } }],
    users: [{ name: 'lab', user }],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab', namespace } }],
  };
  writeFileSync(file, JSON.stringify(config, null, 2), { mode: 0o600 });
  return file;
}
