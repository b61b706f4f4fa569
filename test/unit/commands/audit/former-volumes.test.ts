import { expect, test } from 'vitest';
import { RETIRED } from '../../../../src/storage/retirement.ts';
import { STAMPS } from '../../../../src/storage/stamp.ts';
import { audit, bound, claim, minutesAgo, statefulSet, storageClass, volume, workload } from './objects.ts';

const web = workload('Deployment', 'web', ['data']);
const released = (name, holder, metadata?) => volume(name, { phase: 'Released', holder, metadata });
const annotated = (key, value) => ({ annotations: { [key]: JSON.stringify(value) } });
const operation = { journal: 'shop/storage-pvc-data.1', command: 'move' };
const retired = annotated(RETIRED, {
  ...operation,
  format: 2,
  at: minutesAgo(5),
  claimUid: 'uid-gone',
  holds: 'moved',
  successor: { name: 'pv-data' },
});
const madeByUs = annotated(STAMPS, [{ ...operation, id: 'a', epoch: 1, made: 'pvc-data' }]);

/** Each finding that advises a rebind, with that command's operands. */
const rebinds = (objects) =>
  audit(objects).findings.flatMap(({ id, fix }) => {
    const operands = /^kubectl storage rebind (.*) -n shop$/m.exec(fix)?.[1];
    return operands ? `${id}: ${operands.replace(/-before-\w+/, '-before-HASH')}` : [];
  });

test.for([
  [
    "a Deployment's new claim",
    [web, bound('data'), released('old', 'data')],
    ['claim-recreated: pv/old data --replace'],
  ],
  [
    "a StatefulSet's new claims",
    [
      statefulSet('db', { replicas: 2 }),
      ...[0, 1].flatMap((n) => [bound(`data-db-${n}`), released(`old-${n}`, `data-db-${n}`)]),
    ],
    ['claim-recreated: pv/old-0 data-db-0 --replace', 'claim-recreated: pv/old-1 data-db-1 --replace'],
  ],
  [
    'a claim that has had two volumes',
    [web, bound('data'), released('a', 'data'), released('b', 'data')],
    ['claim-recreated: pv/a data-before-HASH', 'claim-recreated: pv/b data-before-HASH'],
  ],
  [
    'a retired volume',
    [web, bound('data'), released('old', 'data', retired)],
    ['released-volume: pv/old data-old'],
  ],
  [
    'a retired volume and another',
    [web, bound('data'), released('a', 'data', retired), released('b', 'data')],
    ['claim-recreated: pv/b data --replace', 'released-volume: pv/a data-before-HASH'],
  ],
  [
    'a claim that an operation made',
    [web, bound('data', { metadata: madeByUs }), released('old', 'data')],
    ['released-volume: pv/old data-old'],
  ],
  [
    "a pod's ephemeral claim",
    [
      web,
      bound('data', { metadata: { ownerReferences: [{ kind: 'Pod', name: 'web' }] } }),
      released('old', 'data'),
    ],
    ['released-volume: pv/old data-old'],
  ],
  [
    'an unused claim, with NAME-old taken',
    [bound('data'), bound('data-old'), released('old', 'data')],
    ['released-volume: pv/old data-before-HASH'],
  ],
  [
    'two Pending claims',
    [
      storageClass('fast', { provisioner: 'kubernetes.io/no-provisioner' }),
      ...['a', 'b'].flatMap((name) => [claim(name), released(`of-${name}`, name)]),
    ],
    [
      'pending-reserved: pv/of-a a',
      'pending-reserved: pv/of-b b',
      'released-volume: pv/of-a a',
      'released-volume: pv/of-b b',
    ],
  ],
])('the advice for a Released volume beside %s', ([, objects, expected]) => {
  expect(rebinds(objects)).toEqual(expected);
});

test('claim-recreated gives its evidence', () => {
  const { findings } = audit([web, bound('data'), released('old', 'data')]);
  expect(findings.find(({ id }) => id === 'claim-recreated')).toMatchObject({
    severity: 'warning',
    message: expect.stringMatching(
      /earlier pvc\/data\. deploy\/web .* 1h ago, on pv\/pv-data\..*wanted writes/,
    ),
  });
});
