import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parse } from 'yaml';
import { addressesIn, writeKrewManifest } from '../../scripts/release/krew.ts';

const PACKAGE = { name: 'kubectl-storage', version: '1.2.3', description: 'Many words. '.repeat(10) };
const ADDRESSES = { baseUrl: 'https://example.invalid/v1.2.3/', homepage: 'https://example.invalid' };
const ALL = ['linux-amd64', 'linux-arm64', 'darwin-amd64', 'darwin-arm64', 'windows-amd64'];
const NPM = 'kubectl-storage-1.2.3.tgz';
const archiveOf = (platform) => `kubectl-storage-1.2.3-${platform}.tar.gz`;

function manifestOf(archives) {
  const folder = mkdtempSync(join(tmpdir(), 'krew-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const archive of archives) writeFileSync(join(folder, archive), archive);
  const file = writeKrewManifest(folder, PACKAGE, ADDRESSES);
  return { file, ...parse(readFileSync(file, 'utf8')) };
}

const archivesByPlatform = ({ platforms }) =>
  platforms.map(({ selector: { matchLabels }, uri }) => [
    `${matchLabels.os}-${matchLabels.arch}`,
    basename(uri),
  ]);

test('one manifest, named after the plugin, has each platform once', () => {
  const { file, metadata, spec } = manifestOf([NPM, ...ALL.map(archiveOf)]);
  expect(basename(file)).toBe(`${metadata.name}.yaml`);
  expect(spec).toMatchObject({ version: 'v1.2.3', homepage: ADDRESSES.homepage });
  expect(archivesByPlatform(spec)).toEqual(ALL.map((platform) => [platform, archiveOf(platform)]));
  expect(spec.platforms.at(-1)).toMatchObject({
    uri: `https://example.invalid/v1.2.3/${archiveOf('windows-amd64')}`,
    sha256: createHash('sha256').update(archiveOf('windows-amd64')).digest('hex'),
    bin: 'kubectl-storage.exe',
  });
  expect(`${spec.description}\n${spec.caveats}`).not.toMatch(/.{81}|Node/);
});

test('a platform whose build failed gets the npm package, except Windows', () => {
  const { spec } = manifestOf([NPM, ...['linux-amd64', 'linux-arm64', 'darwin-arm64'].map(archiveOf)]);
  expect(archivesByPlatform(spec).slice(2)).toEqual([
    ['darwin-amd64', NPM],
    ['darwin-arm64', archiveOf('darwin-arm64')],
  ]);
  expect(spec.caveats).toContain('On darwin-amd64 it needs Node.js');
});

test('archives of another version, and addresses that are no URLs, are refused', () => {
  expect(() => manifestOf(['kubectl-storage-1.0.0.tgz'])).toThrow('has no archive of kubectl-storage 1.2.3');
  expect(addressesIn(['example.invalid'])).toBeUndefined();
});
