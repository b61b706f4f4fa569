import { writeFileSync } from 'node:fs';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { scale } from '../../support/by-hand.ts';
import { expectExit, policyOf, PVC, scales } from '../../support/expectations.ts';
import { runUntil } from '../../support/pausing.ts';
import { expectNothingToDo, expectRefusal } from '../../support/scenes.ts';
import {
  renamed,
  renamedByHand,
  SHAPES,
  statefulSetWithData,
  untilAllReady,
} from '../../support/statefulsets.ts';
import { toYaml } from '../../support/yaml.ts';

const DELETES = { persistentVolumeClaimRetentionPolicy: { whenDeleted: 'Delete', whenScaled: 'Delete' } };
const migrate = ({ flags }) => `migrate sts/app ${flags}`;
const run = async (lab, line, options?) => expectExit(await lab.storage(`${line} --yes`, options));
const fullOnly = test.runIf(FULL_SUITE);

async function thereAndBack(lab, shape, options) {
  const set = await statefulSetWithData(lab, options);
  expectExit(await lab.storage(`${migrate(shape)} --dry-run=server`));
  const { json } = await run(lab, `${migrate(shape)} -o json`);
  const live = await set.expectOn(shape);
  await expectNothingToDo(lab, migrate(shape));
  if (shape === SHAPES.renamed) expectExit(await lab.storage('migrate sts/app --name other --yes'), 3);
  const { findings } = expectExit(await lab.storage('audit -o json')).json;
  expect(findings.filter(({ id }) => id === 'upgrade-came-first')).toEqual([]);
  await run(lab, 'rollback sts/app');
  await set.expectOriginal();
  return { set, live, findings: json.findings };
}

describe.concurrent('a StatefulSet, there and back:', () => {
  test('to another name and template, with a scaled-down replica', async ({ lab }) => {
    const { findings } = await thereAndBack(lab, SHAPES.renamed, { scaledDown: 1 });
    expect(findings).toContainEqual(expect.objectContaining({ id: 'hostname' }));
  });

  test('to another template, under a policy that deletes claims', async ({ lab }) => {
    const { live } = await thereAndBack(lab, SHAPES.inPlace, DELETES);
    expect(live.spec).toMatchObject(DELETES);
  });

  fullOnly('to another name, under a policy that deletes claims', async ({ lab }) => {
    const { live } = await thereAndBack(lab, SHAPES.renamed, DELETES);
    expect(live.spec).toMatchObject(DELETES);
  });

  test('to another immutable field, with no restart', async ({ lab }) => {
    const { set, live } = await thereAndBack(lab, SHAPES.samePods, DELETES);
    expect(live.spec.podManagementPolicy).toBe('OrderedReady');
    await set.expectSamePods();
  });

  test('to a Deployment', async ({ lab }) => {
    const { live, findings } = await thereAndBack(lab, SHAPES.deployment, { replicas: 1, scaledDown: 1 });
    expect(live.spec.strategy).toEqual({ type: 'Recreate' });
    expect(findings.map(({ id }) => id)).toEqual(
      expect.arrayContaining(['protection-given-up', 'claim-left-behind']),
    );
  });
});

describe.concurrent('from a StatefulSet', () => {
  test('audit finds the claims that a renamed one has left, and its command hands them over', async ({
    lab,
  }) => {
    const set = await renamedByHand(lab, { replicas: 1, scaledDown: 1 });
    const { findings } = (await lab.storage('audit -o json')).json;
    const left = findings.filter(({ id }) => id === 'upgrade-came-first');
    expect(left.map(({ object }) => object)).toEqual(['pvc/data-app-0', 'pvc/data-app-1']);
    const command = `${left[0].fix.split('\n').at(-1)} --yes`;
    expectExit(await runLine(lab, command));
    await set.expectOn(SHAPES.renamed);
    expect(await policyOf(lab, set.blank[0])).toBe('Retain');
    expect(expectExit(await runLine(lab, command)).stdout).toContain('Nothing to do');
  });

  fullOnly(
    'several replicas cannot become a Deployment, and a bare name means a Deployment',
    async ({ lab }) => {
      await statefulSetWithData(lab);
      expect((await expectRefusal(lab, migrate(SHAPES.deployment), 'several-replicas')).message).toContain(
        'It has 2 replicas',
      );
      expect((await expectRefusal(lab, 'migrate app', 'not-found')).fix).toContain('name it as sts/app');
    },
  );

  fullOnly('--to with larger templates restarts no pod, and then the manifest applies', async ({ lab }) => {
    const set = await statefulSetWithData(lab, {
      create: (manifest) => lab.kubectl('apply -f -', { stdin: toYaml([manifest]) }),
    });
    set.manifest.spec.volumeClaimTemplates[0].metadata.labels = { tier: 'db' };
    set.manifest.spec.volumeClaimTemplates[0].spec.resources.requests.storage = '2Gi';
    const stdin = toYaml([set.manifest]);
    await expect(lab.kubectl('apply -f -', { stdin })).rejects.toThrow(/Forbidden/);
    await run(lab, 'migrate sts/app --to -', { stdin });
    await lab.kubectl('apply -f -', { stdin });
    await set.expectOn(SHAPES.samePods);
    await set.expectSamePods();
  });

  fullOnly('--to with another selector restarts the pods on their claims', async ({ lab }) => {
    const set = await statefulSetWithData(lab);
    const next = structuredClone(set.manifest);
    next.spec.selector.matchLabels = next.spec.template.metadata.labels = { name: 'db' };
    await run(lab, 'migrate sts/app --to -', { stdin: toYaml([next]) });
    expect((await set.expectOn(SHAPES.samePods)).spec.selector).toEqual(next.spec.selector);
    await run(lab, 'rollback sts/app');
    await set.expectOriginal();
  });

  fullOnly('a saved plan holds the immutable fields to what was approved', async ({ lab }) => {
    const { manifest } = await statefulSetWithData(lab, { replicas: 1 });
    const write = (revisionHistoryLimit) =>
      writeFileSync(
        `${lab.folder}/new.yaml`,
        toYaml([{ ...manifest, spec: { ...manifest.spec, revisionHistoryLimit } }]),
      );
    write(3);
    expectExit(await lab.storage('migrate sts/app --to new.yaml --out plan.yaml'));
    write(4);
    expect(expectExit(await lab.storage('apply plan.yaml --yes'), 3).stderr).toContain(
      'revisionHistoryLimit: 4',
    );
    write(3);
    await run(lab, 'apply plan.yaml');
    expect((await lab.api.get('StatefulSet', 'app')).spec.revisionHistoryLimit).toBe(3);
  });

  fullOnly('--to finds a renamed template by its mount path', async ({ lab }) => {
    const set = await statefulSetWithData(lab);
    await run(lab, 'migrate sts/app --to -', { stdin: toYaml([renamed(set.manifest, 'db', 'files')]) });
    await set.expectOn(SHAPES.renamed);
  });

  fullOnly.for(['renamed', 'inPlace'])(
    '%s: a rollback keeps a later edit, and strands no added replica',
    async (key, { lab }) => {
      const shape = SHAPES[key];
      await statefulSetWithData(lab, { replicas: 1 });
      await run(lab, migrate(shape));
      const template = { spec: { containers: [{ name: 'main', image: 'busybox:1.38.0' }] } };
      await lab.api.patch('StatefulSet', shape.name, { spec: { replicas: 2, template } }, 'strategic-merge');
      await untilAllReady(lab, 'StatefulSet', shape.name, 2);
      const { findings } = expectExit(await lab.storage('rollback sts/app --yes -o json'), 3).json;
      expectExit(
        await runLine(
          lab,
          findings
            .find(({ id }) => id === 'replicas-added')
            .fix.split('\n')
            .at(-1),
        ),
      );
      await run(lab, 'rollback sts/app');
      expect((await untilAllReady(lab, 'StatefulSet', 'app', 1)).spec.template).toMatchObject(template);
      expect((await lab.api.get(PVC, shape.claim(1))).status.phase).toBe('Bound');
    },
  );

  fullOnly('a replica that comes and goes before the stop is not left behind', async ({ lab }) => {
    await statefulSetWithData(lab, { replicas: 1 });
    const held = await runUntil(
      lab,
      `${migrate(SHAPES.renamed)} --yes`,
      ({ isWrite, resource }) => isWrite && resource === 'persistentvolumes',
    );
    await scale(lab, 'StatefulSet', 2);
    await untilAllReady(lab, 'StatefulSet', 'app', 2);
    await scale(lab, 'StatefulSet', 1);
    await untilAllReady(lab, 'StatefulSet', 'app', 1);
    expect(expectExit(await held.proceed(), 1).stderr).toContain('data-app-1');
    expect(held.proxy.writes.some((request) => scales(request, 'statefulsets', 0))).toBe(false);
  });

  fullOnly(
    'a Deployment, a StatefulSet, another name and a Deployment again are undone newest first',
    async ({ lab }) => {
      const app = await lab.deployApp();
      await run(lab, 'migrate app');
      await run(lab, 'migrate sts/app --name db');
      await run(lab, 'migrate sts/db --kind deployment');
      await app.expectData('db-data');
      expectExit(await lab.storage('rollback deploy/app --yes'), 3);
      for (const subject of ['sts/db', 'sts/app', 'deploy/app']) await run(lab, `rollback ${subject}`);
      await untilAllReady(lab, 'Deployment', 'app', 1);
      await app.expectData(app.claim);
    },
  );
});
