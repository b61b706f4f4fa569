import {
  mkdirSync,
  utimesSync,
  chownSync,
  readFileSync,
  realpathSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { SELINUX } from '../../../lab/annotations.ts';
import { IS_ROOT } from '../../../lab/nodes/ownership.ts';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { expectExit, PVC } from '../../support/expectations.ts';
import {
  CANNOT_COPY,
  classWith,
  expectCopies,
  expectMoved,
  expectNotMoved,
  appOnNode,
} from '../../support/moving.ts';
import { deploymentIsReady } from '../../advice/scenes.ts';

const moveTo = (className, flags = '') => `move pvc/app-data --class ${className} --yes ${flags}`;
const NAMED_AFTER_CLAIM = {
  'csi.storage.k8s.io/provisioner-secret-name': '${pvc.name}',
  'csi.storage.k8s.io/provisioner-secret-namespace': '${pvc.namespace}',
};

test
  .skipIf(CANNOT_COPY)
  .concurrent('move to a share with one owner works once that loss is accepted', async ({ lab }) => {
    const [app, className] = await Promise.all([lab.deployApp(), classWith(lab, { owners: 'one' })]);
    writeFileSync(join(lab.disk(app.volume), 'theirs'), 'text');
    if (IS_ROOT) chownSync(join(lab.disk(app.volume), 'theirs'), 70, 70);
    const { stderr } = expectExit(await lab.storage(moveTo(className)), 1);
    await expectNotMoved(lab, app);
    expectExit(
      await lab.storage(moveTo(className, /--discard-metadata\s+\S+/.exec(stderr)[0].replace(/\s+/, '='))),
    );
    const [volume] = await expectMoved(lab, app, className);
    expect(readFileSync(join(lab.disk(volume), 'theirs'), 'utf8')).toBe('text');
  });

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('move', () => {
  test('starts the application again if its final pass hangs, though the copy pod does not go', async ({
    lab,
  }) => {
    const [app, className] = await Promise.all([lab.deployApp(), classWith(lab, { hangs: 'final' })]);
    const run = lab.spawnStorage(moveTo(className, '--cold --timeout 30s'));
    await lab.api.until('Deployment', 'app', ({ spec }) => spec.replicas === 0);
    await lab.api.until('Pod', 'app-data-copy', ({ status }) => status.phase === 'Running');
    const hold = (finalizers) => lab.api.patch('Pod', 'app-data-copy', { metadata: { finalizers } });
    await hold(['lab.test/unmount-hangs']);
    await run.printed(/made no progress/);
    await deploymentIsReady(lab);
    await hold(null);
    expectExit(await run.result, 1);
    await expectNotMoved(lab, app);
  });

  test('names the flag for SELinux on a node that does not show it', async ({ lab }) => {
    const app = await appOnNode(lab, { annotations: { [SELINUX]: 'enforcing' } });
    expect(expectExit(await lab.storage(moveTo('fixed')), 1).stderr).toContain('--selinux-relabel');
    await expectNotMoved(lab, app);
    expectExit(await lab.storage(moveTo('fixed', '--selinux-relabel')));
    await expectMoved(lab, app, 'fixed');
  });

  test('needs no flag for the SELinux of RKE2', async ({ lab }) => {
    const app = await appOnNode(lab, { annotations: { 'rke2.io/node-env': '{"RKE2_SELINUX":"true"}' } });
    expectExit(await lab.storage(moveTo('fixed')));
    await expectMoved(lab, app, 'fixed');
  });

  test.for(['resume app-data --max-downtime none', 'rollback app-data'])(
    'keeps a node of Karpenter busy, until %s has ended',
    async (command, { lab }) => {
      const app = await appOnNode(lab, { labels: { 'karpenter.sh/nodepool': lab.namespace } });
      expectExit(await lab.storage(moveTo('fixed', '--max-downtime 0')), 1);
      await lab.api.until('Pod', 'app-data-hold', ({ spec }) => spec.nodeName === app.pod.spec.nodeName);
      const isHeld = [];
      const via = await lab.proxy(async ({ isWrite, verb, resource, name }) => {
        if (isWrite && verb === 'delete' && resource === 'persistentvolumeclaims' && name === 'app-data')
          isHeld.push((await lab.api.find('Pod', 'app-data-hold'))?.status.phase);
      });
      expectExit(await lab.storage(`${command} --yes`, { via }));
      await lab.api.untilGone('Pod', 'app-data-hold');
      const isForward = command.startsWith('resume');
      expect(isHeld).toEqual(isForward ? ['Running'] : []);
      await (isForward ? expectMoved(lab, app, 'fixed') : expectNotMoved(lab, app));
    },
  );

  test('copies between two pods with --network-copy, and saves the image of the environment', async ({
    lab,
  }) => {
    const app = await lab.deployApp();
    const withImage = (image) => ({ env: { KUBECTL_STORAGE_IMAGE: image } });
    expectExit(
      await lab.storage(
        'move pvc/app-data --class fixed --network-copy --out plan.yaml',
        withImage('mirror.test/rsync:1'),
      ),
    );
    const images = new Set();
    const via = await lab.proxy(({ isWrite, verb, resource, body }) => {
      if (isWrite && verb === 'create' && resource === 'pods')
        images.add(`${body.metadata.name} ${body.spec.containers[0].image}`);
    });
    expectExit(await lab.storage('apply plan.yaml --yes', { via, ...withImage('other.test/rsync:2') }));
    expect([...images].toSorted()).toEqual([
      'app-data-copy mirror.test/rsync:1',
      'app-data-send mirror.test/rsync:1',
    ]);
    await expectMoved(lab, app, 'fixed');
  });

  test.runIf(IS_ROOT)(
    "--copy-as-owner opens root's top folder for a pod without an fsGroup",
    async ({ lab }) => {
      const securityContext = { runAsUser: 1000, runAsGroup: 1001 };
      const app = await lab.deployApp({
        edit: ({ deployment }) => Object.assign(deployment.spec.template.spec, { securityContext }),
      });
      expectExit(await lab.storage(moveTo(await classWith(lab, { fsType: 'ext4' }), '--copy-as-owner')));
      const { spec } = await lab.api.get(PVC, 'app-data');
      const [volume] = await expectMoved(lab, app, spec.storageClassName);
      expect([statSync(lab.disk(app.volume)).gid, statSync(lab.disk(volume)).gid]).toEqual([0, 1001]);
    },
  );

  test.runIf(IS_ROOT)(
    '--copy-as-owner has cleanup keep a volume whose lost+found it could not read',
    async ({ lab }) => {
      const securityContext = { runAsUser: 1000, runAsGroup: 1001 };
      const app = await lab.deployApp({
        edit: ({ deployment }) => Object.assign(deployment.spec.template.spec, { securityContext }),
      });
      const folder = join(lab.disk(app.volume), 'lost+found');
      mkdirSync(folder, { mode: 0o700 });
      writeFileSync(join(folder, '#12'), 'recovered');
      utimesSync(folder, 1700000000, 1700000000);

      expect(expectExit(await lab.storage(moveTo('fixed', '--copy-as-owner'))).stderr).toContain(
        'The lost+found of',
      );

      await expectMoved(lab, app, 'fixed');
      const { kept } = expectExit(await lab.storage('cleanup --yes -o json')).json;
      expect(kept).toMatchObject([{ volume: app.volume }]);
      expect(readFileSync(join(folder, '#12'), 'utf8')).toBe('recovered');
    },
  );

  test('gets a folder of its own from a class that names it after a label', async ({ lab }) => {
    const className = await classWith(lab, { pathPattern: 'apps/${.PVC.labels.app}' });
    const app = await lab.deployApp({ class: className });
    expectExit(await lab.storage(moveTo(className, '--size 2Gi')));
    const [volume] = await expectMoved(lab, app, className);
    expect(decodeURIComponent(realpathSync(lab.disk(volume)))).toMatch(/\/apps\/app-new-[0-9a-f]{8}$/);
  });

  test.for(['move --method snapshot', 'restore'])(
    'and %s say which Secrets a class needs',
    async (how, { lab }) => {
      const className = await classWith(lab, NAMED_AFTER_CLAIM);
      await lab.api.create({ kind: 'Secret', metadata: { name: 'app-data' }, stringData: { key: 'one' } });
      const app = await lab.deployApp({ class: className });
      if (how === 'restore') expectExit(await lab.storage('snapshot pvc/app-data --yes'));
      const [snapshot] = await lab.api.list('VolumeSnapshot');
      const command = snapshot
        ? `restore ${snapshot.metadata.name} copy --yes`
        : moveTo(className, '--size 2Gi --method snapshot');
      const { findings } = expectExit(await lab.storage(`${command} -o json`), 3).json;
      for (const { fix } of findings.filter(({ id }) => id === 'class-needs-name'))
        expectExit(await runLine(lab, fix.split('\n').at(-1)));
      expectExit(await lab.storage(command));
      expectCopies(lab, app.volumes);
      for (const { volume } of lab.ledger().filter(({ event }) => event === 'destroy'))
        lab.expectDestroyed(volume);
      await app.expectData(snapshot ? 'copy' : 'app-data');
    },
  );
});

test
  .runIf(FULL_SUITE)
  .concurrent('df advises no role where Autopilot denies nodes/proxy', async ({ lab }) => {
    await lab.deployApp();
    const message =
      'GKE Warden authz [denied by managed-namespaces-limitation]: cluster scoped resource "nodes/proxy" is managed';
    const via = await lab.proxy(({ resource, name }, exchange) => {
      if (resource === 'nodes' && name)
        exchange.respond(403, { body: { kind: 'Status', code: 403, message } });
    });
    const { stderr } = expectExit(await lab.storage('df', { via }));
    expect(stderr).toContain('Autopilot');
    expect(stderr).not.toContain('clusterrole');
  });
