import { readFileSync, writeFileSync } from 'node:fs';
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

/** Joins files of `writeKubeconfig` into one, with a context for each key. The first is the current one. */
export function joinKubeconfigs(file: string, parts: Record<string, string>): string {
  type Part = Record<'clusters' | 'users', [object]> & { contexts: [{ context: object }] };
  const read = Object.entries(parts).map(([name, part]) => ({
    name,
    ...(JSON.parse(readFileSync(part, 'utf8')) as Part),
  }));
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': read[0]?.name,
    clusters: read.map(({ name, clusters }) => ({ ...clusters[0], name })),
    users: read.map(({ name, users }) => ({ ...users[0], name })),
    contexts: read.map(({ name, contexts }) => ({
      name,
      context: { ...contexts[0].context, cluster: name, user: name },
    })),
  };
  writeFileSync(file, JSON.stringify(config, null, 2), { mode: 0o600 });
  return file;
}
