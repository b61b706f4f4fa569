import { expect, test } from 'vitest';
import { matchPlaces, placesOf } from '../../../../src/commands/migrate/places.ts';

/** Each mount is `CONTAINER VOLUME[=CLAIM] PATH [SUBPATH]`. A volume without a claim is a claim template. */
function workload(mounts: string[]) {
  const parsed = mounts.map((text) => {
    const [container, volume, mountPath, subPath] = text.split(' ');
    const [name, claimName] = volume.split('=');
    return { container, name, claimName, mountPath, subPath };
  });
  const containers = [...new Set(parsed.map(({ container }) => container))].map((name) => ({
    name,
    volumeMounts: parsed.filter(({ container }) => container === name),
  }));
  const distinct = [...new Map(parsed.map((one) => [one.name, one])).values()];
  const spec = {
    containers: containers.filter(({ name }) => !name.startsWith('init')),
    initContainers: containers.filter(({ name }) => name.startsWith('init')),
    volumes: distinct
      .filter(({ claimName }) => claimName)
      .map(({ name, claimName }) => ({ name, persistentVolumeClaim: { claimName } })),
  };
  const volumeClaimTemplates = distinct.flatMap(({ name, claimName }) =>
    claimName ? [] : { metadata: { name } },
  );
  return {
    kind: 'StatefulSet',
    metadata: { name: 'app' },
    spec: { template: { spec }, volumeClaimTemplates },
  };
}

const matched = (before, after, options?) =>
  matchPlaces(placesOf(before, 0), placesOf(after, 0), options).map(
    ({ to, isUnclear }) => to?.claim ?? (isUnclear ? 'unclear' : 'none'),
  );

// prettier-ignore
test.each([
  ['a renamed volume and claim', ['app a=old /x'], ['app b=new /x/'], ['new']],
  ['a kept claim, although another has its path', ['app a=old /x'], ['app a=new /x', 'app b=old /y'], ['old']],
  ['one path in two containers', ['app a=one /data', 'side b=two /data'], ['app b=x /data', 'side a=y /data'], ['x', 'y']],
  ["a name before another container's path", ['side a=one /data'], ['app b=x /data', 'side a=y /backup'], ['y']],
  ['renamed containers', ['web a=one /config', 'init a=one /data', 'web b=two /data'], ['main c=x /config', 'init2 c=x /data', 'main d=y /data'], ['x', 'y']],
  ['subPaths', ['p a=one /data db', 'q b=two /data logs'], ['r c=x /data logs', 's d=y /data db'], ['y', 'x']],
  ['two volumes of one claim', ['app a=one /x x', 'app b=one /y y'], ['app data /x x', 'app data /y y'], ['data-app-0']],
  ['a claim that is split', ['app a=one /x x', 'app a=one /y y'], ['app b=x /x', 'app c=y /y'], ['unclear']],
  ['claims that are merged', ['app a=one /x', 'app b=two /y'], ['app c=x /x x', 'app c=x /y y'], ['unclear', 'unclear']],
  ['a place that a kept claim holds', ['app a=one /x', 'app b=two /y'], ['app b=two /x'], ['unclear', 'two']],
  ['nothing in common', ['app a=one /x'], ['app b=two /y'], ['none']],
])('%s', (_, before, after, claims) => {
  expect(matched(workload(before), workload(after))).toEqual(claims);
});

test("a template that shadows the old claim's volume comes before the path", () => {
  const after = workload(['app b /x', 'app c /y']);
  after.spec.template.spec.volumes = [{ name: 'c', persistentVolumeClaim: { claimName: 'old' } }];
  expect(matched(workload(['app a=old /x']), after)).toEqual(['c-app-0']);
});

// prettier-ignore
test.each([
  ['its one claim goes to the one template', 'other', ['app a=old /x'], ['main b /y'], ['b-other-0']],
  ['its one template goes to the one template', 'other', ['app a /x'], ['main b /y'], ['b-other-0']],
  ['neither of two claims does', 'other', ['app a /x', 'app b /y'], ['main c /z'], ['none', 'none']],
  ['neither of two templates gets it', 'other', ['app a /x'], ['main b /y', 'main c /z'], ['none']],
  ['a plain claim does not get it', 'other', ['app a /x'], ['main b=new /y'], ['none']],
  ['a workload that keeps its name does not', 'app', ['app a /x'], ['main b /y'], ['none']],
])('a renamed workload with nothing in common: %s', (_, name, before, after, claims) => {
  expect(matched(workload(before), { ...workload(after), metadata: { name } })).toEqual(claims);
});

test('--template decides, but takes no claim from a pod that mounts it by name', () => {
  const [before, options] = [workload(['app a=old /x']), { templates: { a: 'c' } }];
  expect(matched(before, workload(['app b /x', 'app c /y']), options)).toEqual(['c-app-0']);
  expect(matched(before, workload(['app b=old /x', 'app c /y']), options)).toEqual(['old']);
});
