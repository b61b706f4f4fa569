import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../harness/index.ts';
import { expectExit, PVC } from '../support/expectations.ts';
import { ownerOf } from '../support/gitops-owner.ts';
import { toYaml } from '../support/yaml.ts';
import { untilDeploymentReady } from './helm-release.ts';
import { deployment, installRelease, statefulSet, workload } from './release-charts.ts';

const READS = { apiGroups: ['', 'apps', 'batch', 'storage.k8s.io'], verbs: ['list'] };
const resources = [
  'persistentvolumeclaims',
  'services',
  'configmaps',
  'deployments',
  'statefulsets',
  'daemonsets',
  'cronjobs',
];
const fatesOf = ({ json }) => Object.fromEntries(json.claims.map(({ claim, fate }) => [claim, fate]));

function diffOf(lab, objects, flags = '') {
  writeFileSync(join(lab.folder, 'new.yaml'), toYaml(objects));
  return lab.storage(`diff -f new.yaml -o json ${flags}`);
}

async function applied(lab, objects) {
  await lab.kubectl('apply -f -', { stdin: toYaml(objects) });
  await untilDeploymentReady(lab, 'web');
  return lab.data.seed('web');
}

describe.concurrent('diff', () => {
  test("foretells what Helm's upgrade does, with read rights alone", async ({ lab }) => {
    await installRelease(lab, deployment('wiki-db'));
    const clusterRules = [{ ...READS, resources: ['persistentvolumes', 'storageclasses'] }];
    const via = await lab.identity({ rules: [{ ...READS, resources }], clusterRules });
    const run = async (chart) =>
      lab.storage('diff -f - -o json', {
        via,
        stdin: (await lab.helm(`upgrade wiki ${chart} --dry-run=server`)).stdout,
      });
    expect(expectExit(await run('./old')).json).toMatchObject({ status: 'safe', findings: [] });
    expect(fatesOf(expectExit(await run('./new'), 3))).toEqual({
      'pvc/wiki-web': 'destroyed',
      'pvc/wiki-db': 'kept',
    });

    const { volumeName } = (await lab.api.get(PVC, 'wiki-web')).spec;
    lab.expectDestroyed(volumeName);
    await lab.helm('upgrade wiki ./new');
    await lab.api.untilGone('PersistentVolume', volumeName);
  });
});

describe.concurrent.runIf(FULL_SUITE)('diff, further', () => {
  test.for(['Kustomization', 'Application'])(
    'sees what a %s would prune, unless told of a part',
    async (kind, { lab }) => {
      await ownerOf(lab, kind, [...deployment('web'), ...deployment('db')]);
      for (const name of ['web', 'db']) await untilDeploymentReady(lab, name);
      expect(fatesOf(expectExit(await diffOf(lab, deployment('web')), 3))['pvc/db']).toBe('destroyed');
      expect(fatesOf(expectExit(await diffOf(lab, deployment('web'), '--partial')))['pvc/db']).toBe('kept');
    },
  );

  const [claim, web] = deployment('web');
  const relabelled = structuredClone(web);
  relabelled.spec.selector.matchLabels.tier = relabelled.spec.template.metadata.labels.tier = 'web';
  const onSameClaim = workload('StatefulSet', 'web', { serviceName: 'web' }, web.spec.template.spec.volumes);
  const otherClass = { ...claim, spec: { ...claim.spec, storageClassName: 'fixed' } };

  test.for([
    ['a StatefulSet', [statefulSet('web')], 3, 'data-web-0'],
    ['another claim', deployment('web', 'files'), 3, 'files'],
    ['another selector', [claim, relabelled], 0, 'web'],
    ['a StatefulSet on the same claim', [claim, onSameClaim], 0, 'web'],
    ['another class', [otherClass, web], 3, 'web'],
  ])('prints a command after which %s can be applied', async ([, objects, code, name], { lab }) => {
    const seed = await applied(lab, deployment('web'));
    const [{ fix }] = expectExit(await diffOf(lab, objects), code).json.findings;
    expectExit(await runLine(lab, `${/^kubectl .*/m.exec(fix)[0]} --yes`));
    expect(expectExit(await diffOf(lab, objects)).json).toMatchObject({ status: 'safe', findings: [] });
    await lab.kubectl('apply -f new.yaml');
    lab.expectCopy((await lab.api.get(PVC, name)).spec.volumeName);
    await lab.data.expect(name, seed);
  });

  test('refuses empty input, which a failed command before it would give', async ({ lab }) => {
    expectExit(await lab.storage('diff -f -', { stdin: '' }), 2);
  });
});
