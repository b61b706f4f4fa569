// npm run release [-- BASE_URL]: writes the archive, its checksum and its krew manifest to release/.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { stringify } from 'yaml';

const [baseUrl] = process.argv.slice(2);
if (baseUrl !== undefined && !(/^https?:\/\//.test(baseUrl) && URL.canParse(baseUrl))) {
  console.error('usage: npm run release [-- URL of the folder that will hold the archive]');
  process.exit(2);
}

const { name, version, description, bin } = JSON.parse(readFileSync('package.json', 'utf8'));
const archive = `${name}-${version}.tgz`;

rmSync('release', { recursive: true, force: true });
mkdirSync('release');
execFileSync('npm', ['pack', '--loglevel=error', '--pack-destination=release'], {
  stdio: ['ignore', 'ignore', 2],
});
const sha256 = createHash('sha256')
  .update(readFileSync(`release/${archive}`))
  .digest('hex');

const manifest = {
  apiVersion: 'krew.googlecontainertools.github.com/v1alpha2',
  kind: 'Plugin',
  metadata: { name: 'storage' },
  spec: {
    version: `v${version}`,
    shortDescription: 'Turn a Deployment into a StatefulSet with its data',
    description: `${description}.`,
    caveats: 'Needs Node.js 20.20 or later on PATH.',
    platforms: [
      {
        selector: { matchExpressions: [{ key: 'os', operator: 'In', values: ['linux', 'darwin'] }] },
        uri: baseUrl ? `${baseUrl.replace(/\/+$/, '')}/${archive}` : archive,
        sha256,
        files: [{ from: 'package/*', to: '.' }],
        bin: bin[name],
      },
    ],
  },
};
writeFileSync('release/storage.yaml', stringify(manifest));
writeFileSync('release/SHA256SUMS', `${sha256}  ${archive}\n`);
console.log(`release/${archive}\nrelease/SHA256SUMS\nrelease/storage.yaml`);
