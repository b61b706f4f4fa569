import { expect, test } from 'vitest';
import { keepAnnotations } from '../../../../src/storage/owners/marks.ts';
import { allSourcesOf, managerOf, reconcilerOf } from '../../../../src/storage/owners/sources.ts';

const ID = 'argocd.argoproj.io/tracking-id';
const INSTANCE = { 'app.kubernetes.io/instance': 'shop' };
const HELM = { 'meta.helm.sh/release-name': 'shop', 'meta.helm.sh/release-namespace': 'web' };
const flux = (group) => ({
  [`${group}.toolkit.fluxcd.io/name`]: 'shop',
  [`${group}.toolkit.fluxcd.io/namespace`]: 'flux',
});
const objectSet = (marks) =>
  Object.fromEntries(Object.entries(marks).map(([key, value]) => [`objectset.rio.cattle.io/${key}`, value]));
const app = (metadata) => ({ kind: 'Deployment', metadata: { name: 'app', namespace: 'web', ...metadata } });
const application = (namespace, status) => ({
  kind: 'Application',
  metadata: { name: 'shop', namespace },
  status,
});
const snapshotOf = (Application = []) => ({ namespace: 'web', objects: { Application }, unreadable: [] });
const listing = (name) => [
  application('argocd', { resources: [{ kind: 'Deployment', namespace: 'web', name }] }),
];

test.for([
  ['no marks', {}, [], []],
  ['Helm', { annotations: HELM, labels: INSTANCE }, [], ['Helm web/shop']],
  [
    'a HelmRelease',
    { annotations: HELM, labels: flux('helm') },
    [],
    ['Helm web/shop', 'HelmRelease flux/shop'],
  ],
  ['a Kustomization', { labels: flux('kustomize') }, [], ['Kustomization flux/shop']],
  [
    'k3s',
    { annotations: objectSet({ 'owner-gvk': 'k3s.cattle.io/v1, Kind=Addon', 'owner-name': 'shop' }) },
    [],
    ['Addon /shop'],
  ],
  [
    'Fleet',
    { annotations: { ...HELM, ...objectSet({ id: 'default-shop' }) } },
    [],
    ['Helm web/shop', 'Bundle /shop'],
  ],
  [
    "another controller's object set",
    { annotations: objectSet({ id: 'x', 'owner-gvk': '/v1, Kind=Service', 'owner-name': 'shop' }) },
    [],
    [],
  ],
  ['a tracking id', { annotations: { [ID]: 'shop:apps/Deployment:web/app' } }, [], ['Application /shop']],
  [
    'one with a namespace',
    { annotations: { [ID]: 'team_shop:apps/Deployment:web/app' } },
    [],
    ['Application team/shop'],
  ],
  ['one copied from another object', { annotations: { [ID]: 'shop:apps/Deployment:web/other' } }, [], []],
  ["Argo CD's own label", { labels: { 'argocd.argoproj.io/instance': 'shop' } }, [], ['Application /shop']],
  ['the instance label, listed', { labels: INSTANCE }, listing('app'), ['Application /shop']],
  ['the instance label, not listed', { labels: INSTANCE }, listing('other'), []],
  [
    'the instance label, written by Argo CD',
    { labels: INSTANCE, managedFields: [{ manager: 'argocd-controller' }] },
    [],
    ['Application /shop'],
  ],
])('the sources of an object with %s', ([, metadata, applications, expected]) => {
  const sources = allSourcesOf(snapshotOf(applications), app(metadata));
  expect(sources.map(({ kind, namespace = '', name }) => `${kind} ${namespace}/${name}`)).toEqual(expected);
});

test("a name without a namespace means the Application in Argo CD's own", () => {
  const applications = ['a-team', 'argocd'].map((namespace) =>
    application(namespace, { controllerNamespace: 'argocd' }),
  );
  expect(reconcilerOf(snapshotOf(applications), { kind: 'Application', name: 'shop' })).toBe(applications[1]);
});

test.for([
  [{}, undefined],
  [{ annotations: HELM }, 'helm'],
  [{ annotations: HELM, labels: flux('helm') }, 'helm-controller'],
  [{ labels: flux('kustomize') }, 'kustomize-controller'],
  [
    {
      annotations: { ...HELM, ...objectSet({ id: 'shop' }) },
      managedFields: [
        { manager: 'fleetagent', operation: 'Apply', fieldsV1: { 'f:spec': { 'f:selector': {} } } },
      ],
    },
    'fleetagent',
  ],
])('the field manager for %j is %s', ([metadata, manager]) => {
  expect(managerOf(app(metadata))).toBe(manager);
});

test('keeping an object from Argo CD leaves its other sync options', () => {
  const key = 'argocd.argoproj.io/sync-options';
  const object = app({ annotations: { [key]: 'Validate=false, Prune=confirm' } });
  expect(keepAnnotations(object, [{ kind: 'Application' }])).toEqual({
    [key]: 'Validate=false,Prune=false,Delete=false',
  });
});
