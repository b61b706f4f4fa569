// npm run release [-- BASE_URL [HOMEPAGE]]: writes the npm package, this platform's executable, their checksums and a
// krew manifest to release/.
import { execSync } from 'node:child_process';
import { appendFileSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { writeArchive } from './archive.ts';
import { addressesIn, sha256Of, writeKrewManifest } from './krew.ts';

const addresses = addressesIn(process.argv.slice(2));
if (!addresses) {
  console.error(
    'usage: npm run release [-- URL of the folder that will hold the archives [URL of the project]]',
  );
  process.exit(2);
}

const pjson = JSON.parse(readFileSync('package.json', 'utf8'));
const { name, version } = pjson;

function record(archive: string): void {
  appendFileSync('release/SHA256SUMS', `${sha256Of(`release/${archive}`)}  ${archive}\n`);
  console.log(`release/${archive}`);
}

function releasePackage(): void {
  // Through a shell, since npm is a batch file on Windows.
  execSync('npm pack --loglevel=error --pack-destination=release', { stdio: ['ignore', 'ignore', 2] });
  record(`${name}-${version}.tgz`);
}

async function releaseExecutable(): Promise<void> {
  if (Reflect.get(process.config.variables, 'node_shared')) {
    console.error(
      `No executable was built: ${process.execPath} needs a shared libnode. Use a Node.js from nodejs.org.`,
    );
    process.exitCode = 1;
    return;
  }
  // krew knows platforms by Go's names.
  const os = process.platform === 'win32' ? 'windows' : process.platform;
  const arch = process.arch === 'x64' ? 'amd64' : process.arch;
  const archive = `${name}-${version}-${os}-${arch}.tar.gz`;
  await writeArchive(`release/${archive}`, os === 'windows' ? `${name}.exe` : name);
  record(archive);
}

rmSync('release', { recursive: true, force: true });
mkdirSync('release');
// Packing builds oclif.manifest.json, which goes into the executable.
releasePackage();
await releaseExecutable();
console.log(`release/SHA256SUMS\n${writeKrewManifest('release', pjson, addresses)}`);
