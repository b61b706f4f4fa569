import { randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { COMMAND } from '../../harness/app-manifests.ts';
import { describe, expect, FULL_SUITE, test } from '../../harness/index.ts';
import { enforceRestricted, lagsBehindQuota } from '../../support/admission.ts';
import { exhaustClaimQuota, expectExit, policyOf, PV, PVC, scales } from '../../support/expectations.ts';
import { appInGit, ownerOf } from '../../support/gitops-owner.ts';
import {
  expectCopies,
  expectFreshSnapshot,
  expectMoved,
  expectNotMoved,
  temporaryClaim,
} from '../../support/moving.ts';
import { entering, runUntil } from '../../support/pausing.ts';
import { expectRefusal } from '../../support/scenes.ts';
import { alterUnnoticeably, describeTree, plantTree } from '../../support/trees.ts';

const MOVE = 'move pvc/app-data --class fixed --yes';
const deletesOldClaim = ({ isWrite, verb, resource, name }) =>
  isWrite && verb === 'delete' && resource === 'persistentvolumeclaims' && name === 'app-data';
const wasStopped = async (lab, app) => (await lab.api.find('Pod', app.pod.metadata.name)) === undefined;

async function scaleApp(lab, replicas) {
  await lab.api.patch('Deployment', 'app', { spec: { replicas } });
  await lab.api.untilAll('Pod', (pods) => {
    const own = pods.filter(({ metadata }) => metadata.labels.app === 'app');
    return own.length === replicas && own.every(({ status }) => status.phase === 'Running');
  });
}

describe.concurrent('move', () => {
  test('copies a tree exactly to a smaller volume, does nothing the second time, and rolls back', async ({
    lab,
  }) => {
    const app = await lab.deployApp();
    const old = lab.disk(app.volume);
    await plantTree(old);
    const command = 'move pvc/app-data --class late --size 100Mi --yes';
    const paused = await runUntil(lab, command, entering('stop'));
    const { volumeName } = (await temporaryClaim(lab)).spec;
    expect(readFileSync(join(lab.disk(volumeName), 'plain'))).toEqual(readFileSync(join(old, 'plain')));
    rmSync(join(old, '-rf'));
    writeFileSync(join(old, 'late'), 'written after the first pass');
    await alterUnnoticeably(old, 'plain');
    const { stdout } = expectExit(await paused.proceed());

    expect(await expectMoved(lab, app, 'late')).toEqual([volumeName]);
    const tree = await describeTree(lab.disk(volumeName));
    expect(tree).toEqual(await describeTree(old));
    expect(tree.entries['/sparse'].isSparse).toBe(true);
    expect(tree.attributes.join()).toMatch(/posix_acl_default.*user\.note/s);
    const copyMounts = lab
      .ledger(app.volume)
      .filter(({ event, workload }) => event === 'mount' && workload === 'Pod/app-data-copy');
    expect(copyMounts.map(({ readOnly }) => readOnly)).toEqual([true, true]);
    expect(await lab.api.get(PVC, 'app-data')).toMatchObject({
      metadata: { labels: { app: 'app' } },
      status: { capacity: { storage: '100Mi' } },
    });
    expect(stdout).toContain(`kubectl storage cleanup pv/${app.volume} -n ${lab.namespace}`);
    expect(stdout).not.toContain('NEW-VOLUME');
    expect(stdout).toMatch(/pvc\/app-data: 32Mi in 15 files verified by checksum/);
    expect(expectExit(await lab.storage(command)).stdout).toContain('on class late already');

    expect(expectExit(await lab.storage('rollback app-data --discard-writes --yes')).stderr).toContain(
      'back to the data from before the move',
    );
    await expectNotMoved(lab, app);
    expect(await policyOf(lab, volumeName)).toBe('Retain');
  });

  test.runIf(FULL_SUITE)('waits for a quota to let go of the pod of the pass before', async ({ lab }) => {
    const app = await lab.deployApp();
    expectExit(await lab.storage(MOVE, { via: await lab.proxy(lagsBehindQuota('pods')) }));
    await expectMoved(lab, app, 'fixed');
  });

  test.runIf(FULL_SUITE)(
    'moves every claim of a StatefulSet that deletes its claims, and its template',
    async ({ lab }) => {
      const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
      const container = {
        name: 'main',
        image: 'busybox:1.37.0',
        command: COMMAND,
        volumeMounts: [{ name: 'data', mountPath: '/data' }],
      };
      const retention = { whenDeleted: 'Delete', whenScaled: 'Delete' };
      await lab.api.create({
        kind: 'StatefulSet',
        metadata: { name: 'db' },
        spec: {
          ...{
            replicas: 2,
            selector: { matchLabels: { app: 'db' } },
            persistentVolumeClaimRetentionPolicy: retention,
          },
          template: { metadata: { labels: { app: 'db' } }, spec: { containers: [container] } },
          volumeClaimTemplates: [{ metadata: { name: 'data' }, spec }],
        },
      });
      await lab.api.until('StatefulSet', 'db', ({ status }) => status.readyReplicas === 2);
      const claims = ['data-db-0', 'data-db-1'];
      const seeds = await Promise.all(claims.map((claim) => lab.data.seed(claim)));
      const originals = (await lab.api.list(PVC)).map((claim) => claim.spec.volumeName);
      const expectOn = async (className, templateClass) => {
        expectCopies(lab, originals);
        const live = await lab.api.until('StatefulSet', 'db', ({ status }) => status.readyReplicas === 2);
        expect(live.spec.volumeClaimTemplates[0].spec.storageClassName).toBe(templateClass);
        expect(live.spec.persistentVolumeClaimRetentionPolicy).toEqual(retention);
        expect((await lab.api.list(PVC)).map((claim) => claim.spec.storageClassName)).toEqual([
          className,
          className,
        ]);
        for (const [index, claim] of claims.entries()) await lab.data.expect(claim, seeds[index]);
      };
      expectExit(await lab.storage('move sts/db --class late --yes'));
      await expectOn('late', 'late');
      expectExit(await lab.storage('rollback db --discard-writes --yes'));
      await expectOn('standard', undefined);
    },
  );

  test.runIf(FULL_SUITE)(
    'copies a ReadWriteOncePod claim in the downtime, to shared storage, and then takes its snapshot',
    async ({ lab }) => {
      lab.requireLab();
      const app = await lab.deployApp({ accessModes: ['ReadWriteOncePod'] });
      const { json } = expectExit(
        await lab.storage(
          'move deploy/app --class files --access-mode rwx --snapshot --verify full --yes -o json',
        ),
      );
      expect(json.findings.map(({ id }) => id)).toContain('no-first-pass');
      const [volume] = await expectMoved(lab, app, 'files');
      expect(json.volumes[0].after.volume).toBe(`pv/${volume}`);
      expect((await lab.api.get(PV, volume)).spec.accessModes).toEqual(['ReadWriteMany']);
      expect(json.operations[0].verified).toEqual([
        {
          claim: 'pvc/app-data',
          method: 'asked',
          compared: 2,
          files: 2,
          comparedBytes: expect.any(Number),
          bytes: expect.any(Number),
        },
      ]);
      await expectFreshSnapshot(lab, app.volume);
      const events = lab.ledger(app.volume).filter(({ event }) => event === 'mount' || event === 'snapshot');
      expect(events.map(({ event, workload }) => workload ?? event)).toEqual([
        'Deployment/app',
        'Pod/app-data-copy',
        'snapshot',
      ]);
    },
  );

  test.runIf(FULL_SUITE)('leaves Flux paused until the new class is committed', async ({ lab }) => {
    const { app, manifests } = await appInGit(lab, { class: 'standard' });
    const owner = await ownerOf(lab, 'Kustomization', manifests);
    expect(expectExit(await lab.storage(MOVE)).stdout).toContain('kubectl storage finish pvc/app-data');
    expect(await owner.isActive()).toBe(false);
    manifests[0].spec.storageClassName = 'fixed';
    await owner.commit(manifests);
    expectExit(await lab.storage('finish app-data --yes'));
    expect(await owner.isActive()).toBe(true);
    await owner.sync();
    await expectMoved(lab, app, 'fixed');
  });

  test.runIf(FULL_SUITE)(
    'refuses a target too small, or without statistics finds that before the downtime',
    async ({ lab }) => {
      const app = await lab.deployApp();
      writeFileSync(join(lab.disk(app.volume), 'large'), randomBytes(3e6));
      expect((await expectRefusal(lab, 'move pvc/app-data --size 2Mi', 'does-not-fit')).message).toContain(
        '2.9Mi',
      );
      const via = await lab.proxy(
        ({ subresource }, exchange) => subresource?.startsWith('proxy/') && exchange.respond(403),
      );
      const { stdout, stderr } = expectExit(await lab.storage(`${MOVE} --size 2Mi`, { via }), 1);
      expect(stderr).toContain('the data does not fit');
      expect(stdout.match(/pv\/\S+/g)).toEqual([`pv/${app.volume}`]);
      await expectNotMoved(lab, app);
      expect(await wasStopped(lab, app)).toBe(false);
    },
  );

  test('does not empty a volume made by hand that holds files', async ({ lab }) => {
    lab.requireLab();
    const app = await lab.deployApp();
    const [className, name] = [lab.uniqueName('class'), lab.uniqueName('pv')];
    await lab.createTemporary({
      kind: 'StorageClass',
      metadata: { name: className },
      provisioner: 'kubernetes.io/no-provisioner',
    });
    mkdirSync(lab.disk(name), { recursive: true });
    writeFileSync(join(lab.disk(name), 'theirs'), 'precious');
    const spec = {
      storageClassName: className,
      accessModes: ['ReadWriteOnce'],
      capacity: { storage: '1Gi' },
    };
    await lab.api.create({
      kind: PV,
      metadata: { name },
      spec: { ...spec, nfs: { server: '127.0.0.1', path: lab.disk(name) } },
    });
    await lab.api.until(PV, name, ({ status }) => status.phase === 'Available');
    const { stderr } = expectExit(await lab.storage(`move deploy/app --class ${className} --yes`), 1);
    expect(stderr).toContain('already holds files');
    expect(stderr).not.toMatch(/kubectl (delete pv|storage cleanup)|ReclaimPolicy/);
    expect(readFileSync(join(lab.disk(name), 'theirs'), 'utf8')).toBe('precious');
    lab.excuse(name, 'unclaimed');
    await lab.api.until(PV, name, ({ spec, status }) => !spec.claimRef && status.phase === 'Available');
    await expectNotMoved(lab, app);
  });

  test('goes back by itself when the copy cannot be verified', async ({ lab }) => {
    lab.requireLab();
    const app = await lab.deployApp();
    // A writer outside the cluster, who gets in before every run of rsync.
    const path = process.env.PATH;
    const writer = `#!/bin/sh\necho more >>"$SOURCE/busy"\nPATH='${path}' exec rsync "$@"\n`;
    writeFileSync(join(lab.folder, 'rsync'), writer, { mode: 0o755 });
    const via = await lab.proxy(async ({ isWrite, verb, resource, body }, exchange) => {
      if (!isWrite || verb !== 'create' || resource !== 'pods') return;
      body.spec.containers[0].env.push({ name: 'PATH', value: `${lab.folder}:${path}` });
      exchange.respond(201, { body: await lab.api.create(body) });
    });
    const result = await lab.storage(MOVE, { via });
    expect(expectExit(result, 1).stderr).toMatch(/the copy differs from the original.*busy/s);
    await expectNotMoved(lab, app);
  });

  test('goes back by itself when someone starts the application between the copy and the swap', async ({
    lab,
  }) => {
    const app = await lab.deployApp();
    const paused = await runUntil(lab, MOVE, deletesOldClaim);
    await scaleApp(lab, 1);
    expect(expectExit(await paused.proceed(), 1).stderr).toContain('the copy may lack what it wrote');
    await expectNotMoved(lab, app);
  });

  test('copies again when the application ran between two runs', async ({ lab }) => {
    const app = await lab.deployApp();
    await (await runUntil(lab, MOVE, deletesOldClaim)).kill();
    await scaleApp(lab, 1);
    await scaleApp(lab, 0);
    expectExit(await lab.storage('resume app-data --yes'));
    await expectMoved(lab, app, 'fixed');
  });

  test('does not swap in a first pass when someone has deleted the old claim', async ({ lab }) => {
    const app = await lab.deployApp();
    const paused = await runUntil(lab, MOVE, entering('swap'));
    await lab.api.remove(PVC, app.claim);
    expect(expectExit(await paused.proceed(), 1).stderr).toContain('is no longer bound');
    await expectNotMoved(lab, app);
  });

  test.runIf(FULL_SUITE)('finishes when resumed after the swap, without copying', async ({ lab }) => {
    const app = await lab.deployApp();
    await (await runUntil(lab, MOVE, (request) => scales(request, 'deployments', 1))).kill();
    const mountsBefore = lab.ledger(app.volume).filter(({ event }) => event === 'mount');
    expectExit(await lab.storage(MOVE));
    await expectMoved(lab, app, 'fixed');
    expect(lab.ledger(app.volume).filter(({ event }) => event === 'mount')).toEqual(mountsBefore);
  });
});

describe.concurrent('move refuses', () => {
  const bareUser = (lab) =>
    lab.api.create({
      kind: 'Pod',
      metadata: { name: 'debug' },
      spec: {
        containers: [{ name: 'main', image: 'busybox:1.37.0' }],
        volumes: [{ name: 'data', persistentVolumeClaim: { claimName: 'app-data' } }],
      },
    });

  test.for([
    { id: 'not-found', flags: '--class fixd', says: 'Did you mean fixed' },
    { id: 'block-mode', app: { block: true } },
    { id: 'quota', prepare: exhaustClaimQuota },
    { id: 'admission', prepare: enforceRestricted, says: '--copy-as-owner' },
    { id: 'claim-in-use', prepare: bareUser },
    { id: 'access-mode', app: { class: 'files', replicas: 2 }, flags: '--class fixed --access-mode RWOP' },
    { id: 'snapshot-class', flags: '--class fixed --snapshot=standrd', says: 'Did you mean standard' },
    { id: 'snapshot-unsupported', app: { static: 'nfs' }, flags: '--class fixed --snapshot' },
  ])('$id', async ({ id, flags = '--class fixed', app, prepare, says = '' }, { lab }) => {
    lab.requireLab();
    await lab.deployApp(app);
    await prepare?.(lab);
    const { json } = expectExit(await lab.storage(`move deploy/app ${flags} --yes -o json`), 3);
    expect(json.findings).toContainEqual(
      expect.objectContaining({ id, severity: 'error', fix: expect.stringContaining(says) }),
    );
    expect((await lab.writes()).filter(({ dryRun }) => !dryRun)).toEqual([]);
  });
});
