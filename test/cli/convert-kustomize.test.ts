import * as fs from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { FULL_SUITE, sample } from '../full-suite.ts';
import {
  BASE,
  CLAIM,
  claimPatch,
  component,
  DEPLOYMENT,
  deploymentPatch,
  objectsOf,
  test,
} from './repository.ts';

const FIXTURES = 'test/fixtures/kustomize';
const OVERLAYS = ['overlays/prod', 'overlays/staging'];
const overlay = (fields) => `resources: [../base]\n${fields}\n`;
const podOf = ({ StatefulSet }) => StatefulSet.spec.template.spec;
const templatesOf = ({ StatefulSet }) => StatefulSet.spec.volumeClaimTemplates;
const sizesOf = (build) =>
  Object.fromEntries(
    templatesOf(build).map(({ metadata, spec }) => [metadata.name, spec.resources.requests.storage]),
  );
const namesOf = ({ objects }) => objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`).toSorted();
const WEB = DEPLOYMENT.replaceAll('wiki', 'web').replace(/ {10}volumeMounts:[^]*/, '');
const DISKLESS = DEPLOYMENT.replace(/ {10}volumeMounts:[^]*/, '');

describe('a base with two overlays and a component', () => {
  test('builds the conversion of what it built before, and changes no more text than it must', async ({
    repository,
  }) => {
    fs.cpSync(join(FIXTURES, 'before'), repository.cwd, { recursive: true });
    const wanted = {};
    for (const folder of OVERLAYS) {
      wanted[folder] = objectsOf(
        (await repository.convert('-f -', { input: await repository.build(folder) })).stdout,
      );
    }
    const result = await repository.converted(OVERLAYS);

    for (const folder of OVERLAYS) {
      expect(result[folder].objects).toHaveLength(wanted[folder].length);
      expect(result[folder].objects).toEqual(expect.arrayContaining(wanted[folder]));
    }
    const files = repository.files();
    for (const [name, text] of Object.entries(files)) {
      const changed = join(FIXTURES, 'after', name);
      expect(text, name).toBe(
        fs.readFileSync(fs.existsSync(changed) ? changed : join(FIXTURES, 'before', name), 'utf8'),
      );
    }
    expect(result.stderr).toContain('kubectl storage migrate prod-wiki -n prod --to overlays/prod\n');
    expect(result.stderr).toContain('kubectl storage migrate wiki -n staging --to overlays/staging\n');
    expect(fs.readdirSync(repository.temporary)).toEqual([]);

    expect((await repository.converted(OVERLAYS)).stderr).toMatch(/^Nothing to convert/);
    expect(repository.files()).toEqual(files);
  });

  test('without --in-place, prints that build and changes nothing', async ({ repository }) => {
    fs.cpSync(join(FIXTURES, 'before'), repository.cwd, { recursive: true });
    const files = repository.files();
    const { status, stdout, stderr } = await repository.convert('-k overlays/prod');
    expect([status, repository.files()]).toEqual([0, files]);
    expect(stderr).toContain('--in-place would rewrite overlays/prod/storage.yaml');
    expect(stderr).toMatch(/warning: overlays\/staging: .* was not named/);
    expect(objectsOf(stdout)).toEqual(
      (await repository.converted(['overlays/prod']))['overlays/prod'].objects,
    );
  });

  test('takes the flags of migrate, with names as the files have them', async ({ repository }) => {
    fs.cpSync(join(FIXTURES, 'before'), repository.cwd, { recursive: true });
    const flags = '--deployment wiki --name kb --template data=pages --service peers';
    const prod = (await repository.converted(OVERLAYS, flags))['overlays/prod'];
    expect(prod.StatefulSet).toMatchObject({
      metadata: { name: 'prod-kb' },
      spec: { serviceName: 'prod-peers', replicas: 1 },
    });
    expect(sizesOf(prod)).toEqual({ pages: '50Gi' });
    expect(podOf(prod).containers.map(({ volumeMounts }) => volumeMounts[0].name)).toEqual([
      'pages',
      'pages',
    ]);
  });

  test.runIf(FULL_SUITE)(
    'keeps a claim in all overlays when one of its names is given',
    async ({ repository }) => {
      fs.cpSync(join(FIXTURES, 'before'), repository.cwd, { recursive: true });
      const result = await repository.converted(OVERLAYS, '--keep-claim prod-wiki-data');
      const sizes = OVERLAYS.map(
        (folder) => result[folder].PersistentVolumeClaim.spec.resources.requests.storage,
      );
      expect(sizes).toEqual(['50Gi', '5Gi']);
    },
  );
});

describe.runIf(FULL_SUITE)('patches', () => {
  test('one file for the Deployment and the claim, and an inline one, in patchesStrategicMerge', async ({
    repository,
  }) => {
    const inline = JSON.stringify(claimPatch('spec: {storageClassName: fast}'));
    repository.write({
      ...BASE,
      'prod/kustomization.yaml': overlay(`patchesStrategicMerge:\n- both.yaml\n- ${inline}`),
      'prod/both.yaml': `${claimPatch('spec: {resources: {requests: {storage: 9Gi}}}')}---\n${deploymentPatch('spec: {minReadySeconds: 5}')}`,
    });
    const { prod } = await repository.converted(['prod']);
    expect(prod.StatefulSet.spec.minReadySeconds).toBe(5);
    expect(templatesOf(prod)[0].spec).toMatchObject({
      storageClassName: 'fast',
      resources: { requests: { storage: '9Gi' } },
    });
  });

  test('merge patches with a target and no apiVersion', async ({ repository }) => {
    repository.write({
      ...BASE,
      'prod/kustomization.yaml': overlay(`patches:
- {path: size.yaml, target: {kind: PersistentVolumeClaim}}
- target: {kind: Deployment}
  patch: '{kind: Deployment, metadata: {name: any}, spec: {minReadySeconds: 4}}'`),
      'prod/size.yaml':
        'kind: PersistentVolumeClaim\nmetadata: {name: any}\nspec: {resources: {requests: {storage: 9Gi}}}\n',
    });
    const { prod } = await repository.converted(['prod']);
    expect([prod.StatefulSet.spec.minReadySeconds, sizesOf(prod)]).toEqual([4, { data: '9Gi' }]);
  });

  test('one that moves inline keeps the line end of its last value', async ({ repository }) => {
    const note = claimPatch('  annotations:\n    note: |\n      one\n      two');
    repository.write({
      ...BASE,
      'prod/kustomization.yaml': overlay('patches: [{path: both.yaml}]'),
      'prod/both.yaml': `${deploymentPatch('spec: {minReadySeconds: 4}')}---\n${note}`,
    });
    const { prod } = await repository.converted(['prod']);
    expect(templatesOf(prod)[0].metadata.annotations).toEqual({ note: 'one\ntwo\n' });
  });

  test('one for all Deployments stays for the others, and leaves other StatefulSets alone', async ({
    repository,
  }) => {
    repository.write({
      ...BASE,
      'prod/web.yaml': `${WEB}---\n${WEB.replace('Deployment', 'StatefulSet').replaceAll('web', 'db')}`,
      'prod/kustomization.yaml':
        'resources: [../base, web.yaml]\npatches: [{path: node.yaml, target: {kind: Deployment}}]\n',
      'prod/node.yaml': deploymentPatch('spec: {template: {spec: {nodeName: big}}}'),
    });
    const { prod } = await repository.converted(['prod']);
    const placed = prod.objects.filter(({ spec }) => spec.template?.spec.nodeName === 'big');
    expect(namesOf({ objects: placed })).toEqual(['Deployment web', 'StatefulSet wiki']);
    expect(repository.files()['prod/kustomization.yaml'].match(/node\.yaml/g)).toHaveLength(2);
  });

  test('a component for any Deployment or claim goes on serving an application that is not named', async ({
    repository,
  }) => {
    repository.write({
      ...BASE,
      'fast/kustomization.yaml': component(`patches:
- target: {kind: Deployment}
  patch: '[{"op": "add", "path": "/spec/minReadySeconds", "value": 5}]'
- target: {kind: PersistentVolumeClaim}
  patch: '[{"op": "add", "path": "/spec/storageClassName", "value": "fast"}]'`),
      'prod/kustomization.yaml': overlay('components: [../fast]'),
      'blog/kustomization.yaml': 'resources: [blog.yaml]\ncomponents: [../fast]\n',
      'blog/blog.yaml': `${CLAIM}---\n${DEPLOYMENT}`.replaceAll('wiki', 'blog'),
    });
    const blog = await repository.build('blog');
    const { prod } = await repository.converted(['prod']);
    expect([prod.StatefulSet.spec.minReadySeconds, templatesOf(prod)[0].spec.storageClassName]).toEqual([
      5,
      'fast',
    ]);
    expect(await repository.build('blog')).toBe(blog);
  });

  test('by label, by pattern, and by a name that has a prefix already', async ({ repository }) => {
    const set = (target, field) =>
      `- target: ${target}\n  patch: '[{"op": "add", "path": "/spec/template/spec/${field}", "value": "x"}]'`;
    repository.write({
      ...BASE,
      'eu/kustomization.yaml': overlay('namePrefix: eu-\nnameSuffix: "-1"'),
      'prod/kustomization.yaml': `resources: [../eu]\npatches:\n${[
        set('{kind: Deployment, labelSelector: "tier in (web,api),!legacy"}', 'nodeName'),
        set('{kind: Deployment, name: "wik.*"}', 'schedulerName'),
        set('{group: apps, name: eu-wiki-1}', 'priorityClassName'),
        set('{kind: Deployment, labelSelector: tier=db}', 'runtimeClassName'),
      ].join('\n')}\n`,
    });
    const { prod } = await repository.converted(['prod']);
    expect(Object.keys(podOf(prod))).toEqual([
      'containers',
      'nodeName',
      'priorityClassName',
      'schedulerName',
    ]);
    expect(namesOf(prod)).toEqual(['Service eu-wiki-headless-1', 'StatefulSet eu-wiki-1']);
  });

  test('one that appends to the volumes still finds a list, and one with nothing left goes', async ({
    repository,
  }) => {
    repository.write({
      ...BASE,
      'prod/kustomization.yaml': overlay(`patches:
- {path: strategy.yaml, target: {kind: Deployment, name: wiki}}
- {path: cache.yaml, target: {kind: Deployment, name: wiki}}`),
      'prod/strategy.yaml': '- {op: remove, path: /spec/strategy}\n',
      'prod/cache.yaml':
        '- {op: add, path: /spec/template/spec/volumes/-, value: {name: cache, emptyDir: {}}}\n',
    });
    const { prod, stderr } = await repository.converted(['prod']);
    expect(podOf(prod).volumes).toEqual([{ name: 'cache', emptyDir: {} }]);
    expect(stderr).toContain('prod/strategy.yaml: No kustomization uses this file any more');
  });

  test("an autoscaler's patch that repeats its target", async ({ repository }) => {
    const scaler = (max) => `apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: wiki}
spec: {maxReplicas: ${max}, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: wiki}}
`;
    repository.write({
      ...BASE,
      'base/deployment.yaml': `${DEPLOYMENT}---\n${scaler(1)}`,
      'prod/kustomization.yaml': overlay('namePrefix: prod-\npatches: [{path: hpa.yaml}]'),
      'prod/hpa.yaml': scaler(3),
    });
    const { prod } = await repository.converted(['prod'], '--other-replicas empty');
    expect(prod.HorizontalPodAutoscaler.spec).toMatchObject({
      maxReplicas: 3,
      scaleTargetRef: { kind: 'StatefulSet', name: 'prod-wiki' },
    });
  });

  test('an overlay that deletes the application also loses the new Service', async ({ repository }) => {
    repository.write({
      ...BASE,
      'prod/kustomization.yaml': overlay(''),
      'edge/kustomization.yaml': 'resources: [../base, web.yaml]\npatches: [{path: without.yaml}]\n',
      'edge/web.yaml': WEB,
      'edge/without.yaml': `${deploymentPatch('$patch: delete')}---\n${claimPatch('$patch: delete')}`,
    });
    expect(namesOf((await repository.converted(['prod', 'edge'])).edge)).toEqual(['Deployment web']);
  });

  test('a base that one build has twice', async ({ repository }) => {
    repository.write({
      ...BASE,
      'a/kustomization.yaml': overlay('namePrefix: a-'),
      'b/kustomization.yaml': overlay('namePrefix: b-'),
      'all/kustomization.yaml': 'resources: [../a, ../b]\npatches: [{path: size.yaml}]\n',
      'all/size.yaml': claimPatch('spec: {resources: {requests: {storage: 9Gi}}}').replace(
        'wiki-data',
        'b-wiki-data',
      ),
    });
    const { all } = await repository.converted(['all']);
    const statefulSets = all.objects.filter(({ kind }) => kind === 'StatefulSet');
    expect(statefulSets.map((StatefulSet) => sizesOf({ StatefulSet }).data)).toEqual(['1Gi', '9Gi']);
  });

  test('a claim that has its name already is patched together with its template', async ({ repository }) => {
    const named = (text) => text.replace('wiki-data', 'data-wiki-0');
    repository.write({
      ...Object.fromEntries(Object.entries(BASE).map(([name, text]) => [name, named(text)])),
      'prod/kustomization.yaml': overlay('patches: [{path: size.yaml}]'),
      'prod/size.yaml': named(claimPatch('spec: {resources: {requests: {storage: 9Gi}}}')),
    });
    const { prod } = await repository.converted(['prod']);
    expect([prod.PersistentVolumeClaim.spec.resources.requests.storage, sizesOf(prod).data]).toEqual([
      '9Gi',
      '9Gi',
    ]);
  });
});

describe('replacements and vars', () => {
  test('follow the Deployment and the claim, as target and as source, inline and in a file', async ({
    repository,
  }) => {
    repository.write({
      ...BASE,
      'prod/kustomization.yaml': overlay(`configMapGenerator:
- {name: site, literals: [size=20Gi, image=, modes=]}
replacements:
- path: size.yaml
- source: {kind: Deployment, name: wiki, fieldPath: spec.template.spec.containers.0.image}
  targets: [{select: {kind: ConfigMap}, fieldPaths: [data.image]}]
- source: {kind: PersistentVolumeClaim, fieldPath: spec.accessModes.0}
  targets: [{select: {kind: ConfigMap}, fieldPaths: [data.modes]}]
- source: {kind: PersistentVolumeClaim, name: wiki-data}
  targets:
  - select: {kind: Deployment}
    fieldPaths: ["spec.template.spec.volumes.[name=data].persistentVolumeClaim.claimName"]`),
      'prod/size.yaml': `source: {kind: ConfigMap, name: site, fieldPath: data.size}
targets:
- select: {kind: PersistentVolumeClaim, name: wiki-data}
  fieldPaths: [spec.resources.requests.storage]
- select: {kind: Deployment, name: wiki}
  fieldPaths: ["spec.template.metadata.annotations.[example.test/size]"]
  options: {create: true}
`,
    });
    const { prod } = await repository.converted(['prod']);
    expect(sizesOf(prod)).toEqual({ data: '20Gi' });
    expect(prod.StatefulSet.spec.template.metadata.annotations).toEqual({ 'example.test/size': '20Gi' });
    expect(prod.ConfigMap.data).toMatchObject({ image: 'example.test/wiki:1', modes: 'ReadWriteOnce' });
  });

  test.runIf(FULL_SUITE)('a var reads from the StatefulSet', async ({ repository }) => {
    repository.write({
      ...BASE,
      'base/deployment.yaml': DEPLOYMENT.replace('          volumeMounts:', '          args: [$(NAME)]\n$&'),
      'prod/kustomization.yaml': overlay(
        'namePrefix: prod-\nvars: [{name: NAME, objref: {apiVersion: apps/v1, kind: Deployment, name: wiki}}]',
      ),
    });
    expect(podOf((await repository.converted(['prod'])).prod).containers[0].args).toEqual(['prod-wiki']);
  });
});

describe.runIf(FULL_SUITE)('what only the build supplies', () => {
  const MOUNT = `spec:
  template:
    spec:
      containers: [{name: wiki, volumeMounts: [{name: data, mountPath: /data}]}]
      volumes: [{name: data, persistentVolumeClaim: {claimName: wiki-data}}]`;

  test('a mount and its claim, from a component that one overlay goes without', async ({ repository }) => {
    repository.write({
      'base/kustomization.yaml': 'resources: [deployment.yaml]\n',
      'base/deployment.yaml': DISKLESS,
      'disk/kustomization.yaml': component('resources: [claim.yaml]\npatches: [{path: mount.yaml}]'),
      'disk/claim.yaml': CLAIM,
      'disk/mount.yaml': deploymentPatch(MOUNT),
      'prod/kustomization.yaml': overlay('components: [../disk]\npatches: [{path: size.yaml}]'),
      'prod/size.yaml': claimPatch('spec: {resources: {requests: {storage: 9Gi}}}'),
      'dev/kustomization.yaml': overlay(''),
    });
    const { prod, dev, stderr } = await repository.converted(['prod', 'dev']);
    expect([sizesOf(prod), sizesOf(dev)]).toEqual([{ data: '9Gi' }, {}]);
    expect(podOf(prod)).toEqual({
      containers: [expect.objectContaining({ volumeMounts: [{ name: 'data', mountPath: '/data' }] })],
    });
    expect(stderr).toMatch(/deploy\/wiki in dev: In this overlay the Deployment has no claim/);
    expect(stderr).not.toContain('--to dev');
  });

  test('a claim in place of the emptyDir of the base', async ({ repository }) => {
    const volume = { name: 'data', persistentVolumeClaim: { claimName: 'wiki-data' } };
    repository.write({
      'base/kustomization.yaml': 'resources: [deployment.yaml]\n',
      'base/deployment.yaml': DEPLOYMENT.replace(/persistentVolumeClaim: .*/, 'emptyDir: {}'),
      'merge/kustomization.yaml': 'resources: [../base, claim.yaml]\npatches: [{path: mount.yaml}]\n',
      'merge/claim.yaml': CLAIM,
      'merge/mount.yaml': deploymentPatch(MOUNT.replace('persistentVolumeClaim', 'emptyDir: null, $&')),
      'json/kustomization.yaml':
        'resources: [../base, claim.yaml]\npatches: [{path: mount.json, target: {kind: Deployment}}]\n',
      'json/claim.yaml': CLAIM.replace('1Gi', '2Gi'),
      'json/mount.json': JSON.stringify([
        { op: 'replace', path: '/spec/template/spec/volumes/0', value: volume },
      ]),
    });
    const { merge, json, base } = await repository.converted(['merge', 'json', 'base']);
    expect([merge, json, base].map((build) => [sizesOf(build), podOf(build).volumes ?? []])).toEqual([
      [{ data: '1Gi' }, []],
      [{ data: '2Gi' }, []],
      [{}, [{ name: 'data', emptyDir: {} }]],
    ]);
  });

  test('an emptyDir in place of the claim of the base', async ({ repository }) => {
    const swap =
      'spec: {template: {spec: {volumes: [{name: data, persistentVolumeClaim: null, emptyDir: {}}]}}}';
    repository.write({
      ...BASE,
      'dev/kustomization.yaml': overlay('patches: [{path: scratch.yaml}]'),
      'dev/scratch.yaml': `${deploymentPatch(swap)}---\n${claimPatch('$patch: delete')}`,
    });
    const { base, dev } = await repository.converted(['base', 'dev']);
    expect([sizesOf(base), sizesOf(dev)]).toEqual([{ data: '1Gi' }, {}]);
    expect(podOf(dev).volumes).toMatchObject([{ name: 'data', emptyDir: {} }]);
  });

  test('a selector from a patch, and marks that Kustomize gives to claims but not to templates', async ({
    repository,
  }) => {
    repository.write({
      ...BASE,
      'base/deployment.yaml': DEPLOYMENT.replace(/ {2}selector:\n.*\n/, ''),
      'prod/kustomization.yaml': overlay(
        'labels: [{pairs: {team: docs}}]\ncommonAnnotations: {backup: nightly}\npatches: [{path: selector.yaml}]',
      ),
      'prod/selector.yaml': deploymentPatch('spec: {selector: {matchLabels: {app: wiki}}}'),
    });
    const { prod, stderr } = await repository.converted(['prod']);
    expect(prod.Service.spec).toEqual({ clusterIP: 'None', selector: { app: 'wiki' } });
    expect(templatesOf(prod)[0].metadata).toEqual({
      name: 'data',
      labels: { team: 'docs' },
      annotations: { backup: 'nightly' },
    });
    expect(stderr).toContain('prod/kustomization.yaml: A patch is added here');
  });

  test("the namespace and the name in a volume's claimRef", async ({ repository }) => {
    const volume =
      'apiVersion: v1\nkind: PersistentVolume\nmetadata: {name: disk}\nspec: {nfs: {path: /wiki}}\n';
    repository.write({
      ...BASE,
      'base/claim.yaml': `${CLAIM}  volumeName: disk\n---\n${volume}`,
      'a/kustomization.yaml': overlay('namespace: a\nnamePrefix: a-'),
      'b/kustomization.yaml': overlay('namespace: b'),
    });
    const { a, b } = await repository.converted(['a', 'b']);
    expect([a, b].map(({ PersistentVolume }) => PersistentVolume.spec)).toMatchObject([
      { persistentVolumeReclaimPolicy: 'Retain', claimRef: { namespace: 'a', name: 'data-a-wiki-0' } },
      { persistentVolumeReclaimPolicy: 'Retain', claimRef: { namespace: 'b', name: 'data-wiki-0' } },
    ]);
  });

  test('a headless Service of the base is used, under its prefix', async ({ repository }) => {
    const peers =
      'apiVersion: v1\nkind: Service\nmetadata: {name: peers}\nspec: {clusterIP: None, selector: {app: wiki}}\n';
    repository.write({
      ...BASE,
      'base/deployment.yaml': `${DEPLOYMENT}---\n${peers}`,
      'prod/kustomization.yaml': overlay('namePrefix: prod-'),
    });
    const { prod } = await repository.converted(['prod']);
    expect([prod.StatefulSet.spec.serviceName, ...namesOf(prod)]).toEqual([
      'prod-peers',
      'Service prod-peers',
      'StatefulSet prod-wiki',
    ]);
  });
});

test.runIf(FULL_SUITE)('follows a link to a base, and keeps CRLF in a patch', async ({ repository }) => {
  repository.write({
    ...BASE,
    'prod/kustomization.yaml': 'resources: [shared]\r\npatches:\r\n- path: size.yaml\r\n',
    'prod/size.yaml': claimPatch('spec: {resources: {requests: {storage: 9Gi}}} # more').replaceAll(
      '\n',
      '\r\n',
    ),
  });
  fs.symlinkSync('../base', join(repository.cwd, 'prod/shared'));
  expect(sizesOf((await repository.converted(['prod'])).prod)).toEqual({ data: '9Gi' });
  const { 'prod/size.yaml': patch, 'prod/kustomization.yaml': kustomization } = repository.files();
  expect(patch).toMatch(/^# more\r\n/);
  expect(patch + kustomization).not.toMatch(/[^\r]\n/);
});

test.for(sample(['apps, apps/base', 'apps/base, apps']))(
  'follows a link both to a folder and through it: %s',
  async (resources, { repository }) => {
    repository.write({
      ...Object.fromEntries(Object.entries(BASE).map(([name, text]) => [`apps/${name}`, text])),
      'apps/kustomization.yaml': 'resources: [web.yaml]\n',
      'apps/web.yaml': WEB,
      'prod/kustomization.yaml': `resources: [${resources}]\n`,
    });
    fs.symlinkSync('../apps', join(repository.cwd, 'prod/apps'));
    expect(sizesOf((await repository.converted(['prod'])).prod)).toEqual({ data: '1Gi' });
  },
);

test('says to restore the files before an overlay that was left out is converted', async ({ repository }) => {
  repository.write({ ...BASE, 'prod/kustomization.yaml': overlay('') });
  const { stderr } = await repository.converted(['base']);
  expect(stderr).toMatch(/warning: prod: [^]*-k prod as well\. After --in-place, restore the files first/);
});

test.for(
  sample([
    ['sets', '[{"op": "replace", "path": "/spec/storageClassName", "value": "fast"}]', 'fast'],
    [
      'removes',
      '{"kind": "PersistentVolumeClaim", "metadata": {"name": "any"}, "spec": {"storageClassName": null}}',
      undefined,
    ],
  ]),
)(
  'a shared component %s a class that only one overlay has set before',
  async ([, patch, expected], { repository }) => {
    const component = (text) =>
      `apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches:\n- target: {kind: PersistentVolumeClaim}\n  patch: '${text}'\n`;
    repository.write({
      ...BASE,
      'slow/kustomization.yaml': component(
        '[{"op": "add", "path": "/spec/storageClassName", "value": "slow"}]',
      ),
      'shared/kustomization.yaml': component(patch),
      'one/kustomization.yaml': overlay('components: [../shared]'),
      'two/kustomization.yaml': overlay('components: [../slow, ../shared]'),
    });
    const { one, two } = await repository.converted(['one', 'two']);
    expect([one, two].map((build) => templatesOf(build)[0].spec.storageClassName)).toEqual([
      expected,
      expected,
    ]);
  },
);
