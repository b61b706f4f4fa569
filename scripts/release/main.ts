// npm run release [-- BASE_URL]: writes the npm package, this platform's executable, their checksums and their krew
// manifests to release/.
import { execSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { appendFileSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { writeArchive } from './archive.ts';
import { krewManifest } from './krew.ts';

const [baseUrl] = process.argv.slice(2);
if (baseUrl !== undefined && !(/^https?:\/\//.test(baseUrl) && URL.canParse(baseUrl))) {
  console.error('usage: npm run release [-- URL of the folder that will hold the archives]');
  process.exit(2);
}

const pjson = JSON.parse(readFileSync('package.json', 'utf8'));
const { name, version, bin } = pjson;

/** Adds an archive to SHA256SUMS, and returns what krew needs to fetch it. */
function record(archive: string): { uri: string; sha256: string } {
  const sha256 = createHash('sha256')
    .update(readFileSync(`release/${archive}`))
    .digest('hex');
  appendFileSync('release/SHA256SUMS', `${sha256}  ${archive}\n`);
  return { uri: baseUrl ? `${baseUrl.replace(/\/+$/, '')}/${archive}` : archive, sha256 };
}

function releasePackage(): void {
  const archive = `${name}-${version}.tgz`;
  // Through a shell, since npm is a batch file on Windows.
  execSync('npm pack --loglevel=error --pack-destination=release', { stdio: ['ignore', 'ignore', 2] });
  const platform = {
    selector: { matchExpressions: [{ key: 'os', operator: 'In', values: ['linux', 'darwin'] }] },
    ...record(archive),
    files: [{ from: 'package/*', to: '.' }],
    bin: bin[name],
  };
  writeFileSync(
    'release/storage.yaml',
    krewManifest(pjson, platform, 'Needs Node.js 20.20 or later on PATH.'),
  );
  console.log(`release/${archive}\nrelease/SHA256SUMS\nrelease/storage.yaml`);
}

async function releaseExecutable(): Promise<void> {
  if (Reflect.get(process.config.variables, 'node_shared')) {
    console.error(
      `No executable was built: ${process.execPath} needs a shared libnode. Use a Node.js from nodejs.org.`,
    );
    process.exit(1);
  }
  // krew knows platforms by Go's names.
  const os = process.platform === 'win32' ? 'windows' : process.platform;
  const arch = process.arch === 'x64' ? 'amd64' : process.arch;
  const executable = os === 'windows' ? `${name}.exe` : name;
  const archive = `${name}-${version}-${os}-${arch}.tar.gz`;
  const manifest = `release/storage-${os}-${arch}.yaml`;
  await writeArchive(`release/${archive}`, executable);
  const platform = { selector: { matchLabels: { os, arch } }, ...record(archive), bin: executable };
  const caveats = `For tab completion, link ${executable} into PATH as ${executable.replace('-', '_complete-')}`;
  writeFileSync(manifest, krewManifest(pjson, platform, caveats));
  console.log(`release/${archive}\n${manifest}`);
}

rmSync('release', { recursive: true, force: true });
mkdirSync('release');
// Packing builds oclif.manifest.json, which goes into the executable.
releasePackage();
await releaseExecutable();
