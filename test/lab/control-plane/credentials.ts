import { randomUUID } from 'node:crypto';
import { readFile, writeFile } from 'node:fs/promises';
import type { Layout } from '../layout.ts';
import { execute } from '../tools/programs.ts';

/** The users whose writes are Kubernetes' or the simulation's own. */
export const SYSTEM_USERS = ['lab', 'system:kube-controller-manager', 'system:kube-scheduler'] as const;
export type User = (typeof SYSTEM_USERS)[number] | 'admin';

/** Makes the one self-signed key pair that serves for everything, and returns its certificate. */
export async function createKeyPair({
  key,
  certificate,
}: Pick<Layout, 'key' | 'certificate'>): Promise<string> {
  await execute('openssl', ['ecparam', '-name', 'prime256v1', '-genkey', '-noout', '-out', key]);
  const subject = ['-subj', '/CN=lab', '-addext', 'subjectAltName=IP:127.0.0.1,DNS:localhost'];
  await execute('openssl', ['req', '-x509', '-days', '30', '-key', key, '-out', certificate, ...subject]);
  return readFile(certificate, 'utf8');
}

export async function createTokens(file: string): Promise<Map<User, string>> {
  const tokens = new Map<User, string>(
    [...SYSTEM_USERS, 'admin' as const].map((user) => [user, randomUUID()]),
  );
  const rows = [...tokens].map(([user, token]) => `${token},${user},${user},system:masters\n`);
  await writeFile(file, rows.join(''), { mode: 0o600 });
  return tokens;
}
