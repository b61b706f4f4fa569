import { once } from 'node:events';
import * as fs from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { FULL_SUITE, sample } from '../full-suite.ts';
import { BASE, CLAIM, claimPatch, DEPLOYMENT, deploymentPatch, test } from './repository.ts';

const prod = (fields, files = {}) => ({
  ...BASE,
  'prod/kustomization.yaml': `resources: [../base]\n${fields}\n`,
  ...files,
});
const SIZE = claimPatch('spec: {resources: {requests: {storage: 9Gi}}}');

async function expectUntouched(repository, args, status, message, options) {
  const before = repository.files();
  const result = await repository.convert(`${args} --in-place`, options);
  expect(result).toMatchObject({ status, stdout: '', stderr: expect.stringMatching(message) });
  expect(result.stderr).not.toMatch(/^\s+at /m);
  expect(repository.files()).toEqual(before);
  expect(fs.readdirSync(repository.temporary)).toEqual([]);
}

describe('convert -k writes nothing, and names the cause', () => {
  test.for(
    sample(
      [
        [
          'a patch that the StatefulSet cannot take',
          prod('patches:\n- path: size.yaml\n- {path: copy.yaml, target: {kind: Deployment}}', {
            'prod/size.yaml': SIZE,
            'prod/copy.yaml': '- {op: copy, from: /spec/strategy/type, path: /metadata/labels/rollout}\n',
          }),
          /would no longer build[^]*\| .*strategy[^]*Look at prod\/copy\.yaml\./,
        ],
        [
          'a patch that would give another result',
          prod('patches: [{path: size.yaml}, {path: keep.yaml}]', {
            'prod/size.yaml': SIZE,
            'prod/keep.yaml': deploymentPatch('  finalizers: [example.test/keep]'),
          }),
          /sts\/wiki with the wrong metadata\.finalizers[^]*Look at prod\/keep\.yaml\./,
        ],
        [
          'a patch for other StatefulSets that would reach the new one',
          prod(
            `patches:\n- target: {kind: StatefulSet}\n  patch: '[{"op": "add", "path": "/spec/replicas", "value": 3}]'`,
          ),
          /the wrong spec\.replicas[^]*Look at prod\/kustomization\.yaml, patches\[0\]\./,
        ],
        [
          'a patch for all Services that would change the new one',
          prod(
            `patches:\n- target: {kind: Service}\n  patch: '[{"op": "add", "path": "/spec/type", "value": "NodePort"}]'`,
          ),
          /svc\/wiki-headless with the wrong spec\.type[^]*patches\[0\]\.\s+The target of that patch would also select the new headless/,
        ],
        [
          'a patch by label that the new Service cannot take',
          prod(
            `patches:\n- target: {labelSelector: tier=web}\n  patch: '[{"op": "add", "path": "/spec/template/spec/hostname", "value": "a"}]'`,
          ),
          /no longer build[^]*patches\[0\]\.\s+The target of that patch would also select the new headless/,
        ],
        [
          'annotations that record the transformers',
          prod('namespace: docs\nbuildMetadata: [transformerAnnotations]'),
          /Look at prod\/kustomization\.yaml, buildMetadata\./,
        ],
        [
          'a transformer',
          prod('transformers: [transformer.yaml]', {
            'prod/transformer.yaml':
              'apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: t}\npath: wait.yaml\ntarget: {kind: Deployment}\n',
            'prod/wait.yaml': deploymentPatch('spec: {minReadySeconds: 5}'),
          }),
          /the wrong spec\.minReadySeconds[^]*Look at prod\/transformer\.yaml\./,
        ],
        [
          'a patch of the claim where its Deployment is not',
          {
            'disk/kustomization.yaml': 'resources: [claim.yaml]\npatches: [{path: size.yaml}]\n',
            'disk/claim.yaml': CLAIM,
            'disk/size.yaml': SIZE,
            'prod/kustomization.yaml': 'resources: [../disk, deployment.yaml]\n',
            'prod/deployment.yaml': DEPLOYMENT,
          },
          /disk\/size\.yaml: This patch changes pvc\/wiki-data in a/,
        ],
        [
          "a replacement that reads the claim's name",
          prod(`replacements:
- source: {kind: PersistentVolumeClaim}
  targets: [{select: {kind: Deployment}, fieldPaths: [metadata.labels.tier]}]`),
          /prod\/kustomization\.yaml, replacements\[0\]: This replacement reads metadata\.name of pvc\/wiki-data/,
        ],
        [
          'replicas that share the claim',
          prod('replicas: [{name: wiki, count: 3}]'),
          /pvc\/wiki-data in prod: 3 replicas/,
        ],
      ],
      2,
    ),
  )('%s', async ([, files, message], { repository }) => {
    repository.write(files);
    await expectUntouched(repository, '-k prod', 3, message);
  });

  test('overlays that disagree about a claim, until a flag settles it', async ({ repository }) => {
    repository.write(
      prod('patches: [{path: shared.yaml}]', {
        'prod/shared.yaml': claimPatch('spec: {accessModes: [ReadWriteMany]}'),
      }),
    );
    await expectUntouched(
      repository,
      '-k prod -k base',
      3,
      /template in base, but .* claim in prod[^]*prod\/shared\.yaml[^]*--claims keep/,
    );
    expect(
      (await repository.converted(['prod', 'base'], '--claims keep')).base.PersistentVolumeClaim,
    ).toBeDefined();
  });

  test.runIf(FULL_SUITE)(
    'a remote base, though one that holds nothing to convert is no obstacle',
    async ({ repository, onTestFinished }) => {
      const served = {
        '/wiki.yaml': `${CLAIM}---\n${DEPLOYMENT}`,
        '/account.yaml': 'apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: wiki}\n',
      };
      const server = createServer(({ url }, response) => response.end(served[url])).listen(0, '127.0.0.1');
      onTestFinished(() => void server.close());
      await once(server, 'listening');
      const address = `http://127.0.0.1:${server.address().port}`;
      repository.write({
        ...BASE,
        'remote/kustomization.yaml': `resources: [${address}/wiki.yaml]\n`,
        'prod/kustomization.yaml': `resources: [../base, ${address}/account.yaml]\n`,
      });
      await expectUntouched(
        repository,
        '-k remote',
        3,
        /deploy\/wiki in remote: .*remote base, which cannot be rewritten: http.*\/wiki\.yaml/,
      );
      expect((await repository.converted(['prod'])).prod).toMatchObject({
        ServiceAccount: {},
        StatefulSet: {},
      });
    },
  );

  test.for(
    sample(
      [
        ['-k gone', {}, /Cannot read gone: no such file/],
        ['-k plain', { 'plain/claim.yaml': CLAIM }, /plain is not a folder with a kustomization[^]*-f plain/],
        ['-k base -f base', {}, /-k cannot be used with -f/],
        ['-k base --deployment wikki', {}, /Did you mean wiki\?/],
        [
          '-k prod',
          prod('patches: [{path: gone.yaml}]'),
          /cannot build prod:\n +\| [^]*gone\.yaml[^]*convert -f -/,
        ],
        ['-k prod', prod('components: [../prod]'), /cannot build prod:\n +\| .*cycle/],
        [
          '-k prod',
          prod('patches: [{path: size.yaml}]', { 'prod/size.yaml': 'a:\n\tb: c\n' }),
          /prod\/size\.yaml, line 2/,
        ],
        ['-f prod', prod(''), /no Kubernetes objects[^]*-k prod/],
      ],
      3,
    ),
  )('%s, with exit status 2', async ([args, files, message], { repository }) => {
    repository.write({ ...BASE, ...files });
    await expectUntouched(repository, args, 2, message);
  });

  test.for(sample(['INT', 'TERM']))('SIG%s during the proof', async (signal, { repository }) => {
    const bin = join(repository.root, 'bin');
    const kubectl = `#!/bin/sh
case "$2" in */kubectl-storage-*) kill -${signal} $PPID;; esac
PATH=\${PATH#*:} exec kubectl "$@"
`;
    fs.mkdirSync(bin);
    fs.writeFileSync(join(bin, 'kubectl'), kubectl, { mode: 0o755 });
    repository.write(BASE);
    await expectUntouched(repository, '-k base', 130, /Interrupted\. Nothing was changed/, {
      env: { PATH: `${bin}:${process.env.PATH}` },
    });
  });

  test('no kubectl', async ({ repository }) => {
    repository.write(BASE);
    await expectUntouched(repository, '-k base', 1, /kubectl is not on the PATH/, {
      env: { PATH: repository.temporary },
    });
  });
});

test('convert -k refuses files that a killed --in-place left half converted', async ({ repository }) => {
  repository.write(prod('patches: [{path: size.yaml}]', { 'prod/size.yaml': SIZE }));
  expect((await repository.convert('-k prod --in-place', { fault: 'kill rename 2' })).signal).toBe('SIGKILL');
  const left = repository.files();
  for (const args of ['-k prod', '-k prod --in-place']) {
    expect(await repository.convert(args)).toMatchObject({
      status: 3,
      stdout: '',
      stderr: expect.stringContaining('half converted'),
    });
  }
  expect(repository.files()).toEqual(left);
});

describe('convert -f', () => {
  test.for(['base', 'base/claim.yaml -f base/deployment.yaml'])(
    '%s warns that overlays are not seen',
    async (source, { repository }) => {
      repository.write(BASE);
      const { status, stderr } = await repository.convert(`-f ${source}`);
      expect([status, stderr]).toEqual([
        0,
        expect.stringMatching(/warning: base\/kustomization\.yaml: .*overlays.*not seen[^]*-k DIR/),
      ]);
    },
  );

  test('-R reads subdirectories, but no hidden one', async ({ repository }) => {
    repository.write({
      'apps/disks/claim.yaml': CLAIM,
      'apps/wiki/v1/app.yaml': DEPLOYMENT,
      'apps/.github/ci.yaml': 'on: push\n',
    });
    expect((await repository.convert('-f apps')).status).toBe(2);
    const { status, stderr } = await repository.convert('-R -f apps --in-place');
    expect([status, stderr]).toEqual([
      0,
      expect.stringContaining('--to <(kubectl storage convert -f apps -R --deployment wiki)'),
    ]);
    expect(repository.files()['apps/wiki/v1/app.yaml']).toContain('volumeClaimTemplates');
  });
});
