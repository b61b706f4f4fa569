import { createHash } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { execute } from './programs.ts';

const OS = process.platform;
const ARCH = process.arch === 'x64' ? 'amd64' : process.arch;

async function download(url: string): Promise<Buffer> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  return Buffer.from(await response.arrayBuffer());
}

async function downloadVerified(url: string, checksumsUrl: string): Promise<Buffer> {
  const [content, checksums] = await Promise.all([download(url), download(checksumsUrl)]);
  const digest = createHash('sha256').update(content).digest('hex');
  if (!checksums.includes(digest)) throw new Error(`${url} does not match its checksum in ${checksumsUrl}`);
  return content;
}

async function unpack(archive: Buffer, bin: string): Promise<void> {
  const file = join(bin, 'archive.tar.gz');
  await writeFile(file, archive);
  await execute('tar', ['-xzf', file, '-C', bin, '--strip-components=1']);
  await rm(file);
}

export async function downloadKubernetes(version: string, programs: string[], bin: string): Promise<void> {
  for (const program of programs) {
    const url = `https://dl.k8s.io/release/v${version}/bin/${OS}/${ARCH}/${program}`;
    await writeFile(join(bin, program), await downloadVerified(url, `${url}.sha256`), { mode: 0o755 });
  }
}

export async function downloadEtcd(version: string, bin: string): Promise<void> {
  const release = `https://github.com/etcd-io/etcd/releases/download/v${version}`;
  const url = `${release}/etcd-v${version}-${OS}-${ARCH}.tar.gz`;
  await unpack(await downloadVerified(url, `${release}/SHA256SUMS`), bin);
}

export async function downloadArgoCd(version: string, bin: string): Promise<void> {
  const release = `https://github.com/argoproj/argo-cd/releases/download/v${version}`;
  const program = await downloadVerified(`${release}/argocd-${OS}-${ARCH}`, `${release}/cli_checksums.txt`);
  await writeFile(join(bin, 'argocd'), program, { mode: 0o755 });
}

export async function downloadHelm(version: string, bin: string): Promise<void> {
  const url = `https://get.helm.sh/helm-v${version}-${OS}-${ARCH}.tar.gz`;
  await unpack(await downloadVerified(url, `${url}.sha256sum`), bin);
}
