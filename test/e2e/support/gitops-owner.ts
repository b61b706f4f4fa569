import { Application } from './argocd.ts';
import { expectExit } from './expectations.ts';
import { fluxOwnerOf } from './flux.ts';
import { objectsOf, toYaml } from './yaml.ts';

/** An Application of the lab's Argo CD, or a Flux object with a stand-in, that has these objects in its source. */
export async function ownerOf(lab, kind, objects) {
  if (kind !== 'Application') return fluxOwnerOf(lab, kind, objects);
  const application = new Application(lab);
  await application.push(objects);
  return application.create();
}

/** A running app, and its manifests as a repository would have them. */
export async function appInGit(lab, options = {}) {
  let manifests;
  const edit = ({ deployment, service, claims }) => {
    options.edit?.({ deployment, service, claims });
    // An empty list would read as drift, since the API server drops it.
    delete deployment.spec.template.spec.containers[0].volumeDevices;
    manifests = JSON.parse(JSON.stringify([...claims, service, deployment]));
  };
  return { app: await lab.deployApp({ ...options, edit }), manifests };
}

/** What `convert` makes of them. */
export async function converted(lab, manifests) {
  const stdin = toYaml(manifests);
  return objectsOf(expectExit(await lab.storage('convert -f -', { stdin })).stdout);
}

/** An app that has been migrated, committed and finished. `manifests` are the old ones, and `source` the new. */
export async function switchedInGit(lab, kind) {
  const { app, manifests } = await appInGit(lab);
  const owner = await ownerOf(lab, kind, manifests);
  const source = await converted(lab, manifests);
  expectExit(await lab.storage('migrate app --to - --yes', { stdin: toYaml(source) }));
  await owner.commit(source);
  expectExit(await lab.storage('finish app --yes'));
  await owner.sync();
  return { app, owner, manifests, source };
}
