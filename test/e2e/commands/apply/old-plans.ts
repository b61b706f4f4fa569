import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { appWithNewVersion } from '../../support/new-version.ts';
import { withPasswords } from '../../support/passwords.ts';

const plain = async (lab) => ({ app: await lab.deployApp({ edit: withPasswords }) });

async function withManifests(lab) {
  const scene = await appWithNewVersion(lab);
  writeFileSync(join(lab.folder, 'new.yaml'), scene.stdin);
  return scene;
}

/** Release 0.1.0 saved each file of `fixtures/saved-plans/v1` with this command, after this set-up. */
export const OLD_PLANS = [
  { name: 'migrate', command: 'migrate app', setUp: plain },
  { name: 'migrate-to', command: 'migrate app --to new.yaml', setUp: withManifests },
  { name: 'rename', command: 'rename pvc/app-data pages', setUp: plain },
  { name: 'move', command: 'move pvc/app-data --class fixed', setUp: plain },
];

/** What differs from one run of a test to the next, by the words that stand for it in the files. */
export async function namesOf(lab, app) {
  const { metadata } = await lab.api.get('Namespace', 'kube-system');
  return { 'THE-NAMESPACE': lab.namespace, 'THE-VOLUME': app.volume, 'THE-CLUSTER': metadata.uid };
}
