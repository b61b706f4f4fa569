import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { expect, FULL_SUITE, test } from '../../harness/index.ts';
import { releasedVolume } from '../../support/released-volume.ts';

const page = readFileSync(new URL('../../../../docs/reference/permissions.md', import.meta.url), 'utf8');
const { rules } = parse(/^## audit\n.*?```yaml\n(.*?)```/ms.exec(page)[1]);

const rolling = ({ deployment }) => (deployment.spec.strategy = { type: 'RollingUpdate' });
const claimOf = (name, spec = {}) => ({
  kind: 'PersistentVolumeClaim',
  metadata: { name },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...spec },
});

/** The cluster is shared, so only the findings of the test's namespace count. */
async function findingsOf(lab, flags = '', options = {}) {
  const { json } = await lab.storage(`audit -o json ${flags}`, options);
  return json.findings.filter(({ namespace }) => namespace === lab.namespace);
}

const idsOf = (findings) => findings.map(({ id }) => id);

/** Runs a finding's commands as a person would who pastes them elsewhere, and then answers yes. */
async function paste(lab, findings, id) {
  const commands = findings
    .find((finding) => finding.id === id)
    .fix.split('\n')
    .filter((line) => line.startsWith('kubectl '));
  expect(commands).not.toEqual([]);
  for (const command of commands) {
    const line = command.startsWith('kubectl storage') ? `${command} --yes` : command;
    const result = await lab.spawn('sh', ['-c', line]).result;
    expect(result, `${line}\n${result.stderr}`).toMatchObject({ code: 0 });
  }
}

test.concurrent('puts an application that was installed again back on its data', async ({ lab }) => {
  const volume = await releasedVolume(lab, 'app-data');
  await lab.deployApp();
  await paste(lab, await findingsOf(lab), 'claim-recreated');
  expect((await lab.api.get('PersistentVolumeClaim', 'app-data')).spec.volumeName).toBe(volume);
  expect(idsOf(await findingsOf(lab))).not.toContain('claim-recreated');
});

test.concurrent('shows a hazard, and is quiet once its fix has been pasted', async ({ lab }) => {
  await lab.deployApp({ edit: rolling });
  const before = await lab.storage('audit --fail-on warning');
  expect(before).toMatchObject({ code: 3, stderr: expect.stringContaining('--fail-on warning') });
  expect(before.stdout).toMatch(
    /^WORKLOAD +CLAIM +VOLUME +CLASS +SIZE +MODE +POLICY +NODE\ndeploy\/app +app-data +pvc-\w+ +standard +1Gi +RWO +Delete +node-\d\n/,
  );
  expect(await lab.storage('audit --fail-on error')).toMatchObject({ code: 0 });
  const findings = await findingsOf(lab);
  expect(idsOf(findings)).toEqual(['rollout-deadlock', 'namespace-destroys']);
  expect(await lab.writes()).toEqual([]);

  await paste(lab, findings, 'rollout-deadlock');
  await lab.api.untilGone('PersistentVolumeClaim', 'app-data');
  const after = await lab.storage('audit --fail-on info');
  expect(after).toMatchObject({ code: 0, stderr: '' });
  expect(after.stdout.trimEnd().split('\n')).toEqual([
    expect.stringMatching(/^WORKLOAD/),
    expect.stringMatching(/^sts\/app +data-app-0 .* Retain/),
    '',
    expect.stringMatching(/^1 volume in namespace .*: no hazards\.$/),
  ]);
});

test.concurrent('the fixes for an owner and for fsGroup work', async ({ lab }) => {
  const { metadata } = await lab.api.create({ kind: 'ConfigMap', metadata: { name: 'owner' } });
  await lab.deployApp({
    edit: ({ deployment, claims: [claim] }) => {
      deployment.spec.template.spec.securityContext = { runAsUser: 999 };
      claim.metadata.ownerReferences = [
        { apiVersion: 'v1', kind: 'ConfigMap', name: 'owner', uid: metadata.uid },
      ];
    },
  });
  const findings = await findingsOf(lab);
  await paste(lab, findings, 'owner-destroys');
  await paste(lab, findings, 'no-fs-group');
  expect(idsOf(await findingsOf(lab))).toEqual(['eviction-overlap']);
});

test.concurrent.runIf(FULL_SUITE)(
  'the fixes for a Released volume and for one that is reserved work',
  async ({ lab }) => {
    const [spare, wanted] = await Promise.all([releasedVolume(lab, 'spare'), releasedVolume(lab, 'data')]);
    const storageClassName = lab.uniqueName('manual');
    await lab.api.patch('PersistentVolume', wanted, { spec: { storageClassName } });
    await lab.api.create(claimOf('data', { storageClassName }));
    const findings = await findingsOf(lab);
    await paste(lab, findings, 'pending-reserved');
    await paste(
      lab,
      findings.filter(({ object }) => object === `pv/${spare}`),
      'released-volume',
    );
    expect((await lab.storage('audit -o json')).json.volumes).toMatchObject([
      { claim: 'data', volume: wanted, status: 'Bound' },
      { claim: 'spare', volume: spare, status: 'Bound' },
    ]);
  },
);

test.concurrent.runIf(FULL_SUITE)(
  'the fixes for a host path and a claim that is too small work',
  async ({ lab }) => {
    await lab.deployApp({
      static: 'hostPath',
      edit: ({ volumes: [volume] }) => (volume.spec.capacity.storage = '20Gi'),
    });
    const findings = await findingsOf(lab);
    expect(idsOf(findings)).toEqual(['host-path', 'eviction-overlap', 'claim-smaller']);
    await paste(lab, findings, 'claim-smaller');
    lab.expectCopy((await lab.api.get('PersistentVolumeClaim', 'app-data')).spec.volumeName);
    expect(idsOf(await findingsOf(lab))).toEqual(['eviction-overlap', 'released-volume']);
  },
);

test.concurrent('remarks on evictions once for all healthy Deployments', async ({ lab }) => {
  await Promise.all(['a', 'b'].map((name) => lab.deployApp({ name })));
  const { code, json } = await lab.storage('audit --fail-on warning -o json');
  expect(code).toBe(0);
  expect(json.findings.filter(({ id }) => id === 'eviction-overlap')).toMatchObject([
    { severity: 'info', message: expect.stringContaining('deploy/a, deploy/b') },
  ]);
});

test.concurrent('says why claims are Pending, in YAML too', async ({ lab }) => {
  lab.requireLab();
  await lab.api.create(claimOf('typo', { storageClassName: 'standrad' }));
  await lab.api.create(claimOf('early', { storageClassName: 'late' }));
  const { findings } = parse((await lab.storage('audit -o yaml')).stdout);
  expect(findings).toMatchObject([
    { id: 'pending-no-class', object: 'pvc/typo', fix: expect.stringContaining('Did you mean standard?') },
    { id: 'pending-no-pod', object: 'pvc/early' },
  ]);
});

test.concurrent('needs only the documented role, and with less says what it cannot see', async ({ lab }) => {
  await lab.deployApp();
  const [auditor, tenant, stranger] = await Promise.all(
    [{ clusterRules: rules }, { rules }, {}].map((rights) => lab.identity(rights)),
  );
  const whole = await lab.storage('audit -A -o json', { via: auditor });
  expect(whole.json.unreadable).toEqual([]);
  expect(idsOf(whole.json.findings.filter(({ namespace }) => namespace === lab.namespace))).toEqual([
    'eviction-overlap',
    'namespace-destroys',
  ]);

  const part = await lab.storage('audit -A', { via: tenant });
  expect(part.code).toBe(0);
  expect(part.stdout).toMatch(/deploy\/app +app-data +pvc-\w+ +standard +1Gi +RWO +\? /);
  expect(part.stdout).toContain('Recreate does not cover eviction');
  expect(part.stdout).toContain(
    'may not list csinodes, namespaces, nodes, persistentvolumes, storageclasses, volumeattachments,',
  );
  expect(part.stdout).toContain(`so this is namespace ${lab.namespace} alone`);

  expect(await lab.storage('audit', { via: stranger })).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('You may not list claims'),
  });
});

test.concurrent('an empty namespace passes, and a mistyped one does not', async ({ lab }) => {
  expect(await lab.storage('audit --fail-on info')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^No volumes in .*\n$/),
  });
  expect(await lab.storage(`audit -n ${lab.namespace}x`)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`Did you mean ${lab.namespace}`),
  });
});

test.concurrent("fits a terminal, and a volume's path stays text", async ({ lab }) => {
  await lab.deployApp({
    name: 'an-application',
    static: 'hostPath',
    edit: ({ volumes: [volume] }) => (volume.spec.hostPath.path += '/\x1b]0;title\x07'),
  });
  const terminal = lab.terminal('audit');
  const { text } = await terminal.ended();
  expect(text).toMatch(/^WORKLOAD +CLAIM +SIZE +MODE +POLICY\n.*\n\(-o wide adds node, class, volume\)/);
  expect(text.replaceAll('\n', '')).toContain('\\u001b]0;title\\u0007');
  expect(terminal.raw).not.toContain('\x1b]');
});
