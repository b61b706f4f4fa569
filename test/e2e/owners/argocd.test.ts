import { readdirSync, readFileSync } from 'node:fs';
import { docCommands, runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, sample, test } from '../harness/index.ts';
import { Application, parentOf, setOf } from '../support/argocd.ts';
import { expectExit, PVC } from '../support/expectations.ts';
import { appInGit } from '../support/gitops-owner.ts';
import { GIT, push } from '../support/repository.ts';
import { toYaml } from '../support/yaml.ts';
import { untilDeploymentReady } from './helm-release.ts';

// Each creates the Application, and returns the others that must be paused with it.
const direct = (lab, application) => application.create().then(() => []);
const byParent = async (lab, application) => [await parentOf(lab, application)];
const bySet = (lab, application) => setOf(lab, [application]).then(() => []);

async function applicationOf(lab, files, { create = direct, syncOptions = undefined } = {}) {
  await push(lab, 'manifests', files);
  const application = new Application(lab, { syncOptions });
  const parents = await create(lab, application);
  const expectActive = async (active) => {
    for (const one of [application, ...parents]) expect(await one.isActive(), one.folder).toBe(active);
  };
  return { application, expectActive };
}

async function appUnderArgoCd(lab, options = {}) {
  const { app, manifests } = await appInGit(lab, { class: 'standard' });
  return { app, manifests, ...(await applicationOf(lab, { 'app.yaml': toYaml(manifests) }, options)) };
}

async function switchInGit(lab, { app, application, expectActive }) {
  const [convert, migrate, commit, finish] = docCommands('docs/guides/gitops.md', 'Switch to a StatefulSet');
  for (const line of [convert, migrate]) expectExit(await runLine(lab, line));
  const pod = await lab.api.get('Pod', 'app-0');
  await application.sync();
  await expectActive(false);
  expectExit(await runLine(lab, finish), 3);
  expectExit(await runLine(lab, commit, GIT));
  await application.sync();
  expectExit(await runLine(lab, finish));
  await expectActive(true);
  await application.sync();
  expect((await lab.api.get('Pod', 'app-0')).metadata.uid, 'adoption restarts nothing').toBe(
    pod.metadata.uid,
  );
  await app.expectData('data-app-0');
}

async function revert(lab, application) {
  expectExit(await runLine(lab, 'git revert --no-edit HEAD && git push', GIT));
  await application.sync();
}

async function expectOnDeployment(lab, { app, application, expectActive }) {
  await expectActive(true);
  await application.sync();
  await untilDeploymentReady(lab, 'app');
  expect(await lab.api.find('StatefulSet', 'app')).toBeUndefined();
  await app.expectData(app.claim);
}

describe.concurrent('under Argo CD', () => {
  const owners = [
    ['server-side apply', { syncOptions: ['ServerSideApply=true'] }],
    ['an Application', {}],
    ['an app of apps', { create: byParent }],
    ['an ApplicationSet', { create: bySet }],
  ];
  test.for(sample(owners))('%s: there, and back with the rollback first', async ([, options], { lab }) => {
    const scene = await appUnderArgoCd(lab, options);
    await switchInGit(lab, scene);
    expectExit(await lab.storage('rollback app --yes'));
    await scene.application.sync();
    await scene.expectActive(false);
    await scene.app.expectData(scene.app.claim);
    expectExit(await lab.storage('finish app --yes'), 3);
    await revert(lab, scene.application);
    expectExit(await lab.storage('finish app --yes'));
    await expectOnDeployment(lab, scene);
  });

  test.runIf(FULL_SUITE)('creates nothing until Argo CD has read the pause', async ({ lab }) => {
    await appUnderArgoCd(lab);
    let paused;
    let seen;
    const via = await lab.proxy(async ({ isWrite, resource, name, namespace }) => {
      if (isWrite && resource === 'applications') paused ??= { name, namespace };
      else if (isWrite && paused && resource === 'persistentvolumes')
        seen ??= (await lab.kubectl(`get application/${paused.name} -n ${paused.namespace} -o json`)).stdout;
    });
    expectExit(await lab.storage('migrate app --yes', { via }));
    const [request] = via.writes.filter(({ resource }) => resource === 'applications');
    expect(request.body.metadata.annotations['argocd.argoproj.io/refresh']).toBe('normal');
    expect(JSON.parse(seen).metadata.annotations).not.toHaveProperty(['argocd.argoproj.io/refresh']);
  });

  test.runIf(FULL_SUITE)('back with the revert first', async ({ lab }) => {
    const scene = await appUnderArgoCd(lab);
    await switchInGit(lab, scene);
    await revert(lab, scene.application);
    await untilDeploymentReady(lab, 'app');
    const { findings } = (await lab.storage('audit -o json')).json;
    expect(findings).toContainEqual(expect.objectContaining({ id: 'data-idle' }));
    expectExit(await lab.storage('rollback app --yes'));
    await expectOnDeployment(lab, scene);
  });

  test.runIf(FULL_SUITE)('a Helm source', async ({ lab }) => {
    const chart = (version) => {
      const folder = new URL(`charts/${version}/`, import.meta.url);
      const names = readdirSync(folder, { recursive: true }).filter((name) => name.includes('.'));
      return Object.fromEntries(names.map((name) => [name, readFileSync(new URL(name, folder), 'utf8')]));
    };
    const { application } = await applicationOf(lab, chart('old'));
    const { name } = application;
    await untilDeploymentReady(lab, name);
    const seed = await lab.data.seed(name);
    const source = new URL('charts/new', import.meta.url).pathname;
    const { stdout } = await lab.helm(['template', name, source]);
    expectExit(await lab.storage(`migrate ${name} --to - --yes`, { stdin: stdout }));
    await push(lab, 'manifests', chart('new'));
    await application.sync();
    expectExit(await lab.storage(`finish ${name} --yes`));
    await application.sync();
    await lab.data.expect(`pages-${name}-0`, seed);

    expectExit(await lab.storage(`rollback ${name} --yes`));
    await revert(lab, application);
    expectExit(await lab.storage(`finish ${name} --yes`));
    await application.sync();
    await untilDeploymentReady(lab, name);
    await lab.data.expect(name, seed);
  });

  test.runIf(FULL_SUITE)('resize is finished once Git has the size', async ({ lab }) => {
    const { app, manifests, application, expectActive } = await appUnderArgoCd(lab);
    expectExit(await lab.storage('resize pvc/app-data --size 2Gi --yes'));
    await application.sync();
    expectExit(await lab.storage('finish pvc/app-data --yes'), 3);
    manifests[0].spec.resources.requests.storage = '2Gi';
    await application.commit(manifests);
    expectExit(await lab.storage('finish pvc/app-data --yes'));
    await expectActive(true);
    await application.sync();
    await app.expectData(app.claim);
  });

  test.runIf(FULL_SUITE)(
    'retain outlasts a sync, and rebind undoes a claim that was created again',
    async ({ lab }) => {
      const { app, application, expectActive } = await appUnderArgoCd(lab);
      expectExit(await lab.storage('retain deploy/app --yes'));
      await application.sync();
      await Promise.all([lab.api.remove('Deployment', 'app'), lab.api.remove(PVC, app.claim)]);
      await lab.api.until(PVC, app.claim, ({ spec }) => spec.volumeName && spec.volumeName !== app.volume);
      await application.sync();
      await untilDeploymentReady(lab, 'app');
      const { status } = expectExit(
        await lab.storage(`rebind pv/${app.volume} ${app.claim} --replace --yes -o json`),
      ).json;
      if (status === 'parked') expectExit(await lab.storage(`finish pv/${app.volume} --yes`));
      await expectActive(true);
      await application.sync();
      await app.expectData(app.claim);
    },
  );
});
