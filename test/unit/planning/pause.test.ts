import { describe, expect, test } from 'vitest';
import { onlyPauses } from '../../../src/engine/namespace-scope.ts';
import { holdPause, isPaused, releasePause } from '../../../src/storage/owners/pause.ts';
import { pauseKeda } from '../../../src/planning/autoscalers.ts';
import { PlanBuilder } from '../../../src/planning/builder.ts';
import { pauseSources } from '../../../src/planning/pause.ts';
import { asText } from '../as-text.ts';

const AUTOMATED = { syncPolicy: { automated: { selfHeal: true } } };
const argo = (name) => ({ labels: { 'argocd.argoproj.io/instance': name } });
const flux = (group, name) => ({
  labels: { [`${group}.toolkit.fluxcd.io/name`]: name, [`${group}.toolkit.fluxcd.io/namespace`]: 'ops' },
});
const owner = (kind, name, spec, metadata = {}) =>
  structuredClone({ kind, metadata: { name, namespace: 'ops', ...metadata }, spec });
const application = (name, metadata = {}, spec = AUTOMATED) => owner('Application', name, spec, metadata);
const generated = { ownerReferences: [{ kind: 'ApplicationSet', name: 'all' }] };
const set = (spec) => owner('ApplicationSet', 'all', spec, argo('root'));
const ignoring = (rule) => set({ ignoreApplicationDifferences: [rule] });
const ROLLING = { strategy: { type: 'RollingSync', rollingSync: { steps: [{}] } } };

function heldBy(journal, object) {
  holdPause(object, journal);
  return object;
}

function planFor(marks, owners, options = {}) {
  const objects = {};
  for (const one of owners) (objects[one.kind] ??= []).push(one);
  const deployment = { kind: 'Deployment', metadata: { name: 'app', namespace: 'web', ...marks } };
  const draft = new PlanBuilder({}, {}, 'web');
  pauseSources(draft, { namespace: 'web', objects, unreadable: [] }, [deployment], {
    resumeAt: 'finish',
    ...options,
  });
  return draft.build('');
}

describe('what is paused', () => {
  const parent = owner('Kustomization', 'root', {});
  const release = (spec) => owner('HelmRelease', 'a', spec, flux('kustomize', 'root'));
  test.for([
    ['an automated Application', argo('a'), [application('a')], ['a']],
    ['a manual one', argo('a'), [application('a', {}, {})], []],
    [
      'a disabled one',
      argo('a'),
      [application('a', {}, { syncPolicy: { automated: { enabled: false } } })],
      [],
    ],
    ['one that another operation paused', argo('a'), [heldBy('web/other', application('a'))], ['a']],
    [
      'an app of apps',
      argo('a'),
      [application('a', argo('root')), application('root', argo('root'))],
      ['root', 'a'],
    ],
    ['a generated one', argo('a'), [application('a', generated), set({}), application('root')], ['all', 'a']],
    [
      'one whose set has rules in its own source',
      argo('a'),
      [application('a', generated), ignoring({ name: 'b' }), application('root')],
      ['root', 'all', 'a'],
    ],
    [
      'one that a user has exempted',
      argo('a'),
      [
        application('a', generated),
        ignoring({ name: 'a', jsonPointers: ['/spec/syncPolicy', '/metadata/annotations'] }),
      ],
      ['a'],
    ],
    [
      'one whose RollingSync the controller ignores',
      argo('a'),
      [application('a', generated), set(ROLLING)],
      ['all', 'a'],
    ],
    ['a HelmRelease whose source leaves suspend out', flux('helm', 'a'), [release({}), parent], ['a']],
    ['one whose source sets it', flux('helm', 'a'), [release({ suspend: false }), parent], ['root', 'a']],
    ['a suspended one', flux('helm', 'a'), [release({ suspend: true }), parent], []],
  ])('for %s', ([, marks, owners, paused]) => {
    const { steps, findings } = planFor(marks, owners);
    expect(findings).toEqual([]);
    expect(steps.map(({ action, object }) => `${action} ${object.name}`)).toEqual([
      ...paused.map((name) => `pause ${name}`),
      ...paused.toReversed().map((name) => `unpause ${name}`),
    ]);
  });
});

describe('what is refused', () => {
  const SYNCED_BY_SET = {
    operationState: { operation: { initiatedBy: { username: 'applicationset-controller' } } },
  };
  test.for([
    ['cannot-pause', argo('a'), [application('a', generated)], 'ignoreApplicationDifferences'],
    ['cannot-pause', argo('a'), [application('a', generated, {}), set(ROLLING)], 'rollingSync.steps'],
    [
      'cannot-pause',
      argo('a'),
      [{ ...application('a', generated, {}), status: SYNCED_BY_SET }],
      'rollingSync.steps',
    ],
    ['cannot-pause', argo('team_a'), [], 'argocd app set team/a --sync-policy none'],
    ['cannot-pause', flux('kustomize', 'a'), [], 'flux suspend kustomization a -n ops'],
    ['sync-in-progress', argo('a'), [{ ...application('a'), operation: { sync: {} } }], 'argocd app wait a'],
  ])('%s: %#', ([id, marks, owners, command]) => {
    expect(asText(planFor(marks, owners).findings)).toMatchObject([
      { id, severity: 'error', fix: expect.stringContaining(command) },
    ]);
  });

  test('not a generated Application that is paused already, or an unseen one with --source-paused', () => {
    expect(planFor(argo('a'), [application('a', generated, {})]).findings).toEqual([]);
    expect(planFor(argo('a'), [], { sourcePaused: true }).findings).toMatchObject([{ severity: 'warning' }]);
  });

  test.for([
    ['2', ['cannot-pause']],
    ['0', []],
  ])('a ScaledObject with paused-replicas %s: %j', ([replicas, ids]) => {
    const draft = new PlanBuilder({}, {}, 'web');
    const annotations = { 'autoscaling.keda.sh/paused-replicas': replicas };
    pauseKeda(draft, [owner('ScaledObject', 'a', {}, { annotations })]);
    expect(draft.findings.map(({ id }) => id)).toEqual(ids);
  });

  test('a journal that does more to an Application than pause it', () => {
    const target = application('a');
    const plan = planFor(argo('a'), [target]);
    expect(onlyPauses(plan, target)).toBe(true);
    const { object } = plan.steps[0];
    expect(onlyPauses({ ...plan, steps: [...plan.steps, { action: 'edit', object }] }, target)).toBe(false);
    expect(onlyPauses({ ...plan, undo: [{ action: 'delete', object }] }, target)).toBe(false);
  });
});

describe('a Flux object that is Reconciling', () => {
  const reconciling = (spec, reason, observedGeneration) => ({
    ...owner('HelmRelease', 'a', spec, { generation: 2 }),
    status: { observedGeneration, conditions: [{ type: 'Reconciling', status: 'True', reason }] },
  });
  const SUSPENDED = { suspend: true };

  test.for([
    ['is left to our pause to wait for', reconciling({}, 'Progressing', 2), []],
    ['is refused if a user has suspended it', reconciling(SUSPENDED, 'Progressing', 1), ['sync-in-progress']],
    ['is idle once Flux has read that', reconciling(SUSPENDED, 'Progressing', 2), []],
    ['is idle between two attempts', reconciling(SUSPENDED, 'ProgressingWithRetry', 1), []],
    [
      'can be vouched for',
      reconciling(SUSPENDED, 'Progressing', 1),
      ['source-paused'],
      { sourcePaused: true },
    ],
  ])('%s', ([, release, ids, options]) => {
    expect(planFor(flux('helm', 'a'), [release], options).findings.map(({ id }) => id)).toEqual(ids);
  });
});

describe('a shared pause', () => {
  test.for([
    application('a'),
    owner('Kustomization', 'a', { suspend: false }),
    owner('HelmRelease', 'a', {}),
    owner('ResourceSet', 'a', {}),
    owner('ScaledObject', 'a', {}),
  ])('of $kind lasts until the last operation lets go', (original) => {
    const object = heldBy('two', heldBy('one', heldBy('one', structuredClone(original))));
    for (const journal of ['one', 'one', 'unrelated']) releasePause(object, journal);
    expect(isPaused(object)).toBe(true);
    releasePause(object, 'two');
    expect(object).toEqual({ ...original, metadata: { ...original.metadata, annotations: {} } });
  });

  test('does not overwrite a policy that someone has set since', () => {
    const object = heldBy('one', application('a'));
    object.spec.syncPolicy.automated = { prune: true };
    releasePause(object, 'one');
    expect(object.spec.syncPolicy.automated).toEqual({ prune: true });
  });
});
