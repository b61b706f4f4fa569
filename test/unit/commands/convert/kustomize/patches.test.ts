import { describe, expect, test } from 'vitest';
import { convertClaimPatch, templateOf } from '../../../../../src/commands/convert/kustomize/claim-patch.ts';
import { isSelected } from '../../../../../src/commands/convert/kustomize/selectors.ts';
import {
  convertFieldPath,
  convertMergePatch,
  convertOperation,
} from '../../../../../src/commands/convert/kustomize/workload-patch.ts';
import { claim } from '../samples.ts';

const data = { name: 'data', persistentVolumeClaim: { claimName: 'disk' } };
const scratch = { name: 'data', emptyDir: {} };
const tls = { name: 'tls', secret: {} };
const replaced = new Map([['data', { template: 'pages', readOnly: true }]]);
const POD = '/spec/template/spec';
const op = (op, path, value) => ({ op, path, value });

describe("a JSON patch of the Deployment's pod", () => {
  // prettier-ignore
  test.each([
    ['moves up past the claim', [data, tls], op('add', '/volumes/1/secret/optional', true), [op('add', '/volumes/0/secret/optional', true)]],
    ['inserts at the same place', [data, tls], op('add', '/volumes/1', { name: 'x' }), [op('add', '/volumes/0', { name: 'x' })]],
    ['appends', [data], op('add', '/volumes/-', tls), [op('add', '/volumes/-', tls)]],
    ['does not append the claim', [tls], op('add', '/volumes/-', data), []],
    ['does not rename the claim', [data], op('replace', '/volumes/0/persistentVolumeClaim/claimName', 'x'), []],
    ['does not remove the claim', [data, tls], op('remove', '/volumes/0'), []],
    ['adds what replaced the claim', [tls, data], op('replace', '/volumes/1', scratch), [op('add', '/volumes/1', scratch)]],
    ['removes what the claim replaced', [tls, scratch], op('replace', '/volumes/1', data), [op('remove', '/volumes/1')]],
    ['sets the list without the claim', [], op('add', '/volumes', [data, tls]), [op('add', '/volumes', [tls])]],
    ['mounts the template', [data], op('add', '/containers/0/volumeMounts/-', { name: 'data' }), [op('add', '/containers/0/volumeMounts/-', { name: 'pages', readOnly: true })]],
    ['names the template', [data], op('replace', '/containers/0/volumeDevices/0/name', 'data'), [op('replace', '/containers/0/volumeDevices/0/name', 'pages')]],
    ['leaves a container of that name', [data], op('replace', '/containers/0/name', 'data'), [op('replace', '/containers/0/name', 'data')]],
  ])('%s', (_, volumes, operation, expected) => {
    const inPod = (each) => ({ ...each, path: POD + each.path });
    expect(convertOperation(inPod(operation), volumes, replaced).operations).toEqual(expected.map(inPod));
  });
});

describe('a merge patch of the volumes', () => {
  const patchOf = (volumes) => ({
    kind: 'Deployment',
    ...(volumes && { spec: { template: { spec: { volumes } } } }),
  });

  test.each([
    ['loses the claim', [], [tls, data], [tls]],
    ['loses its spec if nothing else is in it', [data], [data], undefined],
    [
      'deletes the emptyDir that the claim replaced',
      [scratch],
      [{ ...data, emptyDir: null }],
      [{ name: 'data', $patch: 'delete' }],
    ],
    ['does not delete the claim', [data], [{ name: 'data', $patch: 'delete' }], undefined],
  ])('%s', (_, volumes, items, expected) => {
    expect(convertMergePatch(patchOf(items), volumes, replaced).patch).toEqual(patchOf(expected));
  });

  test('puts its own first, as Kustomize does, which moves the index of a later JSON patch', () => {
    expect(convertMergePatch(patchOf([tls]), [data], replaced).volumes).toEqual([tls, data]);
  });
});

test.each([
  ['spec.strategy.type', undefined],
  ['spec.template.spec.volumes.[name=data].persistentVolumeClaim.claimName', undefined],
  ['spec.template.spec.volumes.1.secret', 'spec.template.spec.volumes.0.secret'],
  [
    'spec.template.spec.containers.*.volumeMounts.[name=data].subPath',
    'spec.template.spec.containers.*.volumeMounts.[name=pages].subPath',
  ],
])("a replacement's field %s becomes %s", (path, expected) => {
  expect(convertFieldPath(path.split('.'), [data, tls], replaced)?.join('.')).toBe(expected);
});

describe('a patch of the claim', () => {
  // prettier-ignore
  test.each([
    ['adds the mapping once', { metadata: { name: 'disk', labels: { a: 'b', 'c/d': 'e' } } }, [op('add', '/metadata/labels', { a: 'b' }), op('add', '/metadata/labels/c~1d', 'e')]],
    ['sets a list whole', { spec: { accessModes: ['ReadWriteOncePod'] } }, [op('add', '/spec/accessModes', ['ReadWriteOncePod'])]],
    ['removes only what is there', { spec: { accessModes: null, volumeMode: null } }, [op('remove', '/spec/accessModes')]],
    ['loses what no template holds', [op('add', '/spec/volumeName', 'pv'), op('replace', '/metadata/name', 'x')], []],
    ['keeps a test', [op('test', '/spec/accessModes/0', 'ReadWriteOnce')], [op('test', '/spec/accessModes/0', 'ReadWriteOnce')]],
    ['adds what only the claim had', [op('replace', '/metadata/annotations/a', 'b')], [op('add', '/metadata/annotations', { a: 'b' })]],
  ])('%s', (_, body, expected) => {
    const { operations } = convertClaimPatch(body, { value: templateOf(claim(), 'data'), name: 'data', index: 1 });
    expect(operations.flat()).toEqual(expected.map((each) => ({ ...each, path: `/spec/volumeClaimTemplates/1${each.path}` })));
  });
});

describe('the portable form of a patch of the claim is the same whether or not the class is set', () => {
  const CLASS = '/spec/storageClassName';
  // prettier-ignore
  test.each([
    ['replace', [op('replace', CLASS, 'fast')], [op('add', CLASS, 'fast')]],
    ['a merge patch that removes it', { spec: { storageClassName: null } }, [op('add', CLASS, ''), op('remove', CLASS)]],
    ['an item of a list is still replaced', [op('replace', '/spec/accessModes/0', 'ReadWriteOncePod')], [op('replace', '/spec/accessModes/0', 'ReadWriteOncePod')]],
    ['what no template holds is still lost', { spec: { volumeName: null } }, []],
  ])('%s', (_, body, expected) => {
    for (const spec of [{}, { storageClassName: 'slow' }]) {
      const before = { value: templateOf(claim('disk', spec), 'data'), name: 'data', index: 0 };
      const { operations } = convertClaimPatch(body, before, { portable: true });
      expect(operations.flat()).toEqual(expected.map((each) => ({ ...each, path: `/spec/volumeClaimTemplates/0${each.path}` })));
    }
  });
});

test.each([
  [{ name: 'app' }, true, true],
  [{ name: 'eu-app' }, false, true],
  [{ name: 'prod-.*', namespace: 'shop' }, true, true],
  [{ name: 'ap' }, false, false],
  [{ name: '(' }, false, false],
  [{ group: 'apps', version: 'v1', kind: 'Deployment|Job' }, true, true],
  [{ labelSelector: 'tier==web, tier notin (db, cache),!old' }, true, true],
  [{ labelSelector: 'tier!=web' }, false, false],
  [{ annotationSelector: 'tier' }, false, false],
])('the selector %j: of a patch %s, of a replacement %s', (selector, ...expected) => {
  const earlier = [{ name: 'app' }, { name: 'eu-app' }];
  const resource = {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    name: 'prod-eu-app',
    namespace: 'shop',
    earlier,
    labels: { tier: 'web' },
  };
  expect(['patch', 'replacement'].map((by) => isSelected(selector, resource, by))).toEqual(expected);
});
