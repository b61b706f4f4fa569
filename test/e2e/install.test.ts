import { createHash } from 'node:crypto';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { parse } from 'yaml';
import { CHECKOUT } from '../lab/tools/plugin.ts';
import { execute } from '../lab/tools/programs.ts';
import { expect, FULL_SUITE, test } from './harness/index.ts';
import { CHECKOUT_BIN } from './harness/setup/plugin.ts';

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

const routes = {
  async 'the release archive'(source) {
    symlinkSync(join(CHECKOUT, 'node_modules'), join(source, 'node_modules'));
    await execute('npm', ['run', 'release'], { cwd: source });
    const [platform] = parse(readFileSync(join(source, 'release/storage.yaml'), 'utf8')).spec.platforms;
    const archive = join(source, 'release', platform.uri);
    expect(createHash('sha256').update(readFileSync(archive)).digest('hex')).toBe(platform.sha256);
    return [archive];
  },

  async 'a git URL'(source) {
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
test.for(FULL_SUITE ? Object.keys(routes) : ['the release archive'])(
  'installed from %s, it migrates an app',
  async (route, { lab }) => {
    const source = await copyOfCheckout(lab.folder);
    const prefix = join(lab.folder, 'prefix');
    const install = ['install', '--global', '--prefer-offline', '--prefix', prefix];
    await execute('npm', [...install, ...(await routes[route](source))], { cwd: lab.folder });
    rmSync(source, { recursive: true });

    // With nothing else on the PATH, kubectl cannot find the checkout's plugin instead.
    const tools = join(lab.folder, 'tools');
    mkdirSync(tools);
    symlinkSync(process.execPath, join(tools, 'node'));
    symlinkSync(join(CHECKOUT_BIN, 'kubectl'), join(tools, 'kubectl'));
    const kubectl = (args) =>
      lab.kubectl(args, { env: { PATH: [join(prefix, 'bin'), tools].join(delimiter) } });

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
