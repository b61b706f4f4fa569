import { expect, test } from 'vitest';
import {
  inodesPercent,
  isOfWholeFileSystem,
  statsInSummary,
  usedPercent,
} from '../../../../src/kube/objects/volume-stats.ts';

const pvcRef = { name: 'data', namespace: 'shop' };
const percentsOf = (volume) =>
  statsInSummary({ pods: [{ volume: [volume] }, {}] }).map(([claim, stats]) => [
    claim,
    usedPercent(stats),
    inodesPercent(stats),
  ]);

test.for([
  [
    'a file system with space reserved for root',
    { pvcRef, capacityBytes: 100, usedBytes: 76, availableBytes: 19, inodes: 10, inodesUsed: 1 },
    [['shop/data', 80, 10]],
  ],
  [
    'one that counts no inodes',
    { pvcRef, capacityBytes: 100, usedBytes: 0, availableBytes: 100, inodes: 0, inodesUsed: 0 },
    [['shop/data', 0, undefined]],
  ],
  [
    'a full one',
    { pvcRef, capacityBytes: 100, usedBytes: 100, availableBytes: 0 },
    [['shop/data', 100, undefined]],
  ],
  ['a block device', { pvcRef, capacityBytes: 100, usedBytes: 0, availableBytes: 0 }, []],
  ['an emptyDir', { name: 'tmp', capacityBytes: 100, usedBytes: 1, availableBytes: 99 }, []],
  ['nonsense', { pvcRef, capacityBytes: '100', usedBytes: -1 }, []],
])('%s', ([, volume, expected]) => {
  expect(percentsOf(volume)).toEqual(expected);
});

test.for([
  ['a disk', 95, { csi: {} }, undefined, false],
  ['a disk that has yet to grow', 60, { csi: {} }, undefined, false],
  ['a folder of a large share', 900, { nfs: {} }, undefined, true],
  ['a folder of a small node', 60, { local: {} }, undefined, true],
  ['a local disk', 97, { local: {} }, undefined, false],
  ["local-path's folder on a node of the same size", 97, { local: {} }, 'rancher.io/local-path', true],
])(
  'whether the figures of %s are those of a whole file system',
  ([, capacityBytes, spec, provisioner, expected]) => {
    const metadata = { annotations: { 'pv.kubernetes.io/provisioned-by': provisioner } };
    expect(isOfWholeFileSystem({ capacityBytes }, 100, { metadata, spec })).toBe(expected);
  },
);
