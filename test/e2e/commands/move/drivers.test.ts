import { chownSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { isUp } from '../../../../src/kube/objects/pods.ts';
import { BETA_CLASS } from '../../../../src/kube/objects/volumes.ts';
import { DISK_DRIVER, FILE_DRIVER } from '../../../lab/driver/classes.ts';
import { IS_ROOT } from '../../../lab/nodes/ownership.ts';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { enforceRestricted } from '../../support/admission.ts';
import { claim, isBound } from '../../support/by-hand.ts';
import { exhaustClaimQuota, expectExit, expectOriginal, PVC } from '../../support/expectations.ts';
import { CANNOT_COPY, classWith, expectCopies, expectMoved, expectNotMoved } from '../../support/moving.ts';
import { runUntil } from '../../support/pausing.ts';
const moveTo = (className, flags = '') => `move pvc/app-data --class ${className} --yes ${flags}`;
const isStillRunning = async (lab, app) => (await lab.api.find('Pod', app.pod.metadata.name)) !== undefined;
const annotated =
  (annotations) =>
  ({ claims }) =>
    (claims[0].metadata.annotations = annotations);
const createsPod =
  (pass) =>
  ({ isWrite, verb, resource, body }) =>
    isWrite && verb === 'create' && resource === 'pods' && body.spec.containers[0].env[0].value === pass;

describe.skipIf(CANNOT_COPY).concurrent('move, with a driver that', () => {
  test('gives two claims one folder, makes no second volume and advises no deletion', async ({ lab }) => {
    const className = await classWith(lab, { pathPattern: 'all' });
    const app = await lab.deployApp({ class: className });
    const { stdout, stderr } = expectExit(await lab.storage(moveTo(className, '--size 2Gi')), 3);
    expect(stdout + stderr).not.toMatch(/kubectl (delete|patch) pv/);
    expect(lab.volumeNames()).toEqual([app.volume]);
  });

  test.runIf(FULL_SUITE)('refuses a second mount, goes on cold', async ({ lab }) => {
    const app = await lab.deployApp({ class: await classWith(lab, { mounts: 'one' }) });
    expect(expectExit(await lab.storage(moveTo('fixed'))).stderr).toContain('device already mounted');
    await expectMoved(lab, app, 'fixed');
  });
});

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('move, with a driver that', () => {
  test('names folders after the claim, gets a new one each time', async ({ lab }) => {
    const className = await classWith(lab, { pathPattern: '${.PVC.name}' });
    const app = await lab.deployApp({ class: className });
    for (const size of ['2Gi', '3Gi']) expectExit(await lab.storage(moveTo(className, `--size ${size}`)));
    await expectMoved(lab, app, className);
  });

  test("gives the new volume another volume's empty folder, refuses it", async ({ lab }) => {
    // The plan takes this for a name of the volume's own. The lab's driver does not fill it in.
    const className = await classWith(lab, { pathPattern: '${pv.metadata.name}' });
    const app = await lab.deployApp();
    await lab.api.create(claim('theirs', { storageClassName: className }));
    const { spec } = await lab.api.until(PVC, 'theirs', isBound);
    const { stderr } = expectExit(await lab.storage(moveTo(className)), 1);
    expect(stderr).toMatch(new RegExp(`shares its storage with\\s+pv/${spec.volumeName}`));
    expect(stderr).not.toMatch(/kubectl (delete|patch) pv/);
    expect(readdirSync(lab.disk(spec.volumeName))).toEqual([]);
    await expectOriginal(lab, app);
  });

  test('acts on annotations, leaves them off the temporary claim only', async ({ lab }) => {
    const className = await classWith(lab, { pathPattern: '${.PVC.annotations.nfs.io/storage-path}' });
    const annotations = { 'nfs.io/storage-path': 'wiki', 'trident.netapp.io/cloneFromPVC': 'gone' };
    const app = await lab.deployApp({ class: className, edit: annotated(annotations) });
    expect(expectExit(await lab.storage(moveTo(className, '--size 2Gi'))).stderr).toContain(
      'nfs.io/storage-path',
    );
    await expectMoved(lab, app, className);
    expect((await lab.api.get(PVC, app.claim)).metadata.annotations).toMatchObject(annotations);
  });

  test('is named by the old annotation and has filled the claim, leaves a claim that its manifest can be applied to', async ({
    lab,
  }) => {
    const dataSourceRef = { apiGroup: 'example.test', kind: 'Backup', name: 'nightly' };
    const app = await lab.deployApp({
      static: 'nfs',
      edit({ claims: [one] }) {
        one.metadata.annotations = { [BETA_CLASS]: '' };
        one.spec.dataSourceRef = dataSourceRef;
      },
    });
    const expectClaim = async (className) =>
      expect(await lab.api.get(PVC, app.claim)).toMatchObject({
        metadata: { annotations: { [BETA_CLASS]: className } },
        spec: { dataSourceRef },
      });
    expectExit(await lab.storage(moveTo('fixed')));
    await expectMoved(lab, app, 'fixed');
    await expectClaim('fixed');
    expectExit(await lab.storage('rollback app-data --discard-writes --yes'));
    await expectClaim('');
  });

  test('refuses a second mount, goes back if the user will not go on cold, and does not try with --cold', async ({
    lab,
  }) => {
    const app = await lab.deployApp({ class: await classWith(lab, { mounts: 'one' }) });
    const terminal = lab.terminal('move pvc/app-data --class fixed');
    await terminal.shows('Go ahead?');
    terminal.type('y\r');
    await terminal.shows('Go on without a first pass?');
    terminal.type('n\r');
    await terminal.shows('Rolled back');
    await expectNotMoved(lab, app);
    expect(await isStillRunning(lab, app)).toBe(true);
    expect(expectExit(await lab.storage(moveTo('fixed', '--cold'))).stderr).not.toContain('already mounted');
    await expectMoved(lab, app, 'fixed');
  });

  test('makes lost+found, removes it', async ({ lab }) => {
    const [app, className] = [await lab.deployApp(), await classWith(lab, { fsType: 'ext4' })];
    expectExit(await lab.storage(moveTo(className)));
    const [volume] = await expectMoved(lab, app, className);
    expect(readdirSync(lab.disk(volume))).toEqual(readdirSync(lab.disk(app.volume)));
  });

  test.for([
    ['move', moveTo('fixed'), 'app-data'],
    ['rename', 'rename pvc/app-data pages --yes', 'pages', exhaustClaimQuota],
  ])(
    'takes hours over a snapshot, does not keep %s waiting',
    async ([, command, claimName, prepare], { lab }) => {
      const app = await lab.deployApp();
      const annotations = { 'kubectl-storage.io/cut-when-created': 'true' };
      const metadata = { name: lab.uniqueName('class'), annotations };
      await lab.createTemporary({
        kind: 'VolumeSnapshotClass',
        metadata,
        driver: DISK_DRIVER,
        parameters: { readyMs: '36000000' },
      });
      await prepare?.(lab);
      expectExit(await lab.storage(`${command} --snapshot=${metadata.name}`));
      expectCopies(lab, app.volumes);
      await app.expectData(claimName);
      expect(await lab.api.list('VolumeSnapshot')).toMatchObject([{ status: { readyToUse: false } }]);
    },
  );
});

describe.runIf(FULL_SUITE && !CANNOT_COPY).concurrent('move, on a node that', () => {
  test.for([
    ['a fixed level', { seLinuxOptions: { level: 's0:c1,c2' } }, 2],
    ['no level', undefined, 1],
  ])('has SELinux, reads the files of a pod with %s', async ([, securityContext, passes], { lab }) => {
    const node = await lab.privateNode();
    await lab.api.patch('Node', `${node.name}/status`, {
      status: { nodeInfo: { osImage: 'Bottlerocket OS' } },
    });
    const nodeSelector = { 'kubernetes.io/hostname': node.name };
    const app = await lab.deployApp({
      node,
      edit: ({ deployment }) =>
        Object.assign(deployment.spec.template.spec, { securityContext, nodeSelector }),
    });
    expectExit(await lab.storage(moveTo('fixed')));
    await expectMoved(lab, app, 'fixed');
    const reads = lab
      .ledger(app.volume)
      .filter(({ event, workload }) => event === 'mount' && workload === 'Pod/app-data-copy');
    expect(reads).toMatchObject(Array(passes).fill({ readOnly: true }));
  });

  test("lacks the new class's driver, copies where the driver is", async ({ lab }) => {
    const node = await lab.privateNode();
    const { spec } = await lab.api.get('CSINode', node.name);
    await lab.api.patch('CSINode', node.name, {
      spec: { drivers: spec.drivers.filter(({ name }) => name !== FILE_DRIVER) },
    });
    const app = await lab.deployApp({ node, static: 'local' });
    await lab.api.patch('Node', node.name, { spec: { unschedulable: true } });
    expect(expectExit(await lab.storage(moveTo('files'))).stderr).toContain('over the pod network');
    await expectMoved(lab, app, 'files');
  });

  test('is full, goes on cold', async ({ lab }) => {
    const node = await lab.privateNode();
    const app = await lab.deployApp({ node });
    await lab.api.patch('Node', `${node.name}/status`, { status: { allocatable: { pods: '1' } } });
    expect(expectExit(await lab.storage(moveTo('fixed'))).stderr).toContain('Too many pods');
    await expectMoved(lab, app, 'fixed');
  });

  test('dies during the copy, says so, and goes on once it is out of service', async ({ lab }) => {
    const node = await lab.privateNode();
    const app = await lab.deployApp({ node });
    const paused = await runUntil(lab, moveTo('fixed'), createsPod('first'));
    await node.freeze();
    const result = paused.proceed();
    await lab.api.until('Pod', 'app-data-copy', ({ spec }) => spec.nodeName);
    await node.markNotReady();
    await node.powerOff();
    const advice = /kubectl taint .*/.exec(expectExit(await result, 1).stderr)[0];
    expectExit(await runLine(lab, advice));
    await lab.api.untilGone('Pod', 'app-data-copy');
    await lab.api.untilAll('Pod', (pods) => pods.length === 1 && isUp(pods[0]));
    expectExit(await lab.storage('resume app-data --yes'));
    await expectMoved(lab, app, 'fixed');
  });

  test('the application leaves during the first pass, follows it', async ({ lab }) => {
    const [node, other] = [await lab.privateNode(), await lab.privateNode()];
    const app = await lab.deployApp({
      node,
      edit: ({ deployment }) =>
        deployment.spec.template.spec.tolerations.push(...other.placement.tolerations),
    });
    const paused = await runUntil(lab, moveTo('fixed'), createsPod('first'));
    await lab.api.patch('Deployment', 'app', {
      spec: { template: { spec: { nodeSelector: { 'kubernetes.io/hostname': other.name } } } },
    });
    await lab.api.untilAll(
      'Pod',
      (pods) => pods.length === 1 && isUp(pods[0]) && pods[0].spec.nodeName === other.name,
    );
    expect(expectExit(await paused.proceed()).stderr).not.toContain('--cold');
    await expectMoved(lab, app, 'fixed');
  });
});

test
  .runIf(FULL_SUITE && IS_ROOT && !CANNOT_COPY)
  .concurrent('move --copy-as-owner works in a restricted namespace', async ({ lab }) => {
    const app = await lab.deployApp({
      edit({
        deployment: {
          spec: {
            template: { spec },
          },
        },
      }) {
        spec.securityContext = {
          runAsUser: 1000,
          runAsNonRoot: true,
          fsGroup: 2000,
          seccompProfile: { type: 'RuntimeDefault' },
        };
        spec.containers[0].securityContext = {
          allowPrivilegeEscalation: false,
          capabilities: { drop: ['ALL'] },
        };
      },
    });
    await enforceRestricted(lab);
    const command = moveTo('fixed', '--copy-as-owner --copy-resources memory=256Mi');
    writeFileSync(join(lab.disk(app.volume), 'theirs'), 'secret', { mode: 0o600 });
    expect(expectExit(await lab.storage(command), 1).stderr).toContain('Permission denied');
    chownSync(join(lab.disk(app.volume), 'theirs'), 1000, 2000);
    expectExit(await lab.storage(command));
    const [volume] = await expectMoved(lab, app, 'fixed');
    expect(statSync(join(lab.disk(volume), 'theirs'))).toMatchObject({ uid: 1000, gid: 2000, size: 6 });
  });
