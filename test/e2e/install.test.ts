import { createHash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, delimiter, join } from 'node:path';
import { beforeAll } from 'vitest';
import { parse, stringify } from 'yaml';
import { CHECKOUT } from '../lab/tools/plugin.ts';
import { execute, findProgram } from '../lab/tools/programs.ts';
import { expect, FULL_SUITE, test } from './harness/index.ts';
import { CHECKOUT_BIN } from './harness/setup/plugin.ts';
import { KEY } from './harness/terminal.ts';
import { PVC } from './support/expectations.ts';
import { CANNOT_COPY } from './support/moving.ts';

const { version } = JSON.parse(readFileSync(join(CHECKOUT, 'package.json'), 'utf8'));
const ARCH = { x64: 'amd64', arm64: 'arm64' }[process.arch];
const BASE_URL = 'https://example.invalid/download';

/** Packing builds, which must not replace the dist/ that other tests are running. */
async function copyOfCheckout(folder) {
  const source = join(folder, 'source');
  const { stdout } = await execute('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: CHECKOUT,
  });
  for (const file of stdout.split('\0').filter((file) => file && existsSync(join(CHECKOUT, file)))) {
    cpSync(join(CHECKOUT, file), join(source, file));
  }
  return source;
}

let release;

// One release serves every test, and its source is gone before they start.
beforeAll(async () => {
  const folder = mkdtempSync(join(tmpdir(), 'release-'));
  const source = await copyOfCheckout(folder);
  symlinkSync(join(CHECKOUT, 'node_modules'), join(source, 'node_modules'));
  await execute('npm', ['run', 'release', '--', `${BASE_URL}/`], { cwd: source });
  release = join(folder, 'release');
  renameSync(join(source, 'release'), release);
  rmSync(source, { recursive: true });
  return () => rmSync(folder, { recursive: true });
}, 240_000);

/** The krew manifest's entry for an archive, once its address and both checksums are seen to fit that. */
function platformOf(archive) {
  const { platforms } = parse(readFileSync(join(release, 'storage.yaml'), 'utf8')).spec;
  const platform = platforms.find(({ uri }) => basename(uri) === basename(archive));
  const sha256 = createHash('sha256').update(readFileSync(archive)).digest('hex');
  expect(platform).toMatchObject({ uri: `${BASE_URL}/${basename(archive)}`, sha256 });
  expect(readFileSync(join(release, 'SHA256SUMS'), 'utf8')).toContain(`${sha256}  ${basename(archive)}\n`);
  return platform;
}

/** A folder of just these programs. With nothing else on the PATH, kubectl cannot find the checkout's plugin. */
function toolsFolder(lab, programs) {
  const tools = join(lab.folder, 'tools');
  mkdirSync(tools);
  for (const [name, program] of Object.entries({ kubectl: join(CHECKOUT_BIN, 'kubectl'), ...programs })) {
    symlinkSync(program, join(tools, name));
  }
  return tools;
}

const npmRoutes = {
  async 'the npm package'() {
    const archive = join(release, `kubectl-storage-${version}.tgz`);
    platformOf(archive);
    return [archive];
  },

  async 'a git URL'(folder) {
    const source = await copyOfCheckout(folder);
    const settings = ['user.name=test', 'user.email=test@example.invalid', 'commit.gpgsign=false'];
    const git = (...args) =>
      execute('git', [...settings.flatMap((setting) => ['-c', setting]), ...args], { cwd: source });
    await git('init');
    await git('add', '.');
    await git('commit', '--no-verify', '--message=Copy');
    return ['--install-links', `git+file://${source}`];
  },
};

// For a git URL, npm installs all the build tools again.
test.concurrent.for(FULL_SUITE ? Object.keys(npmRoutes) : ['the npm package'])(
  'installed from %s, it migrates an app',
  async (route, { lab }) => {
    const prefix = join(lab.folder, 'prefix');
    const install = ['install', '--global', '--prefer-offline', '--prefix', prefix];
    await execute('npm', [...install, ...(await npmRoutes[route](lab.folder))], { cwd: lab.folder });
    rmSync(join(lab.folder, 'source'), { recursive: true, force: true });

    const PATH = [join(prefix, 'bin'), toolsFolder(lab, { node: process.execPath })].join(delimiter);
    const kubectl = (args) => lab.kubectl(args, { env: { PATH } });

    expect((await kubectl('plugin list')).stdout).toContain(join(prefix, 'bin/kubectl-storage'));
    expect((await kubectl('__complete storage mig')).stdout).toMatch(/^migrate\t/);
    const notices = join(prefix, 'lib/node_modules/kubectl-storage/dist/THIRD-PARTY-NOTICES.txt');
    expect(readFileSync(notices, 'utf8')).toContain('@oclif/core');

    const app = await lab.deployApp();
    await kubectl(`storage migrate ${app.name} --yes`);
    await lab.untilReady(`${app.name}-0`);
    await app.expectData(`data-${app.name}-0`);
  },
);

/** Checks the archive, and takes the executable alone from it. Returns the folder that it is in. */
async function installExecutable(lab) {
  const archive = join(release, `kubectl-storage-${version}-linux-${ARCH}.tar.gz`);
  expect(platformOf(archive)).toMatchObject({
    selector: { matchLabels: { os: 'linux', arch: ARCH } },
    bin: 'kubectl-storage',
  });
  const unpacked = join(lab.folder, 'unpacked');
  mkdirSync(unpacked);
  await execute('tar', ['-xzf', archive, '-C', unpacked]);
  const files = readdirSync(unpacked).sort();
  expect(files).toEqual(['LICENSE', 'THIRD-PARTY-NOTICES.txt', 'kubectl-storage']);
  expect(files.filter((file) => statSync(join(unpacked, file)).mode & 0o111)).toEqual(['kubectl-storage']);
  expect(readFileSync(join(unpacked, 'THIRD-PARTY-NOTICES.txt'), 'utf8')).toMatch(
    /^@oclif\/core [^]*^Node\.js \d/m,
  );

  // The test's terminal needs these two.
  const tools = toolsFolder(lab, { sh: findProgram('sh'), stty: findProgram('stty') });
  renameSync(join(unpacked, 'kubectl-storage'), join(tools, 'kubectl-storage'));
  symlinkSync('kubectl-storage', join(tools, 'kubectl_complete-storage'));
  return tools;
}

/** The test's user, logged in by an exec credential plugin. */
function throughExecPlugin({ folder, user }) {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const credential = { apiVersion, kind: 'ExecCredential', status: { token: user.connection.token } };
  const args = ['-c', 'echo "$0"', JSON.stringify(credential)];
  const config = parse(readFileSync(user.kubeconfig, 'utf8'));
  config.users[0].user = { exec: { apiVersion, command: 'sh', args, interactiveMode: 'Never' } };
  const kubeconfig = join(folder, 'exec.kubeconfig');
  writeFileSync(kubeconfig, stringify(config));
  return { kubeconfig };
}

test.concurrent('the executable alone, with no Node.js on PATH, migrates an app', async ({ lab }) => {
  const [PATH, app] = await Promise.all([installExecutable(lab), lab.deployApp()]);
  const options = { env: { PATH }, via: throughExecPlugin(lab) };
  const kubectl = (args) => lab.kubectl(args, options);

  expect(await kubectl('storage version')).toMatchObject({
    stdout: expect.stringContaining(`kubectl-storage/${version} `),
    stderr: '',
  });
  expect((await kubectl('storage migrate --help')).stdout).toContain('--keep-claim');
  expect(await lab.storage('verison', options)).toMatchObject({ code: 2 });
  expect((await kubectl('__complete storage migrate a')).stdout).toMatch(/^app\b/);
  const converted = await kubectl(['storage', 'convert', '-f', join(CHECKOUT, 'examples/jenkins.yaml')]);
  expect(converted.stdout).toContain('kind: StatefulSet');

  const wizard = lab.terminal('', options);
  await wizard.answer('❯ app ', KEY.ctrlC);
  expect(await wizard.ended()).toMatchObject({ code: 130, isSane: true });

  await kubectl('storage migrate app --out plan.yaml');
  expect((await kubectl('storage apply plan.yaml --yes')).stderr).not.toMatch(/\(node:\d+\)/);
  await lab.untilReady('app-0');
  await app.expectData('data-app-0');
});

test
  .runIf(FULL_SUITE && !CANNOT_COPY)
  .concurrent(
    'linked as krew links it, the executable plans, moves, and migrates in the wizard',
    async ({ lab }) => {
      const [PATH, app] = await Promise.all([installExecutable(lab), lab.deployApp()]);
      const [store, HOME] = [join(lab.folder, 'store'), join(lab.folder, 'empty-home')];
      for (const folder of [store, HOME]) mkdirSync(folder);
      renameSync(join(PATH, 'kubectl-storage'), join(store, 'kubectl-storage'));
      symlinkSync(join(store, 'kubectl-storage'), join(PATH, 'kubectl-storage'));
      const options = { env: { PATH, HOME } };

      expect(await lab.storage('migrate app --dry-run=server', options)).toMatchObject({ code: 0 });
      expect((await lab.writes()).filter(({ dryRun }) => !dryRun)).toEqual([]);

      expect(await lab.storage('move pvc/app-data --class fixed --yes', options)).toMatchObject({ code: 0 });
      const { spec } = await lab.api.get(PVC, app.claim);
      lab.expectCopy(spec.volumeName);
      expect(spec.storageClassName).toBe('fixed');

      const wizard = lab.terminal('', options);
      await wizard.answer('❯ app ', KEY.enter);
      await wizard.answer('❯ Rename', KEY.enter);
      await wizard.answer('Go ahead? (y/N)', 'y', KEY.enter);
      expect(await wizard.ended()).toMatchObject({ code: 0, isSane: true });
      await app.expectData('data-app-0');
    },
  );
