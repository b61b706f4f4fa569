import { enforceRestricted, PROBE_POD, untilRejected } from '../../support/admission.ts';
import { expectExit, expectMigrated, expectOriginal, PV, PVC } from '../../support/expectations.ts';
import { runLine } from '../../harness/doc-commands.ts';
import { describe, expect, FULL_SUITE, POD, test } from '../../harness/index.ts';

const idsOf = ({ json }, severity) =>
  json.findings.filter((finding) => finding.severity === severity).map(({ id }) => id);

async function migrate(lab, code = 0, flags = '') {
  return expectExit(await lab.storage(`migrate app --yes -o json ${flags}`), code);
}

async function expectRefused(lab, ids, flags = '') {
  const result = await migrate(lab, 3, flags);
  expect(idsOf(result, 'error').sort()).toEqual(ids);
  expect((await lab.writes()).filter(({ dryRun }) => !dryRun)).toEqual([]);
  return result.json.findings.filter(({ severity }) => severity === 'error');
}

async function paste(lab, findings) {
  for (const { fix } of findings) expectExit(await runLine(lab, fix.split('\n').at(-1)));
}

/** It names the claim and mounts nothing, so that it is no second writer itself. */
const naming = (claimName, fields = {}) => ({
  restartPolicy: 'Never',
  containers: [{ name: 'main', image: 'busybox:1.37.0', command: ['true'] }],
  volumes: [{ name: 'data', persistentVolumeClaim: { claimName } }],
  ...fields,
});

async function requireOfPods(lab, validations) {
  const metadata = { name: lab.uniqueName('policy') };
  const resourceRules = [
    { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] },
  ];
  const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': lab.namespace } };
  const spec = { matchConstraints: { resourceRules, namespaceSelector }, validations };
  await lab.createTemporary({ kind: 'ValidatingAdmissionPolicy', metadata, spec });
  const binding = { policyName: metadata.name, validationActions: ['Deny'] };
  await lab.createTemporary({ kind: 'ValidatingAdmissionPolicyBinding', metadata, spec: binding });
  await untilRejected(lab, PROBE_POD, metadata.name);
}

describe.concurrent('migrate refuses before any write', () => {
  test('naming all causes at once, each with its fix', async ({ lab }) => {
    const app = await lab.deployApp({ claims: ['data', { volume: 'old', static: 'nfs' }] });
    const { selector, template } = app.deployment.spec;
    const limits = [{ type: PVC, min: { storage: '2Gi' } }];
    const idle = { metadata: template.metadata, spec: { containers: naming('').containers } };
    await lab.api.create({
      kind: 'StatefulSet',
      metadata: { name: 'app' },
      spec: { replicas: 0, selector, template: idle },
    });
    await lab.api.create({ kind: 'Pod', metadata: { name: 'other' }, spec: naming(app.claim) });
    await lab.api.create({ kind: 'LimitRange', metadata: { name: 'sizes' }, spec: { limits } });
    await lab.api.remove(PVC, 'app-old');

    const ids = ['being-deleted', 'claim-in-use', 'limit-range', 'name-taken', 'option-unmatched'];
    const findings = await expectRefused(lab, ids, '--keep-claim app-old --keep-claim app-dta');
    expect(findings.filter(({ fix }) => !fix)).toEqual([]);
  });

  test('a pod that Pod Security would reject', async ({ lab }) => {
    await lab.deployApp();
    await enforceRestricted(lab);
    const [finding] = await expectRefused(lab, ['admission']);
    expect(finding).toMatchObject({ object: 'pod/app-0', message: expect.stringContaining('PodSecurity') });
  });

  test('a pod that an admission policy would reject, but not for being a bare pod', async ({ lab }) => {
    await lab.deployApp();
    await requireOfPods(lab, [
      { expression: 'has(object.metadata.ownerReferences)', message: 'no bare pods' },
      { expression: '"team" in object.metadata.labels', message: 'name the team' },
    ]);
    const [{ message }] = await expectRefused(lab, ['admission']);
    expect(message).toContain('name the team');
  });

  test('and goes ahead once its fixes have been pasted', async ({ lab }) => {
    const node = await lab.privateNode();
    const app = await lab.deployApp({ node, static: 'local' });
    const selector = { 'pod-template-hash': app.pod.metadata.labels['pod-template-hash'] };
    await lab.api.create({
      kind: 'Service',
      metadata: { name: 'canary' },
      spec: { selector, ports: [{ port: 80 }] },
    });
    await lab.api.patch('Service', 'app', { spec: { selector } });
    await lab.api.patch('Node', node.name, { spec: { unschedulable: true } });

    const ids = ['node-unavailable', 'service-selects-hash', 'service-selects-hash'];
    await paste(lab, await expectRefused(lab, ids));
    expect(idsOf(await migrate(lab), 'warning')).toEqual([]);
    await expectMigrated(lab, app);
    for (const name of ['app', 'canary'])
      expect((await lab.api.get('Service', name)).spec.selector).toEqual({ app: 'app' });
  });
});

describe.concurrent('migrate copes with', () => {
  test('a pod quota that the old pod fills, and refuses one that is overdrawn', async ({ lab }) => {
    const app = await lab.deployApp();
    const allow = async (pods) => {
      await lab.api.apply({ kind: 'ResourceQuota', metadata: { name: 'pods' }, spec: { hard: { pods } } });
      await lab.api.until(
        'ResourceQuota',
        'pods',
        ({ status }) => status?.hard?.pods === pods && status.used?.pods === '1',
      );
    };
    await allow('0');
    await expectRefused(lab, ['quota']);
    await allow('1');
    await untilRejected(lab, PROBE_POD, 'exceeded quota');
    await migrate(lab);
    await expectMigrated(lab, app);
  });

  test("an Evicted pod and a finished Job's, which it lists and deletes", async ({ lab }) => {
    const app = await lab.deployApp();
    const ending = (code) => ({ annotations: { [POD.exitCode]: code } });
    const spec = naming(app.claim, { nodeName: app.pod.spec.nodeName });
    await lab.api.create({
      kind: 'Job',
      metadata: { name: 'once' },
      spec: { template: { metadata: ending('0'), spec } },
    });
    await lab.api.create({ kind: 'Pod', metadata: { name: 'evicted', ...ending('137') }, spec });
    await lab.api.until('Pod', 'evicted', ({ status }) => status.phase === 'Failed');
    const { labels, ownerReferences } = app.pod.metadata;
    await lab.api.patch('Pod', 'evicted/status', { status: { reason: 'Evicted' } });
    await lab.api.patch('Pod', 'evicted', { metadata: { labels, ownerReferences } });
    await lab.api.until('Job', 'once', ({ status }) => status.completionTime);

    const { json } = await migrate(lab);
    const finding = json.findings.find(({ id }) => id === 'pods-deleted');
    expect(finding.message).toMatch(/evicted, once-/);
    await expectMigrated(lab, app);
  });

  test.runIf(FULL_SUITE)('a paused Deployment, which a rollback brings back paused', async ({ lab }) => {
    const app = await lab.deployApp();
    app.deployment = await lab.api.patch('Deployment', 'app', { spec: { paused: true } });
    expect(idsOf(await migrate(lab), 'warning')).toEqual(['rollout-paused']);
    await expectMigrated(lab, app);
    expectExit(await lab.storage('rollback app --yes'));
    await expectOriginal(lab, app);
  });

  test('a rollout that is stuck on Multi-Attach', async ({ lab }) => {
    lab.requireLab();
    const app = await lab.deployApp({ edit: ({ deployment }) => delete deployment.spec.strategy });
    const other = app.pod.spec.nodeName === 'node-1' ? 'node-2' : 'node-1';
    const nodeSelector = { 'kubernetes.io/hostname': other };
    await lab.api.patch('Deployment', 'app', { spec: { template: { spec: { nodeSelector } } } });
    await lab.api.untilAll('Event', (events) =>
      events.some(({ message }) => message?.includes('Multi-Attach')),
    );
    await lab.api.until('Deployment', 'app', ({ status }) => status.replicas === 2);

    expect(idsOf(await migrate(lab), 'warning')).toEqual(['rollout-unfinished']);
    await expectMigrated(lab, app);
    expect((await lab.api.get('Pod', 'app-0')).spec.nodeName).toBe(other);
  });

  test('readOnly, two names, subPath, block mode, a larger volume, a selector and a class that is gone', async ({
    lab,
  }) => {
    const [gone, own] = [lab.uniqueName('class'), lab.uniqueName('class')];
    lab.requireLab();
    const { provisioner } = await lab.api.get('StorageClass', 'standard');
    await lab.createTemporary({ kind: 'StorageClass', metadata: { name: gone }, provisioner });
    const app = await lab.deployApp({
      claims: [
        'data',
        'fixed',
        { volume: 'raw', block: true },
        { volume: 'picked', static: 'nfs' },
        { volume: 'orphan', class: gone },
      ],
      edit({ deployment, claims, volumes: [volume] }) {
        const { volumes, containers } = deployment.spec.template.spec;
        volumes[1].persistentVolumeClaim.readOnly = true;
        volumes.push({ ...volumes[0], name: 'again' });
        containers[0].volumeMounts.push({ name: 'again', mountPath: '/logs', subPath: 'logs' });
        volume.metadata.labels = { picked: 'yes' };
        Object.assign(volume.spec, {
          claimRef: undefined,
          storageClassName: own,
          capacity: { storage: '5Gi' },
        });
        const selector = { matchLabels: volume.metadata.labels };
        Object.assign(claims[3].spec, { volumeName: undefined, storageClassName: own, selector });
      },
    });
    await lab.api.remove('StorageClass', gone);

    const result = await migrate(lab);
    expect(idsOf(result, 'warning')).toEqual(['class-gone']);
    expect(idsOf(result, 'info')).toEqual(
      expect.arrayContaining([
        'claim-mounted-twice',
        'read-only-volume',
        'block-volume',
        'claim-smaller',
        'static-volume',
      ]),
    );
    await expectMigrated(
      lab,
      app,
      ['data', 'fixed', 'raw', 'picked', 'orphan'].map((name) => `${name}-app-0`),
    );
    const [{ volumeMounts, volumeDevices }] = (await lab.api.get('Pod', 'app-0')).spec.containers;
    expect(volumeMounts).toContainEqual({ name: 'fixed', mountPath: '/fixed', readOnly: true });
    expect(volumeMounts).toContainEqual({ name: 'data', mountPath: '/logs', subPath: 'logs' });
    expect(volumeDevices).toEqual([{ name: 'raw', devicePath: '/dev/raw' }]);
    expect((await lab.api.get(PV, app.volumes[3])).spec.capacity.storage).toBe('5Gi');
  });
});
