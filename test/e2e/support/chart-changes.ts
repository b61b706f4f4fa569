import { expect } from '../harness/index.ts';
import { claim, statefulSet } from './by-hand.ts';
import { PVC } from './expectations.ts';
import { untilAllReady } from './statefulsets.ts';

// Two versions of an application, for each kind of change that `migrate --to` makes.

const LABELS = { app: 'app' };
const container = (mounts, image = 'busybox:1.37.0') => ({
  name: 'main',
  image,
  command: ['sleep', '3600'],
  volumeMounts: Object.entries(mounts).map(([name, mountPath]) => ({ name, mountPath })),
});
const byName = (claims) =>
  Object.entries(claims).map(([name, claimName]) => ({ name, persistentVolumeClaim: { claimName } }));

export const service = (spec = {}, name = 'app') => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name },
  spec: { selector: LABELS, ports: [{ name: 'http', port: 80 }], ...spec },
});

/** `claims` has each volume's claim. The volume is mounted at `/<volume>`. */
export function deployment(claims, { name = 'app', labels = LABELS } = {}) {
  const mounts = Object.fromEntries(Object.keys(claims).map((volume) => [volume, `/${volume}`]));
  // An empty list would read as drift, since the API server drops it.
  const pod =
    Object.keys(claims).length > 0
      ? { containers: [container(mounts)], volumes: byName(claims) }
      : { containers: [{ ...container({}), volumeMounts: undefined }] };
  const template = { metadata: { labels }, spec: pod };
  const spec = { replicas: 1, strategy: { type: 'Recreate' }, selector: { matchLabels: labels }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec };
}

/** A chart that puts its version on the pods and on the claim template, and has it in its settings. */
export function versioned(chart, { replicas = 2, annotations = undefined, ...spec } = {}) {
  const main = { ...container({ data: '/data' }), envFrom: [{ configMapRef: { name: 'settings' } }] };
  const template = { metadata: { labels: { ...LABELS, chart }, annotations }, spec: { containers: [main] } };
  const volumeClaimTemplates = [claim('data', {}, { labels: { chart } })];
  return [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data: { chart } },
    statefulSet({ replicas, template, volumeClaimTemplates, ...spec }),
  ];
}

const plain = (spec = {}) => [claim('old', spec), deployment({ data: 'old' })];
const OTHER = { app: 'app', component: 'main' };

/** `moves` has the claim that each old claim's data is in afterwards. */
export const CHANGES = {
  'a renamed claim beside a template': {
    old: [claim('config'), claim('media'), deployment({ data: 'config', media: 'media' })],
    fresh: [
      claim('app', { storageClassName: 'standard' }, { labels: { chart: 'new' } }),
      statefulSet(
        {},
        { containers: [container({ data: '/data', files: '/media' })], volumes: byName({ files: 'app' }) },
      ),
    ],
    moves: { config: 'data-app-0', media: 'app' },
  },
  'a Deployment with a renamed claim': {
    old: plain({ storageClassName: 'standard' }),
    fresh: [claim('new'), deployment({ data: 'new' })],
    moves: { old: 'new' },
  },
  'a Deployment with another selector': {
    old: [...plain(), service()],
    fresh: [claim('old'), deployment({ data: 'old' }, { labels: OTHER }), service({ selector: OTHER })],
    moves: { old: 'old' },
  },
  'a Deployment of another name, with a headless Service': {
    old: [...plain(), service()],
    fresh: [
      claim('new'),
      deployment({ data: 'new' }, { name: 'main', labels: OTHER }),
      service({ selector: OTHER, clusterIP: 'None' }),
    ],
    moves: { old: 'new' },
  },
  'a version label': {
    old: versioned('one'),
    fresh: versioned('two'),
    moves: { 'data-app-0': 'data-app-0', 'data-app-1': 'data-app-1' },
  },
  'a version label, with a Service that gets an address': {
    old: [...versioned('one', { replicas: 1 }), service({ clusterIP: 'None' })],
    fresh: [...versioned('two', { replicas: 1 }), service()],
    moves: { 'data-app-0': 'data-app-0' },
  },
  'a Deployment without claims, with another selector': {
    old: [deployment({})],
    fresh: [deployment({}, { labels: OTHER })],
    moves: {},
  },
  'only a Service': {
    old: [...plain(), service({ type: 'NodePort' })],
    fresh: [...plain(), service({ clusterIP: 'None' })],
    moves: { old: 'old' },
    keepsPods: true,
  },
};

const workloadIn = (objects) => objects.find(({ apiVersion }) => apiVersion === 'apps/v1');

export const podUids = async (lab) =>
  (await lab.api.list('Pod')).filter(({ spec }) => !spec.schedulingGates).map(({ metadata }) => metadata.uid);

/** The workload of these manifests runs as they define it, with their Services and settings. */
async function expectRuns(lab, objects) {
  const { kind, metadata, spec } = workloadIn(objects);
  const live = await untilAllReady(lab, kind, metadata.name, spec.replicas);
  expect(live.spec.selector).toEqual(spec.selector);
  expect(live.spec.template).toMatchObject(JSON.parse(JSON.stringify(spec.template)));
  expect(live.spec.volumeClaimTemplates?.map((one) => one.metadata.labels)).toEqual(
    spec.volumeClaimTemplates?.map((one) => one.metadata.labels),
  );
  const pods = (await lab.api.list('Pod')).filter((pod) => !pod.spec.schedulingGates);
  expect(pods).toMatchObject(
    Array(spec.replicas).fill({ metadata: { labels: spec.template.metadata.labels } }),
  );
  for (const wanted of objects.filter((one) => one.kind === 'Service')) {
    const { spec: actual } = await lab.api.get('Service', wanted.metadata.name);
    expect(actual).toMatchObject(wanted.spec);
    expect(actual.clusterIP === 'None').toBe(wanted.spec.clusterIP === 'None');
  }
  for (const wanted of objects.filter((one) => one.kind === 'ConfigMap'))
    expect((await lab.api.get('ConfigMap', wanted.metadata.name)).data).toEqual(wanted.data);
}

/** The old version, running on known data. `install` may deploy it. */
export async function beforeChange(lab, { old, fresh, moves, keepsPods = false }, install?) {
  if (install) await install(old);
  else for (const object of old) await lab.api.apply(structuredClone(object), 'kubectl');
  await expectRuns(lab, old);
  const pods = await podUids(lab);
  const services = () => lab.api.list('Service').then((all) => all.map(({ spec }) => spec));
  const oldServices = await services();
  const disks = await Promise.all(
    Object.keys(moves).map(async (name) => ({
      name,
      seed: await lab.data.seed(name),
      volume: (await lab.api.get(PVC, name)).spec.volumeName,
    })),
  );
  async function expectOn(objects, claimOf) {
    await expectRuns(lab, objects);
    for (const { name, seed, volume } of disks) {
      expect((await lab.api.get(PVC, claimOf(name))).spec.volumeName).toBe(volume);
      await lab.data.expect(claimOf(name), seed);
    }
    await lab.api.untilAll(PVC, (all) => all.length === disks.length);
    const workloads = [...(await lab.api.list('StatefulSet')), ...(await lab.api.list('Deployment'))];
    expect(workloads).toHaveLength(1);
    if (keepsPods) expect(await podUids(lab)).toEqual(pods);
  }
  return {
    subject: `${workloadIn(old).kind.toLowerCase()}/app`,
    expectNew: () => expectOn(fresh, (name) => moves[name]),
    async expectOld() {
      await expectOn(old, (name) => name);
      expect(await services(), 'the Services, with their old addresses').toEqual(oldServices);
    },
  };
}
