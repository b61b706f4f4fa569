// npm runs this after `npm ci`, before `npm pack`, and in its temporary clone when it installs from git.
import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';

const { npm_config_global, npm_config_location, npm_config_install_links, _PACOTE_NO_PREPARE_ } = process.env;
const isGlobal = npm_config_global === 'true' || npm_config_location === 'global';

// Without --install-links npm would report success and leave a link to the clone, which it then deletes.
if (isGlobal && _PACOTE_NO_PREPARE_ && npm_config_install_links !== 'true') {
  process.stderr.write('To install kubectl-storage from git, run: npm install -g --install-links URL\n');
  process.exit(1);
}

// A global installation leaves out the devDependencies, which are all that the build has.
if (!existsSync('node_modules/esbuild')) {
  execSync('npm ci --global=false --location=project --prefix=. --include=dev --ignore-scripts --no-audit', {
    stdio: ['ignore', 2, 2],
  });
}
execSync('npm run build --silent --global=false --location=project --prefix=.', { stdio: ['ignore', 2, 2] });
