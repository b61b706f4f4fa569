import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { FULL_SUITE } from '../../../full-suite.ts';
import { EBS_DRIVER, EBS_ZONE, FILE_DRIVER } from '../../../lab/driver/classes.ts';
import { expect, test } from '../../harness/index.ts';
import { expectExit, PV, PVC } from '../../support/expectations.ts';
import {
  attributesClass,
  ebsClasses,
  expectDescribed,
  expectNoTwins,
  inClass,
  otherDisk,
  withAttributes,
} from '../../support/modifying.ts';
import { CANNOT_COPY } from '../../support/moving.ts';
import { entering, runUntil } from '../../support/pausing.ts';
import { claim } from '../../support/by-hand.ts';
import { statefulSetWithData } from '../../support/statefulsets.ts';

const always = test.skipIf(CANNOT_COPY).concurrent;
const inFull = test.skipIf(CANNOT_COPY || !FULL_SUITE).concurrent;
const IN_SET = { name: 'app', claim: (ordinal) => `data-app-${ordinal}` };

const podUids = async (lab) => (await lab.api.list('Pod')).map(({ metadata }) => metadata.uid);
const templateOf = async (lab) => (await lab.api.get('StatefulSet', 'app')).spec.volumeClaimTemplates[0].spec;

always(
  'one saved plan takes in-tree gp2 to gp3, and the driver can still delete the disk',
  async ({ lab }) => {
    const { gp2, gp3, attributes, flags } = await ebsClasses(lab);
    const namespace = await lab.anotherNamespace();
    const app = await lab.deployApp({ name: 'web', class: gp2, namespace });
    const set = await statefulSetWithData(lab, {
      volumeClaimTemplates: [claim('data', { storageClassName: gp2 })],
    });
    expectExit(await lab.storage(`modify --from-class ${gp2} ${flags} -A --parallel 2 --out plan.yaml`));
    expectExit(await lab.storage('apply plan.yaml --yes'));

    await app.expectData(app.claim);
    await set.expectOn(IN_SET);
    await expectNoTwins(lab, ['data-app-0', 'data-app-1'], set.volumes);
    expect(await templateOf(lab)).toMatchObject({
      storageClassName: gp3,
      volumeAttributesClassName: attributes,
    });
    for (const one of await lab.api.list(PVC)) expect(one).toMatchObject(withAttributes(attributes));
    const { metadata, spec } = await lab.api.get(PV, app.volume);
    expect(spec).toMatchObject({
      storageClassName: gp3,
      csi: { driver: EBS_DRIVER, volumeHandle: app.volume.replace('pvc', 'vol') },
    });
    expect(spec.nodeAffinity.required.nodeSelectorTerms[0].matchExpressions[0].key).toBe(EBS_ZONE);
    expect(metadata.annotations['pv.kubernetes.io/provisioned-by']).toBe(EBS_DRIVER);
    expect(
      lab
        .ledger(app.volume)
        .filter(({ event, workload }) => event === 'mount' && workload === 'Deployment/web'),
    ).toHaveLength(2);
    expect(expectExit(await lab.storage(`modify --from-class ${gp2} ${flags} -A --yes`)).stdout).toContain(
      'Nothing to do',
    );

    lab.expectDestroyed(app.volume);
    await lab.kubectl(`delete deploy/web pvc/${app.claim} -n ${namespace}`);
    await lab.api.untilGone(PV, app.volume);
    expect(lab.ledger(app.volume).at(-1).event).toBe('destroy');
  },
);

always('an exact copy at the new address is not the disk, and the application goes back', async ({ lab }) => {
  const app = await lab.deployApp({ static: 'nfs' });
  const copy = otherDisk(lab);
  cpSync(lab.disk(app.volume), copy, { recursive: true });
  const before = await lab.api.get(PV, app.volume);
  const { stderr } = expectExit(await lab.storage(`modify deploy/app --set nfs.path=${copy} --yes`), 1);
  expect(stderr).toContain('leads to another disk');
  await expectDescribed(lab, app, { volume: { nfs: before.spec.nfs } });
  expect((await lab.api.get(PV, app.volume)).metadata.uid).toBe(before.metadata.uid);
  expect(readdirSync(copy).sort()).toEqual(['lab.log', 'seed.txt']);
});

inFull('an empty disk is told from another empty one', async ({ lab }) => {
  const app = await lab.deployApp({ static: 'nfs' });
  await lab.kubectl('delete deploy/app --cascade=foreground');
  await lab.spawn('find', [lab.disk(app.volume), '-mindepth', '1', '-delete']).result;
  lab.excuse(app.volume, 'broken-log');
  expectExit(await lab.storage(`modify pvc/${app.claim} --set nfs.path=${otherDisk(lab)} --yes`), 1);
  expectExit(await lab.storage(`modify pvc/${app.claim} --set nfs.server=127.0.0.2 --yes`));
  expect(readdirSync(lab.disk(app.volume))).toEqual([]);
});

inFull('a server that cannot be mounted is found before any downtime', async ({ lab }) => {
  const app = await lab.deployApp({ static: 'nfs' });
  const { stderr } = expectExit(await lab.storage('modify deploy/app --set nfs.server=nas.invalid --yes'), 1);
  expect(stderr).toContain('cannot be mounted');
  await expectDescribed(lab, app, { volume: { nfs: { server: '127.0.0.1' } } });
  expect(await podUids(lab)).toEqual([app.pod.metadata.uid]);
});

inFull('a new server and its rollback are both proved', async ({ lab }) => {
  const app = await lab.deployApp({ static: 'nfs' });
  expectExit(await lab.storage('modify deploy/app --set nfs.server=127.0.0.2 --yes'));
  await expectDescribed(lab, app, { volume: { nfs: { server: '127.0.0.2' } } });
  expect(expectExit(await lab.storage('rollback app --yes')).stderr).toContain('Prove that');
  await expectDescribed(lab, app, { volume: { nfs: { server: '127.0.0.1' } } });
});

inFull('the pod of a proof is deleted when someone scales the application up', async ({ lab }) => {
  const app = await lab.deployApp();
  const looksForMark = ({ isWrite, resource, body }) =>
    isWrite && resource === 'pods' && body?.spec?.containers[0].env?.some(({ value }) => value === 'find');
  const scale = (replicas, serviceAccountName) =>
    lab.api.patch('Deployment', 'app', { spec: { replicas, template: { spec: { serviceAccountName } } } });
  const paused = await runUntil(lab, 'modify deploy/app --class fixed --yes', looksForMark);
  // With no pod of the application yet, the run only fails, and no rollback clears up after it.
  await scale(1, 'missing');
  expect(expectExit(await paused.proceed(), 1).stderr).toContain('Someone has scaled');
  expect((await lab.api.list('Pod')).filter(({ metadata }) => !metadata.deletionTimestamp)).toEqual([]);
  await scale(0, 'default');
  expectExit(await lab.storage('resume deploy/app --yes'));
  await expectDescribed(lab, app, inClass('fixed'));
});

inFull('a local disk that has left its node is known only by --expect-file', async ({ lab }) => {
  const app = await lab.deployApp({ static: 'local' });
  await lab.kubectl('scale deploy/app --replicas=0');
  await lab.api.untilAll('Pod', (pods) => pods.length === 0);
  writeFileSync(join(lab.disk(app.volume), 'on-node'), 'node-2');
  writeFileSync(join(lab.disk(app.volume), 'id'), 'node.id=$(2)\n');
  const modify = (...more) =>
    lab.storage(['modify', `pvc/${app.claim}`, '--node', 'node-2', '--yes', ...more]);
  expect(expectExit(await modify(), 1).stderr).toContain('--expect-file');
  expect(expectExit(await modify('--expect-file', 'id=node.id=3'), 1).stderr).toContain('another disk');
  expect(expectExit(await modify('--expect-file', 'id=node.i'), 1).stderr).toContain('another disk');
  expect(expectExit(await modify('--expect-file', 'id=node.id=$(2)')).stdout).not.toContain(
    'storage rollback',
  );
  await lab.kubectl('scale deploy/app --replicas=1');
  await expectDescribed(lab, app, {});
  expect((await lab.api.list('Pod'))[0].spec.nodeName).toBe('node-2');
  expect(expectExit(await lab.storage(`rollback pvc/${app.claim} --yes`), 3).stderr).toContain('old address');
});

inFull('a class is changed twice and rolled back twice, with no write lost', async ({ lab }) => {
  const app = await lab.deployApp({ claims: ['data', 'logs'] });
  expect(expectExit(await lab.storage('modify deploy/app --class fixed --yes')).stderr).toContain(
    'changes nothing of a disk',
  );
  expectExit(await lab.storage('modify deploy/app --class late --yes'));
  await expectDescribed(lab, app, inClass('late'));
  expect(expectExit(await lab.storage('audit')).stdout).not.toContain('pv/');
  expectExit(await lab.storage('rollback app --yes'));
  await expectDescribed(lab, app, inClass('fixed'));
  expectExit(await lab.storage('rollback storage-deploy-app.1 --yes'));
  await expectDescribed(lab, app, inClass('standard'));
});

inFull('a rollback keeps the size and the labels that the claim has got since', async ({ lab }) => {
  const app = await lab.deployApp();
  expectExit(await lab.storage('modify deploy/app --class late --yes'));
  await lab.kubectl(`label pvc/${app.claim} backup=yes`);
  await lab.api.patch(PVC, app.claim, { spec: { resources: { requests: { storage: '5Gi' } } } });
  await lab.api.until(PVC, app.claim, ({ status }) => status.capacity.storage === '5Gi');
  const { stdout, stderr } = expectExit(await lab.storage('rollback app --yes'));
  expect(stdout).toContain('5Gi');
  expect(stdout + stderr).not.toContain('1Gi');
  expect(await lab.api.get(PVC, app.claim)).toMatchObject({
    metadata: { labels: { backup: 'yes' } },
    spec: { storageClassName: 'standard', resources: { requests: { storage: '5Gi' } } },
  });
});

inFull('a rollback does not leave a copy on which the application has run since a crash', async ({ lab }) => {
  const app = await lab.deployApp({ static: 'nfs' });
  const copy = otherDisk(lab);
  writeFileSync(join(copy, 'id'), '7');
  const command = `modify deploy/app --set nfs.path=${copy} --expect-file id=7 --yes`;
  await (await runUntil(lab, command, entering('start'))).kill();
  expect(expectExit(await lab.storage('rollback app --yes'), 1).stderr).toContain('leads to another disk');
  expect((await lab.api.get(PV, app.volume)).spec.nfs.path).toBe(copy);
  const { stdout } = expectExit(await lab.storage('abandon app --yes'));
  expect(stdout).toContain('at the address that it has now');
  expect(stdout).toContain('An empty file .kubectl-storage-proof-');
});

inFull('what a move has left can still be cleaned up, and the disk stays', async ({ lab }) => {
  const app = await lab.deployApp();
  expectExit(await lab.storage('move deploy/app --class fixed --yes'));
  const volume = (await lab.api.get(PVC, app.claim)).spec.volumeName;
  lab.expectCopy(volume);
  expectExit(await lab.storage('modify deploy/app --class late --yes'));
  lab.expectDestroyed(app.volume);
  expectExit(await lab.storage('cleanup --yes'));
  await expectDescribed(lab, { ...app, volumes: [volume] }, { volume: { storageClassName: 'late' } });
});

inFull("one replica's claim stops only that replica", async ({ lab }) => {
  const set = await statefulSetWithData(lab);
  const [first] = await podUids(lab);
  expectExit(await lab.storage('modify pvc/data-app-1 --class fixed --yes'));
  await set.expectOn(IN_SET);
  expect((await lab.api.get(PVC, 'data-app-1')).spec.storageClassName).toBe('fixed');
  expectExit(await lab.storage('rollback pvc/data-app-1 --yes'));
  await set.expectOriginal();
  expect((await podUids(lab))[0]).toBe(first);
});

inFull('an attributes class reaches claims and template with no restart', async ({ lab }) => {
  const [set, slow, fast] = [
    await statefulSetWithData(lab, { scaledDown: 1 }),
    await attributesClass(lab),
    await attributesClass(lab),
  ];
  const expectAll = async (name) => {
    for (const one of await lab.api.list(PVC)) expect(one).toMatchObject(withAttributes(name));
    expect((await templateOf(lab)).volumeAttributesClassName).toBe(name);
    await set.expectSamePods();
  };
  expectExit(await lab.storage(`modify sts/app --attributes-class ${slow} --yes`));
  await expectAll(slow);
  expectExit(await lab.storage(`modify sts/app --attributes-class ${fast} --yes`));
  await expectAll(fast);
  expectExit(await lab.storage('rollback sts/app --yes'));
  await expectAll(slow);
});

inFull('Infeasible is explained, and a rollback takes the class away', async ({ lab }) => {
  const app = await lab.deployApp();
  const name = await attributesClass(lab, { infeasible: 'too many IOPS for 1Gi' });
  const { stderr } = expectExit(await lab.storage(`modify deploy/app --attributes-class ${name} --yes`), 1);
  expect(stderr).toMatch(/Infeasible.*too many IOPS/s);
  expectExit(await lab.storage('rollback app --yes'));
  expect((await lab.api.get(PVC, app.claim)).spec.volumeAttributesClassName).toBeUndefined();
  expectExit(await lab.storage(`modify deploy/app --attributes-class ${await attributesClass(lab)} --yes`));
});

inFull('a cool-down is explained', async ({ lab }) => {
  await lab.deployApp();
  const [first, second] = [await attributesClass(lab, { coolDownMs: '3600000' }), await attributesClass(lab)];
  expectExit(await lab.storage(`modify deploy/app --attributes-class ${first} --yes`));
  const { stderr } = expectExit(
    await lab.storage(`modify deploy/app --attributes-class ${second} --timeout 8s --yes`),
    1,
  );
  expect(stderr).toMatch(/too recently.*cool-down/s);
});

inFull('what cannot be done is refused, and nothing is written', async ({ lab }) => {
  const { gp2, gp3, attributes } = await ebsClasses(lab);
  await lab.deployApp({ claims: ['data', { volume: 'old', class: gp2 }] });
  const refusals = {
    'pvc/app-data --class files': 'other-driver',
    [`pvc/app-data --attributes-class ${await attributesClass(lab, undefined, FILE_DRIVER)}`]:
      'attributes-unfit',
    'pvc/app-data --attributes-class no-such': 'not-found',
    'pvc/app-data --set nfs.server=127.0.0.2': 'nothing-to-modify',
    'pvc/app-data --node node-2': 'nothing-to-modify',
    [`pvc/app-old --class ${gp3}`]: 'in-tree-volume',
    [`pvc/app-old --attributes-class ${attributes}`]: 'in-tree-volume',
  };
  for (const [flags, id] of Object.entries(refusals)) {
    const { json } = expectExit(await lab.storage(`modify ${flags} --yes -o json`), 3);
    expect(json.findings[0].id, flags).toBe(id);
  }
  expect((await lab.writes()).filter(({ dryRun }) => !dryRun)).toEqual([]);
});

inFull('abandoning while the volume is gone brings it back', async ({ lab }) => {
  const app = await lab.deployApp();
  const proxy = await lab.proxy((request, exchange) => {
    if (request.verb !== 'create' || request.body?.metadata?.name !== app.volume) return;
    run.kill('SIGKILL');
    exchange.reset();
  });
  const run = lab.spawnStorage('modify deploy/app --class fixed --yes', { via: proxy });
  await run.result;
  expect(await lab.api.find(PV, app.volume)).toBeUndefined();
  expect(expectExit(await lab.storage('cleanup --yes')).stdout).not.toContain('Delete');
  const { json } = expectExit(await lab.storage('abandon app --yes -o json'));
  for (const line of json.operations[0].next.filter((one) => one.startsWith('kubectl')))
    expectExit(await lab.spawn('bash', ['-c', line.includes(' rebind ') ? `${line} --yes` : line]).result);
  await expectDescribed(lab, app, { volume: { storageClassName: 'fixed' } });
});

inFull('a volume that someone deletes meanwhile stops nothing', async ({ lab }) => {
  const app = await lab.deployApp({ static: 'nfs' });
  const proxy = await lab.proxy(async ({ verb, resource, isWrite }) => {
    if (isWrite && verb === 'create' && resource === 'pods') await lab.api.remove(PV, app.volume);
  });
  const { stderr } = expectExit(
    await lab.storage(`modify deploy/app --set nfs.path=${otherDisk(lab)} --yes`, { via: proxy }),
    1,
  );
  expect(stderr).toContain('is being deleted');
  expect(await podUids(lab)).toEqual([app.pod.metadata.uid]);
});
