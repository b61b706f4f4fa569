import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cached, execute, findProgram } from './programs.ts';
import { downloadArgoCd, downloadEtcd, downloadHelm, downloadKubernetes } from './releases.ts';

const KUBERNETES = process.env.LAB_KUBERNETES ?? '1.34.3';
const HELM = { helm: '4.2.0', helm3: '3.19.0' };
const ARGOCD = process.env.LAB_ARGOCD ?? '3.4.3';
const SHELLCHECK = '0.11.0';
const ETCD_RELEASE = '3.5.21';
const SERVERS = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;

export type Binary =
  | (typeof SERVERS)[number]
  | 'kubectl'
  | 'etcd'
  | 'argocd'
  | 'redis-server'
  | 'shellcheck'
  | keyof typeof HELM;

/** The folder that holds the programs of a conda-forge package or, without conda, of an official release. */
async function install(condaPackage: string, download: (bin: string) => Promise<void>): Promise<string> {
  const conda = findProgram('micromamba') ?? findProgram('mamba') ?? findProgram('conda');
  const folder = await cached(condaPackage.replace('=', '-'), async (draft) => {
    const prefix = join(draft, 'env');
    if (conda) {
      const channel = ['-c', 'conda-forge', '--override-channels'];
      await execute(conda, ['create', '-q', '-y', '-p', prefix, ...channel, condaPackage]);
    } else {
      await mkdir(join(prefix, 'bin'), { recursive: true });
      await download(join(prefix, 'bin'));
    }
  });
  return join(folder, 'env', 'bin');
}

async function kubernetes(name: string): Promise<string> {
  // Only beside an API server: a kubectl on its own may be of any version.
  const server = process.env.LAB_KUBERNETES ? undefined : findProgram('kube-apiserver');
  const own = server && findProgram(name, dirname(server));
  if (own) return own;
  const [part, programs] = name === 'kubectl' ? ['client', [name]] : ['server', [...SERVERS]];
  const download = (bin: string) => downloadKubernetes(KUBERNETES, programs, bin);
  return join(await install(`kubernetes-${part}=${KUBERNETES}`, download), name);
}

async function etcd(): Promise<string> {
  return findProgram('etcd') ?? join(await install('etcd', (bin) => downloadEtcd(ETCD_RELEASE, bin)), 'etcd');
}

async function helm(version: string): Promise<string> {
  const own = findProgram('helm');
  if (own && (await execute(own, ['version', '--short'])).stdout.startsWith(`v${version[0]}.`)) return own;
  return join(await install(`kubernetes-helm=${version}`, (bin) => downloadHelm(version, bin)), 'helm');
}

async function argoCd(): Promise<string> {
  return join(await install(`argocd-cli=${ARGOCD}`, (bin) => downloadArgoCd(ARGOCD, bin)), 'argocd');
}

/** For a program without a download that can be verified: Redis publishes no programs, and ShellCheck no checksums. */
async function fromPathOrConda(name: string, condaPackage = name): Promise<string> {
  const missing = () => Promise.reject(new Error(`Install ${name}, or micromamba to fetch it.`));
  return findProgram(name) ?? join(await install(condaPackage, missing), name);
}

/** Where a program is, after installing it if need be. */
export async function locate(name: Binary): Promise<string> {
  const chosen = findProgram(name, process.env.LAB_BINARIES ?? '');
  if (chosen) return chosen;
  if (name === 'etcd') return etcd();
  if (name === 'argocd') return argoCd();
  if (name === 'redis-server') return fromPathOrConda(name);
  if (name === 'shellcheck') return fromPathOrConda(name, `shellcheck=${SHELLCHECK}`);
  return name === 'helm' || name === 'helm3' ? helm(HELM[name]) : kubernetes(name);
}
