import { resolve } from 'node:path';
import { expect, test } from 'vitest';
import { parseRequest } from '../../../../src/commands/copy/options.ts';
import { copyCommand } from '../../../../src/commands/copy/request.ts';
import { adviceText } from '../../../../src/lib/shell.ts';

const parse = (line, options = {}) => parseRequest(line.split(' ').filter(Boolean), options, 'shop');
const folder = (path) => ({ kind: 'folder', path: resolve(path) });

test.for([
  ['pvc/a pvc/b', { target: { kind: 'PersistentVolumeClaim', name: 'a' }, claim: 'b' }],
  ['pvc/a pvc/b.tar', { claim: 'b.tar' }],
  ['pvc/a ./pvc/b', { to: folder('pvc/b') }],
  ['statefulsets.apps/db ../out', { target: { kind: 'StatefulSet' }, to: folder('../out') }],
  [
    'pv/pvc-ea84 backups/old.tar',
    { target: { kind: 'PersistentVolume' }, to: { kind: 'archive', path: resolve('backups/old.tar') } },
  ],
  ['pvc/a -', { to: { kind: 'stream' } }],
  ['- pvc/b', { from: { kind: 'stream' }, target: { name: 'b' } }],
  ['./src pvc/b', { from: folder('src') }],
  ['./package.json pvc/b', { from: { kind: 'archive' } }],
] as const)('copy %s', ([line, request]) => {
  expect(parse(line)).toMatchObject(request);
});

test.for([
  ['', {}, 'one source and one destination'],
  ['pvc/a pvc/b pvc/c', {}, 'one source and one destination'],
  ['pvc/a', {}, 'Say where'],
  ['pvc/a', { toNamespace: 'shop' }, 'Say where'],
  ['pv/a', { toNamespace: 'test' }, 'Say where'],
  ['pvc/a b', {}, 'neither an object'],
  ['src pvc/b', {}, 'neither an object'],
  ['pod/a ./out', {}, 'neither an object'],
  ['pvc/a sts/db', {}, 'cannot go to sts/db'],
  ['pvc/a out.tar.gz', {}, 'plain tar'],
  ['./src ./out', {}, 'Both'],
  ['./none pvc/b', {}, 'no such file'],
  ['- pvc/b', { toContext: 'new' }, '--to-context is for a source in a cluster'],
  ['- pvc/b', { stop: true }, '--stop is for a source in a cluster'],
  ['pvc/a ./out', { size: '1Gi' }, '--size is for a copy to a claim'],
  ['pv/a ./out', { stop: true }, 'Released'],
  ['pvc/a pvc/b', { leaveStopped: true, live: true }, '--live keeps the application running'],
  ['pvc/a pvc/b', { cold: true }, '--cold is for --stop'],
  ['pvc/a pvc/b', { snapshotClass: 'csi' }, '--from-snapshot'],
] as const)('copy %s with %j is refused', ([line, options, words]) => {
  expect(() => parse(line, options)).toThrow(words);
});

test('a request turns back into its command', () => {
  const request = parse('sts/db', { toContext: 'new cluster', leaveStopped: true, size: '2Gi' });
  expect(adviceText(copyCommand(request, 'shop'))).toBe(
    "kubectl storage copy sts/db --to-context 'new cluster' --size 2Gi --stop --leave-stopped -n shop",
  );
});
