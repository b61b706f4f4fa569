import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import wrapAnsi from 'wrap-ansi';
import { stringify } from 'yaml';

/** By Go's names, as krew knows them. */
const PLATFORMS = ['linux-amd64', 'linux-arm64', 'darwin-amd64', 'darwin-arm64', 'windows-amd64'];

export interface Package {
  name: string;
  version: string;
  description: string;
}

export interface Addresses {
  /** The folder that will serve the archives. Without it, the manifest works only with krew's `--archive`. */
  baseUrl?: string;
  homepage?: string;
}

/** The addresses on a command line. Undefined if they are not one or two URLs. */
export function addressesIn(words: string[]): Addresses | undefined {
  const areUrls = words.every((word) => /^https?:\/\//.test(word) && URL.canParse(word));
  return areUrls && words.length <= 2 ? { baseUrl: words[0], homepage: words[1] } : undefined;
}

export function sha256Of(file: string): string {
  return createHash('sha256').update(readFileSync(file)).digest('hex');
}

/** The platform's executable if the folder has one. Otherwise the npm package, which krew cannot link on Windows. */
function contentsFor(platform: string, folder: string, { name, version }: Package) {
  const isWindows = platform.startsWith('windows');
  const executable = {
    archive: `${name}-${version}-${platform}.tar.gz`,
    bin: isWindows ? `${name}.exe` : name,
  };
  const npm = {
    archive: `${name}-${version}.tgz`,
    files: [{ from: 'package/*', to: '.' }],
    bin: `bin/${name}.js`,
  };
  return (isWindows ? [executable] : [executable, npm]).find(({ archive }) =>
    existsSync(join(folder, archive)),
  );
}

function caveatsFor(name: string, needNode: string[]): string {
  const completion = `For tab completion, link ${name} into PATH as ${name.replace('-', '_complete-')}.`;
  const node = `On ${needNode.join(', ')} it needs Node.js 20.20 or later on PATH.`;
  return needNode.length > 0 ? `${completion}\n${node}` : completion;
}

/** Writes storage.yaml for the archives in the folder: one file for all platforms, as an index needs. Returns its path. */
export function writeKrewManifest(folder: string, pjson: Package, { baseUrl, homepage }: Addresses): string {
  const found = PLATFORMS.flatMap((platform) => {
    const contents = contentsFor(platform, folder, pjson);
    return contents ? [{ platform, ...contents }] : [];
  });
  if (found.length === 0) throw new Error(`${folder} has no archive of ${pjson.name} ${pjson.version}.`);
  const platforms = found.map(({ platform, archive, ...contents }) => {
    const [os, arch] = platform.split('-');
    const uri = baseUrl ? `${baseUrl.replace(/\/+$/, '')}/${archive}` : archive;
    return {
      selector: { matchLabels: { os, arch } },
      uri,
      sha256: sha256Of(join(folder, archive)),
      ...contents,
    };
  });
  const needNode = found.flatMap((one) => ('files' in one ? one.platform : []));
  const spec = {
    version: `v${pjson.version}`,
    homepage,
    shortDescription: 'Migrate workloads and volumes with their data',
    description: wrapAnsi(`${pjson.description}.`, 80),
    caveats: wrapAnsi(caveatsFor(pjson.name, needNode), 78),
    platforms,
  };
  const head = { apiVersion: 'krew.googlecontainertools.github.com/v1alpha2', kind: 'Plugin' };
  const file = join(folder, 'storage.yaml');
  writeFileSync(file, stringify({ ...head, metadata: { name: 'storage' }, spec }, { lineWidth: 0 }));
  return file;
}
