import { describe, expect, test } from 'vitest';
import { object } from './migrate/world.ts';
import { addSet, planOperation, targeting } from './world.ts';

const HELM = { annotations: { 'meta.helm.sh/release-name': 'wiki' } };
const flux = (group) => ({
  labels: { [`${group}.toolkit.fluxcd.io/name`]: 'wiki', [`${group}.toolkit.fluxcd.io/namespace`]: 'ops' },
});
const MARKS = {
  Helm: HELM,
  Application: { labels: { 'argocd.argoproj.io/instance': 'wiki' } },
  Kustomization: flux('kustomize'),
  HelmRelease: { ...HELM, ...flux('helm') },
};
const RECONCILERS = ['Application', 'Kustomization', 'HelmRelease'];
const OPTIONS = {
  rename: {},
  rebind: { claim: 'home', replace: true },
  resize: targeting('StatefulSet', 'db'),
  move: {},
};
const COMMANDS = Object.keys(OPTIONS);

function planUnder(command, kind, { owned = ['deployment', 'claim', 'set'], seen = true, ...options } = {}) {
  const change = (world) => {
    addSet(world);
    for (const name of owned) Object.assign(world[name].metadata, MARKS[kind]);
    const spec = kind === 'Application' ? { syncPolicy: { automated: {} } } : {};
    if (seen && kind !== 'Helm') world.add(object(kind, 'wiki', { spec }, { namespace: 'ops' }));
  };
  return planOperation(command, change, { ...OPTIONS[command], ...options });
}

function planWithKeda(command, annotations = {}) {
  const scaleTargetRef = command === 'resize' ? { kind: 'StatefulSet', name: 'db' } : { name: 'app' };
  const change = (world) => {
    addSet(world);
    world.add(object('ScaledObject', 'app', { spec: { scaleTargetRef } }, { annotations }));
  };
  return planOperation(command, change, OPTIONS[command]);
}

const isPausing = ({ action }) => action.endsWith('pause');
const ownersSteps = ({ steps }) =>
  steps
    .filter((step) => isPausing(step) || step.stage === 'finish')
    .map(({ stage, action, object }) => `${stage}: ${action} ${object.kind}`);
const idsOf = ({ findings }, severity) =>
  findings.filter((one) => one.severity === severity).map(({ id }) => id);

function expectPausedThroughout({ steps, undo }) {
  for (const list of [steps, undo]) {
    const actions = list.map(({ action }) => action);
    const changes = actions.flatMap((action, index) =>
      ['stop', 'start', 'create', 'rebind'].includes(action) ? [index] : [],
    );
    expect(actions).toContain('pause');
    expect(actions.indexOf('pause')).toBeLessThan(changes[0]);
    expect(actions.indexOf('unpause')).toBeGreaterThan(changes.at(-1));
  }
}

describe('what is paused, and what is left to finish', () => {
  const DELETE = 'finish: delete PersistentVolumeClaim';
  const until = (stage, kind) => [`prepare: pause ${kind}`, `${stage}: unpause ${kind}`];
  test.for([
    ['rename', 'Helm', [DELETE]],
    ['rename', 'Application', [...until('finish', 'Application'), DELETE]],
    ...['Kustomization', 'HelmRelease'].map((kind) => ['rename', kind, until('finish', kind)]),
    ...['rebind', 'resize', 'move'].map((command) => [command, 'Helm', []]),
    ...RECONCILERS.flatMap((kind) => [
      ['rebind', kind, until('cleanup', kind)],
      ['resize', kind, until('finish', kind)],
      ['move', kind, until('finish', kind)],
    ]),
  ])('%s under %s', ([command, kind, expected]) => {
    const plan = planUnder(command, kind);
    expect(idsOf(plan, 'error')).toEqual([]);
    expect(idsOf(plan, 'warning')).toContain('source-owned');
    expect(ownersSteps(plan)).toEqual(expected);
    expect(plan.notes.some((note) => note.includes('storage finish'))).toBe(
      expected.some((step) => step.startsWith('finish')),
    );
    if (kind !== 'Helm') expectPausedThroughout(plan);
  });

  test.for([
    ['rename', until('finish', 'Application')],
    ['move', until('cleanup', 'Application')],
  ])('%s of a claim that is not in the source of its Deployment', ([command, expected]) => {
    expect(ownersSteps(planUnder(command, 'Application', { owned: ['deployment'] }))).toEqual(expected);
  });

  test.for(COMMANDS)('%s with KEDA', (command) => {
    const plan = planWithKeda(command);
    expect(ownersSteps(plan)).toEqual(until('cleanup', 'ScaledObject'));
    expectPausedThroughout(plan);
    const pinned = planWithKeda(command, { 'autoscaling.keda.sh/paused-replicas': '1' });
    expect(idsOf(pinned, 'error')).toEqual(['cannot-pause']);
  });
});

test.for(COMMANDS)('%s needs --source-paused for a source that it cannot see', (command) => {
  for (const kind of RECONCILERS) {
    expect(idsOf(planUnder(command, kind, { seen: false }), 'error')).toEqual(['cannot-pause']);
    const plan = planUnder(command, kind, { seen: false, sourcePaused: true });
    expect(idsOf(plan, 'error')).toEqual([]);
    expect(idsOf(plan, 'warning')).toContain('source-paused');
    expect(plan.steps.filter(isPausing)).toEqual([]);
  }
});

test('rename under Flux leaves the old claim to the user', () => {
  expect(planUnder('rename', 'Kustomization').notes).toContain('kubectl delete pvc/home -n ci');
});

test.for([
  ['rename', ['source-changed']],
  ['rename', ['source-changed', 'users-elsewhere'], { toNamespace: 'prod' }],
  ['rebind', ['volume-displaced']],
  ['resize', ['source-changed', 'cannot-shrink']],
  ['move', ['source-changed', 'older-data']],
])('a rollback of %s warns of %s', ([command, ids, options]) => {
  expect(planUnder(command, 'Helm', options).undoWarnings.map(({ id }) => id)).toEqual(ids);
});

describe('a disk that a sync could destroy', () => {
  const retains = ({ steps, undo }) =>
    [steps, undo].map((list) =>
      list.filter(({ action }) => action === 'set-policy').map(({ policy }) => policy),
    );

  test.for([
    ['Flux', { labels: { 'kustomize.toolkit.fluxcd.io/force': 'enabled' } }],
    ['Argo CD', { annotations: { 'argocd.argoproj.io/sync-options': 'Force=true,Replace=true' } }],
  ])('stays retained after a resize, if %s replaces its claim by force', ([, marks]) => {
    expect(retains(planOperation('resize'))).toEqual([[], []]);
    const forced = planOperation('resize', (world) => Object.assign(world.claim.metadata, marks));
    expect(retains(forced)).toEqual([['Retain'], ['Retain']]);
  });

  test.for([
    ['Delete', ['volume-in-source']],
    ['Retain', []],
  ])('with %s in its chart, --replace has the errors %j', ([policy, errors]) => {
    const inChart = ({ volume }) => {
      Object.assign(volume.metadata, HELM);
      volume.spec.persistentVolumeReclaimPolicy = policy;
    };
    expect(idsOf(planOperation('rebind', inChart, OPTIONS.rebind), 'error')).toEqual(errors);
  });
});
