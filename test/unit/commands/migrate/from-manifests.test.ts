import { describe, expect, test } from 'vitest';
import { chosenFrom } from '../../../../src/commands/migrate/choice.ts';
import { planFromManifests } from '../../../../src/commands/migrate/from-manifests.ts';
import { claim, deployment, object, withMetadata } from '../convert/samples.ts';

const containerFor = (mounts) => ({
  name: 'app',
  volumeMounts: Object.entries(mounts).map(([name, mountPath]) => ({ name, mountPath })),
});

/** `mounts` is the path of each template. */
function statefulSet(mounts, name = 'app', spec = {}) {
  return object('apps/v1', 'StatefulSet', name, {
    serviceName: 'pods',
    selector: { matchLabels: { app: name } },
    template: { metadata: { labels: { app: name } }, spec: { containers: [containerFor(mounts)] } },
    volumeClaimTemplates: Object.keys(mounts).map((template) => claim(template)),
    ...spec,
  });
}

/** `mounts` is the path of each volume, whose claim is `old-<volume>`. */
function stamp(mounts, manifests, options = {}) {
  const volumes = Object.keys(mounts).map((name) => ({
    name,
    persistentVolumeClaim: { claimName: `old-${name}` },
  }));
  const input = {
    deployment: withMetadata(deployment('app', { containers: [containerFor(mounts)], volumes }), {
      namespace: 'web',
    }),
    existingClaims: volumes.map(({ name }) => claim(`old-${name}`)),
    services: [],
    autoscalers: [],
  };
  const state = { namespace: 'web', objects: { Deployment: [input.deployment] } };
  const adoption = planFromManifests(
    input,
    chosenFrom(manifests, state, input.deployment, options),
    manifests,
    options,
  );
  return { ...adoption, ids: adoption.findings.map(({ id }) => id) };
}

describe('which template a claim goes to', () => {
  test.for([
    ['the same path', { a: '/x' }, { b: '/x/' }, ['b'], []],
    ['path before name', { a: '/x', b: '/y' }, { a: '/y', b: '/x' }, ['b', 'a'], []],
    ["the volume's name", { a: '/x' }, { a: '/y' }, ['a'], ['mount-changes']],
    ["the claim's name", { a: '/x' }, { 'old-a': '/y' }, ['old-a'], ['mount-changes']],
    ['name among equal paths', { a: '/x' }, { b: '/x', a: '/x' }, ['a'], ['template-empty']],
  ])('%s', ([, before, after, templates, ids]) => {
    const adoption = stamp(before, [statefulSet(after)]);
    expect(adoption.claims.map(({ newName }) => newName)).toEqual(templates.map((name) => `${name}-app-0`));
    expect(adoption.ids).toEqual(ids);
  });

  test.for([
    ['nothing in common', { a: '/x' }, { b: '/y' }],
    ['two templates at its path', { a: '/x' }, { b: '/x', c: '/x' }],
    ['two claims for one template', { z: '/x', a: '/y' }, { a: '/x', b: '/z' }],
  ])('%s is an error that --template settles', ([, before, after]) => {
    expect(stamp(before, [statefulSet(after)]).findings).toContainEqual(
      expect.objectContaining({
        id: 'claim-unmatched',
        severity: 'error',
        fix: [expect.stringContaining('--template a='), expect.stringContaining('--leave a')],
      }),
    );
    const { claims, findings } = stamp(before, [statefulSet(after)], { templates: { a: 'b' } });
    expect(claims.at(-1).newName).toBe('b-app-0');
    expect(findings.filter(({ severity }) => severity === 'error')).toEqual([]);
  });
});

describe('what would start on an empty volume', () => {
  const scaleTargetRef = { kind: 'StatefulSet', name: 'app' };
  const hpa = object('autoscaling/v2', 'HorizontalPodAutoscaler', 'app', { scaleTargetRef, maxReplicas: 3 });
  test.for([
    ['several-replicas', { replicas: 2 }, []],
    ['several-replicas', {}, [hpa]],
    ['first-ordinal', { ordinals: { start: 1 } }, []],
  ])('is refused as %s', ([id, spec, others]) => {
    expect(stamp({ a: '/x' }, [statefulSet({ a: '/x' }, 'app', spec), ...others]).ids).toEqual([id]);
  });
});

describe('which StatefulSet is taken', () => {
  const named = (...names) => names.map((name) => statefulSet({ a: '/x' }, name));
  test.for([
    [['db', 'app'], undefined, 'app'],
    [['other'], undefined, 'other'],
    [['db', 'app'], 'db', 'db'],
  ])('of %j with --name %s', ([names, name, chosen]) => {
    expect(stamp({ a: '/x' }, named(...names), { name }).statefulSet.metadata).toEqual({
      name: chosen,
      namespace: 'web',
    });
  });

  test.for([
    [[], 'hold no StatefulSet'],
    [named('db', 'cache'), 'not clear which workload'],
    [[withMetadata(named('app')[0], { namespace: 'other' })], 'is for namespace other'],
  ])('none: %#', ([manifests, message]) => {
    expect(() => stamp({ a: '/x' }, manifests)).toThrow(message);
  });
});
