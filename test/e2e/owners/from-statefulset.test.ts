import { describe, expect, FULL_SUITE, sample, test } from '../harness/index.ts';
import { expectExit } from '../support/expectations.ts';
import { ownerOf } from '../support/gitops-owner.ts';
import { renamed, SHAPES, statefulSetWithData } from '../support/statefulsets.ts';
import { toYaml } from '../support/yaml.ts';
import { writeChart } from './helm-release.ts';

const ORIGINAL = { name: 'app', claim: (ordinal) => `data-app-${ordinal}` };

/** By shape, the new version's objects. */
const VERSIONS = {
  renamed: (manifest) => [renamed(manifest, 'db', 'files')],
  inPlace: (manifest) => [renamed(manifest, 'app', 'files')],
  samePods: (manifest) => [{ ...manifest, spec: { ...manifest.spec, podManagementPolicy: 'OrderedReady' } }],
  deployment({ metadata, spec: { selector, template, volumeClaimTemplates } }) {
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'app-data' } }];
    const spec = {
      replicas: 1,
      selector,
      strategy: { type: 'Recreate' },
      template: { ...template, spec: { ...template.spec, volumes } },
    };
    return [
      { ...volumeClaimTemplates[0], metadata: { name: 'app-data' } },
      { apiVersion: 'apps/v1', kind: 'Deployment', metadata, spec },
    ];
  },
};

/** An empty list would read as drift, since the API server drops it. */
function forSource(manifest) {
  delete manifest.spec.template.spec.volumes;
  return manifest;
}

const run = async (lab, line, options?) => expectExit(await lab.storage(`${line} --yes`, options));
const cases = (...lists) => lists.flatMap((owner) => Object.keys(VERSIONS).map((key) => [owner, key]));

describe.concurrent('a StatefulSet of', () => {
  test.for(sample(cases(4, 3)))(
    'Helm %i, %s: the upgrade adopts it, and there is a way back',
    async ([version, key], { lab }) => {
      const helm = (args) => lab.helm(args, { version });
      const create = (manifest) => (writeChart(lab, 'old', [forSource(manifest)]), helm('install app ./old'));
      const set = await statefulSetWithData(lab, { replicas: 1, create });
      writeChart(lab, 'new', VERSIONS[key](set.manifest));
      await run(lab, 'migrate sts/app --to -', {
        stdin: (await helm('upgrade app ./new --dry-run=server')).stdout,
      });
      const pods = async () => (await lab.api.list('Pod')).map(({ metadata }) => metadata.uid);
      const started = await pods();
      await helm('upgrade app ./new');
      await run(lab, 'finish sts/app');
      await set.expectOn(SHAPES[key]);
      expect(await pods(), 'adoption restarts nothing').toEqual(started);

      await run(lab, 'rollback sts/app');
      await helm('upgrade app ./old');
      await run(lab, 'finish sts/app');
      await set.expectOn(ORIGINAL);
    },
  );

  test.runIf(FULL_SUITE).for(cases('Application', 'Kustomization'))(
    '%s, %s: it is paused until the source has changed, both ways',
    async ([kind, key], { lab }) => {
      let owner;
      const create = async (manifest) => (owner = await ownerOf(lab, kind, [forSource(manifest)]));
      const set = await statefulSetWithData(lab, { replicas: 1, create });
      const source = VERSIONS[key](set.manifest);
      await run(lab, 'migrate sts/app --to -', { stdin: toYaml(source) });
      expect(await owner.isActive()).toBe(false);
      await owner.commit(source);
      await run(lab, 'finish sts/app');
      expect(await owner.isActive()).toBe(true);
      await owner.sync();
      await set.expectOn(SHAPES[key]);

      await run(lab, 'rollback sts/app');
      await owner.commit([set.manifest]);
      await run(lab, 'finish sts/app');
      expect(await owner.isActive()).toBe(true);
      await owner.sync();
      await set.expectOn(ORIGINAL);
    },
  );
});
