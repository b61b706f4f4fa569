import { expectExit, policyOf, PV, PVC } from '../support/expectations.ts';
import { docCommands, runLine } from '../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, sample, test } from '../harness/index.ts';
import { expectHeldBack, installWiki, NEW_CLAIM, untilDeploymentReady } from './helm-release.ts';

const NEXT_IMAGE = 'busybox:1.38.0';

/** In these charts, the Deployment has the name of its release. */
function recipe(heading, version = 4) {
  return docCommands('docs/guides/helm.md', heading)
    .map((line) => line.replaceAll('wiki-web', 'wiki'))
    .map((line) => (version === 3 ? line.replaceAll('helm ', 'helm3 ') : line));
}

async function follow(lab, lines) {
  for (const line of lines) expectExit(await runLine(lab, line));
}

function errorsOf(result) {
  return expectExit(result, 3).json.findings.filter(({ severity }) => severity === 'error');
}

describe.concurrent.for([3, 4])('Helm %i', (version) => {
  const isRun = version === 4 || FULL_SUITE;

  test('adopts the StatefulSet, and goes on upgrading it', async ({ lab }) => {
    const wiki = await installWiki(lab, version);
    const [preview, migrate, upgrade, finish] = recipe('Switch to the new chart', version);
    await follow(lab, [preview, migrate]);
    const pod = await lab.api.get('Pod', 'wiki-0');
    expect(errorsOf(await runLine(lab, `${finish} -o json`))).toMatchObject([{ id: 'source-unchanged' }]);

    await follow(lab, [upgrade, finish]);
    expect((await lab.api.get('Pod', 'wiki-0')).metadata.uid, 'adoption restarts nothing').toBe(
      pod.metadata.uid,
    );
    expect(await lab.api.find('Deployment', 'wiki')).toBeUndefined();
    await lab.api.untilGone(PVC, 'wiki');

    await wiki.helm(`upgrade wiki ./new --set image=${NEXT_IMAGE},replicas=2`);
    await lab.api.until('Pod', 'wiki-0', ({ spec }) => spec.containers[0].image === NEXT_IMAGE);
    await lab.untilReady('wiki-1');
    await wiki.expectOnStatefulSet();
  });

  test.runIf(FULL_SUITE)(
    'starts nothing with the old chart, and owns the Deployment again after a rollback',
    async ({ lab }) => {
      const wiki = await installWiki(lab, version);
      // On a kept claim, the parking is all that stands between the old pod and the disk.
      expectExit(await wiki.migrate('', '--set existingClaim=true'));
      await wiki.helm(`upgrade wiki ./old --set image=${NEXT_IMAGE}`);
      await expectHeldBack(lab, 'wiki');
      await wiki.helm('rollback wiki 1');
      const { spec } = await lab.api.get('Deployment', 'wiki');
      expect(spec.template.spec.schedulingGates).toEqual([{ name: 'kubectl-storage.io/parked' }]);
      await wiki.expectOnStatefulSet('wiki');

      expectExit(await lab.storage('rollback wiki --yes'));
      await wiki.expectOnDeployment();
      await wiki.helm('upgrade wiki ./old --set replicas=0');
      expect((await lab.api.get('Deployment', 'wiki')).spec.replicas).toBe(0);
    },
  );

  test.runIf(FULL_SUITE)(
    'goes back after finish, by the commands that the rollback prints',
    async ({ lab }) => {
      const wiki = await installWiki(lab, version, '--set image=busybox:1.36.0');
      const helm = (args) => lab.helm(args, { version });
      await follow(lab, recipe('Switch to the new chart', version).slice(1));
      await helm(`upgrade wiki ./new --set image=${NEXT_IMAGE}`);
      const [rollback, ...documented] = recipe('Go back');
      const { operations } = expectExit(await runLine(lab, `${rollback} -o json`)).json;
      expect(errorsOf(await runLine(lab, `${documented.at(-1)} -o json`))).toMatchObject([
        { id: 'source-unchanged' },
      ]);

      await helm(`upgrade wiki ./new --set image=${NEXT_IMAGE},replicas=2`);
      const pod = await lab.api.until('Pod', 'wiki-0', () => true);
      expect(pod.spec.schedulingGates, 'the new chart starts nothing').toHaveLength(1);

      const [, upgrade, , finish] = operations[0].next;
      const program = version === 3 ? 'helm3 ' : 'helm ';
      await follow(lab, [upgrade.replace('CHART', './old').replaceAll('helm ', program), `${finish} --yes`]);
      await wiki.expectOnDeployment();
      expect((await lab.api.get('Deployment', 'wiki')).spec.template.spec.containers[0].image).toBe(
        'busybox:1.36.0',
      );
      await wiki.helm('upgrade wiki ./old --set replicas=0');
      expect((await lab.api.get('Deployment', 'wiki')).spec.replicas).toBe(0);
    },
  );

  test.runIf(isRun)(
    'starts no second writer on a kept claim when it rolls an upgrade back',
    async ({ lab }) => {
      const wiki = await installWiki(lab, version);
      const { findings } = expectExit(await wiki.migrate('-o json', '--set existingClaim=true')).json;
      expect(findings).toContainEqual(expect.objectContaining({ id: 'helm-rollback' }));
      const { metadata } = await lab.api.get('Deployment', 'wiki');
      await wiki.helm('upgrade wiki ./new --set existingClaim=true');
      // Some versions of Helm fail here, on a Deployment that is not in the release that they roll back.
      await runLine(lab, `${version === 3 ? 'helm3' : 'helm'} rollback wiki 1`);
      const after = await lab.api.get('Deployment', 'wiki');
      expect([after.metadata.uid, after.spec.template.spec.schedulingGates?.length]).toEqual([
        metadata.uid,
        1,
      ]);

      expectExit(await lab.storage('rollback wiki --yes'));
      await wiki.helm('upgrade wiki ./old');
      await wiki.expectOnDeployment();
      expect(
        (await lab.api.get('Deployment', 'wiki')).metadata.annotations['helm.sh/resource-policy'],
      ).toBeUndefined();
    },
  );

  test.runIf(FULL_SUITE)('adopts what the new pod needed, and goes on upgrading it', async ({ lab }) => {
    const wiki = await installWiki(lab, version, '--set configured=true');
    expectExit(await wiki.migrate());
    const settings = async () => (await lab.api.get('ConfigMap', 'wiki-settings')).data;
    expect(await settings()).toEqual({ FORMAT: '2', THEME: 'light' });
    await wiki.helm('upgrade wiki ./new');
    await wiki.helm('upgrade wiki ./new --set theme=dark');
    expect(await settings()).toEqual({ FORMAT: '2', THEME: 'dark' });
    expect((await lab.api.get('Secret', 'wiki')).data.theme).toBe(btoa('dark'));
    await wiki.expectOnStatefulSet();
  });

  test.runIf(FULL_SUITE)(
    'keeps retained data through an upgrade that came first, and an uninstall',
    async ({ lab }) => {
      const wiki = await installWiki(lab, version);
      await follow(lab, recipe('Protect a Helm release without migrating'));
      await wiki.helm('upgrade wiki ./new');
      await lab.untilReady('wiki-0');
      expect(errorsOf(await lab.storage('migrate wiki --yes -o json'))).toMatchObject([
        { id: 'upgrade-came-first', fix: expect.stringContaining(`rename pvc/wiki ${NEW_CLAIM} --replace`) },
      ]);

      await wiki.helm('upgrade wiki ./old');
      await wiki.expectOnDeployment();
      await wiki.helm('uninstall wiki');
      await lab.api.until(PV, wiki.volume, ({ status }) => status.phase === 'Released');
      expect(await policyOf(lab, wiki.volume)).toBe('Retain');

      await wiki.helm('install wiki ./new');
      expect(errorsOf(await lab.storage('migrate wiki --yes -o json'))).toMatchObject([
        { fix: expect.stringContaining(`rebind pv/${wiki.volume} ${NEW_CLAIM} --replace`) },
      ]);
    },
  );
});

describe.concurrent('a Helm release', () => {
  test.runIf(FULL_SUITE)(
    'without --to, is told what the chart must match, and gets no blank copy',
    async ({ lab }) => {
      const wiki = await installWiki(lab);
      const { findings } = expectExit(await lab.storage('migrate wiki --yes -o json')).json;
      expect(findings.find(({ id }) => id === 'source-owned').message).toMatch(/wiki-headless.*storage/);
      await wiki.helm('upgrade wiki ./old');
      await expectHeldBack(lab, 'wiki');
      await lab.api.until(PVC, 'wiki', ({ status }) => status.phase === 'Lost');

      await expect(wiki.helm('upgrade wiki ./new')).rejects.toThrow(/Forbidden|immutable/);
      expectExit(await lab.storage('finish wiki --yes'), 3);
      expectExit(await lab.storage('rollback wiki --yes'));
      await wiki.expectOnDeployment();
    },
  );

  test.for(sample([true, false]))(
    'gets its data back after a helm rollback (finished: %s)',
    async (finished, { lab }) => {
      const wiki = await installWiki(lab);
      expectExit(await wiki.migrate());
      await wiki.helm('upgrade wiki ./new');
      if (finished) expectExit(await lab.storage('finish wiki --yes'));
      await wiki.helm('rollback wiki 1');
      if (finished) await untilDeploymentReady(lab, 'wiki');
      const { operations } = expectExit(await lab.storage('rollback wiki --yes -o json')).json;
      expect(operations[0].next).toEqual([]);
      await wiki.expectOnDeployment();
    },
  );

  function volumeValues(lab, reserved) {
    const name = lab.uniqueName('pv');
    return `--set volume.name=${name},volume.path=${lab.disk(name)},volume.reserved=${reserved}`;
  }

  test.runIf(FULL_SUITE)('keeps its own PersistentVolume bound through the upgrade', async ({ lab }) => {
    const wiki = await installWiki(lab, 4, volumeValues(lab, false));
    expectExit(await wiki.migrate());
    await wiki.helm('upgrade wiki ./new');
    expectExit(await lab.storage('finish wiki --yes'));
    await wiki.expectOnStatefulSet();
  });

  test.for(sample([4, 3]))(
    'of Helm %i that sets claimRef may only keep its claim',
    async (version, { lab }) => {
      const wiki = await installWiki(lab, version, volumeValues(lab, true));
      expect(errorsOf(await wiki.migrate('-o json'))).toMatchObject([{ id: 'volume-in-source' }]);
      expectExit(await wiki.migrate('', '--set existingClaim=true'));
      await wiki.helm('upgrade wiki ./new --set existingClaim=true');
      await wiki.expectOnStatefulSet('wiki');
    },
  );
});
